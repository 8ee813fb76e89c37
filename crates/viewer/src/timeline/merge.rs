//! Merges what is too small to see, and keeps all else as it is.

use super::Sink;

/// A call, or several in a row under the site that had the most of their time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub busy_ns: u64,
    pub calls: u64,
    pub site: u32,
    pub depth: u16,
    /// Whether it may have begun in the chunk before, and whether it goes on in the next.
    pub is_continued: bool,
    pub is_open: bool,
}

/// A counter's value, or several in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub series: u32,
    pub time: u64,
    pub low: f64,
    pub high: f64,
    pub last: f64,
}

/// The short calls that start within one quantum.
#[derive(Clone, Copy, Default)]
struct Cell {
    sum: Slice,
    /// 0 while it is empty.
    limit: u64,
    /// The sites with the most time. A newcomer takes the place of the least.
    votes: [(u32, u64); 4],
}

impl Cell {
    #[inline(always)]
    fn add(&mut self, slice: &Slice) {
        let sum = &mut self.sum;
        (sum.start, sum.end) = (sum.start.min(slice.start), sum.end.max(slice.end));
        sum.busy_ns = sum.busy_ns.wrapping_add(slice.busy_ns);
        sum.calls = sum.calls.wrapping_add(slice.calls);
        for (site, ns) in &mut self.votes {
            if *site == slice.site {
                *ns = ns.wrapping_add(slice.busy_ns);
                return;
            }
        }
        if let Some(least) = self.votes.iter_mut().min_by_key(|(_, ns)| *ns)
            && least.1 <= slice.busy_ns
        {
            *least = (slice.site, slice.busy_ns);
        }
    }

    fn take(&mut self) -> Option<Slice> {
        let site = self.votes.iter().rev().max_by_key(|(_, ns)| *ns).map_or(0, |&(site, _)| site);
        (std::mem::take(&mut self.limit) != 0).then_some(Slice { site, ..self.sum })
    }
}

/// It gives at most two slices for each quantum and depth, besides the pieces of calls that span
/// chunks. Cells lie on a fixed grid, so that they do not shimmer as the view is moved.
pub struct Merger {
    quantum: u64,
    /// By depth.
    cells: Vec<Cell>,
    slices: Vec<Slice>,
    readings: Vec<Reading>,
    /// For each series, where its latest reading is.
    series: Vec<(u32, usize)>,
}

impl Merger {
    pub fn new(quantum: u64) -> Merger {
        let (cells, slices, readings, series) = Default::default();
        Merger { quantum: quantum.max(1), cells, slices, readings, series }
    }

    #[inline(never)]
    fn begin(&mut self, slice: Slice, is_short: bool) {
        let depth = usize::from(slice.depth);
        self.cells.resize(self.cells.len().max(depth + 1), Cell::default());
        self.slices.extend(self.cells[depth].take());
        if is_short {
            let limit = (slice.start - slice.start % self.quantum).saturating_add(self.quantum);
            let mut votes = [(u32::MAX, 0); 4];
            votes[0] = (slice.site, slice.busy_ns);
            self.cells[depth] = Cell { sum: slice, limit, votes };
        } else {
            self.slices.push(slice);
        }
    }

    pub fn finish(mut self) -> (Vec<Slice>, Vec<Reading>) {
        self.slices.extend(self.cells.iter_mut().filter_map(Cell::take));
        (self.slices, self.readings)
    }
}

impl Sink for Merger {
    #[inline(always)]
    fn slice(&mut self, slice: Slice) {
        let is_short =
            slice.end - slice.start < self.quantum && !slice.is_continued && !slice.is_open;
        match self.cells.get_mut(usize::from(slice.depth)) {
            Some(cell) if is_short && slice.start < cell.limit => cell.add(&slice),
            _ => self.begin(slice, is_short),
        }
    }

