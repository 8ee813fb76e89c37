//! Writes a track's steps to the spool, and reads them back.
//!
//! Programs are loops, so most steps have the *shape* of an earlier one: its site and its links.
//! A step is one word, with its times and the place of its shape in the block. A shape follows the
//! first step that has it, as a heading and then its links.

use rustc_hash::FxHashMap;
use zerocopy::IntoBytes;

use super::links::Links;
use super::{Correction, Envelope, Graph, Link, NO_CHANNEL, Request, Step, Track, Work};
use crate::layout::TrackIndex;
use crate::prefetch::prefetch;
use crate::sites::SiteIndex;
use crate::spool::{Extent, Spool, Stream};

const BLOCK_WORDS: usize = 2048;

// A step's word. If its times do not fit, the gap is `LONG_GAP` and two words follow.
const PLACE_BITS: u32 = 12;
const TIME_BITS: u32 = 26;
const LONG_GAP: u64 = (1 << TIME_BITS) - 1;

// A shape's heading has the site in its low half, then this flag, then the number of links.
const IS_MEETING: u64 = 1 << 32;
const LINKS_SHIFT: u32 = 33;

/// How many shapes a writer remembers.
const SHAPE_BITS: u32 = 7;

/// Where a word is.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    block: u32,
    offset: u32,
}

#[derive(Clone, Copy, Default)]
struct Known {
    /// In the current block. 0 is for none.
    place: u32,
    /// Its site's index in the writer's `work`.
    work: u32,
}

/// Links are added to the step that was begun last.
#[derive(Default)]
pub struct StepWriter {
    blocks: Vec<Extent>,
    words: Vec<u64>,
    count: u64,
    last_end: u64,
    // The current step: where it and its heading are, and what is known of its shape.
    step: usize,
    heading: usize,
    hash: u64,
    is_meeting: bool,
    /// Its links may yet change, so no other step can have them.
    is_private: bool,
    /// By hash.
    shapes: Vec<Known>,
    work: Vec<(SiteIndex, Work)>,
    work_indices: FxHashMap<SiteIndex, u32>,
    /// The time outside steps since the last meeting.
    work_ns: u64,
    first_start: u64,
    spent: Stream,
    cancelled: Vec<(u64, Request)>,
    is_tied: bool,
}

impl StepWriter {
    /// A step that encloses earlier ones is cut to begin after them.
    #[inline(always)]
    pub fn begin(&mut self, spool: &Spool, site: SiteIndex, start: u64, end: u64) {
        match self.count {
            0 => self.first_start = start,
            _ => self.close_step(),
        }
        if self.words.len() >= BLOCK_WORDS {
            self.spill(spool);
        }
        let start = start.max(self.last_end);
        let (gap, length) = (start - self.last_end, end.saturating_sub(start));
        self.step = self.words.len();
        if gap.max(length) < LONG_GAP {
            let times = (gap | length << TIME_BITS) << PLACE_BITS;
            self.words.push(times);
        } else {
            self.words.extend([LONG_GAP << PLACE_BITS, gap, length]);
        }
        self.words.push(site.0.into());
        (self.heading, self.hash) = (self.words.len() - 1, mix(0, site.0.into()));
        (self.last_end, self.work_ns) = (start + length, self.work_ns + gap);
        self.count += 1;
    }

    #[cold]
    fn spill(&mut self, spool: &Spool) {
        self.blocks.push(spool.append(self.words.as_bytes()));
        self.words.clear();
        self.shapes.fill(Known::default());
    }

    #[inline(always)]
    fn close_step(&mut self) {
        let (earlier, shape) = self.words.split_at_mut(self.heading);
        let is_meeting = std::mem::take(&mut self.is_meeting);
        shape[0] |= (shape.len() as u64 / 2) << LINKS_SHIFT | (u64::from(is_meeting) * IS_MEETING);
        let slot = (self.hash >> (u64::BITS - SHAPE_BITS)) as usize;
        let mut known = self.shapes.get(slot).copied().unwrap_or_default();
        if known.place != 0 && !self.is_private && begins(&earlier[known.place as usize..], shape) {
            self.words.truncate(self.heading);
        } else {
            known = self.add_shape(slot);
        }
        self.words[self.step] |= u64::from(known.place);
        if is_meeting {
            let work = &mut self.work[known.work as usize].1;
            (work.count, work.ns) = (work.count + 1, work.ns + std::mem::take(&mut self.work_ns));
        }
    }

