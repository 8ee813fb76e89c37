//! What an analysis leaves for a timeline: every matched message, and the critical path.

use std::ops::Range;

use serde::Serialize;

use crate::graph::listener::Moment;
use crate::layout::TrackIndex;
use crate::spool::{Spool, Stream};

/// A question reads no more blocks than this, each of a thousand records or two.
const MAX_BLOCKS: usize = 96;
/// Where the path has more stretches than that, it is shown from this many samples.
const MAX_SAMPLES: usize = 1 << 18;

/// Tracks are numbered through the trace's processes in their order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Message {
    pub from: TrackIndex,
    pub to: TrackIndex,
    /// The start of the call that sent it, and the end of the one that received it.
    pub sent: u64,
    pub received: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stretch {
    pub track: TrackIndex,
    pub start: u64,
    pub end: u64,
}

/// Records that can be found by the time that they span.
#[derive(Default)]
struct Timed {
    stream: Stream,
    /// For each block: the first start, the first end and the last end.
    bounds: Vec<[u64; 3]>,
}

impl Timed {
    fn put(&mut self, spool: &Spool, tracks: [TrackIndex; 2], start: u64, end: u64) {
        let start = start.min(end);
        match self.bounds.get_mut(self.stream.block()) {
            Some([a, b, c]) => (*a, *b, *c) = (start.min(*a), end.min(*b), end.max(*c)),
            None => self.bounds.push([start, end, end]),
        }
        self.stream.put(spool, [tracks[0].into(), tracks[1].into(), start, end - start]);
    }

    /// Those that overlap the time, unless there are too many. If a few long ones spread that
    /// over too many blocks, it gives those that end within the time.
    fn within(&self, spool: &Spool, time: &Range<u64>) -> Option<Vec<([TrackIndex; 2], u64, u64)>> {
        let blocks = |first: usize| {
            let overlaps = |&at: &usize| {
                self.bounds[at][first] <= time.end && self.bounds[at][2] >= time.start
            };
            let blocks: Vec<_> = (0..self.bounds.len()).filter(overlaps).collect();
            (blocks.len() <= MAX_BLOCKS).then_some(blocks)
        };
        let blocks = blocks(0).or_else(|| blocks(1))?;
        let records = blocks.into_iter().flat_map(|at| self.stream.records(spool, at));
        let records = records
            .map(|[a, b, start, ns]| ([a as TrackIndex, b as TrackIndex], start, start + ns));
        Some(records.filter(|&(_, start, end)| start <= time.end && end >= time.start).collect())
    }
}

#[derive(Default)]
pub struct Trail {
    spool: Spool,
    messages: Timed,
    path: Timed,
    /// Where the path is at even steps back from its end.
    samples: Vec<TrackIndex>,
    end: u64,
    step: u64,
}

impl Trail {
    #[inline(never)]
    pub(crate) fn add_message(&mut self, sent: Moment, received: Moment) {
        self.messages.put(&self.spool, [sent.track, received.track], sent.time, received.time);
    }

    /// The last comes first.
    pub(crate) fn add_stretch(&mut self, Stretch { track, start, end }: Stretch) {
        if self.step == 0 {
            (self.end, self.step) = (end, end / MAX_SAMPLES as u64 + 1);
        }
        let reached = (self.end.saturating_sub(start) / self.step) as usize;
        self.samples.resize(reached.max(self.samples.len()), track);
        self.path.put(&self.spool, [track, 0], start, end);
    }

    /// Gives nothing where they are too many to read at once.
    pub fn messages(&self, time: &Range<u64>) -> Option<Vec<Message>> {
        let message =
            |([from, to], sent, received): ([_; 2], _, _)| Message { from, to, sent, received };
        Some(self.messages.within(&self.spool, time)?.into_iter().map(message).collect())
    }

    /// In order. Stretches shorter than `quantum` give way to the longest beside them.
    pub fn path(&self, time: &Range<u64>, quantum: u64) -> Vec<Stretch> {
        let all: Vec<_> = match self.path.within(&self.spool, time) {
            Some(exact) => {
                let stretch =
                    |([track, _], start, end): ([_; 2], _, _)| Stretch { track, start, end };
                exact.into_iter().rev().map(stretch).collect()
            }
            None => {
                let at = |time| (self.end.saturating_sub(time) / self.step) as usize;
                let samples = at(time.end)..self.samples.len().min(at(time.start) + 1);
                let stretch = |at: usize| {
                    let end = self.end - at as u64 * self.step;
                    Stretch { track: self.samples[at], start: end - self.step, end }
                };
                samples.rev().map(stretch).collect()
            }
        };
        let (mut merged, mut longest) = (Vec::<Stretch>::new(), 0);
        for next in all {
            let ns = next.end - next.start;
            // A detour that is too short to see does not break a stretch.
            if let [.., before, detour] = merged[..]
                && before.track == next.track
                && detour.end.saturating_sub(detour.start) < quantum
            {
                merged.pop();
            }
            match merged.last_mut() {
                Some(last) if last.track == next.track => {
                    (last.end, longest) = (next.end, ns.saturating_add(longest))
                }
                Some(last) if ns < quantum && last.end.saturating_sub(last.start) < quantum => {
                    if ns > longest {
                        (last.track, longest) = (next.track, ns);
                    }
                    last.end = next.end;
                }
                _ => {
                    merged.push(next);
                    longest = ns;
                }
            }
        }
        merged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Track 1 has the second half, but for a moment of track 2 in every microsecond.
    fn long_path() -> Trail {
        let mut trail = Trail::default();
        for start in (0..400_000).rev().map(|turn| turn * 1000) {
            trail.add_stretch(Stretch { track: 2, start: start + 999, end: start + 1000 });
            trail.add_stretch(Stretch {
                track: (start >= 200_000_000).into(),
                start,
                end: start + 999,
            });
        }
        trail
    }

    #[test]
    fn a_short_part_of_the_path_is_exact() {
        let found = long_path().path(&(5_100..6_100), 1);
        let expected = [(0, 5000, 5999), (2, 5999, 6000), (0, 6000, 6999)];
        assert_eq!(found, expected.map(|(track, start, end)| Stretch { track, start, end }));
    }

    #[test]
    fn a_long_part_follows_the_pixels() {
        let found = long_path().path(&(0..400_000_000), 400_000);
        assert!(found.len() <= 2000, "{}", found.len());
        let share = |track| -> u64 {
            found.iter().filter(|s| s.track == track).map(|s| s.end - s.start).sum()
        };
        assert!([0, 1].iter().all(|&track| share(track).abs_diff(200_000_000) < 4_000_000));
    }
}
