//! Writes a track's steps to the spool, and reads them back.

use super::{Correction, Envelope, Graph, Link, NO_CHANNEL, Part, Reason, Request, Step, Track};
use crate::layout::TrackIndex;
use crate::prefetch::prefetch;
use crate::sites::SiteIndex;
use crate::spool::{Mark, Numbers, Spool, Stream, padded};

// A link's first number has its code in the low bits, and its request or site above.
const CODE_BITS: u32 = 4;
/// Ends the links of a step that has too many to state their size.
const END: u64 = 0;
const SEND: u64 = 1;
const SEND_TO_RECEIVER: u64 = 2;
const RECEIVE: u64 = 3;
const CANCELLED_RECEIVE: u64 = 4;
const PROBE: u64 = 5;
const COLLECTIVE: u64 = 6;
const COMPLETE: u64 = 7;
const FORGET: u64 = 8;
const BARRIER: u64 = 9;
const SIGNAL: u64 = 10;
const AWAIT: u64 = 11;
const AFTER: u64 = 12;
const WAKE: u64 = 13;
const SPENT: u64 = 14;

// A step opens with its site, the gap before it and its length, in one load. If they do not fit,
// the site is `LONG_SITE` and three numbers follow.
const HEAD_BYTES: usize = 7;
const SITE_BITS: u32 = 12;
const GAP_BITS: u32 = 23;
const LENGTH_BITS: u32 = 21;
const LONG_SITE: u64 = (1 << SITE_BITS) - 1;

// The byte before a step's links holds their size, and whether tracks meet there.
const IS_MEETING: u8 = 0x80;
const MANY_LINKS: u8 = 0x7f;

const PARTS: [Part; 4] = [Part::Gives, Part::Takes, Part::Both, Part::Starts];

#[inline(always)]
fn opening(code: u64, small: u32) -> u64 {
    u64::from(small) << CODE_BITS | code
}

/// Links are added to the step that was begun last.
#[derive(Default)]
pub struct StepWriter {
    stream: Stream,
    count: u64,
    last_end: u64,
    /// Of the byte before the current step's links.
    links: Mark,
    is_meeting: bool,
    is_tied: bool,
}

impl StepWriter {
    /// A step that encloses earlier ones is cut to begin after them.
    #[inline(always)]
    pub fn begin(&mut self, spool: &Spool, site: SiteIndex, start: u64, end: u64) {
        self.close_step();
        self.stream.end_record(spool);
        let start = start.max(self.last_end);
        let (site, gap, length) =
            (u64::from(site.0), start - self.last_end, end.saturating_sub(start));
        if site < LONG_SITE && gap >> GAP_BITS | length >> LENGTH_BITS == 0 {
            let head = site | gap << SITE_BITS | length << (SITE_BITS + GAP_BITS);
            self.stream.put_bytes(&head.to_le_bytes()[..HEAD_BYTES]);
        } else {
            self.stream.put_bytes(&LONG_SITE.to_le_bytes()[..HEAD_BYTES]);
            self.stream.put([site, gap, length]);
        }
        self.links = self.stream.mark();
        self.stream.put_bytes(&[0]);
        self.last_end = end.max(start);
        self.count += 1;
    }

    #[inline(always)]
    fn close_step(&mut self) {
        let Some((summary, links)) = self.stream.since(self.links).split_first_mut() else {
            return;
        };
        let size = links.len().min(MANY_LINKS.into()) as u8;
        *summary = size | if std::mem::take(&mut self.is_meeting) { IS_MEETING } else { 0 };
        if size == MANY_LINKS {
            self.stream.put([END]);
        }
    }