    #[inline(never)]
    fn add_shape(&mut self, slot: usize) -> Known {
        let (heading, links) = (self.words[self.heading], &self.words[self.heading + 1..]);
        let (site, mut work) = (SiteIndex(heading as u32), 0);
        self.is_tied |= !links.is_empty();
        if heading & IS_MEETING != 0 {
            work = *self.work_indices.entry(site).or_insert_with(|| {
                let comm = match (Links { words: links.as_chunks().0, step_end: 0 }).last() {
                    Some(Link::Collective { comm, .. }) => Some(comm),
                    _ => None,
                };
                self.work.push((site, Work { comm, ..Work::default() }));
                self.work.len() as u32 - 1
            });
        }
        let known = Known { place: self.heading as u32, work };
        // Most threads of some programs take a few steps only, and need no table.
        if !std::mem::take(&mut self.is_private) && self.count > 16 {
            self.shapes.resize(1 << SHAPE_BITS, Known::default());
            self.shapes[slot] = known;
        }
        known
    }

    #[inline(always)]
    pub fn link(&mut self, link: Link) {
        let words = link.words(self.last_end);
        self.is_meeting |= link.is_meeting();
        self.hash = mix(self.hash, words[0] ^ words[1].rotate_left(13));
        self.words.push(words[0]);
        self.words.push(words[1]);
    }

    /// Notes the time in other traced calls between the last two steps.
    pub fn spent(&mut self, spool: &Spool, site: SiteIndex, ns: u64) {
        self.spent.put(spool, [self.count, site.0.into(), ns]);
    }

    /// The number of the current step.
    pub fn number(&self) -> u64 {
        self.count
    }

    /// Links a receive that matches nothing, unless [`StepWriter::settle`] gives it an envelope.
    pub fn link_wildcard(&mut self, request: Request) -> Mark {
        self.link(Link::Receive { envelope: Envelope { channel: NO_CHANNEL, tag: 0 }, request });
        self.is_private = true;
        Mark { block: self.blocks.len() as u32, offset: self.words.len() as u32 - 1 }
    }

    pub fn settle(&mut self, spool: &Spool, mark: Mark, envelope: Envelope) {
        let (offset, word) = (mark.offset as usize, envelope.word());
        match self.blocks.get(mark.block as usize) {
            Some(&block) => spool.change(block, offset * size_of::<u64>(), word.as_bytes()),
            None => self.words[offset] = word,
        }
    }

    /// Takes back a receive of the step with this number.
    pub fn cancel(&mut self, step: u64, request: Request) {
        self.cancelled.push((step, request));
    }

    pub fn finish(mut self, start: u64) -> Track {
        if self.count > 0 {
            self.close_step();
        }
        // The first work was counted from the beginning of time.
        if let Some((_, first)) = self.work.first_mut() {
            first.ns -= start.min(self.first_start);
        }
        self.words.shrink_to_fit();
        self.cancelled.sort_unstable();
        let StepWriter { blocks, words, count, spent, work, cancelled, is_tied, .. } = self;
        let (steps, end) = (Steps { blocks, last: words, cancelled }, self.last_end);
        Track { steps, count, spent, work, start: start.min(end), end, is_tied, ..Track::default() }
    }
}

/// Shapes are a few words, for which a call of `memcmp` costs more than it saves.
#[inline(always)]
fn begins(words: &[u64], shape: &[u64]) -> bool {
    let Some(words) = words.get(..shape.len()) else { return false };
    for at in 0..shape.len() {
        if words[at] != shape[at] {
            return false;
        }
    }
    true
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Default)]
pub struct Steps {
    blocks: Vec<Extent>,
    last: Vec<u64>,
    /// The receives that never matched, by their step's number. They are rare enough for memory.
    cancelled: Vec<(u64, Request)>,
}

