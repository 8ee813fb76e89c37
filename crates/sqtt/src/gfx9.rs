//! The tokens of Vega and CDNA.
//!
//! Each SIMD has a turn every four cycles. One token says which of its waves issue or stall in
//! that turn, and a later one what kind of instruction each has issued.

use std::collections::VecDeque;

use crate::stream::{LAST_CYCLE, Stream, bits, word_at};
use crate::wave::{Kind, Step, Wave, between};

const TURN: u32 = 4;

/// A token's type is in its lowest four bits, and gives its size.
const BYTES: [u8; 16] = [2, 8, 8, 4, 2, 6, 2, 2, 2, 2, 2, 8, 6, 4, 8, 6];
const MISCELLANEOUS: u64 = 0;
const TIMESTAMP: u64 = 1;
const REGISTER: u64 = 2;
const WAVE_START: u64 = 3;
const COMPUTE_REGISTER: u64 = 5;
const WAVE_END: u64 = 6;
const INSTRUCTION: u64 = 10;
const ADDRESS: u64 = 11;
const ISSUE: u64 = 13;
const PRIVILEGED_COMPUTE_REGISTER: u64 = 15;

/// Of miscellaneous tokens.
const CLOCK_RESET: u64 = 1;
const TOKENS_LOST: u64 = 2;
const SAVE_WAVES: u64 = 6;

/// Of instructions.
const JUMP: usize = 7;
const TRAP: usize = 29;

/// An instruction's kind, and by how many quarters of a turn its token comes late.
fn class(code: usize) -> Option<(Kind, u32)> {
    Some(match code {
        0 | 16 => (Kind::ScalarMemory, 5),
        1 | 17 => (Kind::Scalar, 5),
        2 | 3 => (Kind::Memory, 0),
        4 | 14 => (Kind::Flat, 0),
        5 | 18 | 28 => (Kind::Vector, 2),
        6 => (Kind::Lds, 1),
        JUMP => (Kind::Scalar, 0),
        12 => (Kind::Taken, 1),
        13 => (Kind::NotTaken, 1),
        15 => (Kind::Message, 1),
        TRAP => (Kind::Away, 0),
        _ => return None,
    })
}

/// The class whose last access is being tried again, after a page fault.
fn replayed(code: usize) -> Option<usize> {
    [0, 16, 2, 3, 4, 14].get(code.checked_sub(19)?).copied()
}

/// The stages of being saved and restored. The middle two each end with a token like a start.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    AskedToSave,
    Saved,
    Returning,
}

struct Slot {
    wave: Wave,
    state: State,
    /// The numbers of the steps whose kinds are yet to come.
    issued: VecDeque<usize>,
    stalls: VecDeque<i64>,
    /// By class, the number of its last step.
    last: [usize; 32],
}

/// A step ends no later than the next starts, but takes its turn.
#[inline(always)]
fn end_by(step: &mut Step, time: i64) {
    if time < step.end() {
        step.cycles = between(step.start, time).max(TURN);
        step.stall = step.stall.min(step.cycles);
    }
}

impl Slot {
    fn new(stream: &mut Stream, time: i64, index: usize) -> Box<Slot> {
        let wave = Wave::new(stream, time, [index as u8 / 16, index as u8 % 16]);
        let (issued, stalls) = Default::default();
        Box::new(Slot { wave, state: State::Running, issued, stalls, last: [usize::MAX; 32] })
    }

    #[inline(always)]
    fn take_turn(&mut self, stream: &mut Stream, time: i64, action: u64) {
        /// No more are ever under way in a stream that is whole.
        const MAX_OPEN: usize = 64;
        match action {
            1 if self.stalls.len() < MAX_OPEN => self.stalls.push_back(time),
            2 if self.issued.len() < MAX_OPEN => {
                self.issued.push_back(self.wave.count());
                self.wave
                    .push(stream, Step { start: time, cycles: 0, stall: 0, kind: Kind::Issued });
            }
            3 => {
                let before = self.wave.steps.last_mut().filter(|it| it.kind != Kind::Issued);
                let start = before.map_or(time, |before| {
                    end_by(before, time);
                    before.end().min(time)
                });
                let cycles = TURN + between(start, time);
                self.wave
                    .push(stream, Step { start, cycles, stall: cycles, kind: Kind::Immediate });
            }
            _ => {}
        }
    }

