//! Follows a wave through its code, and gives each step to an instruction.

use std::ops::Range;

use crate::code::{Index, NOWHERE, Worst};
use crate::report::Cause;
use crate::stream::{Shown, Stream};
use crate::timeline::Strip;
use crate::traits::{Queue, Role, Traits};
use crate::wave::{Kind, Step, between};

/// Instructions in a row that may pass without a token, before the wave counts as lost.
const MAX_PASSED: usize = 64;
/// As many as the hardware counts.
const REQUESTS: usize = 64;

/// The instructions whose requests are under way in one queue.
#[derive(Clone, Copy)]
struct Requests {
    latest: [Index; REQUESTS],
    made: usize,
    returned: usize,
}

pub struct Walk {
    at: Index,
    /// Whether the stream has given that address, so that the next step is surely there.
    is_told: bool,
    start: i64,
    pub end: Option<i64>,
    /// The end of the step before, and the latest of all.
    previous_end: i64,
    latest_end: i64,
    /// What to blame for the next gap.
    gap: Cause,
    /// Immediates that were taken for skipped instructions, and may have been a wait's.
    borrowed: u32,
    queues: [Requests; Queue::None as usize + 1],
    place: [u8; 2],
    first: Index,
    strip: Option<Strip>,
}

impl Walk {
    pub fn new(stream: &mut Stream, start: i64, place: [u8; 2]) -> Walk {
        let is_shown = stream.waves_to_show > 0;
        stream.waves_to_show -= usize::from(is_shown);
        Walk {
            at: NOWHERE,
            is_told: false,
            start,
            end: None,
            previous_end: start,
            latest_end: start,
            gap: Cause::Idle,
            borrowed: 0,
            queues: [Requests { latest: [NOWHERE; REQUESTS], made: 0, returned: 0 }; 5],
            place,
            first: NOWHERE,
            strip: is_shown.then(|| Strip::new(start)),
        }
    }

    pub fn go_to(&mut self, index: Index) {
        if index != NOWHERE || !self.is_told {
            (self.at, self.is_told) = (index, index != NOWHERE);
        }
        if self.first == NOWHERE {
            self.first = index;
        }
    }

    /// Returns where it has come to, which may be one past the range.
    pub fn over(&mut self, stream: &mut Stream, steps: &mut [Step], range: Range<usize>) -> usize {
        let mut at = range.start;
        while at < range.end {
            let step = steps[at];
            at += match stream.code.nodes.get(self.at as usize).map(|it| &it.traits) {
                Some(it)
                    if it.kinds & step.kind.bit() != 0 && it.role as u8 <= Role::Wait as u8 =>
                {
                    self.take(stream, step);
                    1
                }
                _ => self.place_unusual(stream, &mut steps[at..]),
            };
        }
        at
    }

    #[inline(always)]
    fn take(&mut self, stream: &mut Stream, step: Step) {
        self.count(stream, step);
        self.at = stream.code.after(self.at, step.kind == Kind::Taken);
        self.is_told = false;
    }

    #[inline(always)]
    fn count(&mut self, stream: &mut Stream, step: Step) {
        let nodes = &mut stream.code.nodes;
        let traits = &nodes[self.at as usize].traits;
        let (mut cause, mut awaited, queue) = (traits.cause, NOWHERE, traits.queue);
        if traits.role == Role::Wait {
            awaited = self.awaited(traits);
            cause = nodes.get(awaited as usize).map_or(cause, |it| it.traits.cause);
        } else if queue != Queue::None {
            let requests = &mut self.queues[queue as usize];
            requests.latest[requests.made % REQUESTS] = self.at;
            requests.made += 1;
        }
        // A barrier's token shows the wait in its length alone.
        let waited =
            if cause == Cause::Barrier { step.cycles } else { step.stall.min(step.cycles) };
        let idle = (step.start - self.latest_end).max(0) as u64;
        let node = &mut nodes[self.at as usize];
        node.figures.add_step(step, idle, waited);
        if waited > node.worst.cycles {
            node.worst = Worst { cycles: waited, cause, awaited };
        }
        let totals = &mut stream.outcome.cycles;
        totals[self.gap as usize] = totals[self.gap as usize].saturating_add(idle);
        totals[cause as usize] += u64::from(waited);
        totals[Cause::Issue as usize] += u64::from(step.cycles - waited);
        if let Some(strip) = &mut self.strip {
            let issue = step.start + i64::from(waited);
            strip.add(self.latest_end..step.start, self.gap, self.at);
            strip.add(step.start..issue, cause, self.at);
            strip.add(issue..step.end(), Cause::Issue, self.at);
        }
        (self.previous_end, self.gap) = (step.end(), Cause::Idle);
        self.latest_end = self.latest_end.max(step.end());
    }

