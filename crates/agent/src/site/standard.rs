//! Which functions of a file come from standard headers, by symbols that are not loaded.

use std::fmt::Write;

use hetscope_trace::runtime;
use object::elf;
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use rustix::mm::{MapFlags, ProtFlags};

use super::modules::{ENDIAN, Header};
use crate::arch::PAGE;
use crate::system::{self, Text};

/// Their sorted address ranges, in a mapping of their own.
pub fn functions(path: &Text, build_id: &[u8]) -> Option<&'static [[u64; 2]]> {
    with_file(path, |file| match sections(file)?.section_by_name(ENDIAN, b".symtab") {
        Some(_) => collect_ranges(file, elf::SHT_SYMTAB),
        None => from_debug_file(path.bytes(), file, build_id)
            .or_else(|| collect_ranges(file, elf::SHT_DYNSYM)),
    })
}

/// A stripped file's symbols are with its debug information, in one of the places that GDB tries.
fn from_debug_file(path: &[u8], file: &[u8], build_id: &[u8]) -> Option<&'static [[u64; 2]]> {
    const NOTE: &[u8] = b".note.gnu.build-id";
    const SYSTEM_FOLDER: &[u8] = b"/usr/lib/debug";

    let read = |candidate: &Text| {
        with_file(candidate, |debug| {
            let is_twin = section(debug, NOTE) == section(file, NOTE);
            is_twin.then(|| collect_ranges(debug, elf::SHT_SYMTAB))?
        })
    };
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

fn collect_ranges(file: &[u8], table: elf::SectionType) -> Option<&'static [[u64; 2]]> {
    let symbols = sections(file)?.symbols(ENDIAN, file, table).ok()?;
    let mut standard = symbols
        .iter()
        .filter(|symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_size(ENDIAN) > 0)
        .filter(|symbol| {
            symbols.symbol_name(ENDIAN, symbol).is_ok_and(runtime::is_standard_function)
        })
        .map(|symbol| (symbol.st_value(ENDIAN), symbol.st_size(ENDIAN)))
        .peekable();
    standard.peek()?;

    let room = (symbols.len() * size_of::<[u64; 2]>()).next_multiple_of(PAGE);
    let memory = system::map_zeros(room).ok()?;
    // SAFETY: the mapping is new and large enough.
    let ranges =
        unsafe { std::slice::from_raw_parts_mut(memory.cast::<[u64; 2]>(), symbols.len()) };
    let fill = |(range, (start, size)): (&mut [u64; 2], (u64, u64))| {
        *range = [start, start.wrapping_add(size)]
    };
    let count = ranges.iter_mut().zip(standard).map(fill).count();
    let ranges = &mut ranges[..count];
    ranges.sort_unstable();
    let used = size_of_val(ranges).next_multiple_of(PAGE);
    // SAFETY: nothing refers to the rest.
    let _ = unsafe { rustix::mm::munmap(memory.byte_add(used), room - used) };
    Some(ranges)
}