    #[inline(always)]
    pub fn link(&mut self, link: Link) {
        self.is_tied |= !matches!(link, Link::Spent { .. });
        self.is_meeting |= link.is_meeting();
        let stream = &mut self.stream;
        let message = |code, request, Envelope { channel, tag }| {
            [opening(code, request), channel.into(), tag.into()]
        };
        match link {
            Link::Send { envelope, request, needs_receiver } => {
                stream.put(message(
                    if needs_receiver { SEND_TO_RECEIVER } else { SEND },
                    request,
                    envelope,
                ));
            }
            Link::Receive { envelope, request } => stream.put(message(RECEIVE, request, envelope)),
            Link::Probe { envelope } => stream.put(message(PROBE, 0, envelope)),
            Link::Collective { comm, nth, part, request } => {
                let part = match part {
                    Part::Prefix(position) => PARTS.len() as u64 + u64::from(position),
                    _ => PARTS.iter().take_while(|&&other| other != part).count() as u64,
                };
                stream.put([opening(COLLECTIVE, request), comm.into(), nth.into(), part]);
            }
            Link::Complete { request } => stream.put([opening(COMPLETE, request)]),
            Link::Forget { request } => stream.put([opening(FORGET, request)]),
            Link::Barrier { object } => stream.put([BARRIER, object]),
            Link::Signal { object } => stream.put([SIGNAL, object]),
            Link::Await { object } => stream.put([AWAIT, object]),
            Link::After { track, time, reason } => {
                let reason = match reason {
                    Reason::Order => 0,
                    Reason::Lock(site) => 1 + u64::from(site.0),
                };
                stream.put([opening(AFTER, track), self.last_end.saturating_sub(time), reason]);
            }
            Link::Wake { lock_site } => stream.put([opening(WAKE, lock_site.0)]),
            Link::Spent { site, ns } => stream.put([opening(SPENT, site.0), ns]),
        }
    }

    /// Links a receive that [`StepWriter::cancel`] may take back. With no envelope, it matches
    /// nothing unless [`StepWriter::settle`] gives it one.
    #[inline]
    pub fn link_posted(&mut self, envelope: Option<Envelope>, request: Request) -> Mark {
        let mark = self.stream.mark();
        match envelope {
            Some(envelope) => self.link(Link::Receive { envelope, request }),
            None => {
                (self.is_tied, self.is_meeting) = (true, true);
                self.stream.put([opening(RECEIVE, request)]);
                let mark = self.stream.mark();
                self.stream.put_bytes([NO_CHANNEL, 0].map(padded).as_flattened());
                return mark;
            }
        }
        mark
    }

    /// For a receive that was posted with no envelope.
    pub fn settle(&mut self, spool: &Spool, mark: Mark, envelope: Envelope) {
        self.stream.change(
            spool,
            mark,
            [envelope.channel, envelope.tag].map(padded).as_flattened(),
        );
    }

    /// For a receive that was posted with one.
    pub fn cancel(&mut self, spool: &Spool, mark: Mark, request: Request) {
        let number = opening(CANCELLED_RECEIVE, request);
        self.stream.change(spool, mark, &[number as u8 & 0x7f | u8::from(number >= 0x80) << 7]);
    }

    pub fn finish(mut self, start: u64) -> Track {
        self.close_step();
        self.stream.shrink();
        let (count, end, is_tied) = (self.count, self.last_end, self.is_tied);
        Track { steps: self.stream, count, start: start.min(end), end, is_tied, ..Track::default() }
    }
}

/// A step's links, decoded as they are wanted.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    numbers: Numbers<'a>,
    step_end: u64,
}