impl Steps {
    pub fn has_cancelled(&self) -> bool {
        !self.cancelled.is_empty()
    }

    pub fn is_cancelled(&self, step: u64, request: Request) -> bool {
        self.cancelled.binary_search(&(step, request)).is_ok()
    }
}

/// Holds one block while it is being read, and nothing before or after.
pub struct StepReader<'a> {
    block: Vec<u64>,
    /// Where the next step and the current one's shape are in the block.
    next: u32,
    place: u32,
    is_corrected: bool,
    is_meeting: bool,
    previous_end: u64,
    start: u64,
    end: u64,
    /// Before correction.
    last_end: u64,
    work: u64,
    /// The current step's. The first is 1.
    pub number: u64,
    next_block: usize,
    spool: &'a Spool,
    track: &'a Track,
}

impl<'a> StepReader<'a> {
    pub fn new(graph: &'a Graph, index: TrackIndex) -> StepReader<'a> {
        let track = graph.track(index);
        StepReader {
            block: Vec::new(),
            next: 0,
            place: 0,
            is_corrected: track.correction != Correction::default(),
            is_meeting: false,
            previous_end: 0,
            start: 0,
            end: graph.start(index),
            last_end: 0,
            work: 0,
            number: 0,
            next_block: 0,
            spool: &graph.spool,
            track,
        }
    }

    /// The step that [`StepReader::advance`] gave last.
    #[inline(always)]
    pub fn step(&self) -> Step<'_> {
        let (site, words) = shape(&self.block, self.place as usize);
        Step {
            number: self.number,
            site,
            previous_end: self.previous_end,
            start: self.start,
            end: self.end,
            work: self.is_meeting.then_some(self.work),
            links: Links { words, step_end: self.end },
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        let words = self.block.as_ptr();
        [0, 6]
            .into_iter()
            .for_each(|ahead| prefetch(words.wrapping_add(self.next as usize + ahead)));
        // A loop's shapes are at the start of each block.
        (0..5).for_each(|line| prefetch(words.wrapping_add(8 * line)));
    }

    #[cold]
    fn load(&mut self) -> Option<()> {
        let (steps, index) = (&self.track.steps, self.next_block);
        (self.next, self.next_block) = (0, index + 1);
        match steps.blocks.get(index) {
            Some(&extent) => self.spool.read(extent, &mut self.block),
            None if index == steps.blocks.len() => steps.last.clone_into(&mut self.block),
            None => self.block = Vec::new(),
        }
        self.block.first().map(drop)
    }

    /// Moves on to the next step, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<Step<'_>> {
        if self.next as usize >= self.block.len() {
            self.load()?;
        }
        let block = &self.block[..];
        let (word, mut next) = (block[self.next as usize], self.next as usize + 1);
        let place = word as usize % (1 << PLACE_BITS);
        let (mut gap, mut length) =
            (word >> PLACE_BITS & LONG_GAP, word >> (PLACE_BITS + TIME_BITS));
        if gap == LONG_GAP {
            (gap, length, next) = (block[next], block[next + 1], next + 2);
        }
        let (is_meeting, (site, words)) = (block[place] & IS_MEETING != 0, shape(block, place));
        if place == next {
            next += 1 + 2 * words.len();
        }

        let mut start = self.last_end + gap;
        let mut end = start + length;
        self.last_end = end;
        if self.is_corrected {
            (start, end) = (self.track.correction.apply(start), self.track.correction.apply(end));
        }
        let previous_end = self.end;
        start = start.max(previous_end);
        end = end.max(start);
        let work = start - previous_end + if self.is_meeting { 0 } else { self.work };

        let number = self.number + 1;
        (self.next, self.place, self.number) = (next as u32, place as u32, number);
        (self.previous_end, self.start, self.end) = (previous_end, start, end);
        (self.work, self.is_meeting) = (work, is_meeting);
        // Not read back from `self`: wide loads of what was just stored would stall.
        let (work, links) = (is_meeting.then_some(work), Links { words, step_end: end });
        Some(Step { number, site, previous_end, start, end, work, links })
    }
}

