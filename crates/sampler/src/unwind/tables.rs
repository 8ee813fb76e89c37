//! A file's tables for exceptions, which say for each address where its caller's registers are.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice,
    FrameDescriptionEntry, NativeEndian, Register, RegisterRule, UnwindContext, UnwindSection,
};
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use rustc_hash::FxHashMap;

pub type Section<'a> = EhFrame<EndianSlice<'a, NativeEndian>>;

/// Rules are worked out again once a file has this many.
const MAX_RULES: usize = 1 << 16;

pub struct Rule {
    /// Gives the frame's end, which is the caller's stack pointer.
    pub frame_end: CfaRule<usize>,
    pub registers: Vec<(Register, RegisterRule<usize>)>,
    /// Whether the caller was interrupted by a signal, and made no call.
    pub is_signal: bool,
}

enum Index {
    /// Where the linker's own is in the file.
    Linked(Range<usize>),
    /// Each function's start and entry. Static programs often have no other.
    Built(Vec<(u64, usize)>),
}

pub struct Tables {
    bytes: Mmap,
    frames: Range<usize>,
    index: Index,
    bases: BaseAddresses,
    rules: FxHashMap<u64, Option<Rule>>,
}

impl Tables {
    pub fn new(bytes: Mmap) -> Option<Tables> {
        let elf = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
        let find = |name| {
            let section = elf.section_by_name(name)?;
            let (offset, size) = section.file_range()?;
            let range = offset as usize..offset.checked_add(size)? as usize;
            bytes.get(range.clone()).map(|_| (section.address(), range))
        };
        let (address, frames) = find(".eh_frame")?;
        let mut bases = BaseAddresses::default().set_eh_frame(address);
        let linked = find(".eh_frame_hdr").filter(|(address, range)| {
            bases = bases.clone().set_eh_frame_hdr(*address);
            let header = EhFrameHdr::new(&bytes[range.clone()], NativeEndian).parse(&bases, 8);
            header.is_ok_and(|header| header.table().is_some())
        });
        let index = match linked {
            Some((_, range)) => Index::Linked(range),
            None => build_index(&EhFrame::new(&bytes[frames.clone()], NativeEndian), &bases),
        };
        Some(Tables { bytes, frames, index, bases, rules: FxHashMap::default() })
    }

    /// The rule at an address of the file, and the section that holds its expressions.
    pub fn rule(&mut self, address: u64) -> Option<(&Rule, Section<'_>)> {
        if !self.rules.contains_key(&address) {
            if self.rules.len() >= MAX_RULES {
                self.rules.clear();
            }
            let rule = self.work_out(address);
            self.rules.insert(address, rule);
        }
        Some((self.rules.get(&address)?.as_ref()?, self.section()))
    }

    fn section(&self) -> Section<'_> {
        EhFrame::new(&self.bytes[self.frames.clone()], NativeEndian)
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<EndianSlice<'_, NativeEndian>>> {
        let (section, bases) = (self.section(), &self.bases);
        match &self.index {
            Index::Linked(range) => {
                let header = EhFrameHdr::new(&self.bytes[range.clone()], NativeEndian);
                let header = header.parse(bases, 8).ok()?;
                header.table()?.fde_for_address(&section, bases, address, EhFrame::cie_from_offset)
            }
            Index::Built(starts) => {
                let &(_, at) = starts[..starts.partition_point(|it| it.0 <= address)].last()?;
                section.fde_from_offset(bases, EhFrameOffset(at), EhFrame::cie_from_offset)
            }
        }
        .ok()
    }

    fn work_out(&self, address: u64) -> Option<Rule> {
        let (entry, mut context) = (self.entry(address)?, UnwindContext::new());
        let row =
            entry.unwind_info_for_address(&self.section(), &self.bases, &mut context, address);
        let row = row.ok()?;
        Some(Rule {
            frame_end: row.cfa().clone(),
            registers: row.registers().cloned().collect(),
            is_signal: entry.is_signal_trampoline(),
        })
    }
}

fn build_index(section: &Section, bases: &BaseAddresses) -> Index {
    let (mut entries, mut starts) = (section.entries(bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
        {
            starts.push((entry.initial_address(), entry.offset()));
        }
    }
    starts.sort_unstable();
    Index::Built(starts)
}