    fn reading(&mut self, reading: Reading) {
        let place = self.series.binary_search_by_key(&reading.series, |&(series, _)| series);
        let latest = place.ok().map(|place| &mut self.readings[self.series[place].1]);
        match latest.filter(|latest| latest.time / self.quantum == reading.time / self.quantum) {
            Some(sum) => {
                (sum.low, sum.high) = (sum.low.min(reading.low), sum.high.max(reading.high));
                sum.last = reading.last;
            }
            None => {
                match place {
                    Ok(place) => self.series[place].1 = self.readings.len(),
                    Err(place) => self.series.insert(place, (reading.series, self.readings.len())),
                }
                self.readings.push(reading);
            }
        }
    }
}

/// Puts the pieces of calls that span chunks together again.
pub struct Joiner<S> {
    /// By depth.
    open: Vec<Option<Slice>>,
    sink: S,
}

impl<S: Sink> Joiner<S> {
    pub fn new(sink: S) -> Joiner<S> {
        Joiner { open: Vec::new(), sink }
    }

    fn pass(sink: &mut S, slice: Slice) {
        sink.slice(Slice { is_continued: false, is_open: false, ..slice });
    }

    pub fn finish(mut self) -> S {
        self.open.into_iter().flatten().for_each(|slice| Self::pass(&mut self.sink, slice));
        self.sink
    }
}

impl<S: Sink> Sink for Joiner<S> {
    #[inline]
    fn slice(&mut self, mut slice: Slice) {
        let depth = usize::from(slice.depth);
        match self.open.get_mut(depth).and_then(Option::take) {
            // Across a chunk that is damaged or not indexed yet, it may be another call.
            Some(first) if slice.is_continued && slice.start <= first.end => {
                slice.start = first.start.min(slice.start);
                slice.busy_ns = slice.end - slice.start;
            }
            Some(cut) => Self::pass(&mut self.sink, cut),
            None => {}
        }
        if slice.is_open {
            self.open.resize(self.open.len().max(depth + 1), None);
            self.open[depth] = Some(slice);
        } else {
            Self::pass(&mut self.sink, slice);
        }
    }

    fn reading(&mut self, reading: Reading) {
        self.sink.reading(reading);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn time_and_calls_add_up_and_long_calls_stay(
            calls in vec((0..60_u64, 0..300_u64, 0..9_u32), 0..400),
            quantum in 1..1000_u64,
        ) {
            let (mut merger, mut now, mut given) = (Merger::new(quantum), 0, Vec::new());
            for (gap, busy_ns, site) in calls {
                let start = now + gap;
                now = start + busy_ns;
                given.push(Slice { start, end: now, busy_ns, calls: 1, site, ..Slice::default() });
            }
            given.iter().for_each(|&slice| merger.slice(slice));
            let (merged, _) = merger.finish();

            let sums = |slices: &[Slice]| slices.iter().fold((0, 0), |sum, s| (sum.0 + s.busy_ns, sum.1 + s.calls));
            prop_assert_eq!(sums(&merged), sums(&given));
            prop_assert!(given.iter().all(|call| call.busy_ns < quantum || merged.contains(call)));
            prop_assert!(merged.len() as u64 <= 2 * (now / quantum + 1));
            prop_assert!(merged.is_sorted_by(|a, b| a.end <= b.start));
            prop_assert!(merged.iter().all(|slice| slice.site < 9));
        }
    }

    #[test]
    fn a_cell_is_named_after_the_site_with_the_most_time() {
        let mut merger = Merger::new(1000);
        for (at, (site, busy_ns)) in (0..).zip([(1, 9), (2, 6), (3, 1), (4, 1), (5, 2), (2, 6)]) {
            let start = 10 * at;
            merger.slice(Slice {
                start,
                end: start + busy_ns,
                busy_ns,
                calls: 1,
                site,
                ..Slice::default()
            });
        }
        let sum = Slice { start: 0, end: 56, busy_ns: 25, calls: 6, site: 2, ..Slice::default() };
        assert_eq!(merger.finish().0, [sum]);
    }
}
