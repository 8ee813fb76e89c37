//! Sorts each lane's spans, on disk where there are many.
//!
//! Spans gather by lane. When memory is full, each lane's are sorted and written as one run, and
//! reading merges a lane's runs. Spans that compare equal stay in the order in which they came.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use zerocopy::IntoBytes;

use super::{LaneId, Span};
use crate::error::{ImportError, Result};

/// 16 MiB of them. More would only leave the processor's caches.
const HELD_SPANS: usize = 1 << 18;
/// A merge reads at most this many at once from a run, and fewer if there are many runs.
const READ_SPANS: usize = 1 << 10;
const SPAN_BYTES: u64 = size_of::<Span>() as u64;

#[derive(Default)]
struct Bucket {
    held: Vec<Span>,
    /// In spans from the start of the file.
    runs: Vec<Range<u64>>,
}

pub struct Sorter {
    folder: PathBuf,
    /// It has no name, so it goes with the process.
    file: Option<File>,
    buckets: Vec<Bucket>,
    held: usize,
    limit: usize,
    written: u64,
}

impl Sorter {
    pub fn new(folder: &Path) -> Sorter {
        let (folder, buckets) = (folder.into(), Vec::new());
        Sorter { folder, file: None, buckets, held: 0, limit: HELD_SPANS, written: 0 }
    }

    /// An empty one that uses the same disk.
    pub fn another(&self) -> Sorter {
        Sorter::new(&self.folder)
    }

    pub fn count(&self) -> u64 {
        self.written + self.held as u64
    }

    #[inline]
    pub fn add(&mut self, lane: LaneId, span: Span) -> Result<()> {
        if self.buckets.len() <= lane.0 {
            self.buckets.resize_with(lane.0 + 1, Bucket::default);
        }
        self.buckets[lane.0].held.push(span);
        self.held += 1;
        if self.held >= self.limit { self.spill() } else { Ok(()) }
    }

    /// It must come between adding and reading.
    pub fn sort(&mut self) {
        self.buckets.par_iter_mut().for_each(|bucket| bucket.held.sort_by_key(Span::order));
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        self.sort();
        let failed = ImportError::storing(&self.folder);
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.folder).map_err(&failed)?),
        };
        for Bucket { held, runs } in &mut self.buckets {
            let count = held.len();
            if count > 0 {
                file.write_all_at(held.as_bytes(), self.written * SPAN_BYTES).map_err(&failed)?;
                runs.push(self.written..self.written + count as u64);
                self.written += count as u64;
            }
            // A busy lane keeps its room, and one that has gone quiet gives it back.
            held.clear();
            held.shrink_to(2 * count);
        }
        self.held = 0;
        Ok(())
    }

    /// Shows a lane's spans in order.
    pub fn read(&self, lane: LaneId, mut visit: impl FnMut(&Span) -> Result<()>) -> Result<()> {
        let Some(Bucket { held, runs }) = self.buckets.get(lane.0) else { return Ok(()) };
        let Some(file) = self.file.as_ref().filter(|_| !runs.is_empty()) else {
            return held.iter().try_for_each(visit);
        };
        let step = (self.limit / runs.len()).clamp(16, READ_SPANS) as u64;
        let mut heads: Vec<_> =
            runs.iter().map(|run| Head { rest: run.clone(), spans: Vec::new(), at: 0 }).collect();
        heads.push(Head { rest: 0..0, spans: held.clone(), at: 0 });
        let failed = ImportError::storing(&self.folder);
        let mut due = BinaryHeap::new();
        for (index, head) in heads.iter_mut().enumerate() {
            let first = head.peek(file, step).map_err(&failed)?;
            due.extend(first.map(|span| Reverse((span.order(), index))));
        }
        while let Some(mut top) = due.peek_mut() {
            let head = &mut heads[top.0.1];
            visit(&head.spans[head.at])?;
            head.at += 1;
            match head.peek(file, step).map_err(&failed)? {
                Some(next) => top.0.0 = next.order(),
                None => drop(PeekMut::pop(top)),
            }
        }
        Ok(())
    }
}

/// How far a merge has read a run.
struct Head {
    rest: Range<u64>,
    spans: Vec<Span>,
    at: usize,
}

impl Head {
    #[inline]
    fn peek(&mut self, file: &File, step: u64) -> std::io::Result<Option<&Span>> {
        if self.at == self.spans.len() {
            let count = step.min(self.rest.end - self.rest.start);
            self.spans.resize(count as usize, Span::default());
            file.read_exact_at(self.spans.as_mut_bytes(), self.rest.start * SPAN_BYTES)?;
            (self.rest.start, self.at) = (self.rest.start + count, 0);
        }
        Ok(self.spans.get(self.at))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn it_equals_a_stable_sort_in_memory(
            given in prop::collection::vec((0..3_usize, 0..9_i64, 0..3_i64), 0..400),
            limit in 1..150_usize,
        ) {
            let mut sorter = Sorter { limit, ..Sorter::new(&std::env::temp_dir()) };
            let mut expected = vec![Vec::new(); 3];
            for (&(lane, start, length), serial) in given.iter().zip(0..) {
                let span = Span::new(Default::default(), start, start + length).with(serial, 0);
                sorter.add(LaneId(lane), span).unwrap();
                expected[lane].push(span);
            }
            sorter.sort();
            for (lane, mut expected) in expected.into_iter().enumerate() {
                let mut found = Vec::new();
                sorter.read(LaneId(lane), |span| { found.push(*span); Ok(()) }).unwrap();
                expected.sort_by_key(Span::order);
                prop_assert_eq!(found, expected);
            }
        }
    }
}