    /// The latest request that must return before this wait ends.
    fn awaited(&mut self, wait: &Traits) -> Index {
        let mut found = NOWHERE;
        for (queue, allowed) in wait.limits.into_iter().rev() {
            let requests = &mut self.queues[queue as usize];
            let needed = requests.made.saturating_sub(allowed.into());
            if needed > requests.returned {
                (found, requests.returned) = (requests.latest[(needed - 1) % REQUESTS], needed);
            }
        }
        found
    }

    /// Returns how many steps it has used.
    #[inline(never)]
    fn place_unusual(&mut self, stream: &mut Stream, steps: &mut [Step]) -> usize {
        if steps[0].kind == Kind::Away {
            self.gap = Cause::Away;
            return 1;
        }
        for _ in 0..MAX_PASSED {
            let (Some(node), false) =
                (stream.code.nodes.get(self.at as usize), steps[0].kind == Kind::Issued)
            else {
                break;
            };
            let (traits, step, next) = (node.traits, steps[0], steps.get(1).copied());
            let fits = traits.kinds & step.kind.bit() != 0;
            match traits.role {
                Role::TwoPartBarrier
                    if step.kind == Kind::Message
                        && let Some(leaving) = next.filter(|it| it.kind == Kind::Immediate) =>
                {
                    self.count(stream, step);
                    self.take(stream, leaving);
                    return 2;
                }
                Role::BarrierWait
                    if stream.omits_barrier_waits && self.is_omitted(stream, steps) =>
                {
                    self.take_omitted(stream, &mut steps[0]);
                    continue;
                }
                Role::ScaledMatrix if fits && !self.is_told => {
                    let next_start = next.map(|it| it.start).or(self.end).unwrap_or(0);
                    steps[0] = self.with_scaling(step, next_start);
                }
                _ if fits || self.is_told => {}
                Role::Branch => break,
                _ if stream.is_gfx9 && self.is_swapped(stream, step, next) => {
                    steps.swap(0, 1);
                    continue;
                }
                _ if !stream.is_gfx9 && step.kind == Kind::Immediate && traits.may_be_skipped() => {
                    self.borrowed = self.borrowed.saturating_add(1);
                }
                _ if traits.is_landmark && traits.kind == Kind::Immediate && self.borrowed > 0 => {
                    self.borrowed -= 1;
                }
                _ if traits.is_landmark => break,
                _ => {
                    self.at = stream.code.after(self.at, false);
                    continue;
                }
            }
            self.take(stream, steps[0]);
            return 1;
        }
        (self.at, self.is_told) = (NOWHERE, false);
        stream.outcome.unplaced += 1;
        1
    }

    /// gfx9 may report two instructions that go to different units in the other order.
    fn is_swapped(&self, stream: &mut Stream, step: Step, next: Option<Step>) -> bool {
        let following = stream.code.after(self.at, false);
        let kind = |index: Index| stream.code.nodes.get(index as usize).map(|it| it.traits.kind);
        next.map(|it| it.kind) == kind(self.at) && Some(step.kind) == kind(following)
    }

    /// Loading the scales takes a turn of four cycles before, and another if there is room.
    fn with_scaling(&self, mut step: Step, next_start: i64) -> Step {
        if step.start > self.previous_end {
            step = Step { start: step.start - 4, cycles: step.cycles + 4, ..step };
            step.cycles += if step.end() < next_start { 4 } else { 0 };
        } else if step.end() + 4 <= next_start {
            step.cycles += 4;
        }
        step
    }

    /// Whether the coming steps fit the code if this barrier's wait has left no token.
    fn is_omitted(&self, stream: &mut Stream, steps: &[Step]) -> bool {
        let mut at = stream.code.after(self.at, false);
        steps[0].kind != Kind::Immediate
            || steps.iter().take(16).all(|step| {
                let Some(node) = stream.code.nodes.get(at as usize) else { return true };
                let (traits, is_immediate) = (node.traits, step.kind == Kind::Immediate);
                let is_last = traits.role == Role::BarrierWait;
                at =
                    if is_last { NOWHERE } else { stream.code.after(at, step.kind == Kind::Taken) };
                is_last
                    || traits.kinds & step.kind.bit() != 0
                    || (is_immediate && traits.may_be_skipped())
            })
    }

    /// It gets the gap before the next step, or else that step's first cycle.
    fn take_omitted(&mut self, stream: &mut Stream, next: &mut Step) {
        let start = self.previous_end;
        if next.start == start && next.cycles > 1 {
            *next = Step { start: start + 1, cycles: next.cycles - 1, ..*next };
        }
        let cycles = between(start, next.start);
        self.take(stream, Step { start, cycles, stall: 0, kind: Kind::Immediate });
    }

    pub fn finish(self, stream: &mut Stream, steps: usize) {
        let outcome = &mut stream.outcome;
        outcome.waves += 1;

        if let Some(strip) = self.strip {
            let time = self.start..self.latest_end.max(self.end.unwrap_or(0));
            let spans = strip.spans(time.end);
            outcome.shown.push(Shown { place: self.place, time, first: self.first, steps, spans });
        }
    }
}
