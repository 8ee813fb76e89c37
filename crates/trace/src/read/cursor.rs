//! Turns one track's records into events.

use std::ops::Range;

use super::{ChunkLoader, ClockMap, Process};
use crate::Warning;
use crate::definition::SiteId;
use crate::event::{Call, Note, Outcome, Point};
use crate::record::{Head, Kind, MAX_ARGUMENTS, MAX_DEPTH, Records};

/// Receives events. `track` is an index into the process's tracks.
pub trait Visitor {
    /// A call is shown when it ends, so after the calls inside it.
    fn call(&mut self, track: usize, call: &Call);
    /// A call begins that has others inside it, or was under way where reading began.
    fn begin(&mut self, _track: usize, _call: &Call) {}
    /// The sum of a chunk's short calls from one site, which have no place on the timeline.
    fn counted(&mut self, _track: usize, _calls: &Call) {}
    fn note(&mut self, _track: usize, _note: Note) {}
    fn point(&mut self, _track: usize, _time: u64, _point: Point) {}
    /// A chunk could not be read, and its events are left out.
    fn damage(&mut self, warning: Warning);
    /// A chunk of this unpacked size was taken up.
    fn progress(&mut self, _bytes: u64) {}
}

struct OpenCall {
    site: SiteId,
    start_ticks: u64,
    children_ns: u64,
    arguments: [u64; MAX_ARGUMENTS],
}

/// Holds one chunk while it is being read, and nothing before or after.
pub struct Cursor<'a> {
    process: &'a Process,
    track: usize,
    /// Those that are yet to be read.
    chunks: Range<usize>,
    /// The number of the chunk that follows on from the last one read.
    next_sequence: u32,
    words: Vec<u64>,
    position: usize,
    calls: CallStack,
}

struct CallStack {
    track: usize,
    clock: ClockMap,
    ticks: u64,
    open: Vec<OpenCall>,
}

/// The time at which a long record's event ends, unless it has none of its own.
#[inline]
fn end_ticks(head: Head, body: &[u64]) -> Option<u64> {
    match head.kind() {
        Kind::CALL | Kind::POLLS => body.get(1).copied(),
        Kind::TIME | Kind::BEGIN | Kind::END | Kind::LEFT => body.first().copied(),
        _ => Point::decode(head, body).map(|(ticks, _)| ticks),
    }
}

pub(super) fn last_ticks(words: &[u64]) -> u64 {
    Records(words).fold(0, |ticks, (head, body)| match head.is_short() {
        true => ticks.wrapping_add(head.gap() + head.duration()),
        false => end_ticks(head, body).unwrap_or(ticks),
    })
}

