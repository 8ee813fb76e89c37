//! Exact counts for each instruction, and the models of the LDS's banks and the cache's lines.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use hetscope_isa::Target;
use serde::Serialize;

use crate::code::Listed;
use crate::ops::Access;
use crate::wave::{LANES, Row, lanes, ones};
use crate::{Intent, Space};

const BANKS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Once for each wave.
    pub executions: u64,
    /// Those of instructions that work on lanes, and the sum of the lanes that were on.
    pub vector_executions: u64,
    pub active_lanes: u64,
    /// The turns that the LDS's banks take, and how many of those are owed to conflicts.
    pub lds_passes: u64,
    pub bank_conflicts: u64,
    /// The cache lines of global memory that were touched, and the fewest that would hold those bytes.
    pub transactions: u64,
    pub ideal_transactions: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.executions += other.executions;
        self.vector_executions += other.vector_executions;
        self.active_lanes += other.active_lanes;
        self.lds_passes += other.lds_passes;
        self.bank_conflicts += other.bank_conflicts;
        self.transactions += other.transactions;
        self.ideal_transactions += other.ideal_transactions;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Counted {
    pub address: u64,
    pub text: String,
    /// Such as `sopp`, `vop2` or `flat`.
    pub format: &'static str,
    pub counts: Counts,
}

/// An instruction mostly meets the same pattern of addresses again, only shifted.
struct Pattern {
    offsets: Row,
    /// The lanes, and how far the lowest address is into its word or line.
    key: (u64, u32, Space),
    cost: (u32, u32),
}

#[derive(Default)]
struct Entry {
    counts: Counts,
    last: Option<Box<Pattern>>,
}

pub struct Meter {
    /// By the instructions' numbers.
    entries: Vec<Entry>,
    line_bytes: u64,
    pub is_detailed: bool,
}

/// The passes that the banks need, and the fewest that they could. They serve 128 bytes of lanes at a
/// time, and each gives one word to any number of those.
fn bank_passes(addresses: &[u64; LANES], mask: u64, bytes: u32, intent: Intent) -> (u32, u32) {
    /// Reads of 12 or 16 bytes pair lanes 0 to 3 with 20 to 23, and so on.
    const PAIRED: [u64; 4] = [0x00f0_000f, 0x000f_00f0, 0xf000_0f00, 0x0f00_f000];

    let together = 128 / bytes.next_power_of_two().max(4);
    let (mut passes, mut fewest) = (0, 0);
    for phase in 0..64 / together {
        let served = match together == 8 && intent == Intent::Read {
            true => PAIRED[phase as usize % 4] << (phase / 4 * 32),
            false => ones(together) << (phase * together),
        };
        let (mut words, mut counts) = ([[0; 64]; BANKS], [0_usize; BANKS]);
        for address in lanes(mask & served).map(|lane| addresses[lane]) {
            for word in (address / 4..(address + u64::from(bytes)).div_ceil(4)).map(|it| it as u32)
            {
                let bank = word as usize % BANKS;
                if !words[bank][..counts[bank]].contains(&word) {
                    words[bank][counts[bank]] = word;
                    counts[bank] += 1;
                }
            }
        }
        passes += counts.iter().max().map_or(0, |&most| most as u32);
        fewest += u32::from(mask & served != 0);
    }
    (passes, fewest)
}

fn transactions(addresses: &[u64; LANES], mask: u64, bytes: u32, line: u64) -> (u32, u32) {
    let (mut starts, mut count) = ([0; LANES], 0);
    for lane in lanes(mask) {
        starts[count] = addresses[lane];
        count += 1;
    }
    starts[..count].sort_unstable();
    let (mut lines, mut distinct, mut covered, shift) = (0, 0, 0_u64, line.ilog2());
    for &start in &starts[..count] {
        let end = start.saturating_add(bytes.into());
        let lines_to = |end: u64| end.saturating_add(line - 1) >> shift;
        lines += lines_to(end) - lines_to(covered).max(start >> shift);
        distinct += end - covered.max(start);
        covered = end;
    }
    (lines as u32, distinct.div_ceil(line) as u32)
}

#[inline(never)]
fn cost(access: &Access, line: u64) -> (u32, u32) {
    let addresses = &std::array::from_fn(|lane| access.address(lane));
    match access.space {
        Space::Lds => bank_passes(addresses, access.mask, access.bytes, access.intent),
        _ => transactions(addresses, access.mask, access.bytes, line),
    }
}

