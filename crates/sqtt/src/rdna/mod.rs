//! The tokens of gfx10, 11 and 12. They have each instruction of one SIMD, and the starts and ends
//! of all the engine's waves.

mod classes;
mod slot;
mod tokens;

use self::classes::{Class, classes};
use self::slot::Slot;
use self::tokens::{Token, shapes};
use crate::stream::{LAST_CYCLE, Stream, bits, word_at};
use crate::wave::{Kind, Wave};

/// The 60 bits or more from this nibble on.
#[inline(always)]
fn word(bytes: &[u8], nibble: usize) -> u64 {
    word_at(bytes, nibble / 2) >> (nibble % 2 * 4)
}

struct Simd<'b, const FAMILY: u8> {
    bytes: &'b [u8],
    /// Its array, its number and its pair of compute units, as starts and ends pack them.
    place: u64,
    classes: [Class; 256],
    slots: [Option<Slot>; 32],
}

impl<const FAMILY: u8> Simd<'_, FAMILY> {
    const PLACE_BITS: u32 = if FAMILY == 12 { 7 } else { 6 };

    #[inline(always)]
    fn with(&mut self, index: u64, apply: impl FnOnce(&mut Slot)) {
        if let Some(slot) = &mut self.slots[index as usize % 32] {
            apply(slot);
        }
    }

    #[inline(always)]
    fn with_each(&mut self, token: u64, mut apply: impl FnMut(&mut Slot)) {
        let mut mask = bits(token, 8, 24);
        while mask != 0 {
            self.with(mask.trailing_zeros().into(), &mut apply);
            mask &= mask - 1;
        }
    }

    #[inline(always)]
    fn apply(&mut self, stream: &mut Stream, time: i64, kind: Token, token: u64, at: usize) {
        match kind {
            Token::Vector => self.with(token >> 7, |it| it.issue(stream, time, Kind::Vector, 1)),
            Token::Instruction => {
                let low = if FAMILY == 12 { 7 } else { 8 };
                match self.classes[bits(token, low + 5, 20) as usize] {
                    Class::Usual(kind, cycles) => {
                        self.with(token >> low, |it| it.issue(stream, time, kind, cycles))
                    }
                    Class::Foreign => {}
                    class => {
                        self.with(token >> low, |it| it.unusual(stream, time, class, FAMILY < 12))
                    }
                }
            }
            Token::Immediate => self.with(token >> 7, |it| it.immediate(stream, time)),
            Token::Immediates => self.with_each(token, |it| it.immediate(stream, time)),
            Token::Ready => self.with_each(token, |it| it.ready(time)),
            _ => self.apply_rare(stream, time, kind, token, at),
        }
    }

    #[inline(never)]
    fn apply_rare(&mut self, stream: &mut Stream, time: i64, kind: Token, token: u64, at: usize) {
        match kind {
            Token::Start | Token::LongStart => self.start(stream, time, token),
            Token::End => {
                let (place, index) = (bits(token, 8, 8 + Self::PLACE_BITS), bits(token, 15, 20));
                stream.outcome.occupancy.set(time, (place << 5 | index) as usize, false);
                // The wave stays in its slot, since an address may still come.
                if place == self.place {
                    self.with(index, |it| it.stop(stream, time));
                }
            }
            Token::Address => {
                let words = bits(word(self.bytes, at + 4), 0, if FAMILY == 12 { 55 } else { 46 });
                self.with(token >> 11, |it| it.set_address(stream, time, words << 2));
            }
            Token::Register => {
                let (pipe, register) = (bits(token, 7, 10) as usize, bits(token, 16, 32));
                let (value, is_compute) =
                    (word(self.bytes, at + 8) as u32, bits(token, 15, 16) == 1);
                if is_compute {
                    stream.loads.set_compute_register(pipe, register, value);
                }
                if !is_compute || FAMILY == 10 {
                    stream.loads.set_register(pipe, register, value);
                }
            }
            Token::Miscellaneous => {
                stream.outcome.has_lost_tokens |= FAMILY == 10 && bits(token, 16, 17) == 1;
                if bits(token, 19, 20) == 1 {
                    self.slots.iter_mut().flatten().for_each(|it| it.is_away = true);
                }
            }
            Token::Header => {
                self.place = bits(token, 19, 20) | bits(token, 13, 18) << 1;
                self.classes = classes(FAMILY, token);
                stream.omits_barrier_waits = FAMILY == 12 && bits(token, 59, 60) == 1;
            }
            _ => {}
        }
    }

    /// The same token, with certain counts, says that a wave is being saved or restored.
    fn start(&mut self, stream: &mut Stream, time: i64, token: u64) {
        let (place, count) = (bits(token, 7, 7 + Self::PLACE_BITS), bits(token, 25, 32));
        let (index, pipe) = match FAMILY {
            12 => (bits(token, 15, 20), bits(token, 20, 23)),
            _ => (bits(token, 13, 18), bits(token, 21, 24)),
        };
        let (is_save, is_restore) =
            (matches!(count, 66 | 67 | 70 | 71), matches!(count, 68 | 69 | 72..=75));
        if (76..90).contains(&count) {
            return;
        }
        stream.outcome.occupancy.set(time, (place << 5 | index) as usize, !is_save);
        if place != self.place {
            return;
        }
        match &mut self.slots[index as usize] {
            slot if is_save => slot.iter_mut().for_each(|it| it.leave(stream, time)),
            Some(slot) if is_restore && slot.end.is_none() => slot.is_away = true,
            slot => {
                let wave = Wave::new(stream, time, [bits(place, 1, 3) as u8, index as u8]);
                let mut new = Slot::new(wave, time);
                new.is_away = is_restore;
                new.set_address(stream, time, stream.loads.program(pipe as usize));
                slot.replace(new).into_iter().for_each(|old| old.wave.finish(stream, old.end));
            }
        }
    }

    /// The cycles that a timestamp adds. Some are readings of another clock instead.
    fn pause(&self, stream: &mut Stream, token: u64, at: usize) -> u64 {
        let (is_pause, cycles) = match FAMILY {
            10 => (bits(token, 14, 16) == 1, bits(word(self.bytes, at + 4), 0, 48)),
            11 => (bits(token, 9, 10) == 0, bits(token, 12, 48)),
            _ => (bits(token, 7, 8) == 0, bits(word(self.bytes, at + 3), 0, 52)),
        };
        stream.outcome.has_lost_tokens |= FAMILY > 10 && is_pause && bits(token, 8, 9) == 1;
        if is_pause { cycles } else { 0 }
    }
}

