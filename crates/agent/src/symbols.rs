//! Reads the symbols of a file that are not loaded with it. It allocates nothing.

use std::fmt::Write;

use hetscope_trace::runtime;
use object::NativeEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use rustix::mm::{MapFlags, ProtFlags};

use crate::system::{self, Text};

pub type Header = FileHeader64<NativeEndian>;
pub type Table<'a> = SymbolTable<'a, Header>;
pub const ENDIAN: NativeEndian = object::LittleEndian;

/// Shows `work` the fullest table that there is, unless the file has another build id by now.
/// Signals must be blocked.
pub fn with_table<T>(path: &Text, build_id: &[u8], mut work: impl FnMut(&Table) -> T) -> Option<T> {
    let mut read = |file: &[u8], kind| {
        let is_same =
            section(file, b".note.gnu.build-id").is_none_or(|note| note.ends_with(build_id));
        let table = sections(file).filter(|_| is_same)?.symbols(ENDIAN, file, kind).ok()?;
        (!table.is_empty()).then(|| work(&table))
    };
    with_file(path, |file| {
        read(file, elf::SHT_SYMTAB)
            .or_else(|| in_debug_file(path.bytes(), file, build_id, |it| read(it, elf::SHT_SYMTAB)))
            .or_else(|| read(file, elf::SHT_DYNSYM))
    })
}

/// A stripped file's symbols are with its debug information, in one of the places that GDB tries.
fn in_debug_file<T>(
    path: &[u8],
    file: &[u8],
    build_id: &[u8],
    mut work: impl FnMut(&[u8]) -> Option<T>,
) -> Option<T> {
    const SYSTEM_FOLDER: &[u8] = b"/usr/lib/debug";

    let mut read = |candidate: &Text| with_file(candidate, &mut work);
    let mut candidate = Text::EMPTY;
    let by_build_id = build_id.split_first().and_then(|(first, rest)| {
        candidate.set(&[SYSTEM_FOLDER]);
        write!(candidate, "/.build-id/{first:02x}/").ok()?;
        rest.iter().try_for_each(|byte| write!(candidate, "{byte:02x}")).ok()?;
        write!(candidate, ".debug").ok()?;
        read(&candidate)
    });
    by_build_id.or_else(|| {
        let name = section(file, b".gnu_debuglink")?.split(|&byte| byte == 0).next()?;
        let folder = &path[..path.len() - runtime::file_name(path).len()];
        let places: [&[&[u8]]; 3] =
            [&[folder, name], &[folder, b".debug/", name], &[SYSTEM_FOLDER, folder, name]];
        places.into_iter().find_map(|parts| {
            candidate.set(parts);
            read(&candidate)
        })
    })
}

fn sections(file: &[u8]) -> Option<SectionTable<'_, Header>> {
    Header::parse(file).ok()?.sections(ENDIAN, file).ok()
}

fn section<'a>(file: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    sections(file)?.section_by_name(ENDIAN, name)?.1.data(ENDIAN, file).ok()
}

fn with_file<T>(path: &Text, work: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    let mapped = system::with_own_descriptors(|| {
        let file = system::open_to_read(path.c_str())?;
        let size = rustix::fs::fstat(&file)?.st_size as usize;
        let null = std::ptr::null_mut();
        // SAFETY: the kernel picks the address.
        let address =
            unsafe { rustix::mm::mmap(null, size, ProtFlags::READ, MapFlags::PRIVATE, file, 0) };
        Ok((address?, size))
    });
    let (address, size) = mapped.ok()?;
    // SAFETY: the mapping has that size, and nothing borrows it when it is removed.
    unsafe {
        let result = work(std::slice::from_raw_parts(address.cast(), size));
        let _ = rustix::mm::munmap(address, size);
        result
    }
}