impl Iterator for Links<'_> {
    type Item = Link;

    #[inline(always)]
    fn next(&mut self) -> Option<Link> {
        let numbers = &mut self.numbers;
        let first = numbers.take();
        let (code, request) = (first % (1 << CODE_BITS), (first >> CODE_BITS) as u32);
        let envelope = |numbers: &mut Numbers| Envelope {
            channel: numbers.take() as u32,
            tag: numbers.take() as u32,
        };
        Some(match code {
            END => return None,
            SEND | SEND_TO_RECEIVER => {
                Link::Send { envelope: envelope(numbers), request, needs_receiver: code != SEND }
            }
            RECEIVE => Link::Receive { envelope: envelope(numbers), request },
            CANCELLED_RECEIVE => Link::Receive {
                envelope: Envelope { channel: NO_CHANNEL, ..envelope(numbers) },
                request,
            },
            PROBE => Link::Probe { envelope: envelope(numbers) },
            COLLECTIVE => {
                let (comm, nth, part) =
                    (numbers.take() as u32, numbers.take() as u32, numbers.take() as usize);
                let prefix = || Part::Prefix((part - PARTS.len()) as u32);
                Link::Collective {
                    comm,
                    nth,
                    part: PARTS.get(part).copied().unwrap_or_else(prefix),
                    request,
                }
            }
            COMPLETE => Link::Complete { request },
            FORGET => Link::Forget { request },
            BARRIER => Link::Barrier { object: numbers.take() },
            SIGNAL => Link::Signal { object: numbers.take() },
            AWAIT => Link::Await { object: numbers.take() },
            AFTER => {
                // Drift over the length of one step is too small to matter.
                let time = self.step_end.saturating_sub(numbers.take());
                let site = numbers.take().checked_sub(1);
                let reason =
                    site.map_or(Reason::Order, |site| Reason::Lock(SiteIndex(site as u32)));
                Link::After { track: request, time, reason }
            }
            WAKE => Link::Wake { lock_site: SiteIndex(request) },
            _ => Link::Spent { site: SiteIndex(request), ns: numbers.take() },
        })
    }
}

/// Holds one block while it is being read, and nothing before or after.
pub struct StepReader<'a> {
    block: Vec<u8>,
    /// Where the current step's links are in the block. The next step follows them.
    links: (u32, u32),
    site: SiteIndex,
    is_meeting: bool,
    is_corrected: bool,
    previous_end: u64,
    start: u64,
    end: u64,
    /// Before correction.
    last_end: u64,
    work: u64,
    pub left: u64,
    next_block: usize,
    spool: &'a Spool,
    track: &'a Track,
}

impl<'a> StepReader<'a> {
    pub fn new(graph: &'a Graph, index: TrackIndex) -> StepReader<'a> {
        let track = graph.track(index);
        StepReader {
            block: Vec::new(),
            links: (0, 0),
            site: SiteIndex::default(),
            is_meeting: false,
            is_corrected: track.correction != Correction::default(),
            previous_end: 0,
            start: 0,
            end: graph.start(index),
            last_end: 0,
            work: 0,
            left: track.count,
            next_block: 0,
            spool: &graph.spool,
            track,
        }
    }

    #[inline(always)]
    pub fn step(&self) -> Step<'_> {
        let links = Numbers(
            self.block.get(self.links.0 as usize..self.links.1 as usize).unwrap_or_default(),
        );
        Step {
            site: self.site,
            previous_end: self.previous_end,
            start: self.start,
            end: self.end,
            work: self.is_meeting.then_some(self.work),
            links: Links { numbers: links, step_end: self.end },
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        let next = self.block.as_ptr().wrapping_add(self.links.1 as usize);
        prefetch(next);
        prefetch(next.wrapping_add(64));
    }

    #[cold]
    fn load(&mut self) -> bool {
        self.links = (0, 0);
        while self.left > 0 && self.track.steps.load(self.spool, self.next_block, &mut self.block) {
            self.next_block += 1;
            if !self.block.is_empty() {
                return true;
            }
        }
        self.block = Vec::new();
        false
    }

    /// Moves on to the next step, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<Step<'_>> {
        if self.links.1 as usize >= self.block.len() && !self.load() {
            return None;
        }
        let (head, mut links) = self.block.get(self.links.1 as usize..)?.split_first_chunk()?;
        let bits = |shift: u32, count: u32| u64::from_le_bytes(*head) >> shift & ((1 << count) - 1);
        let (mut site, mut gap, mut length) = (
            bits(0, SITE_BITS),
            bits(SITE_BITS, GAP_BITS),
            bits(SITE_BITS + GAP_BITS, LENGTH_BITS),
        );
        let mut summary = head[HEAD_BYTES];
        if site == LONG_SITE {
            let mut numbers = Numbers(&self.block[self.links.1 as usize + HEAD_BYTES..]);
            (site, gap, length) = (numbers.take(), numbers.take(), numbers.take());
            (summary, links) = numbers.0.split_first().map(|(&summary, links)| (summary, links))?;
        }
        self.site = SiteIndex(site as u32);
        let mut start = self.last_end.wrapping_add(gap);
        let mut end = start.wrapping_add(length);
        self.last_end = end;
        if self.is_corrected {
            (start, end) = (self.track.correction.apply(start), self.track.correction.apply(end));
        }
        let previous_end = self.end;
        start = start.max(previous_end);
        end = end.max(start);

        let size = match summary & MANY_LINKS {
            MANY_LINKS => size_of_links(links),
            size => size.into(),
        };
        let first = self.block.len() - links.len();
        let work =
            (start - previous_end).saturating_add(if self.is_meeting { 0 } else { self.work });
        let is_meeting = summary & IS_MEETING != 0;
        (self.previous_end, self.start, self.end) = (previous_end, start, end);
        (self.links, self.work, self.is_meeting) =
            ((first as u32, (first + size) as u32), work, is_meeting);
        self.left = self.left.saturating_sub(1);
        // Not read back from `self`: wide loads of what was just stored would stall.
        let links = Links { numbers: Numbers(links.get(..size)?), step_end: end };
        Some(Step {
            site: self.site,
            previous_end,
            start,
            end,
            work: is_meeting.then_some(work),
            links,
        })
    }
}

