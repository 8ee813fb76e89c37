//! The files that sampled processes have mapped. Each is opened when a sample first needs it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hetscope_trace::definition::{ANONYMOUS_MODULE, Definition, Module, ModuleId};
use memmap2::{Mmap, MmapMut};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment};
use rustc_hash::FxHashMap;

use crate::procfs;
use crate::space::Mapped;
use crate::unwind::Tables;

const VDSO: &[u8] = b"[vdso]";

pub type ImageIndex = usize;

pub struct Images {
    all: Vec<Image>,
    /// By path and inode.
    indices: FxHashMap<(Vec<u8>, u64), ImageIndex>,
    modules: u32,
    since: SystemTime,
}

struct Image {
    path: Vec<u8>,
    inode: u64,
    code: Option<Code>,
}

pub struct Code {
    pub module: ModuleId,
    pub tables: Option<Tables>,
    /// The offset, size and address of each part of the file that is loaded.
    segments: Vec<[u64; 3]>,
    file: Option<File>,
}

impl Code {
    /// From an offset in the file to the address that its symbols have for it.
    pub fn address(&self, offset: u64) -> u64 {
        let within = |&[start, size, address]: &[u64; 3]| {
            offset.checked_sub(start).filter(|&at| at < size).map(|at| address.wrapping_add(at))
        };
        self.segments.iter().find_map(within).unwrap_or(0)
    }
}

impl Default for Images {
    fn default() -> Images {
        Images {
            all: Vec::new(),
            indices: Default::default(),
            modules: 0,
            since: SystemTime::now(),
        }
    }
}

pub fn without_deleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}

impl Images {
    pub fn of_mapping(&mut self, mapped: &Mapped) -> ImageIndex {
        const NO_FILES: [&[u8]; 4] = [b"//", b"/memfd:", b"/dev/zero", b"/anon_hugepage"];
        match mapped.path {
            VDSO => self.index(VDSO, 0),
            path @ [b'/', ..] if !NO_FILES.iter().any(|start| path.starts_with(start)) => {
                self.index(without_deleted(path), mapped.inode)
            }
            _ => self.index(ANONYMOUS_MODULE, 0),
        }
    }

    pub fn index(&mut self, path: &[u8], inode: u64) -> ImageIndex {
        *self.indices.entry((path.into(), inode)).or_insert_with(|| {
            self.all.push(Image { path: path.into(), inode, code: None });
            self.all.len() - 1
        })
    }

    /// Defines its module the first time. Process `pid` has it mapped.
    pub fn code(&mut self, index: ImageIndex, pid: u32, out: &mut Vec<Definition>) -> &mut Code {
        let Image { path, inode, code } = &mut self.all[index];
        code.get_or_insert_with(|| {
            self.modules += 1;
            let module = ModuleId(self.modules);
            let file =
                path.starts_with(b"/").then(|| open(path, *inode, pid, self.since)).flatten();
            let bytes = match &file {
                // SAFETY: linkers replace a file instead of writing to it.
                Some(file) => unsafe { Mmap::map(file) }.ok(),
                None => own_vdso().filter(|_| path == VDSO),
            };
            let (build_id, segments) = bytes.as_deref().and_then(describe).unwrap_or_default();
            let (path, build_id) = (path.clone().into(), build_id.into());
            out.push(Definition::Module(Module { id: module, path, build_id }));
            Code { module, tables: bytes.and_then(Tables::new), segments, file }
        })
    }

    pub fn hand_over(self, mut keep: impl FnMut(&Path, File)) {
        for Image { path, code, .. } in self.all {
            if let Some(file) = code.and_then(|code| code.file) {
                keep(OsStr::from_bytes(&path).as_ref(), file);
            }
        }
    }
}

/// A file's build id and segments.
fn describe(bytes: &[u8]) -> Option<(Vec<u8>, Vec<[u64; 3]>)> {
    let elf = ElfFile64::<Endianness>::parse(bytes).ok()?;
    let segments = elf.segments().map(|segment| {
        let (offset, size) = segment.file_range();
        [offset, size, segment.address()]
    });
    Some((elf.build_id().ok().flatten().unwrap_or_default().into(), segments.collect()))
}

/// The process may be in a container or gone, and the file deleted or rebuilt.
fn open(path: &[u8], inode: u64, pid: u32, since: SystemTime) -> Option<File> {
    let own = PathBuf::from(OsStr::from_bytes(path));
    let theirs = Path::new(&format!("/proc/{pid}/root")).join(own.strip_prefix("/").ok()?);
    let paths = [theirs, own, format!("/proc/{pid}/exe").into()];
    let about = |path: &PathBuf| path.metadata().ok().filter(|about| about.is_file());
    let is_same = |path: &&PathBuf| about(path).is_some_and(|about| about.ino() == inode);
    // Stacked file systems give other inode numbers than the kernel reports for a mapping.
    let is_old = |path: &&PathBuf| {
        about(path).and_then(|about| about.modified().ok()).is_some_and(|time| time < since)
    };
    File::open(paths.iter().find(is_same).or_else(|| paths[..2].iter().find(is_old))?).ok()
}

/// All 64-bit processes have the same one.
fn own_vdso() -> Option<Mmap> {
    let maps = procfs::maps(std::process::id()).ok()?;
    let vdso = procfs::code(&maps).find(|mapped| mapped.path == VDSO)?;
    let mut copy = MmapMut::map_anon((vdso.end - vdso.start) as usize).ok()?;
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut copy, vdso.start).ok()?;
    copy.make_read_only().ok()
}