#[inline(always)]
fn shape(block: &[u64], place: usize) -> (SiteIndex, &[[u64; 2]]) {
    let (heading, rest) = (block[place], &block[place + 1..]);
    (SiteIndex(heading as u32), &rest.as_chunks().0[..(heading >> LINKS_SHIFT) as usize])
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::graph::{Part, Reason};

    fn link(end: u64, (choice, a, b, c, d): (u8, u32, u32, u32, u64)) -> Link {
        let (envelope, request) = (Envelope { channel: b, tag: c }, d as u32);
        let site = SiteIndex(a >> 8);
        let parts = [Part::Gives, Part::Takes, Part::Both, Part::Starts, Part::Prefix(c >> 8)];
        let reason = if c % 2 == 0 { Reason::Order } else { Reason::Lock(site) };
        let links = [
            Link::Send { envelope, request, needs_receiver: d % 2 == 0 },
            Link::Receive { envelope, request },
            Link::Probe { envelope },
            Link::Collective { comm: a, seat: b, part: parts[c as usize % 5], request },
            Link::Complete { request },
            Link::Forget { request },
            Link::Barrier { object: d },
            Link::Fork,
            Link::Skip { seat: b, count: c },
            Link::Signal { object: d },
            Link::Await { object: d },
            Link::After { track: b, time: d % (end + 1), reason },
            Link::Wake { lock_site: site },
        ];
        links[usize::from(choice) % links.len()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn steps_come_back_as_written(
            shapes in vec((0..20_u32, vec(any::<(u8, u32, u32, u32, u64)>(), 0..12)), 1..200),
            steps in vec(any::<(Index, [u32; 2], u8)>(), 1..3000),
        ) {
            let (spool, mut writer, mut written) = (Spool::default(), StepWriter::default(), Vec::new());
            let mut wildcards = Vec::new();
            for (shape, times, tag) in steps {
                let [gap, length] = times.map(|bits| u64::from(bits >> (bits % 32)));
                let (start, (site, links)) = (writer.last_end + gap, shape.get(&shapes));
                let mut links: Vec<_> = links.iter().map(|&seed| link(start + length, seed)).collect();
                writer.begin(&spool, SiteIndex(*site), start, start + length);
                links.iter().for_each(|&link| writer.link(link));
                if tag < 30 {
                    let envelope = Envelope { channel: 1, tag: tag.into() };
                    wildcards.push((writer.link_wildcard(1), envelope));
                    links.push(Link::Receive { envelope, request: 1 });
                }
                written.push((SiteIndex(*site), start, start + length, links));
            }
            wildcards.into_iter().for_each(|(mark, envelope)| writer.settle(&spool, mark, envelope));
            let track = writer.finish(written[0].1 / 2);
            let graph = Graph { spool, tracks: vec![track], channels: Vec::new(), is_loose: false };

            let (mut reader, mut work) = (StepReader::new(&graph, 0), [(0, 0); 20]);
            for expected in written {
                prop_assert!(reader.advance().is_some());
                let step = reader.step();
                prop_assert_eq!((step.site, step.start, step.end, step.links.collect::<Vec<_>>()), expected);
                let sum = &mut work[step.site.0 as usize];
                *sum = step.work.map_or(*sum, |ns| (sum.0 + 1, sum.1 + ns));
            }
            prop_assert!(reader.advance().is_none());
            for (site, sum) in &graph.tracks[0].work {
                prop_assert_eq!(std::mem::take(&mut work[site.0 as usize]), (sum.count, sum.ns));
            }
            prop_assert_eq!(work, [(0, 0); 20]);
        }
    }
}
