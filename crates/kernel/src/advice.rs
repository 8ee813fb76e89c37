//! What a kernel's author could change, from patterns in its instructions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_isa::{Access, Registers};

use crate::Analysis;
use crate::analysis::Step;
use crate::classes::Class;
use crate::report::{Advice, Occupancy, Peak, Topic};

/// Of each kind, the worst are enough.
const SHOWN: usize = 2;
/// The loads that a later one may be next to.
const WINDOW: usize = 16;

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn times(count: usize) -> String {
    ["once", "twice"].get(count - 1).map_or_else(|| format!("{count} times"), |&word| word.into())
}

/// The bytes that a plain load from global memory gives each lane, if they are few.
fn narrow_bytes(step: &Step) -> Option<i64> {
    let name = Some(step).filter(|it| it.class == Class::Memory)?.name();
    let kind = ["global_load_", "flat_load_", "buffer_load_"]
        .iter()
        .find_map(|start| name.strip_prefix(start))?;
    match kind.split('_').find(|part| !["d16", "hi"].contains(part))? {
        "ubyte" | "sbyte" | "u8" | "i8" => Some(1),
        "ushort" | "sshort" | "short" | "u16" | "i16" | "b16" => Some(2),
        "dword" | "b32" => Some(4),
        _ => None,
    }
}

fn overlap(a: Registers, b: Registers) -> bool {
    a.file == b.file
        && a.first < b.first + u16::from(b.count)
        && b.first < a.first + u16::from(a.count)
}

