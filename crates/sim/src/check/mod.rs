//! The checks of `--check`. Each notes what it finds, and lets the wave go on.

mod bounds;
mod races;
mod undefined;

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::races::Shadow;
pub use self::undefined::{Flow, Undefined};
use crate::dispatch::Plan;
use crate::wave::lanes;
use crate::{Allocation, Intent, Space, State, Stray, Wave};

/// A work-item at an instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    /// Its number within the group.
    pub item: u32,
    pub pc: u64,
    /// The calls that it is in, the outermost first, if they are known.
    pub calls: Vec<u64>,
}

impl Witness {
    pub fn of(wave: &Wave, lane: usize, pc: u64) -> Witness {
        Witness { item: wave.item(lane), pc, calls: wave.calls.clone() }
    }
}

/// Where a work-item is while another waits at a barrier.
#[derive(Clone, Debug, PartialEq)]
pub enum Barrier {
    /// Its lane is off.
    Skipped(u32),
    Ended(u32),
    Another(Witness),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Stray(Stray),
    /// The witness is the load.
    Undefined {
        space: Space,
        allocation: Option<Arc<Allocation>>,
        used_at: u64,
    },
    /// The other access came first.
    Race {
        offset: u32,
        intent: Intent,
        other: Witness,
        other_intent: Intent,
        is_in_wave: bool,
    },
    Barrier(Barrier),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub problem: Problem,
    pub witness: Witness,
    /// The group's number.
    pub group: u64,
    /// How often a work-item did so at this instruction.
    pub count: u64,
}

/// The kind, the instruction, its caller, and a race's other instruction and whether that is in the same wave.
type Key = (Discriminant<Problem>, u64, u64, (u64, bool));

#[derive(Default)]
pub struct Findings {
    all: FxHashMap<Key, (u64, Finding)>,
    /// The instructions that read what a compare-and-swap expects. They do not race with atomics.
    guesses: FxHashSet<u64>,
}

impl Findings {
    /// Keeps the first by group and then by `moment`, whichever thread ran it.
    fn add(&mut self, moment: u64, finding: Finding) {
        let other = match &finding.problem {
            Problem::Race { other, is_in_wave, .. } => (other.pc, *is_in_wave),
            _ => (0, false),
        };
        let Witness { pc, calls, .. } = &finding.witness;
        let key = (discriminant(&finding.problem), *pc, calls.last().copied().unwrap_or(0), other);
        let Some(first) = self.all.get_mut(&key) else {
            return drop(self.all.insert(key, (moment, finding)));
        };
        let count = first.1.count + finding.count;
        if (finding.group, moment) < (first.1.group, first.0) {
            *first = (moment, finding);
        }
        first.1.count = count;
    }

    pub fn merge<'a>(parts: impl Iterator<Item = &'a Findings>) -> Vec<Finding> {
        let mut all = Findings::default();
        for part in parts {
            part.all.values().for_each(|(moment, it)| all.add(*moment, it.clone()));
            all.guesses.extend(&part.guesses);
        }
        let is_guess = |it: &Finding| match &it.problem {
            Problem::Race { intent: Intent::Read, other_intent: Intent::Atomic, .. } => {
                all.guesses.contains(&it.witness.pc)
            }
            Problem::Race { intent: Intent::Atomic, other_intent: Intent::Read, other, .. } => {
                all.guesses.contains(&other.pc)
            }
            _ => false,
        };
        let mut all = Vec::from_iter(all.all.into_values().filter(|it| !is_guess(&it.1)));
        all.sort_by_key(|(moment, it)| (it.group, *moment));
        all.into_iter().map(|it| it.1).collect()
    }
}

pub struct Checker<'a> {
    plan: &'a Plan,
    group: u64,
    shadow: &'a mut Shadow,
    findings: &'a mut Findings,
}

impl<'a> Checker<'a> {
    pub fn new(
        plan: &'a Plan,
        group: u64,
        shadow: &'a mut Shadow,
        findings: &'a mut Findings,
    ) -> Checker<'a> {
        Checker { plan, group, shadow, findings }
    }

    #[cold]
    fn note(&mut self, problem: Problem, witness: Witness, count: u32) {
        self.shadow.notes += 1;
        self.findings.add(
            self.shadow.notes,
            Finding { problem, witness, group: self.group, count: count.into() },
        );
    }

    /// All of the group's waves are at a barrier, or have ended.
    pub fn pass_barrier(&mut self, waves: &[Wave]) {
        self.shadow.pass_barrier();
        let witness = |wave: &Wave| {
            Witness::of(wave, lanes(wave.exec() & wave.items).next().unwrap_or(0), wave.pc - 4)
        };
        let Some(first) = waves.iter().find(|it| it.state == State::AtBarrier) else { return };
        for wave in waves {
            let (absent, all) = (wave.items & !wave.exec(), wave.items.count_ones());
            let (barrier, count) = match lanes(absent).next() {
                _ if wave.state == State::Ended => (Barrier::Ended(wave.item(0)), all),
                _ if (wave.pc, &wave.calls) != (first.pc, &first.calls) => {
                    (Barrier::Another(witness(wave)), all)
                }
                Some(lane) => (Barrier::Skipped(wave.item(lane)), absent.count_ones()),
                None => continue,
            };
            self.note(Problem::Barrier(barrier), witness(first), count);
        }
    }
}
