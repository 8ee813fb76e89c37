//! Many ranks at once: the part of each moment that they spend in traced calls.

use rayon::prelude::*;
use serde::Serialize;

use super::merge::Slice;
use super::tile::Detail;
use super::{Screen, Timeline};

/// Decoding more would take too long, and the index's finest level has to do.
const MAX_DECODED: usize = 96;
/// The value of a cell whose ranks were not running, or are not indexed yet.
const NO_DATA: u8 = 255;

#[derive(Serialize)]
pub struct Heat {
    from: u64,
    to: u64,
    columns: u32,
    /// Each row has the mean of this many.
    units_per_row: usize,
    /// Calls shorter than this may be spread over it.
    resolution_ns: u64,
    /// Percentages, row by row.
    cells: Vec<u8>,
    is_partial: bool,
}

/// Sums over columns.
struct Strip {
    from: u64,
    columns_per_ns: f64,
    sums: Vec<f32>,
}

impl Strip {
    fn new(screen: &Screen) -> Strip {
        let columns_per_ns =
            f64::from(screen.width) / (screen.window.end - screen.window.start) as f64;
        Strip { from: screen.window.start, columns_per_ns, sums: vec![0.0; screen.width as usize] }
    }

    #[inline]
    fn add(&mut self, start: u64, end: u64, weight: f32) {
        let width = self.sums.len() as f32;
        let place = |time: u64| {
            ((time.saturating_sub(self.from) as f64 * self.columns_per_ns) as f32).min(width)
        };
        let (mut at, end) = (place(start), place(end));
        while at < end {
            let column = at as i32;
            let next = end.min((column + 1) as f32);
            self.sums[column as usize] += weight * (next - at);
            at = next;
        }
    }
}

impl Timeline<'_> {
    pub fn heat(&self, screen: &Screen, rows: usize) -> Heat {
        let (window, units) = (&screen.window, &self.tracks.units);
        // A thousand ranks' calls are too many to read at the full resolution.
        let cell_ns = screen.pixel_ns().saturating_mul(if units.len() > 128 { 4 } else { 1 });
        let wide =
            |&track: &usize| self.wide_chunks(track, self.chunks_in(track, window), cell_ns).len();
        let may_decode = units.iter().map(wide).sum::<usize>() <= MAX_DECODED;
        let detail = Detail { quantum: screen.pixel_ns() / 2, cell_ns, may_decode };

        let units_per_row = units.len().div_ceil(rows).max(1);
        let empty = || (Strip::new(screen), Strip::new(screen), 0, false);
        let add = |(mut busy, mut alive, coarsest, is_partial): (Strip, Strip, u64, bool),
                   &track: &usize| {
            let mut add = |slice: Slice| {
                if slice.depth == 0 {
                    let share = slice.busy_ns as i64 as f32
                        / (slice.end - slice.start).max(1) as i64 as f32;
                    busy.add(slice.start, slice.end, share.min(1.0));
                }
            };
            let mut joiner = super::merge::Joiner::new(&mut add);
            let found =
                self.read(track, self.chunks_in(track, window), window, &detail, &mut joiner);
            joiner.finish();
            let (process, _) = self.locate(track);
            alive.add(process.start, process.end, 1.0);
            found.gaps.iter().for_each(|&[start, end]| alive.add(start, end, -1.0));
            (busy, alive, found.cell_ns.max(coarsest), is_partial || found.is_partial)
        };
        let row = |tracks: &[usize]| {
            let parts: Vec<_> =
                tracks.par_chunks(32).map(|part| part.iter().fold(empty(), add)).collect();
            let percent = |column: usize| {
                let busy: f32 = parts.iter().map(|part| part.0.sums[column]).sum();
                let alive: f32 = parts.iter().map(|part| part.1.sums[column]).sum();
                if alive < 0.05 { NO_DATA } else { (100.0 * busy / alive + 0.5).min(100.0) as u8 }
            };
            let cells: Vec<_> = (0..screen.width as usize).map(percent).collect();
            (cells, parts.iter().map(|part| part.2).max(), parts.iter().any(|part| part.3))
        };
        let rows: Vec<_> = units.par_chunks(units_per_row).map(row).collect();
        Heat {
            from: window.start,
            to: window.end,
            columns: screen.width,
            units_per_row,
            resolution_ns: rows.iter().filter_map(|row| row.1).fold(screen.pixel_ns(), u64::max),
            is_partial: rows.iter().any(|row| row.2),
            cells: rows.into_iter().flat_map(|row| row.0).collect(),
        }
    }
}
