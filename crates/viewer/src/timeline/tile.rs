//! The calls, counters, messages and critical path on one screen.

use std::ops::Range;

use hetscope_analysis::trail::{Message, Stretch};
use rayon::prelude::*;
use serde::Serialize;

use super::merge::{Joiner, Merger, Reading, Slice};
use super::samples::SampleTiles;
use super::{Screen, Sink, Timeline};

/// More arrows would hide the calls.
const MAX_MESSAGES: usize = 1500;
/// What a single file holds of all messages.
const MAX_FILED_MESSAGES: usize = 30_000;
/// While the index is being built, a track with this few chunks on the screen need not wait for it.
const FEW_CHUNKS: usize = 6;

/// Those that are wanted, by their numbers in the layout.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub tracks: &'a [usize],
    pub counters: &'a [usize],
    pub lanes: &'a [usize],
}

#[derive(Serialize)]
pub struct Tile {
    /// Shorter calls are merged.
    quantum_ns: u64,
    tracks: Vec<TrackTile>,
    counters: Vec<CounterTile>,
    samples: SampleTiles,
    /// Absent where there are too many.
    messages: Option<Vec<Message>>,
    path: Vec<Stretch>,
    /// Whether asking again will give more, as the index grows.
    is_partial: bool,
}

#[derive(Serialize)]
struct TrackTile {
    track: usize,
    /// Six numbers each: the start less the one before, the length, the site, the depth, the
    /// percentage that is in calls, and their number.
    slices: Vec<i64>,
    /// Times that are not indexed yet.
    gaps: Vec<[u64; 2]>,
}

#[derive(Serialize)]
struct CounterTile {
    counter: usize,
    /// The time, and the lowest, highest and last value. The first may be before the screen.
    /// A value is not a number where it is unknown.
    readings: Vec<(u64, f64, f64, f64)>,
}

/// How finely a track is wanted.
pub(super) struct Detail {
    /// Decoded calls are merged to this.
    pub quantum: u64,
    /// A level with cells up to this long will do.
    pub cell_ns: u64,
    /// Otherwise the finest level is taken, however coarse.
    pub may_decode: bool,
}

/// What was found of a track.
#[derive(Default)]
pub(super) struct Coverage {
    pub gaps: Vec<[u64; 2]>,
    /// The longest cell of any level that was used.
    pub cell_ns: u64,
    pub is_partial: bool,
}

struct Clipped<'a>(&'a Range<u64>, Merger);

impl Sink for Clipped<'_> {
    #[inline(always)]
    fn slice(&mut self, slice: Slice) {
        if slice.start <= self.0.end && slice.end >= self.0.start {
            self.1.slice(slice);
        }
    }

    fn reading(&mut self, reading: Reading) {
        self.1.reading(reading);
    }
}

/// Looks for any reading of a series.
struct Seeker {
    series: u32,
    is_found: bool,
}

impl Sink for Seeker {
    fn slice(&mut self, _: Slice) {}

    fn reading(&mut self, reading: Reading) {
        self.is_found |= reading.series == self.series;
    }
}

