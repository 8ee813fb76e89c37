//! Time in a fixed number of cells, which double in length as it goes on.

use std::ops::Range;

use crate::code::{Index, NOWHERE};
use crate::report::Cause;

trait Cell: Copy + Default {
    const MOST: usize;

    fn merge(self, next: Self) -> Self;
}

#[derive(Default)]
struct Cells<T> {
    origin: i64,
    /// A cell has two to this power cycles.
    scale: u32,
    all: Vec<T>,
}

impl<T: Cell> Cells<T> {
    /// Calls back with each cell that the time overlaps, and by how much.
    #[inline]
    fn spread(&mut self, time: Range<i64>, mut add: impl FnMut(&mut T, u64)) {
        let (mut from, to) = ((time.start - self.origin).max(0), time.end - self.origin);
        while from < to {
            let index = (from >> self.scale) as usize;
            let Some(cell) = self.all.get_mut(index) else {
                self.grow(to - 1);
                continue;
            };
            let end = to.min((index as i64 + 1) << self.scale);
            add(cell, (end - from) as u64);
            from = end;
        }
    }

    #[cold]
    fn grow(&mut self, last: i64) {
        while (last >> self.scale) as usize >= T::MOST {
            let merged =
                self.all.chunks(2).filter_map(|pair| pair.iter().copied().reduce(T::merge));
            (self.all, self.scale) = (merged.collect(), self.scale + 1);
        }
        self.all.resize((last >> self.scale) as usize + 1, T::default());
    }
}

#[derive(Clone, Copy, Default)]
struct Mix {
    cycles: [u64; Cause::ALL.len()],
    /// The longest stretch in it, and its instruction.
    longest: (u64, Index),
}

impl Cell for Mix {
    const MOST: usize = 128;

    fn merge(self, next: Mix) -> Mix {
        let cycles = std::array::from_fn(|at| self.cycles[at].saturating_add(next.cycles[at]));
        Mix { cycles, longest: self.longest.max(next.longest) }
    }
}

/// It lasts from the one before.
pub struct Span {
    pub end: i64,
    /// What took most of it, and where the longest stretch was.
    pub cause: Cause,
    pub instruction: Index,
}

/// What one wave does over its life.
pub struct Strip(Cells<Mix>);

impl Strip {
    pub fn new(origin: i64) -> Strip {
        Strip(Cells { origin, ..Cells::default() })
    }

    #[inline]
    pub fn add(&mut self, time: Range<i64>, cause: Cause, instruction: Index) {
        self.0.spread(time, |mix, cycles| {
            mix.cycles[cause as usize] = mix.cycles[cause as usize].saturating_add(cycles);
            mix.longest = mix.longest.max((cycles, instruction));
        });
    }

    pub fn spans(self, last: i64) -> Vec<Span> {
        let Cells { origin, scale, all } = self.0;
        let mut spans = Vec::<Span>::new();
        for (mix, count) in all.iter().zip(1..) {
            let most = Cause::ALL
                .into_iter()
                .max_by_key(|&it| (mix.cycles[it as usize], it == Cause::Idle));
            let (cause, end) = (most.unwrap_or(Cause::Idle), last.min(origin + (count << scale)));
            let instruction = if mix.longest.0 > 0 { mix.longest.1 } else { NOWHERE };
            match spans.last_mut() {
                Some(span)
                    if span.cause == cause
                        && (cause == Cause::Issue || span.instruction == instruction) =>
                {
                    span.end = end
                }
                _ => spans.push(Span { end, cause, instruction }),
            }
        }
        spans
    }
}

/// Waves times cycles.
impl Cell for f64 {
    const MOST: usize = 512;

    fn merge(self, next: f64) -> f64 {
        self + next
    }
}

/// How many waves the whole engine holds, traced or not.
#[derive(Default)]
pub struct Occupancy {
    cells: Cells<f64>,
    /// By a wave's place.
    is_taken: Vec<bool>,
    count: u32,
    since: i64,
}

impl Occupancy {
    pub fn set(&mut self, time: i64, place: usize, is_taken: bool) {
        if self.is_taken.is_empty() {
            (self.cells.origin, self.since, self.is_taken) = (time, time, vec![false; 1 << 12]);
        }
        let count = f64::from(self.count);
        self.cells.spread(self.since..time, |sum, cycles| *sum += count * cycles as f64);
        let was_taken = std::mem::replace(&mut self.is_taken[place], is_taken);
        self.count = self.count + u32::from(is_taken) - u32::from(was_taken);
        self.since = self.since.max(time);
    }

    pub fn is_taken(&self, place: usize) -> bool {
        self.is_taken.get(place) == Some(&true)
    }

    /// From the first start or end of a wave to the last.
    pub fn time(&self) -> Range<i64> {
        self.cells.origin..self.since
    }

    /// A cell's cycles, and the mean in each.
    pub fn means(&self) -> (u64, Vec<f32>) {
        let (Cells { origin, scale, all }, length) = (&self.cells, 1 << self.cells.scale);
        let cycles = |at: i64| (self.since - origin - (at << scale)).clamp(1, length) as f64;
        (length as u64, all.iter().zip(0..).map(|(sum, at)| (sum / cycles(at)) as f32).collect())
    }
}
