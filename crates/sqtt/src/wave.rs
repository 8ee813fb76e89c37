//! One wave's latest steps, until later tokens can change them no more.

use std::collections::VecDeque;

use crate::code::NOWHERE;
use crate::loads::{Loads, Spot};
use crate::stream::Stream;
use crate::walk::Walk;

/// Steps are walked when there are this many more, less those that may still be corrected.
const BATCH: usize = 512;
const KEPT: usize = 128;
/// So many wait for an address that has not come.
const MAX_STEPS: usize = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ScalarMemory,
    Scalar,
    Memory,
    Flat,
    Lds,
    Vector,
    Rays,
    Taken,
    NotTaken,
    /// It needs no unit, as a wait or a no-op.
    Immediate,
    Message,
    /// No instruction: the wave is switched out, or in a trap handler.
    Away,
    /// Its kind is yet to come.
    Issued,
}

impl Kind {
    pub const fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// Times are in cycles, and `cycles` include the stall.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub start: i64,
    pub cycles: u32,
    pub stall: u32,
    pub kind: Kind,
}

impl Step {
    #[inline(always)]
    pub fn end(&self) -> i64 {
        self.start + i64::from(self.cycles)
    }
}

/// The cycles between two times, as far as a step can hold them.
#[inline(always)]
pub fn between(from: i64, to: i64) -> u32 {
    (to - from).clamp(0, i32::MAX.into()) as u32
}

#[derive(Clone, Copy, PartialEq)]
enum Address {
    Awaited,
    /// In no code object so far.
    Loose(u64),
    Known(Spot),
}

/// A step whose address the stream gives.
struct Anchor {
    step: usize,
    address: Address,
}

pub struct Wave {
    pub steps: Vec<Step>,
    /// The steps before those.
    pub walked: usize,
    anchors: VecDeque<Anchor>,
    /// How many of the last anchors await their addresses.
    awaited: usize,
    next_batch: usize,
    walk: Walk,
}

impl Wave {
    /// `place` is its SIMD and slot.
    pub fn new(stream: &mut Stream, time: i64, place: [u8; 2]) -> Wave {
        let (steps, anchors, walk) = (Vec::new(), VecDeque::new(), Walk::new(stream, time, place));
        Wave { steps, walked: 0, anchors, awaited: 0, next_batch: BATCH + KEPT, walk }
    }

    /// The number of the next step.
    pub fn count(&self) -> usize {
        self.walked + self.steps.len()
    }

    #[inline(always)]
    pub fn push(&mut self, stream: &mut Stream, step: Step) {
        self.steps.push(step);
        if self.steps.len() >= self.next_batch {
            self.walk_some(stream);
        }
    }

    /// This step follows a jump, whose target comes in a token of its own.
    pub fn await_address(&mut self, step: usize) {
        self.anchors.push_back(Anchor { step, address: Address::Awaited });
        self.awaited += 1;
    }

    /// The wave is back from a trap or from being switched out.
    pub fn come_back(&mut self, time: i64) {
        if let Some(step) = self.steps.last_mut().filter(|it| it.kind == Kind::Away) {
            step.cycles = step.cycles.max(between(step.start, time));
        }
        self.await_address(self.count());
    }

    pub fn set_address(&mut self, loads: &Loads, address: u64) {
        let address = loads.find(address).map_or(Address::Loose(address), Address::Known);
        if self.awaited == 0 {
            self.await_address(self.count());
        }
        let oldest = self.anchors.len() - self.awaited;
        self.anchors[oldest].address = address;
        self.awaited -= 1;
    }

    #[inline(never)]
    fn walk_some(&mut self, stream: &mut Stream) {
        let is_open = |anchor: &&Anchor| match anchor.address {
            Address::Awaited => true,
            Address::Loose(address) => stream.loads.find_earlier(address).is_none(),
            Address::Known(_) => false,
        };
        let open = self.anchors.iter().find(is_open).filter(|_| self.steps.len() < MAX_STEPS);
        let settled = open.map_or(usize::MAX, |it| it.step.saturating_sub(self.walked));
        self.walk_to(stream, settled.min(self.steps.len() - KEPT));
        self.next_batch = self.steps.len() + BATCH;
    }

    fn walk_to(&mut self, stream: &mut Stream, end: usize) {
        let mut at = 0;
        while at < end {
            while let Some(anchor) = self.anchors.pop_front_if(|it| it.step <= self.walked + at) {
                let spot = match anchor.address {
                    Address::Awaited => None,
                    Address::Loose(address) => stream.loads.find_earlier(address),
                    Address::Known(spot) => Some(spot),
                };
                self.walk.go_to(spot.map_or(NOWHERE, |spot| stream.code.at(spot)));
            }
            let stop = self.anchors.front().map_or(end, |it| end.min(it.step - self.walked));
            at = self.walk.over(stream, &mut self.steps, at..stop);
        }
        self.awaited = self.awaited.min(self.anchors.len());
        self.steps.drain(..at);
        self.walked += at;
    }

    /// `end` is its last cycle, if the stream has it.
    pub fn finish(mut self, stream: &mut Stream, end: Option<i64>) {
        self.walk.end = end;
        self.walk_to(stream, self.steps.len());
        self.walk.finish(stream, self.walked);
    }
}