impl<'a> Cursor<'a> {
    /// Calls that go on past these chunks end with them, and their outcome is unknown.
    pub fn new(process: &'a Process, track: usize, chunks: Range<usize>) -> Cursor<'a> {
        Cursor {
            process,
            track,
            chunks,
            next_sequence: 0,
            words: Vec::new(),
            position: 0,
            calls: CallStack { track, clock: process.clock, ticks: 0, open: Vec::new() },
        }
    }

    /// No event ends before this.
    pub fn first_time(&self) -> u64 {
        let first = self.process.tracks[self.track].chunks.get(self.chunks.start);
        first.map_or(0, |chunk| self.process.clock.time(chunk.contents.start))
    }

    /// Shows the events that end at or before `until`. Returns when the next one ends, if any.
    pub fn advance(
        &mut self,
        until: u64,
        loader: &mut ChunkLoader,
        visitor: &mut impl Visitor,
    ) -> Option<u64> {
        loop {
            let mut records = Records(&self.words[self.position..]);
            let mut unread = records.0.len();
            while let Some((head, body)) = records.next() {
                if let Some(later) = self.calls.take(head, body, until, visitor) {
                    self.position = self.words.len() - unread;
                    return Some(later);
                }
                unread = records.0.len();
            }
            if !self.load_next(loader, visitor) {
                break;
            }
        }
        (self.words, self.position) = (Vec::new(), 0);
        if self.chunks.end < self.process.tracks[self.track].chunks.len() {
            self.calls.abandon_above(0, visitor);
        }
        if !self.calls.open.is_empty() && self.process.end > until {
            return Some(self.process.end);
        }
        self.calls.close_above(0, self.process.end, Outcome::Unfinished, visitor);
        None
    }

    fn load_next(&mut self, loader: &mut ChunkLoader, visitor: &mut impl Visitor) -> bool {
        let chunks = &self.process.tracks[self.track].chunks;
        while let Some(chunk) = self.chunks.next().and_then(|index| chunks.get(index)) {
            visitor.progress(chunk.contents.unpacked_bytes.into());
            match loader.load(self.process, chunk, &mut self.words) {
                Ok(()) => {
                    if chunk.contents.sequence != self.next_sequence {
                        self.calls.resume(&self.words, visitor);
                    }
                    self.next_sequence = chunk.contents.sequence.wrapping_add(1);
                    self.position = 0;
                    return true;
                }
                Err(warning) => {
                    visitor.damage(warning);
                    if self.chunks.is_empty() {
                        self.calls.abandon_above(0, visitor);
                    }
                }
            }
        }
        false
    }
}

impl CallStack {
    /// Takes one record, unless it ends after `until`: then it returns that time.
    #[inline(always)]
    fn take(
        &mut self,
        head: Head,
        body: &[u64],
        until: u64,
        visitor: &mut impl Visitor,
    ) -> Option<u64> {
        let site = SiteId(head.id());
        let (start_ticks, ticks, arguments) = match body {
            _ if head.is_short() => {
                let start = self.ticks.wrapping_add(head.gap());
                (start, start.wrapping_add(head.duration()), body)
            }
            [start, end, arguments @ ..] if head.kind() == Kind::CALL => (*start, *end, arguments),
            // The commonest note, which is spared the way through `take_other`.
            _ if head.kind() == Kind::COMPLETED => {
                visitor.note(self.track, Note::decode(head, body)?);
                return None;
            }
            _ => return self.take_other(head, body, until, visitor),
        };
        let end = self.clock.time(ticks);
        if end > until {
            return Some(end);
        }
        self.ticks = ticks;
        let call = self.leaf(site, self.clock.time(start_ticks), end, arguments);
        self.show(&call, visitor);
        None
    }

    fn take_other(
        &mut self,
        head: Head,
        body: &[u64],
        until: u64,
        visitor: &mut impl Visitor,
    ) -> Option<u64> {
        let Some(ticks) = end_ticks(head, body) else {
            if let Some(note) = Note::decode(head, body) {
                visitor.note(self.track, note);
            } else {
                self.take_timeless(head, body, visitor);
            }
            return None;
        };
        let (site, time) = (SiteId(head.id()), self.clock.time(ticks));
        if time > until {
            return Some(time);
        }
        self.ticks = ticks;
        match (head.kind(), body) {
            (Kind::BEGIN, [_, arguments @ ..]) => self.push(site, ticks, arguments, visitor),
            (Kind::END, [_, arguments @ ..]) => {
                let last_word = Some((site, arguments)).filter(|_| site != SiteId(0));
                self.close(last_word, time, Outcome::Returned, visitor);
            }
            (Kind::LEFT, _) => self.close(None, time, Outcome::Left, visitor),
            (Kind::POLLS, &[start, _, count, busy, ..]) => {
                let span = self.leaf(site, self.clock.time(start), time, &[]);
                let total_ns = self.clock.duration(busy).min(span.total_ns);
                let outcome = Outcome::Polled;
                self.show(&Call { total_ns, self_ns: total_ns, count, outcome, ..span }, visitor);
            }
            _ => {
                if let Some((_, point)) = Point::decode(head, body) {
                    visitor.point(self.track, time, point);
                }
            }
        }
        None
    }

