//! Each chunk's calls and counters, merged at a few resolutions.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use hetscope_analysis::Meter;
use hetscope_analysis::sites::Sites;
use hetscope_trace::read::Trace;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::merge::{Merger, Reading, Slice};
use super::{Sink, Timeline};
use crate::layout::Tracks;

/// How many cells a chunk's span is divided into at each level.
const LEVELS: [u16; 3] = [256, 64, 16];
/// Finer levels are left out where they would take more slices than this over the whole trace.
const MAX_SLICES: usize = 16 << 20;
/// Times are stored in this many parts of their chunk's span, so aligning clocks changes nothing.
const PARTS: u64 = u16::MAX as u64;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SmallSlice {
    start: u16,
    length: u16,
    busy: u16,
    depth: u8,
    /// Whether it is continued, and in the next bit whether it is open.
    ends: u8,
    site: u32,
    calls: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Level {
    cells: u16,
    slices: Box<[SmallSlice]>,
    /// The series, the time, and the lowest, highest and last value.
    readings: Box<[(u32, u16, [f64; 3])]>,
}

impl Level {
    fn new(cells: u16, slices: &[Slice], readings: &[Reading], span: &Range<u64>) -> Level {
        let scale = PARTS as f64 / (span.end - span.start).max(1) as f64;
        let parts = |ns: u64| (ns as f64 * scale + 0.5) as u16;
        let at = |time: u64| parts(time.saturating_sub(span.start));
        let slice = |slice: &Slice| {
            let length = at(slice.end) - at(slice.start);
            SmallSlice {
                start: at(slice.start),
                length,
                busy: parts(slice.busy_ns).min(length),
                depth: slice.depth as u8,
                ends: u8::from(slice.is_continued) | u8::from(slice.is_open) << 1,
                site: slice.site,
                calls: slice.calls.min(u32::MAX.into()) as u32,
            }
        };
        let reading = |r: &Reading| (r.series, at(r.time), [r.low, r.high, r.last]);
        Level {
            cells,
            slices: slices.iter().map(slice).collect(),
            readings: readings.iter().map(reading).collect(),
        }
    }

    pub fn cell_ns(&self, span: &Range<u64>) -> u64 {
        (span.end - span.start) / u64::from(self.cells.max(1))
    }

    /// Gives the slices that overlap the window, and all readings.
    #[inline]
    pub(super) fn replay(&self, span: &Range<u64>, window: &Range<u64>, sink: &mut impl Sink) {
        let scale = (span.end - span.start) as f64 / PARTS as f64;
        let ns = |parts: u16| (f64::from(parts) * scale + 0.5) as i64 as u64;
        let time = |parts: u16| span.start.saturating_add(ns(parts));
        for small in &self.slices {
            let (start, end) = (time(small.start), time(small.start.saturating_add(small.length)));
            if start <= window.end && end >= window.start {
                sink.slice(Slice {
                    start,
                    end,
                    busy_ns: ns(small.busy),
                    calls: small.calls.into(),
                    site: small.site,
                    depth: small.depth.into(),
                    is_continued: small.ends & 1 != 0,
                    is_open: small.ends & 2 != 0,
                });
            }
        }
        for &(series, at, [low, high, last]) in &self.readings {
            sink.reading(Reading { series, time: time(at), low, high, last });
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The finest first.
    pub levels: Vec<Level>,
    /// Those of its calls, for searching.
    pub sites: Box<[u32]>,
    /// How many calls last throughout it.
    pub lasting: u16,
}

impl Summary {
    /// The coarsest level whose cells are no longer than this.
    pub fn level(&self, span: &Range<u64>, cell_ns: u64) -> Option<&Level> {
        self.levels.iter().rfind(|level| level.cell_ns(span) <= cell_ns)
    }

    pub fn coarsest(&self) -> Summary {
        let levels = self.levels.last().cloned().into_iter().collect();
        Summary { levels, sites: self.sites.clone(), lasting: self.lasting }
    }
}

#[derive(Default)]
struct TrackIndex {
    first_chunk: usize,
    lanes: AtomicU32,
    has_counters: AtomicBool,
    has_users_calls: AtomicBool,
}

/// It fills while it is being used.
pub struct Index {
    tracks: Vec<TrackIndex>,
    /// Through all tracks.
    built: Vec<OnceLock<Summary>>,
    /// Empty, or all chunks' coarsest levels from an earlier time.
    cached: Vec<Summary>,
}

impl Index {
    pub fn new(trace: &Trace, tracks: &Tracks) -> Index {
        let mut chunks = 0;
        let track = |&(process, at): &(usize, usize)| {
            let first_chunk = chunks;
            chunks += trace.source(process).tracks[at].chunks.len();
            TrackIndex { first_chunk, ..TrackIndex::default() }
        };
        let tracks = tracks.all.iter().map(track).collect();
        Index { tracks, built: vec![OnceLock::new(); chunks], cached: Vec::new() }
    }

    pub fn get(&self, track: usize, chunk: usize) -> Option<&Summary> {
        let at = self.tracks[track].first_chunk + chunk;
        self.built[at].get().or_else(|| self.cached.get(at))
    }

    pub fn is_built(&self, track: usize, chunk: usize) -> bool {
        self.built[self.tracks[track].first_chunk + chunk].get().is_some()
    }

    pub fn lanes(&self, track: usize) -> u32 {
        self.tracks[track].lanes.load(Relaxed)
    }

    pub fn has_counters(&self, track: usize) -> bool {
        self.tracks[track].has_counters.load(Relaxed)
    }

    /// Whether any of its calls comes from the program's own code.
    pub fn has_users_calls(&self, track: usize) -> bool {
        self.tracks[track].has_users_calls.load(Relaxed)
    }

    fn track_of(&self, chunk: usize) -> usize {
        self.tracks.partition_point(|track| track.first_chunk <= chunk) - 1
    }

    fn take_note(&self, chunk: usize, summary: &Summary, sites: &Sites) {
        let track = &self.tracks[self.track_of(chunk)];
        let is_users =
            |&site: &u32| sites.all().get(site as usize).is_some_and(|site| site.is_users);
        track.has_users_calls.fetch_or(summary.sites.iter().any(is_users), Relaxed);
        if let Some(level) = summary.levels.last() {
            let lanes = level.slices.iter().map(|slice| u32::from(slice.depth) + 1).max();
            track.lanes.fetch_max(lanes.unwrap_or(0), Relaxed);
            track.has_counters.fetch_or(!level.readings.is_empty(), Relaxed);
        }
    }

    pub(super) fn to_cache(&self) -> Option<Vec<Summary>> {
        self.built.iter().map(|summary| summary.get().map(Summary::coarsest)).collect()
    }

    pub(super) fn restore(&mut self, cached: Vec<Summary>, sites: &Sites) -> Option<()> {
        (cached.len() == self.built.len()).then(|| {
            cached
                .iter()
                .enumerate()
                .for_each(|(chunk, summary)| self.take_note(chunk, summary, sites));
            self.cached = cached;
        })
    }
}

struct Summariser<'a> {
    merger: Merger,
    /// By site, for this and earlier chunks: the last chunk that had it.
    seen: &'a mut [usize],
    chunk: usize,
    sites: Vec<u32>,
}

impl Sink for Summariser<'_> {
    #[inline(always)]
    fn slice(&mut self, slice: Slice) {
        if std::mem::replace(&mut self.seen[slice.site as usize], self.chunk) != self.chunk {
            self.sites.push(slice.site);
        }
        self.merger.slice(slice);
    }

    fn reading(&mut self, reading: Reading) {
        self.merger.reading(reading);
    }
}

impl Timeline<'_> {
    pub fn build_index(&self, meter: &dyn Meter) {
        let built = &self.index.built;
        meter.begin("indexing", built.len() as u64);
        let build = |seen: &mut Vec<usize>, (at, place): (usize, &OnceLock<Summary>)| {
            self.index.take_note(at, place.get_or_init(|| self.summarise(at, seen)), self.sites);
            meter.advance(1);
        };
        built
            .par_iter()
            .enumerate()
            .for_each_init(|| vec![usize::MAX; self.sites.all().len()], build);
        self.build_overviews();
    }

    fn summarise(&self, at: usize, seen: &mut [usize]) -> Summary {
        let track = self.index.track_of(at);
        let chunk = at - self.index.tracks[track].first_chunk;
        let span = self.span(track, chunk);
        let merger = |cells: u16| Merger::new((span.end - span.start) / u64::from(cells));
        let mut first =
            Summariser { merger: merger(LEVELS[0]), seen, chunk: at, sites: Vec::new() };
        self.decode(track, chunk, &mut first);

        let (mut slices, mut readings) = first.merger.finish();
        let lasting =
            slices.iter().filter(|slice| slice.is_continued && slice.is_open).count() as u16;
        let mut levels = Vec::new();
        for cells in LEVELS {
            if cells != LEVELS[0] {
                let mut merger = merger(cells);
                slices.into_iter().for_each(|slice| merger.slice(slice));
                readings.into_iter().for_each(|reading| merger.reading(reading));
                (slices, readings) = merger.finish();
            }
            let fits = slices.len() + 2 * readings.len() <= MAX_SLICES / self.index.built.len();
            if fits || Some(&cells) == LEVELS.last() {
                levels.push(Level::new(cells, &slices, &readings, &span));
            }
        }
        Summary { levels, sites: first.sites.into(), lasting }
    }
}
