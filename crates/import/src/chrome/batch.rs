//! Scans the array of events on several threads.
//!
//! Each piece of a window but the first begins at a guess: a brace after `},`. That may be inside
//! a string or an event's arguments, so a piece counts only if the one before it ended just there.

use rayon::prelude::*;

use super::event::Event;
use super::scan::{Scanner, Stop};
use super::window::{Fault, Window};

const PIECE_BYTES: usize = 128 << 10;

#[derive(Default)]
struct Piece {
    events: Vec<Event>,
    damaged: u64,
    start: usize,
    /// Where the next event starts, or just after the array.
    end: usize,
    is_last: bool,
    /// The event at `end` is damaged, and no later one is in sight.
    is_stuck: bool,
}

/// The first place from `from` on that looks like the start of an event.
fn guess(bytes: &[u8], from: usize) -> Option<usize> {
    memchr::memchr_iter(b'{', bytes.get(from..)?).map(|at| from + at).find(|&at| {
        let before = bytes[..at].trim_ascii_end().strip_suffix(b",");
        before.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    })
}

impl Piece {
    /// Takes the events that start before `limit`.
    fn scan(&mut self, bytes: &[u8], start: usize, limit: usize) {
        self.events.clear();
        self.is_stuck = false;
        (self.start, self.damaged, self.is_last) = (start, 0, false);
        let mut scanner = Scanner { bytes, at: start };
        loop {
            let next = scanner.peek();
            self.end = scanner.at;
            match next {
                Ok(b',') => scanner.at += 1,
                Ok(b']') => return (self.end, self.is_last) = (self.end + 1, true),
                Ok(_) if scanner.at < limit => {
                    let event = self.events.push_mut(Event::default());
                    let scanned = event.scan(&mut scanner);
                    if scanned.is_err() || event.is_repeat() {
                        self.events.pop();
                    }
                    match scanned {
                        Ok(()) => {}
                        Err(Stop::More) => return,
                        Err(Stop::Bad) => {
                            let from = scanner.at.max(self.end + 1);
                            let Some(next) = guess(bytes, from) else {
                                return self.is_stuck = true;
                            };
                            (scanner.at, self.damaged) = (next, self.damaged + 1);
                        }
                    }
                }
                _ => return,
            }
        }
    }
}

/// Events, and the bytes that they point into.
#[derive(Default)]
pub struct Batch {
    buffer: Vec<u8>,
    start: usize,
    pieces: Vec<Piece>,
    sound: usize,
}

impl Batch {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    pub fn events(&self) -> impl Iterator<Item = &[Event]> {
        self.pieces[..self.sound].iter().map(|piece| &piece.events[..])
    }

    pub fn damaged(&self) -> u64 {
        self.pieces[..self.sound].iter().map(|piece| piece.damaged).sum()
    }

    /// Takes the next events. Returns whether the array has ended.
    pub fn refill(&mut self, window: &mut Window) -> Result<bool, Fault> {
        self.sound = 0;
        let grown = window.grow();
        let bytes = window.rest();
        let mut starts = vec![0];
        while let Some(next) = starts.last().and_then(|last| guess(bytes, last + PIECE_BYTES)) {
            starts.push(next);
        }
        self.pieces.resize_with(self.pieces.len().max(starts.len()), Piece::default);
        let limit = |at: usize| starts.get(at + 1).copied().unwrap_or(usize::MAX);
        let pieces = &mut self.pieces[..starts.len()];
        pieces
            .par_iter_mut()
            .enumerate()
            .for_each(|(at, it)| it.scan(bytes, starts[at], limit(at)));

        let (mut end, mut is_last) = (0, false);
        for (at, piece) in pieces.iter_mut().enumerate() {
            if piece.start != end {
                piece.scan(bytes, end, limit(at));
            }
            (end, is_last, self.sound) = (piece.end, piece.is_last, at + 1);
            if is_last || end < limit(at) {
                break;
            }
        }
        self.start = window.take(end, &mut self.buffer);
        match grown {
            Err(_) if end == 0 && self.pieces[0].is_stuck => Err(Fault::Damaged),
            Err(fault) if end == 0 => Err(fault),
            _ => Ok(is_last),
        }
    }
}
