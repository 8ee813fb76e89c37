//! Answers about one screen of the timeline, at a cost that follows its pixels.
//!
//! Every chunk of events decodes alone. The index holds each chunk's calls merged into a few
//! hundred slices, and into fewer. A chunk that is narrow on the screen is drawn from those, and
//! only the few that are wide are decoded.

mod cache;
mod calls;
mod heat;
mod index;
mod launches;
mod merge;
mod samples;
mod tile;

use std::cell::RefCell;
use std::ops::Range;

use hetscope_analysis::sites::Sites;
use hetscope_analysis::trail::Trail;
use hetscope_trace::Warning;
use hetscope_trace::event::{Call, Outcome, Point};
use hetscope_trace::read::{ChunkLoader, Cursor, Process, Trace, Visitor};

pub use self::cache::Cache;
pub use self::calls::{Position, Search};
pub use self::index::Index;
use self::merge::{Reading, Slice};
pub use self::samples::Lanes;
pub use self::tile::{Rows, Tile};
use crate::layout::Tracks;

/// Calls that are nested deeper are not drawn.
const MAX_LANES: u32 = 64;

#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    pub trace: &'a Trace,
    pub sites: &'a Sites,
    pub tracks: &'a Tracks,
    pub index: &'a Index,
    pub lanes: &'a Lanes,
    /// Once the analysis is done.
    pub trail: Option<&'a Trail>,
}

pub struct Screen {
    pub window: Range<u64>,
    pub width: u32,
}

impl Screen {
    fn pixel_ns(&self) -> u64 {
        ((self.window.end - self.window.start) / u64::from(self.width)).max(1)
    }
}

/// Takes a track's calls and counter values.
trait Sink {
    fn slice(&mut self, slice: Slice);
    fn reading(&mut self, _reading: Reading) {}
}

impl<F: FnMut(Slice)> Sink for F {
    #[inline(always)]
    fn slice(&mut self, slice: Slice) {
        self(slice)
    }
}

struct Decoder<'a, S> {
    indices: &'a [hetscope_analysis::sites::SiteIndex],
    start: u64,
    sink: &'a mut S,
}

impl<S: Sink> Visitor for Decoder<'_, S> {
    #[inline(always)]
    fn call(&mut self, _: usize, call: &Call) {
        if call.depth < MAX_LANES {
            self.sink.slice(Slice {
                start: call.start,
                end: call.end,
                busy_ns: call.total_ns,
                calls: call.count,
                site: self.indices.get(call.site.0 as usize).map_or(0, |site| site.0),
                depth: call.depth as u16,
                is_continued: call.start <= self.start,
                is_open: call.outcome == Outcome::Unknown,
            });
        }
    }

    fn point(&mut self, _: usize, time: u64, point: Point) {
        if let Point::Counter { series, value } = point {
            let value = if value.is_finite() { value } else { f64::NAN };
            self.sink.reading(Reading {
                series: series.0,
                time,
                low: value,
                high: value,
                last: value,
            });
        }
    }

    /// The report warns of it.
    fn damage(&mut self, _: Warning) {}
}

impl<'a> Timeline<'a> {
    pub fn duration_ns(&self) -> u64 {
        self.trace.sources().map(|process| process.end).max().unwrap_or(0)
    }

    fn locate(&self, track: usize) -> (&'a Process, usize) {
        let (process, at) = self.tracks.all[track];
        (self.trace.source(process), at)
    }

    fn span(&self, track: usize, chunk: usize) -> Range<u64> {
        let (process, at) = self.locate(track);
        process.span(at, chunk)
    }

    fn chunks_in(&self, track: usize, window: &Range<u64>) -> Range<usize> {
        let (process, at) = self.locate(track);
        process.chunks_in(at, window)
    }

    fn visit(
        &self,
        track: usize,
        chunk: usize,
        wants_times_only: bool,
        visitor: &mut impl Visitor,
    ) {
        thread_local!(static LOADER: RefCell<ChunkLoader> = RefCell::default());
        let (process, at) = self.locate(track);
        LOADER.with_borrow_mut(|loader| {
            loader.wants_times_only = wants_times_only;
            Cursor::new(process, at, chunk..chunk + 1).advance(u64::MAX, loader, visitor);
        });
    }

    fn decode(&self, track: usize, chunk: usize, sink: &mut impl Sink) {
        let indices = self.sites.of_process(self.tracks.all[track].0);
        let start = self.span(track, chunk).start;
        self.visit(track, chunk, true, &mut Decoder { indices, start, sink });
    }
}
