//! Reads the points of a monitor's or a process's tracks.

use std::ops::Range;

use hetscope_trace::Warning;
use hetscope_trace::definition::TrackId;
use hetscope_trace::event::{Call, Point};
use hetscope_trace::read::{ChunkLoader, Process, Visitor};

struct Reader<F> {
    show: F,
    damage: Vec<Warning>,
}

impl<F: FnMut(u64, Point)> Visitor for Reader<F> {
    fn call(&mut self, _: usize, _: &Call) {}

    #[inline]
    fn point(&mut self, _: usize, time: u64, point: Point) {
        (self.show)(time, point);
    }

    fn damage(&mut self, warning: Warning) {
        self.damage.push(warning);
    }
}

/// Shows all points of the chunks that cover the window, with their times. Returns any damage.
pub fn visit(
    monitor: &Process,
    is_wanted: impl Fn(TrackId) -> bool,
    window: &Range<u64>,
    show: impl FnMut(u64, Point),
) -> Vec<Warning> {
    let mut reader = Reader { show, damage: Vec::new() };
    let chunks = |track: usize| match is_wanted(monitor.tracks[track].id) {
        true => monitor.chunks_in(track, window),
        false => 0..0,
    };
    monitor.visit_chunks(chunks, &mut ChunkLoader::default(), &mut reader);
    reader.damage
}
