//! One executable or library: its symbols and its debug information.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use hetscope_names::demangle;
use hetscope_trace::definition::SourceFrame;
use hetscope_trace::runtime::is_runtime_library;
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

use crate::{SymbolError, debug_file};

pub type Elf<'a> = ElfFile64<'a, Endianness>;

pub struct Binary {
    /// The start, end and mangled name of each function, sorted.
    functions: Vec<(u64, u64, Box<str>)>,
    dwarf: Option<Loader>,
}

/// Opens a regular file. A trace can name any path, and opening a pipe would wait for ever.
pub fn open(path: &Path) -> io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("not a regular file")),
    }
}

pub fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: linkers replace a file instead of writing to it.
    unsafe { Mmap::map(file) }
}

/// A path to the open file: its own, which lets split debug files be found, while it still is.
fn path_to(file: &File, path: &Path) -> PathBuf {
    let inode = |about: std::fs::Metadata| (about.dev(), about.ino());
    match path.metadata().map(inode).ok() == file.metadata().map(inode).ok() {
        true => path.into(),
        false => format!("/proc/self/fd/{}", file.as_raw_fd()).into(),
    }
}

fn functions_of(elf: &Elf) -> Vec<(u64, u64, Box<str>)> {
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let describe = |symbol: object::read::elf::ElfSymbol64<_>| {
        let end = symbol.address().saturating_add(symbol.size());
        Some((symbol.address(), end, symbol.name().ok()?.into()))
    };
    functions.filter_map(describe).collect()
}

impl Binary {
    /// A file with another build id is never used: its names would be wrong.
    pub fn load(file: &File, path: &Path, build_id: &[u8]) -> Result<Binary, SymbolError> {
        let unreadable = |cause| SymbolError::Unreadable { path: path.into(), cause };
        let bytes = map(file).map_err(unreadable)?;
        let elf = Elf::parse(&*bytes).map_err(|error| unreadable(io::Error::other(error)))?;
        if elf.build_id().ok().flatten().unwrap_or_default() != build_id {
            return Err(SymbolError::Changed { path: path.into() });
        }
        let mut functions = functions_of(&elf);
        // Reports look past runtime libraries, whose line tables are large.
        let wants_lines = !is_runtime_library(path.as_os_str().as_bytes());
        let debug_path = if elf.section_by_name(".debug_info").is_some() {
            Some(path_to(file, path))
        } else {
            debug_file::find(&elf, path).and_then(|(debug_path, bytes)| {
                functions.extend(functions_of(&Elf::parse(&*bytes).ok()?));
                Some(debug_path)
            })
        };
        let dwarf = debug_path.filter(|_| wants_lines).and_then(|path| Loader::new(path).ok());
        // Of a function's aliases, the shortest is the one that users know.
        functions.sort_unstable_by_key(|(start, _, name)| (*start, name.len()));
        functions.dedup_by_key(|(start, ..)| *start);
        Ok(Binary { functions, dwarf })
    }

    fn function_at(&self, address: u64) -> Option<String> {
        let before = &self.functions[..self.functions.partition_point(|f| f.0 <= address)];
        let (_, _, name) = before.last().filter(|(_, end, _)| address < *end)?;
        Some(demangle(name))
    }

    /// What is at an address, innermost inlined function first. It is never empty.
    pub fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let mut frames = Vec::new();
        if let Some(mut found) =
            self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(address).ok())
        {
            while let Ok(Some(frame)) = found.next() {
                let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
                let function =
                    frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?)));
                frames.push(SourceFrame { function, file: file.map(Into::into), line });
            }
        }
        match frames.last_mut() {
            Some(outermost) if outermost.function.is_some() => {}
            Some(outermost) => outermost.function = self.function_at(address),
            None => frames
                .push(SourceFrame { function: self.function_at(address), ..Default::default() }),
        }
        frames
    }
}