impl Meter {
    pub fn new(target: &Target, is_detailed: bool) -> Meter {
        let line_bytes = if target.decoded_as == "gfx90a" { 64 } else { 128 };
        Meter { entries: Vec::new(), line_bytes, is_detailed }
    }

    #[inline(always)]
    fn entry(&mut self, number: u32) -> &mut Entry {
        if number as usize >= self.entries.len() {
            self.entries.resize_with(number as usize + 64, Entry::default);
        }
        &mut self.entries[number as usize]
    }

    #[inline(always)]
    pub fn count(&mut self, number: u32, active: u32) {
        let counts = &mut self.entry(number).counts;
        counts.executions += 1;
        counts.active_lanes += u64::from(active);
    }

    /// `lowest` is the lowest of its offsets.
    #[inline(always)]
    pub fn access(&mut self, number: u32, access: &Access, lowest: u32) {
        let (Access { space, mask, .. }, line) = (*access, self.line_bytes);
        let skew = access.base.wrapping_add(lowest.into()) as u32
            & (if space == Space::Lds { 4 } else { line as u32 } - 1);
        let (entry, mut offsets) = (
            self.entry(number),
            if mask == u64::MAX { Row([u32::MAX; LANES]) } else { Row::spread(mask) },
        );
        let last = match &mut entry.last {
            Some(last) => last,
            none => none.insert(Box::new(Pattern {
                offsets: Row::ZERO,
                key: (0, 0, space),
                cost: (0, 0),
            })),
        };
        let mut difference = 0;
        for ((relative, offset), before) in
            offsets.iter_mut().zip(&access.offsets.0).zip(&last.offsets.0)
        {
            *relative &= offset.wrapping_sub(lowest);
            difference |= *relative ^ before;
        }
        if difference != 0 || last.key != (mask, skew, space) {
            **last = Pattern { offsets, key: (mask, skew, space), cost: cost(access, line) };
        }
        let (actual, least) = last.cost;
        if space == Space::Lds {
            entry.counts.lds_passes += u64::from(actual);
            entry.counts.bank_conflicts += u64::from(actual - least);
        } else {
            entry.counts.transactions += u64::from(actual);
            entry.counts.ideal_transactions += u64::from(least);
        }
    }

    pub fn sum<'a>(meters: impl Iterator<Item = &'a Meter>, listing: &[Listed]) -> Vec<Counted> {
        let mut all = BTreeMap::new();
        let entries = meters.flat_map(|it| it.entries.iter().zip(listing));
        for (entry, Listed { address, text, format }) in
            entries.filter(|it| it.0.counts.executions > 0)
        {
            let counted = all.entry(*address).or_insert_with(|| Counted {
                address: *address,
                text: text.clone(),
                format,
                counts: Counts::default(),
            });
            counted.counts += match text.starts_with("s_")
                || text.starts_with("v_readlane")
                || text.starts_with("v_writelane")
            {
                true => Counts { active_lanes: 0, ..entry.counts },
                false => Counts { vector_executions: entry.counts.executions, ..entry.counts },
            };
        }
        all.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(stride: u64, first: u64) -> [u64; LANES] {
        std::array::from_fn(|lane| first + stride * lane as u64)
    }

    #[test]
    fn banks_conflict_by_the_stride() {
        let passes =
            |stride, bytes| bank_passes(&strided(stride, 0), u64::MAX, bytes, Intent::Read);
        assert_eq!([0, 4, 8, 128, 132].map(|stride| passes(stride, 4).0), [2, 2, 4, 64, 2]);
        assert_eq!(
            [passes(1, 1), passes(8, 8), passes(16, 16), passes(128, 16)],
            [(2, 2), (4, 4), (8, 8), (64, 8)]
        );
        assert_eq!(bank_passes(&strided(128, 0), 0b111, 4, Intent::Write), (3, 1));
    }

    #[test]
    fn transactions_are_the_lines_touched() {
        let cost = |stride, first| transactions(&strided(stride, first), u64::MAX, 4, 64);
        assert_eq!(
            [cost(4, 0), cost(4, 4), cost(0, 0), cost(8, 0), cost(4096, 0)],
            [(4, 4), (5, 4), (1, 1), (8, 4), (64, 4)]
        );
        assert_eq!(transactions(&strided(0, 62), 1, 4, 64), (2, 1));
    }
}
