//! Loads a code object as a runtime does: its segments, and then its relocations.

use hetscope_sim::{Memory, Usage};
use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
};

use crate::LaunchError;
use crate::file::MAX_BUFFER_BYTES;
use crate::prepared::map;

const LOW: u32 = 1;
const HIGH: u32 = 2;
const ADDRESS: u32 = 3;
const WORD: u32 = 6;
const RELATIVE: u32 = 13;

fn damaged(cause: impl ToString) -> LaunchError {
    LaunchError::Damaged(cause.to_string())
}

/// Adds `base` to its addresses.
pub fn load(object: &[u8], base: u64, memory: &Memory) -> Result<(), LaunchError> {
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(|_| LaunchError::NotLinked)?;
    let header: &FileHeader64<_> = file.elf_header();
    if header.e_type(LittleEndian) != elf::ET_DYN {
        return Err(LaunchError::NotLinked);
    }
    let mut end = 0;
    for segment in
        file.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == elf::PT_LOAD)
    {
        let (address, bytes) = (segment.p_vaddr(LittleEndian), segment.p_memsz(LittleEndian));
        let data = segment.data(LittleEndian, object).ok().filter(|it| it.len() as u64 <= bytes);
        let Some(data) =
            data.filter(|_| address >= end && address.saturating_add(bytes) <= MAX_BUFFER_BYTES)
        else {
            return Err(damaged("a segment is out of place"));
        };
        // Compilers widen loads, and the next segment is on another page.
        end = (address + bytes).next_multiple_of(64);
        let is_writable = segment.p_flags(LittleEndian).0 & elf::PF_W.0 != 0;
        map(
            memory,
            base + address,
            end - address,
            if is_writable { Usage::Whole } else { Usage::ReadOnly },
        )?;
        memory.write(base + address, data);
    }
    for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let symbol = match (relocation.target(), file.dynamic_symbol_table()) {
            (RelocationTarget::Symbol(index), Some(table)) => {
                match table.symbol_by_index(index).map_err(damaged)? {
                    symbol if !symbol.is_undefined() => base.wrapping_add(symbol.address()),
                    symbol if symbol.is_weak() => 0,
                    symbol => {
                        return Err(LaunchError::Undefined(symbol.name().map_err(damaged)?.into()));
                    }
                }
            }
            _ => base,
        };
        let value = symbol.wrapping_add_signed(relocation.addend()).to_le_bytes();
        let bytes = match relocation.flags() {
            RelocationFlags::Elf { r_type } if [ADDRESS, RELATIVE].contains(&r_type.0) => {
                &value[..]
            }
            RelocationFlags::Elf { r_type } if [LOW, WORD].contains(&r_type.0) => &value[..4],
            RelocationFlags::Elf { r_type } if r_type.0 == HIGH => &value[4..],
            _ => return Err(damaged("a relocation is of an unknown kind")),
        };
        if address >= end || memory.write(base + address, bytes) < bytes.len() {
            return Err(damaged("a relocation is outside of the segments"));
        }
    }
    Ok(())
}