#[cold]
fn size_of_links(bytes: &[u8]) -> usize {
    let mut links = Links { numbers: Numbers(bytes), step_end: 0 };
    links.by_ref().for_each(drop);
    bytes.len() - links.numbers.0.len()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn link(end: u64, (choice, a, b, c, d): (u8, u32, u32, u32, u64)) -> Link {
        let (envelope, request, site) = (Envelope { channel: b, tag: c }, d as u32, SiteIndex(a));
        let part = PARTS.get(c as usize % 5).copied().unwrap_or(Part::Prefix(c));
        let reason = if c % 2 == 0 { Reason::Order } else { Reason::Lock(site) };
        let links = [
            Link::Send { envelope, request, needs_receiver: d % 2 == 0 },
            Link::Receive { envelope, request },
            Link::Probe { envelope },
            Link::Collective { comm: a, nth: b, part, request },
            Link::Complete { request },
            Link::Forget { request },
            Link::Barrier { object: d },
            Link::Signal { object: d },
            Link::Await { object: d },
            Link::After { track: b, time: d % (end + 1), reason },
            Link::Wake { lock_site: site },
            Link::Spent { site, ns: d },
        ];
        links[usize::from(choice) % links.len()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn steps_come_back_as_written(steps in vec((any::<[u32; 3]>(), vec(any::<(u8, u32, u32, u32, u64)>(), 0..20)), 1..500)) {
            let (spool, mut writer, mut written) = (Spool::default(), StepWriter::default(), Vec::new());
            for ([site, gap, length], links) in steps {
                let [site, gap, length] = [site, gap, length].map(|bits| bits >> (bits % 32));
                let start = writer.last_end + u64::from(gap);
                let end = start + u64::from(length);
                let links: Vec<_> = links.into_iter().map(|seed| link(end, seed)).collect();
                writer.begin(&spool, SiteIndex(site), start, end);
                links.iter().for_each(|&link| writer.link(link));
                written.push((SiteIndex(site), start, end, links));
            }
            let graph = Graph { spool, tracks: vec![writer.finish(0)], channels: Vec::new() };
            let mut reader = StepReader::new(&graph, 0);
            for expected in written {
                prop_assert!(reader.advance().is_some());
                let step = reader.step();
                prop_assert_eq!((step.site, step.start, step.end, step.links.collect::<Vec<_>>()), expected);
            }
            prop_assert!(reader.advance().is_none());
        }
    }
}