impl Analysis<'_> {
    /// The innermost loops that have such steps, with their counts, the deepest first.
    fn loops_with(&self, is_wanted: impl Fn(&Step) -> bool) -> Vec<(usize, usize)> {
        let mut counts = BTreeMap::new();
        for (block, within) in
            self.flow.blocks.iter().filter_map(|block| Some((block, block.within?)))
        {
            *counts.entry(within).or_default() +=
                self.steps[block.range.clone()].iter().filter(|it| is_wanted(it)).count();
        }
        let mut found = Vec::from_iter(counts.into_iter().filter(|&(_, count)| count > 0));
        found.sort_by_key(|&(index, count)| Reverse((self.flow.loops[index].depth, count)));
        found.truncate(SHOWN);
        found
    }

    fn spills(&self, peak: Option<&Peak>, out: &mut Vec<Advice>) {
        let resources = &self.kernel.resources;
        for (index, count) in self.loops_with(|step| step.class == Class::Scratch) {
            let (position, count) = (self.loop_position(index), times(count));
            let (kind, cause) = match (resources.vgpr_spills as usize, peak) {
                (spills @ 1.., Some(peak)) => (
                    Topic::SpillInLoop,
                    format!(
                        "the kernel spills {}. Keep fewer values alive at {}, unroll less, or allow more registers with a smaller launch bound",
                        counted(spills, "VGPR"),
                        peak.position
                    ),
                ),
                _ => (Topic::ScratchInLoop, "a private array or a call's frame is there. Index private arrays by constants, and build with optimisation".into()),
            };
            out.push(Advice {
                kind,
                sentence: format!(
                    "The loop at {position} goes to scratch memory {count} a turn: {cause}."
                ),
                position,
            });
        }
        let is_lane = |step: &Step| {
            resources.sgpr_spills > 0 && matches!(step.name(), "v_readlane_b32" | "v_writelane_b32")
        };
        for (index, count) in self.loops_with(is_lane) {
            let (position, count) = (self.loop_position(index), times(count));
            let sentence = format!(
                "The loop at {position} moves spilled SGPRs {count} a turn. Use fewer arguments and uniform values in it."
            );
            out.push(Advice { kind: Topic::SpillInLoop, sentence, position });
        }
    }

    /// Floats that are widened, computed with, and narrowed again on the same line or, with no lines, in the same block.
    fn doubles(&self, out: &mut Vec<Advice>) {
        let mut groups = BTreeMap::<_, (usize, u32, [usize; 3])>::new();
        for (number, block) in self.flow.blocks.iter().enumerate() {
            for index in
                block.range.clone().filter(|&index| self.steps[index].class == Class::Double)
            {
                let key = self.position(index).place.ok_or(number);
                let (_, _, counts) =
                    groups.entry(key).or_insert((index, self.flow.depth(block), [0; 3]));
                counts[["v_cvt_f64_f32", "v_cvt_f32_f64"]
                    .iter()
                    .position(|&it| it == self.steps[index].name())
                    .unwrap_or(2)] += 1;
            }
        }
        let mut found =
            Vec::from_iter(groups.into_values().filter(|(.., counts)| !counts.contains(&0)));
        found.sort_by_key(|&(index, depth, counts)| (Reverse((depth, counts[2])), index));
        out.extend(found.into_iter().take(SHOWN).map(|(index, _, counts)| {
            let (position, count) = (self.position(index), counted(counts.iter().sum(), "instruction"));
            let sentence = format!(
                "At {position}, floats go through double precision and back, in {count}. If that is not meant, write constants as 0.5f and call the float forms of functions."
            );
            Advice { kind: Topic::DoublePrecision, sentence, position }
        }));
    }

    /// The most loads in one block that read bytes next to each other: the first of them, their count and size.
    fn neighbours(&self, range: std::ops::Range<usize>) -> Option<(usize, usize, i64)> {
        struct Run {
            address: Vec<Registers>,
            offsets: Vec<i64>,
            bytes: i64,
            first: usize,
        }
        if self.steps[range.clone()].iter().filter_map(narrow_bytes).count() < 2 {
            return None;
        }
        let (mut open, mut best) = (Vec::<Run>::new(), None);
        for (index, instruction) in
            range.filter_map(|index| Some((index, self.steps[index].instruction.ok()?)))
        {
            let registers = |is_read: bool| {
                instruction
                    .operands()
                    .filter(move |it| (it.access == Access::Read) == is_read)
                    .filter_map(|it| it.registers())
            };
            if let Some(bytes) = narrow_bytes(&self.steps[index]) {
                let (address, offset) =
                    (Vec::from_iter(registers(true)), instruction.field("offset").unwrap_or(0));
                let is_next = |run: &&mut Run| {
                    run.address == address
                        && run.bytes == bytes
                        && run.offsets.len() < WINDOW
                        && !run.offsets.contains(&offset)
                        && run.offsets.iter().any(|it| (it - offset).abs() == bytes)
                };
                match open.iter_mut().find(is_next) {
                    Some(run) => {
                        run.offsets.push(offset);
                        best = best.max(Some((run.offsets.len(), run.first, bytes)));
                    }
                    None => open.push(Run { address, offsets: vec![offset], bytes, first: index }),
                }
                open.drain(..open.len().saturating_sub(WINDOW));
            }
            if !open.is_empty() {
                registers(false).for_each(|written| {
                    open.retain(|run| !run.address.iter().any(|&it| overlap(it, written)))
                });
            }
        }
        best.map(|(count, first, bytes)| (first, count, bytes))
    }

    fn loads(&self, out: &mut Vec<Advice>) {
        let mut runs = Vec::from_iter(self.flow.blocks.iter().filter_map(|block| {
            Some((self.flow.depth(block), self.neighbours(block.range.clone())?))
        }));
        runs.sort_by_key(|&(depth, (_, count, _))| Reverse((depth, count)));
        for &(_, (first, count, bytes)) in runs.iter().take(SHOWN) {
            let (position, bytes) = (self.near(first), counted(bytes as usize, "byte"));
            let sentence = format!(
                "At {position}, {count} loads of {bytes} read neighbouring addresses. Load them at once with a vector type, or mark the pointers `restrict` so that the compiler may."
            );
            out.push(Advice { kind: Topic::NarrowLoads, sentence, position });
        }
        for (index, count) in self
            .loops_with(|step| runs.is_empty() && narrow_bytes(step).is_some_and(|bytes| bytes < 4))
        {
            let (position, count) = (self.loop_position(index), counted(count, "load"));
            let sentence = format!(
                "The loop at {position} has {count} of under 4 bytes a lane. Take several elements for each work-item, as with uchar4 or half2."
            );
            out.push(Advice { kind: Topic::NarrowLoads, sentence, position });
        }
    }
}

pub fn of(analysis: &Analysis, occupancy: Option<&Occupancy>, peak: Option<&Peak>) -> Vec<Advice> {
    let (mut all, resources) = (Vec::new(), &analysis.kernel.resources);
    analysis.spills(peak, &mut all);
    analysis.doubles(&mut all);
    analysis.loads(&mut all);
    let mut add =
        |kind, sentence| all.push(Advice { kind, sentence, position: analysis.position(0) });
    if let Some(size) = occupancy
        .map(|it| it.group_size)
        .filter(|size| !size.is_multiple_of(resources.wave_size.max(1)))
    {
        let (wave, idle) = (
            resources.wave_size,
            counted((size.next_multiple_of(resources.wave_size.max(1)) - size) as usize, "lane"),
        );
        add(
            Topic::GroupSize,
            format!("A group of {size} leaves {idle} idle. Make it a multiple of {wave}."),
        );
    }
    if resources.has_dynamic_stack {
        add(Topic::DynamicStack, "The stack has no known size, so the kernel may take more scratch memory and registers than shown. Avoid recursion and calls through pointers.".into());
    }
    all
}
