//! Values read from memory that nothing had written.
//!
//! Compilers load such values on purpose: padding, lanes that are off, both arms of a choice. So a load
//! only marks its register's lanes. The mark follows arithmetic, and is reported when the value is
//! stored, compared, used as an address or passed to other lanes.

use std::ops::Range;
use std::sync::Arc;

use hetscope_isa::Access as Use;

use super::{Checker, Problem, Witness};
use crate::memory::View;
use crate::ops::{Access, Decoded, Scalar};
use crate::wave::{LANES, VCC, lanes, ones};
use crate::{Allocation, Intent, Space, Wave};

struct Origin {
    space: Space,
    allocation: Option<Arc<Allocation>>,
    pc: u64,
    calls: Vec<u64>,
}

#[derive(Clone, Default)]
struct Mark {
    lanes: u64,
    origin: Option<Arc<Origin>>,
}

#[derive(Clone, Default)]
pub struct Undefined {
    /// By register. Empty until the first is marked.
    marks: Vec<Mark>,
    /// For each word of the scratch, a bit for each byte that has been written.
    written: Vec<u8>,
}

impl Undefined {
    pub fn reset(&mut self) {
        self.marks.clear();
        self.written.clear();
    }

    /// The entries of `written` and their bits, for a lane's bytes.
    fn private(lane: usize, offset: u64, bytes: u64) -> impl Iterator<Item = (usize, u8)> {
        (offset / 4..(offset + bytes).div_ceil(4)).map(move |word| {
            let below = |end: u64| ones(end.saturating_sub(4 * word).min(4) as u32) as u8;
            (word as usize * LANES + lane, below(offset + bytes) & !below(offset))
        })
    }
}

/// How values pass through an instruction's vector registers.
#[derive(Default)]
pub struct Flow {
    uses: Vec<usize>,
    results: Vec<Result>,
}

struct Result {
    register: usize,
    /// With the mask that picks each one's lanes, and whether by its zeros.
    sources: Vec<(usize, Option<(Scalar, bool)>)>,
}

impl Flow {
    pub fn of(it: &Decoded) -> Flow {
        let is_among = |parts: &[&str]| parts.iter().any(|part| it.name.contains(part));
        let registers = |is_wanted: &dyn Fn(&str, Use) -> bool| -> Vec<(&str, Range<usize>)> {
            let all = it.operands.iter().filter(|operand| is_wanted(operand.name, operand.access));
            all.filter_map(|operand| Some((operand.name, it.vectors(operand)?))).collect()
        };
        let is_store = is_among(&["store_", "ds_write"]) && !is_among(&["cmpstore"]);
        let adds = is_among(&["mac", "dot", "atomic"]);
        let read = registers(&|name, access| {
            (access == Use::Read || (access == Use::Both && adds))
                && !(is_store && name.contains("data"))
        });
        let written = registers(&|_, access| access != Use::Read);
        let crosses =
            it.text.contains("_dpp") || is_among(&["permlane", "mfma", "wmma", "movrel", "swap"]);
        // A lane is read by its number to reload a scalar that was spilled.
        if it.name == "v_readlane_b32" {
            return Flow::default();
        }
        if !it.name.starts_with("v_") || crosses || written.is_empty() {
            let results = written
                .into_iter()
                .flat_map(|it| it.1)
                .map(|register| Result { register, sources: Vec::new() });
            return Flow {
                uses: read.into_iter().flat_map(|it| it.1).collect(),
                results: results.collect(),
            };
        }
        let mut results = Vec::new();
        for (name, range) in written {
            let side = &name[name.len().min(4)..];
            let operation =
                if side == "y" { it.instruction.partner().unwrap_or_default() } else { it.name };
            let mask = it.scalar("src2", true).unwrap_or(Scalar::register(VCC, true));
            for (word, register) in range.enumerate() {
                // A result's low word seldom depends on a source's high one, which is often left undefined.
                let sources =
                    read.iter().filter(|it| it.0.ends_with(side)).flat_map(|(name, range)| {
                        let choice = operation
                            .contains("cndmask")
                            .then_some((mask, name.starts_with("src0")));
                        range.clone().take(word + 1).map(move |source| (source, choice))
                    });
                results.push(Result { register, sources: sources.collect() });
            }
        }
        Flow { uses: Vec::new(), results }
    }
}

