//! Puts records in the order of their times. perf writes one CPU's after another's, in rounds.

use super::file::Record;

/// A file with no rounds is sorted in parts of this size.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Order {
    /// Each one's time, kind, flags and body.
    held: Vec<(u64, u32, u32, Box<[u8]>)>,
    bytes: usize,
    latest: u64,
    /// The latest time when the last round ended. No record after the next round is earlier.
    safe: u64,
}

type Show<'a> = &'a mut dyn FnMut(u64, Record);

impl Order {
    pub fn add(&mut self, time: u64, Record { kind, flags, body }: Record, show: Show) {
        self.held.push((time, kind, flags, body.into()));
        (self.bytes, self.latest) = (self.bytes + cost(body), self.latest.max(time));
        if self.bytes > MAX_BYTES {
            self.held.sort_by_key(|it| it.0);
            self.show_until(self.held[self.held.len() / 2].0, show);
        }
    }

    pub fn end_round(&mut self, show: Show) {
        let safe = std::mem::replace(&mut self.safe, self.latest);
        self.show_until(safe, show);
    }

    pub fn show_until(&mut self, until: u64, show: Show) {
        self.held.sort_by_key(|it| it.0);
        for (time, kind, flags, body) in
            self.held.drain(..self.held.partition_point(|it| it.0 <= until))
        {
            self.bytes -= cost(&body);
            show(time, Record { kind, flags, body: &body });
        }
    }
}

fn cost(body: &[u8]) -> usize {
    body.len() + 48
}