impl Timeline<'_> {
    /// The chunks among these that no level shows finely enough.
    pub(super) fn wide_chunks(
        &self,
        track: usize,
        chunks: Range<usize>,
        cell_ns: u64,
    ) -> Vec<usize> {
        let are_few = chunks.len() <= FEW_CHUNKS;
        let is_wide = |&chunk: &usize| {
            let level = self
                .index
                .get(track, chunk)
                .and_then(|s| s.level(&self.span(track, chunk), cell_ns));
            level.is_none() && (are_few || self.index.is_built(track, chunk))
        };
        chunks.filter(is_wide).collect()
    }

    /// Gives a sink what the chunks hold of the window, in order.
    pub(super) fn read(
        &self,
        track: usize,
        chunks: Range<usize>,
        window: &Range<u64>,
        detail: &Detail,
        sink: &mut impl Sink,
    ) -> Coverage {
        let wide = self.wide_chunks(
            track,
            if detail.may_decode { chunks.clone() } else { 0..0 },
            detail.cell_ns,
        );
        let decode = |chunk| {
            let mut clipped = Clipped(window, Merger::new(detail.quantum));
            self.decode(track, chunk, &mut clipped);
            (chunk, clipped.1.finish())
        };
        let decoded: Vec<_> = wide.into_par_iter().map(decode).collect();

        let (mut decoded, mut coverage) = (decoded.into_iter().peekable(), Coverage::default());
        for chunk in chunks {
            if let Some((_, (slices, readings))) = decoded.next_if(|(next, _)| *next == chunk) {
                slices.into_iter().for_each(|slice| sink.slice(slice));
                readings.into_iter().for_each(|reading| sink.reading(reading));
                continue;
            }
            let (span, is_built) = (self.span(track, chunk), self.index.is_built(track, chunk));
            let summary = self.index.get(track, chunk);
            let fitting = summary.and_then(|summary| summary.level(&span, detail.cell_ns));
            coverage.is_partial |= fitting.is_none() && !is_built;
            match (fitting.or_else(|| summary?.levels.first()), coverage.gaps.last_mut()) {
                (Some(level), _) => {
                    coverage.cell_ns = coverage.cell_ns.max(level.cell_ns(&span));
                    level.replay(&span, window, sink);
                }
                (None, Some([_, end])) if *end == span.start => *end = span.end,
                (None, _) => coverage.gaps.push([span.start, span.end]),
            }
        }
        coverage
    }

    fn track_tile(&self, track: usize, window: &Range<u64>, detail: &Detail) -> (TrackTile, bool) {
        let mut joiner = Joiner::new(Merger::new(detail.quantum));
        let coverage = self.read(track, self.chunks_in(track, window), window, detail, &mut joiner);
        let (mut slices, mut before) = (Vec::new(), 0);
        for Slice { start, end, busy_ns, calls, site, depth, .. } in joiner.finish().finish().0 {
            let percent =
                if end == start { 100.0 } else { 100.0 * busy_ns as f64 / (end - start) as f64 };
            let step = start.wrapping_sub(std::mem::replace(&mut before, start));
            let percent = (percent.round() as u64).clamp(1, 100);
            slices.extend(
                [step, end - start, site.into(), depth.into(), percent, calls].map(|n| n as i64),
            );
        }
        (TrackTile { track, slices, gaps: coverage.gaps }, coverage.is_partial)
    }

    fn may_have_reading(&self, track: usize, chunk: usize, series: u32) -> bool {
        let level = self.index.get(track, chunk).and_then(|summary| summary.levels.last());
        level.is_none_or(|level| {
            let mut seeker = Seeker { series, is_found: false };
            level.replay(&(0..0), &(0..0), &mut seeker);
            seeker.is_found
        })
    }

    fn counter_tile(&self, counter: usize, window: &Range<u64>, detail: &Detail) -> CounterTile {
        let (process, series) = self.tracks.counters[counter];
        let first = self.tracks.all.partition_point(|&(owner, _)| owner < process);
        let tracks = first..self.tracks.all.partition_point(|&(owner, _)| owner <= process);
        let mut readings = Vec::new();
        for track in tracks.filter(|&track| self.index.has_counters(track)) {
            let (chunks, mut merger) = (self.chunks_in(track, window), Merger::new(detail.quantum));
            // The screen begins with the last value before it, however long ago that was.
            let has_any = |&chunk: &usize| self.may_have_reading(track, chunk, series.0);
            let before = (0..chunks.start).rfind(has_any).map_or(0..0, |chunk| chunk..chunk + 1);
            for chunks in [before, chunks] {
                self.read(track, chunks, window, detail, &mut merger);
            }
            let own = merger.finish().1.into_iter().filter(|reading| reading.series == series.0);
            readings
                .extend(own.map(|Reading { time, low, high, last, .. }| (time, low, high, last)));
        }
        readings.sort_by_key(|&(time, ..)| time);
        readings.truncate(readings.partition_point(|&(time, ..)| time <= window.end) + 1);
        readings
            .drain(..readings.partition_point(|&(time, ..)| time < window.start).saturating_sub(1));
        CounterTile { counter, readings }
    }

    fn tile_of(
        &self,
        window: &Range<u64>,
        detail: &Detail,
        rows: Rows,
        most_messages: usize,
    ) -> Tile {
        let Rows { tracks, counters, lanes } = rows;
        let is_shown =
            |m: &Message| [m.from, m.to].iter().any(|&end| tracks.contains(&(end as usize)));
        let trail = || {
            let Some(trail) = self.trail else { return (Some(Vec::new()), Vec::new()) };
            let messages =
                trail.messages(window).map(|all| Vec::from_iter(all.into_iter().filter(is_shown)));
            let quantum = detail.quantum.max((window.end - window.start) / 20_000);
            (messages.filter(|shown| shown.len() <= most_messages), trail.path(window, quantum))
        };
        let calls = || -> (Vec<_>, Vec<_>) {
            tracks.par_iter().map(|&track| self.track_tile(track, window, detail)).unzip()
        };
        let ((messages, path), (tracks, are_partial)) = rayon::join(trail, calls);
        Tile {
            quantum_ns: detail.quantum,
            tracks,
            counters: counters
                .par_iter()
                .map(|&at| self.counter_tile(at, window, detail))
                .collect(),
            samples: self.sample_tiles(lanes, window, detail.quantum),
            messages,
            path,
            is_partial: are_partial.contains(&true),
        }
    }

    pub fn tile(&self, screen: &Screen, rows: Rows) -> Tile {
        // From one pixel to two, and the same at nearby zooms.
        let quantum = screen.pixel_ns().checked_next_power_of_two().unwrap_or(1 << 63);
        let detail =
            Detail { quantum, cell_ns: screen.pixel_ns().saturating_mul(2), may_decode: true };
        self.tile_of(&screen.window, &detail, rows, MAX_MESSAGES)
    }

    pub fn whole_tile(&self, quantum: u64, tracks: &[usize], lanes: &[usize]) -> Tile {
        let detail = Detail { quantum, cell_ns: quantum, may_decode: true };
        let counters = Vec::from_iter(0..self.tracks.counters.len().min(tracks.len().max(64)));
        self.tile_of(
            &(0..self.duration_ns()),
            &detail,
            Rows { tracks, counters: &counters, lanes },
            MAX_FILED_MESSAGES,
        )
    }
}
