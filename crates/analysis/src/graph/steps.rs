//! Writes a track's steps to the spool, and reads them back.

use super::{Correction, Envelope, Graph, Link, Part, Reason, Step, Track};
use crate::layout::TrackIndex;
use crate::sites::SiteIndex;
use crate::spool::{Block, Mark, Spool, Stream};

/// Ends a step's links. Each link opens with one of the other codes.
const END: u64 = 0;
const SEND: u64 = 1;
const SEND_TO_RECEIVER: u64 = 2;
const RECEIVE: u64 = 3;
const PROBE: u64 = 4;
const COLLECTIVE: u64 = 5;
const COMPLETE: u64 = 6;
const FORGET: u64 = 7;
const BARRIER: u64 = 8;
const SIGNAL: u64 = 9;
const AWAIT: u64 = 10;
const AFTER: u64 = 11;
const WAKE: u64 = 12;
const SPENT: u64 = 13;

const PARTS: [Part; 4] = [Part::Gives, Part::Takes, Part::Both, Part::Starts];

/// Links are added to the step that was begun last.
#[derive(Default)]
pub struct StepWriter {
    stream: Stream,
    count: u64,
    last_end: u64,
    is_tied: bool,
}

impl StepWriter {
    /// A step that encloses earlier ones is cut to begin after them.
    #[inline]
    pub fn begin(&mut self, spool: &Spool, site: SiteIndex, start: u64, end: u64) {
        if self.count > 0 {
            self.stream.put(END);
            self.stream.end_record(spool);
        }
        let start = start.max(self.last_end);
        self.put([site.0.into(), start - self.last_end, end.saturating_sub(start)]);
        self.last_end = end.max(start);
        self.count += 1;
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, values: [u64; N]) {
        values.into_iter().for_each(|value| self.stream.put(value));
    }

    #[inline(always)]
    fn put_message(&mut self, code: u64, request: u32, Envelope { comm, peer, tag }: Envelope) {
        self.put([code, request.into(), comm.into(), peer.into(), tag.into()]);
    }

    #[inline(always)]
    pub fn link(&mut self, link: Link) {
        self.is_tied |= !matches!(link, Link::Spent { .. });
        match link {
            Link::Send { envelope, request, needs_receiver } => {
                self.put_message(
                    if needs_receiver { SEND_TO_RECEIVER } else { SEND },
                    request,
                    envelope,
                );
            }
            Link::Receive { envelope, request } => self.put_message(RECEIVE, request, envelope),
            Link::Probe { envelope } => self.put_message(PROBE, 0, envelope),
            Link::Collective { comm, nth, part, request } => {
                let part = match part {
                    Part::Prefix(position) => PARTS.len() as u64 + u64::from(position),
                    _ => PARTS.iter().take_while(|&&other| other != part).count() as u64,
                };
                self.put([COLLECTIVE, request.into(), comm.into(), nth.into(), part]);
            }
            Link::Complete { request } => self.put([COMPLETE, request.into()]),
            Link::Forget { request } => self.put([FORGET, request.into()]),
            Link::Barrier { object } => self.put([BARRIER, object]),
            Link::Signal { object } => self.put([SIGNAL, object]),
            Link::Await { object } => self.put([AWAIT, object]),
            Link::After { track, time, reason } => {
                let reason = match reason {
                    Reason::Order => 0,
                    Reason::Lock(site) => 1 + u64::from(site.0),
                };
                self.put([AFTER, track.into(), self.last_end.saturating_sub(time), reason]);
            }
            Link::Wake { lock_site } => self.put([WAKE, lock_site.0.into()]),
            Link::Spent { site, ns } => self.put([SPENT, site.0.into(), ns]),
        }
    }

    /// Links a receive whose peer and tag [`StepWriter::settle`] may still change.
    pub fn link_open_receive(&mut self, envelope: Envelope, request: u32) -> Mark {
        self.is_tied = true;
        self.put([RECEIVE, request.into(), envelope.comm.into()]);
        self.stream.put_changeable([envelope.peer, envelope.tag])
    }

    pub fn settle(&mut self, spool: &Spool, mark: Mark, peer: u32, tag: u32) {
        self.stream.change(spool, mark, [peer, tag]);
    }

    pub fn finish(mut self, start: u64) -> Track {
        self.stream.put(END);
        self.stream.shrink();
        let (count, end, is_tied) = (self.count, self.last_end, self.is_tied);
        Track { steps: self.stream, count, start: start.min(end), end, is_tied, ..Track::default() }
    }
}