/// After a long start on gfx12, odd bytes go on describing the wave.
fn after_extensions(bytes: &[u8], mut at: usize) -> usize {
    while at < 2 * bytes.len() {
        match word(bytes, at) & 15 {
            0 => at += 1,
            nibble if nibble % 2 == 1 => at += 2,
            _ => break,
        }
    }
    at.min(2 * bytes.len())
}

pub fn decode<const FAMILY: u8>(stream: &mut Stream, bytes: &[u8]) {
    /// More tokens than one cycle has.
    const MAX_HELD: usize = 64;
    let (shapes, slots) = (shapes(FAMILY), [const { None }; 32]);
    let mut simd = Simd::<FAMILY> { bytes, place: 0, classes: [Class::Nothing; 256], slots };
    let (mut at, mut time, end) = (0, 0, 2 * bytes.len());
    // Before gfx12, a wave is ready a cycle before its token, so that cycle's others wait for it.
    let (mut held, mut held_time) = (Vec::with_capacity(MAX_HELD), 0);
    while at < end {
        stream.advance(at / 2);
        let (first, token) = (at, word(bytes, at));
        let shape = shapes[token as u8 as usize];
        at += usize::from(shape.nibbles);
        if at > end {
            break;
        }
        time += (token >> shape.shift & u64::from(shape.mask)) as i64;
        match shape.token {
            Token::Padding => at = first + (token.trailing_zeros() as usize / 4).min(15),
            Token::Delay => time += 4,
            Token::Timestamp => {
                time = LAST_CYCLE.min(time + simd.pause(stream, token, first) as i64).max(time)
            }
            Token::Other => {}
            kind if FAMILY == 12 => {
                simd.apply(stream, time, kind, token, first);
                if kind == Token::LongStart {
                    at = after_extensions(bytes, at);
                }
            }
            kind => {
                if time != held_time || held.len() == MAX_HELD {
                    for &(kind, token, at) in &held {
                        simd.apply(stream, held_time, kind, token, at);
                    }
                    held.clear();
                    held_time = time;
                }
                match kind {
                    Token::Ready => simd.with_each(token, |it| it.ready(time - 1)),
                    _ => held.push((kind, token, first)),
                }
            }
        }
    }
    held.into_iter().for_each(|(kind, token, at)| simd.apply(stream, held_time, kind, token, at));
    for slot in simd.slots.into_iter().flatten() {
        stream.outcome.unfinished += u64::from(slot.end.is_none() && !slot.is_away);
        slot.wave.finish(stream, slot.end);
    }
}
