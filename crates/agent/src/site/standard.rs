//! Which functions of a file come from standard headers, by symbols that are not loaded.

use hetscope_trace::runtime;
use object::elf;
use object::read::elf::Sym;

use crate::arch::PAGE;
use crate::symbols::{self, ENDIAN, Table};
use crate::system::{self, Text};

/// Their sorted address ranges, in a mapping of their own.
pub fn functions(path: &Text, build_id: &[u8]) -> Option<&'static [[u64; 2]]> {
    symbols::with_table(path, build_id, collect_ranges)?
}

fn collect_ranges(symbols: &Table) -> Option<&'static [[u64; 2]]> {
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