impl Checker<'_> {
    /// Called before each instruction.
    #[inline(always)]
    pub fn follow(&mut self, flow: &Flow, wave: &mut Wave, pc: u64) {
        if !wave.undefined.marks.is_empty() {
            self.follow_marks(flow, wave, pc);
        }
    }

    fn follow_marks(&mut self, flow: &Flow, wave: &mut Wave, pc: u64) {
        let exec = wave.exec();
        flow.uses.iter().for_each(|&register| self.use_register(wave, register, exec, pc));
        let marks = &wave.undefined.marks;
        let result = |it: &Result| {
            let mut new = marks[it.register].clone();
            new.lanes &= !exec;
            for (source, choice) in &it.sources {
                let chosen = choice.map_or(u64::MAX, |(mask, is_inverse)| {
                    mask.get(wave) ^ u64::from(is_inverse).wrapping_neg()
                });
                let found = marks[*source].lanes & exec & chosen;
                if found != 0 {
                    new = Mark { lanes: new.lanes | found, origin: marks[*source].origin.clone() };
                }
            }
            (it.register, new)
        };
        for (register, mark) in Vec::from_iter(flow.results.iter().map(result)) {
            wave.undefined.marks[register] = mark;
        }
    }

    fn use_register(&mut self, wave: &mut Wave, register: usize, mask: u64, used_at: u64) {
        let Some(mark) = wave.undefined.marks.get_mut(register) else { return };
        let found = mark.lanes & mask;
        mark.lanes &= !mask;
        if let Some(lane) = lanes(found).next()
            && let Some(origin) = mark.origin.clone()
        {
            let witness =
                Witness { item: wave.item(lane), pc: origin.pc, calls: origin.calls.clone() };
            let problem = Problem::Undefined {
                space: origin.space,
                allocation: origin.allocation.clone(),
                used_at,
            };
            self.note(problem, witness, found.count_ones());
        }
    }

    /// Called before a load or an atomic. Without a register, the values count as used at once.
    pub fn load(
        &mut self,
        access: &Access,
        register: Option<usize>,
        wave: &mut Wave,
        view: &mut View,
        pc: u64,
    ) {
        for word in 0..u64::from(access.bytes.div_ceil(4)) {
            let (address, bytes) =
                (|lane: usize| access.address(lane) + 4 * word, access.bytes.min(4));
            let mut is_undefined = |lane: usize| match access.space {
                // All that a lane loads at once counts together, or copying a structure would use its padding.
                Space::Global => view
                    .allocation(access.address(lane))
                    .is_some_and(|it| it.is_undefined(access.address(lane), access.bytes.into())),
                Space::Lds => self.shadow.is_undefined(address(lane) as usize, bytes as usize),
                Space::Private => {
                    Undefined::private(lane, address(lane), bytes.into()).all(|(index, bits)| {
                        wave.undefined.written.get(index).is_none_or(|it| it & bits == 0)
                    })
                }
            };
            let found = lanes(access.mask)
                .filter(|&lane| is_undefined(lane))
                .fold(0_u64, |all, lane| all | 1 << lane);
            let Some(lane) = lanes(found).next() else { continue };
            let (space, is_global) = (access.space, access.space == Space::Global);
            let allocation = is_global.then(|| view.memory.allocation(address(lane), 0)).flatten();
            let Some(first) = register else {
                return self.note(
                    Problem::Undefined { space, allocation, used_at: pc },
                    Witness::of(wave, lane, pc),
                    found.count_ones(),
                );
            };
            wave.undefined.marks.resize(wave.vectors.len(), Mark::default());
            let mark = &mut wave.undefined.marks[first + word as usize];
            *mark = Mark {
                lanes: mark.lanes | found,
                origin: Some(Arc::new(Origin { space, allocation, pc, calls: wave.calls.clone() })),
            };
        }
    }

    /// Called for a store or an atomic, with the register of its data if that is a vector one.
    pub fn store(
        &mut self,
        access: &Access,
        register: Option<usize>,
        wave: &mut Wave,
        view: &mut View,
        pc: u64,
    ) {
        for word in 0..u64::from(access.bytes.div_ceil(4)) {
            let (mut mask, bytes) = (access.mask, u64::from(access.bytes.min(4)));
            if let Some(register) = register
                .map(|first| first + word as usize)
                .filter(|_| access.intent == Intent::Write)
            {
                // A copy within the private memory, such as a spill or a structure's, stays undefined.
                let is_private = |it: &&Mark| {
                    access.space == Space::Private
                        && it.origin.as_ref().is_some_and(|it| it.space == Space::Private)
                };
                mask &=
                    !wave.undefined.marks.get(register).filter(is_private).map_or(0, |it| it.lanes);
                self.use_register(wave, register, mask, pc);
            }
            for lane in lanes(access.mask) {
                let address = access.address(lane) + 4 * word;
                match access.space {
                    Space::Global => view
                        .allocation(address)
                        .into_iter()
                        .for_each(|it| it.define(address, bytes)),
                    Space::Lds => {}
                    Space::Private => {
                        for (index, bits) in Undefined::private(lane, address, bytes) {
                            let written = &mut wave.undefined.written;
                            written.resize(written.len().max(index + 1), 0);
                            written[index] = if mask >> lane & 1 == 1 {
                                written[index] | bits
                            } else {
                                written[index] & !bits
                            };
                        }
                    }
                }
            }
        }
    }
}