    /// `phase` is a guess at where the SIMDs' turns lie. A step that seems too long moves it on.
    #[inline(always)]
    fn classify(&mut self, time: i64, code: usize, simd: u32, phase: &mut u32) {
        if self.state == State::Returning && code == JUMP {
            self.wave.come_back(time + i64::from(TURN));
            self.state = State::Running;
            return;
        }
        let Some(number) = self.issued.pop_front_if(|_| self.state == State::Running) else {
            return;
        };
        let Some(at) = number.checked_sub(self.wave.walked) else { return };
        let steps = &mut self.wave.steps[..];
        let issue = steps[at].start;
        if let [.., before_last, _] = steps {
            *phase = phase.wrapping_add((issue < before_last.end()).into());
        }
        let earliest = steps[..at].last_mut().map_or(0, |before| {
            end_by(before, issue);
            before.end()
        });
        let Some((kind, lateness)) = class(code) else { return self.retry(time, code, at) };
        let late = (phase.wrapping_add(simd) % TURN + lateness) / TURN * TURN;
        let cycles = TURN + between(issue + i64::from(late), time);
        let mut step = Step { start: issue, cycles, stall: 0, kind };
        while let Some(stall) = self.stalls.pop_front_if(|it| *it < issue) {
            let start = stall.max(earliest);
            let cycles = between(start, issue + i64::from(cycles)).max(TURN);
            step = Step { start, cycles, stall: between(start, issue), kind };
        }
        (steps[at], self.last[code]) = (step, number);
        match code {
            JUMP => self.wave.await_address(number + 1),
            TRAP => self.state = State::Returning,
            _ => {}
        }
    }

    /// The step is no instruction of its own. If it is a replay, the first try stalls until now.
    #[cold]
    fn retry(&mut self, time: i64, code: usize, at: usize) {
        let first =
            replayed(code).map(|class| std::mem::replace(&mut self.last[class], usize::MAX));
        let first = first
            .and_then(|it| it.checked_sub(self.wave.walked))
            .filter(|&it| it < at.saturating_sub(1));
        if let Some(step) = first.map(|it| &mut self.wave.steps[it]) {
            let more = between(step.end(), time + i64::from(TURN));
            (step.cycles, step.stall) =
                (step.cycles.saturating_add(more), step.stall.saturating_add(more));
        }
        self.wave.steps.remove(at);
        self.issued.iter_mut().for_each(|number| *number -= 1);
    }
}

/// The tokens with their times. The clock counts turns, and a timestamp follows each of its resets.
struct Tokens<'a> {
    bytes: &'a [u8],
    at: usize,
    time: i64,
    /// The timestamp of cycle 0.
    origin: Option<i64>,
    /// Where a token lies that has been used early.
    used: usize,
}

impl Tokens<'_> {
    fn is_reset(token: u64) -> bool {
        token & 15 == MISCELLANEOUS && bits(token, 13, 16) == CLOCK_RESET
    }

    #[cold]
    fn reset_clock(&mut self) {
        let mut at = self.at;
        while at < self.bytes.len() {
            let token = word_at(self.bytes, at);
            if token & 15 == TIMESTAMP && at + 8 <= self.bytes.len() {
                let stamp = (token >> 16) as i64;
                let origin = *self.origin.get_or_insert(stamp - self.time + i64::from(TURN));
                self.time =
                    if stamp > origin { (stamp - origin).min(LAST_CYCLE) & !3 } else { self.time };
            }
            if token & 15 == TIMESTAMP || Tokens::is_reset(token) {
                self.used = at;
                return;
            }
            at += usize::from(BYTES[token as usize & 15]);
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        loop {
            let (at, token) = (self.at, word_at(self.bytes, self.at));
            let end = at + usize::from(BYTES[token as usize & 15]);
            if end > self.bytes.len() {
                return None;
            }
            self.at = end;
            if token & 15 > TIMESTAMP {
                self.time += bits(token, 4, 5) as i64 * 4;
                return Some(token);
            }
            if at != self.used {
                self.time +=
                    bits(token, 4, if token & 15 == TIMESTAMP { 5 } else { 12 }) as i64 * 4;
                if Tokens::is_reset(token) {
                    self.reset_clock();
                } else if bits(token, 13, 16) != 0 {
                    return Some(token);
                }
            }
        }
    }
}

/// The waves of the traced compute unit, by SIMD and slot.
struct Unit {
    number: u64,
    slots: [Option<Box<Slot>>; 64],
}