    fn take_timeless(&mut self, head: Head, body: &[u64], visitor: &mut impl Visitor) {
        let clock = self.clock;
        match (head.kind(), body, self.open.last_mut()) {
            (Kind::STOPPED, ..) => self.abandon_above(0, visitor),
            (Kind::HIDDEN, &[ticks, ..], Some(parent)) => {
                parent.children_ns = parent.children_ns.saturating_add(clock.duration(ticks));
            }
            (Kind::COUNTED, &[start, end, count, total, own, ..], _) => {
                let span = self.leaf(SiteId(head.id()), clock.time(start), clock.time(end), &[]);
                let (total_ns, self_ns) = (clock.duration(total), clock.duration(own));
                let outcome = Outcome::Counted;
                visitor.counted(self.track, &Call { total_ns, self_ns, count, outcome, ..span });
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn leaf<'b>(&self, site: SiteId, start: u64, end: u64, arguments: &'b [u64]) -> Call<'b> {
        let start = start.min(end);
        Call {
            site,
            start,
            end,
            total_ns: end - start,
            self_ns: end - start,
            count: 1,
            depth: self.open.len() as u32,
            outcome: Outcome::Returned,
            arguments,
        }
    }

    #[inline(always)]
    fn show(&mut self, call: &Call, visitor: &mut impl Visitor) {
        if let Some(parent) = self.open.last_mut() {
            parent.children_ns = parent.children_ns.saturating_add(call.total_ns);
        }
        visitor.call(self.track, call);
    }

    fn push(&mut self, site: SiteId, start_ticks: u64, given: &[u64], visitor: &mut impl Visitor) {
        // One more than the limit is the call that had no record when its process died.
        if self.open.len() <= MAX_DEPTH {
            let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
            let start = self.clock.time(start_ticks);
            visitor.begin(
                self.track,
                &Call { outcome: Outcome::Unfinished, ..self.leaf(site, start, start, given) },
            );
            self.open.push(OpenCall { site, start_ticks, children_ns: 0, arguments });
        }
    }

    fn close(
        &mut self,
        last_word: Option<(SiteId, &[u64])>,
        end: u64,
        outcome: Outcome,
        visitor: &mut impl Visitor,
    ) {
        let Some(open) = self.open.pop() else { return };
        let (site, arguments) = last_word.unwrap_or((open.site, &open.arguments));
        let call = self.leaf(site, self.clock.time(open.start_ticks), end, arguments);
        let self_ns = call.total_ns.saturating_sub(open.children_ns);
        self.show(&Call { self_ns, outcome, ..call }, visitor);
    }

    fn close_above(&mut self, depth: usize, end: u64, outcome: Outcome, v: &mut impl Visitor) {
        while self.open.len() > depth {
            self.close(None, end, outcome, v);
        }
    }

    fn abandon_above(&mut self, depth: usize, visitor: &mut impl Visitor) {
        self.close_above(depth, self.clock.time(self.ticks), Outcome::Unknown, visitor);
    }

    /// After lost chunks, takes the open calls from the ones that this chunk restates.
    fn resume(&mut self, words: &[u64], visitor: &mut impl Visitor) {
        let stated: Vec<_> = Records(words)
            .skip(1)
            .take_while(|(head, _)| !head.is_short() && head.kind() == Kind::OPEN)
            .filter_map(|(head, body)| Some((SiteId(head.id()), *body.first()?)))
            .collect();
        let same = |(open, stated): &(&OpenCall, &(SiteId, u64))| open.start_ticks == stated.1;
        let kept = self.open.iter().zip(&stated).take_while(same).count();
        self.abandon_above(kept, visitor);
        for &(site, start) in &stated[kept..] {
            self.push(site, start, &[], visitor);
        }
    }
}