/// Holds one block while it is being read, and nothing before or after.
pub struct StepReader<'a> {
    spool: &'a Spool,
    track: &'a Track,
    correction: Option<Correction>,
    block: Block,
    next_block: usize,
    /// Before correction.
    last_end: u64,
    work: u64,
    pub left: u64,
    pub step: Step,
}

impl<'a> StepReader<'a> {
    pub fn new(graph: &'a Graph, index: TrackIndex) -> StepReader<'a> {
        let track = graph.track(index);
        StepReader {
            spool: &graph.spool,
            track,
            correction: Some(track.correction)
                .filter(|&correction| correction != Correction::default()),
            block: Block::default(),
            next_block: 0,
            last_end: 0,
            work: 0,
            left: track.count,
            step: Step { end: graph.start(index), ..Step::default() },
        }
    }

    #[inline(always)]
    fn corrected(&self, time: u64) -> u64 {
        self.correction.map_or(time, |correction| correction.apply(time))
    }

    /// Moves `step` on, and returns whether there was another.
    #[inline]
    pub fn advance(&mut self) -> bool {
        while self.block.is_done() {
            if self.left == 0
                || !self.track.steps.load(self.spool, self.next_block, &mut self.block)
            {
                (self.block, self.step.links) = Default::default();
                return false;
            }
            self.next_block += 1;
        }
        self.left = self.left.saturating_sub(1);
        self.step.site = SiteIndex(self.block.take() as u32);
        let start = self.last_end.wrapping_add(self.block.take());
        self.last_end = start.wrapping_add(self.block.take());
        self.step.previous_end = self.step.end;
        self.step.start = self.corrected(start).max(self.step.previous_end);
        self.step.end = self.corrected(self.last_end).max(self.step.start);

        self.step.links.clear();
        let mut is_meeting = false;
        while let Some(link) = self.take_link() {
            is_meeting |= link.is_meeting();
            self.step.links.push(link);
        }
        self.work = self.work.saturating_add(self.step.start - self.step.previous_end);
        self.step.work = is_meeting.then(|| std::mem::take(&mut self.work));
        true
    }

    #[inline(always)]
    fn take_link(&mut self) -> Option<Link> {
        let block = &mut self.block;
        let code = Some(block.take()).filter(|&code| code != END)?;
        let first = block.take();
        let request = first as u32;
        let mut small = || block.take() as u32;
        let mut envelope = || Envelope { comm: small(), peer: small(), tag: small() };
        Some(match code {
            SEND | SEND_TO_RECEIVER => {
                Link::Send { envelope: envelope(), request, needs_receiver: code != SEND }
            }
            RECEIVE => Link::Receive { envelope: envelope(), request },
            PROBE => Link::Probe { envelope: envelope() },
            COLLECTIVE => {
                let (comm, nth, part) = (small(), small(), block.take() as usize);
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
            BARRIER => Link::Barrier { object: first },
            SIGNAL => Link::Signal { object: first },
            AWAIT => Link::Await { object: first },
            AFTER => {
                let time = self.last_end.saturating_sub(block.take());
                let site = block.take().checked_sub(1);
                let reason =
                    site.map_or(Reason::Order, |site| Reason::Lock(SiteIndex(site as u32)));
                Link::After { track: request, time: self.corrected(time), reason }
            }
            WAKE => Link::Wake { lock_site: SiteIndex(request) },
            _ => Link::Spent { site: SiteIndex(request), ns: block.take() },
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn link(end: u64, (choice, a, b, c, d): (u8, u32, u32, u32, u64)) -> Link {
        let (envelope, request, site) =
            (Envelope { comm: a, peer: b, tag: c }, d as u32, SiteIndex(a));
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
        fn steps_come_back_as_written(steps in vec((any::<[u32; 3]>(), vec(any::<(u8, u32, u32, u32, u64)>(), 0..4)), 1..1500)) {
            let (spool, mut writer, mut written) = (Spool::default(), StepWriter::default(), Vec::new());
            for ([site, gap, length], links) in steps {
                let start = writer.last_end + u64::from(gap);
                let end = start + u64::from(length);
                let links: Vec<_> = links.into_iter().map(|seed| link(end, seed)).collect();
                writer.begin(&spool, SiteIndex(site), start, end);
                links.iter().for_each(|&link| writer.link(link));
                written.push((SiteIndex(site), start, end, links));
            }
            let graph = Graph { spool, tracks: vec![writer.finish(0)] };
            let mut reader = StepReader::new(&graph, 0);
            for expected in written {
                prop_assert!(reader.advance());
                let step = reader.step.clone();
                prop_assert_eq!((step.site, step.start, step.end, step.links), expected);
            }
            prop_assert!(!reader.advance());
        }
    }
}