impl Unit {
    /// A start or end: the wave's place in the engine, and its slot if it is in this unit.
    fn place(&self, token: u64) -> (usize, Option<usize>) {
        let is_here = bits(token, 5, 10) == self.number << 1;
        (bits(token, 5, 16) as usize, is_here.then_some(bits(token, 10, 16) as usize))
    }

    fn start(&mut self, stream: &mut Stream, time: i64, token: u64) {
        let ((place, index), is_switch) = (self.place(token), bits(token, 22, 29) > 64);
        stream.outcome.occupancy.set(time, place, true);
        let Some(index) = index else { return };
        match (&mut self.slots[index], is_switch) {
            (Some(slot), true) if slot.state == State::AskedToSave => {
                slot.state = State::Saved;
                slot.wave
                    .push(stream, Step { start: time, cycles: TURN, stall: 0, kind: Kind::Away });
            }
            (Some(slot), true) if slot.state == State::Saved => slot.state = State::Returning,
            (_, true) => {}
            (Some(slot), false) if slot.state != State::Running => {}
            (slot, false) => {
                let mut new = Slot::new(stream, time, index);
                let pipe = bits(token, 16, 19) as usize;
                new.wave.set_address(&stream.loads, stream.loads.program(pipe));
                slot.replace(new).into_iter().for_each(|old| old.wave.finish(stream, None));
            }
        }
    }

    fn end(&mut self, stream: &mut Stream, time: i64, token: u64) {
        let (place, index) = self.place(token);
        stream.outcome.occupancy.set(time, place, false);
        if let Some(slot) =
            index.and_then(|it| self.slots[it].take_if(|it| it.state == State::Running))
        {
            slot.wave.finish(stream, Some(time + i64::from(TURN)));
        }
    }
}

pub fn decode(stream: &mut Stream, bytes: &[u8], unit: u64) {
    let mut tokens = Tokens { bytes, at: 0, time: 0, origin: None, used: usize::MAX };
    let (mut unit, mut phase) = (Unit { number: unit, slots: [const { None }; 64] }, 3);
    // Registers number the two micro-engines the other way round.
    let pipe = |token| bits(token, 5, 8) as usize ^ 4;
    while let Some(token) = tokens.next() {
        stream.advance(tokens.at);
        let (time, index) = (tokens.time, bits(token, 5, 11) as usize);
        match token & 15 {
            ISSUE => {
                let (first, mut actions) = (bits(token, 5, 7) as usize * 16, bits(token, 8, 28));
                while actions != 0 {
                    let shift = actions.trailing_zeros() & !1;
                    if let Some(slot) = &mut unit.slots[first + shift as usize / 2]
                        && slot.state == State::Running
                    {
                        slot.take_turn(stream, time, actions >> shift & 3);
                    }
                    actions &= !(3 << shift);
                }
            }
            INSTRUCTION => {
                // The wave may have started before the trace.
                let slot = unit.slots[index].get_or_insert_with(|| Slot::new(stream, time, index));
                slot.classify(time, bits(token, 11, 16) as usize, index as u32 / 16, &mut phase);
            }
            ADDRESS => {
                if let Some(slot) =
                    unit.slots[index].as_mut().filter(|it| it.state == State::Running)
                {
                    slot.wave.set_address(&stream.loads, token >> 16 << 2);
                }
            }
            WAVE_START => unit.start(stream, time, token),
            WAVE_END => unit.end(stream, time, token),
            COMPUTE_REGISTER | PRIVILEGED_COMPUTE_REGISTER => {
                stream.loads.set_compute_register(
                    pipe(token),
                    bits(token, 9, 16),
                    (token >> 16) as u32,
                );
            }
            REGISTER if bits(token, 15, 16) == 1 => {
                stream.loads.set_register(pipe(token), bits(token, 16, 32), (token >> 32) as u32);
            }
            MISCELLANEOUS => match bits(token, 13, 16) {
                TOKENS_LOST => stream.outcome.has_lost_tokens = true,
                SAVE_WAVES => {
                    unit.slots.iter_mut().flatten().for_each(|it| it.state = State::AskedToSave)
                }
                _ => {}
            },
            _ => {}
        }
    }
    for (index, slot) in unit.slots.into_iter().enumerate() {
        let Some(slot) = slot else { continue };
        // A wave may end inside a trap handler.
        let is_there = stream.outcome.occupancy.is_taken(index << 5 | (unit.number as usize) << 1);
        stream.outcome.unfinished += u64::from(is_there && slot.state == State::Running);
        slot.wave.finish(stream, None);
    }
}
