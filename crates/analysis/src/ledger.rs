//! Each message and each wait, for a reader that wants more than their sums. They are kept on disk.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::layout::{CommIndex, Layout, TrackIndex};
use crate::report::WaitKind;
use crate::sites::SiteIndex;
use crate::spool::{Spool, Stream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sent {
    /// Of the call that sends it.
    pub site: SiteIndex,
    pub start: u64,
    pub end: u64,
    /// The receiver's world rank.
    pub to: u32,
    pub comm: CommIndex,
    pub tag: i32,
    pub bytes: u64,
}

/// The track that received a message, and the end of its call.
pub type Arrival = (TrackIndex, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waited {
    pub kind: WaitKind,
    pub site: SiteIndex,
    pub start: u64,
    pub end: u64,
    pub cause: (TrackIndex, SiteIndex),
}

const KINDS: [WaitKind; 5] = [
    WaitKind::LateSender,
    WaitKind::LateReceiver,
    WaitKind::Collective,
    WaitKind::Lock,
    WaitKind::Barrier,
];

/// One track's.
#[derive(Default)]
struct Page {
    sends: Stream,
    /// Of its sends, in the order of the sweep. Each block has its earliest send in `earliest`.
    arrivals: Stream,
    earliest: Vec<u64>,
    waits: Stream,
}

pub struct Ledger {
    spool: Spool,
    pages: Vec<Mutex<Page>>,
    /// By track.
    ranks: Vec<Option<u32>>,
}

impl Ledger {
    pub(crate) fn new(layout: &Layout) -> Ledger {
        let tracks = 0..layout.track_count() as TrackIndex;
        Ledger {
            spool: Spool::default(),
            pages: tracks.clone().map(|_| Mutex::default()).collect(),
            ranks: tracks.map(|track| layout.who(track).rank).collect(),
        }
    }

    /// The first failure of its file, after which rows are missing.
    pub fn error(&self) -> Option<&io::Error> {
        self.spool.error()
    }

    pub(crate) fn fail(&self, cause: &io::Error) {
        self.spool.fail(io::Error::other(cause.to_string()));
    }

    fn page(&self, track: TrackIndex) -> MutexGuard<'_, Page> {
        self.pages[track as usize].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page is not held while it is read, since a reader may go on to read it again.
    fn block<const N: usize>(
        &self,
        track: TrackIndex,
        stream: fn(&Page) -> &Stream,
        at: usize,
    ) -> Vec<[u64; N]> {
        stream(&self.page(track)).records(&self.spool, at)
    }

    fn all<const N: usize>(
        &self,
        track: TrackIndex,
        stream: fn(&Page) -> &Stream,
    ) -> impl Iterator<Item = [u64; N]> {
        let last = stream(&self.page(track)).block();
        (0..=last).flat_map(move |at| self.block(track, stream, at))
    }

    #[inline(never)]
    pub(crate) fn add_send(
        &self,
        track: TrackIndex,
        Sent { site, start, end, to, comm, tag, bytes }: Sent,
    ) {
        let record =
            [site.0.into(), start, end - start, to.into(), comm.into(), (tag as u32).into(), bytes];
        self.page(track).sends.put(&self.spool, record);
    }

    #[inline(never)]
    pub(crate) fn add_arrival(&self, from: TrackIndex, sent: u64, (to, received): Arrival) {
        let Page { arrivals, earliest, .. } = &mut *self.page(from);
        earliest.resize(arrivals.block() + 1, u64::MAX);
        earliest[arrivals.block()] = earliest[arrivals.block()].min(sent);
        arrivals.put(&self.spool, [sent, received, to.into()]);
    }

    #[inline(never)]
    pub(crate) fn add_wait(
        &self,
        track: TrackIndex,
        Waited { kind, site, start, end, cause }: Waited,
    ) {
        let kind = KINDS.iter().position(|&it| it == kind).unwrap_or(0) as u64;
        self.page(track).waits.put(
            &self.spool,
            [kind, site.0.into(), start, end - start, cause.0.into(), cause.1.0.into()],
        );
    }

    pub fn waits(&self, track: TrackIndex) -> impl Iterator<Item = Waited> {
        self.all(track, |page| &page.waits).map(|[kind, site, start, ns, cause, cause_site]| {
            Waited {
                kind: KINDS[kind as usize % KINDS.len()],
                site: SiteIndex(site as u32),
                start,
                end: start + ns,
                cause: (cause as TrackIndex, SiteIndex(cause_site as u32)),
            }
        })
    }

    /// By the times of their sends. A block is read only once its time has come.
    fn arrivals(&self, track: TrackIndex) -> impl Iterator<Item = [u64; 3]> {
        let mut blocks = Vec::from_iter(self.page(track).earliest.iter().copied().zip(0..));
        blocks.sort_unstable_by_key(|&it| Reverse(it));
        let mut read = BinaryHeap::<Reverse<[u64; 3]>>::new();
        std::iter::from_fn(move || {
            while let Some((_, at)) =
                blocks.pop_if(|it| read.peek().is_none_or(|first| it.0 <= first.0[0]))
            {
                read.extend(self.block(track, |page| &page.arrivals, at).into_iter().map(Reverse));
            }
            read.pop().map(|it| it.0)
        })
    }

    /// Those that a track sent, in that order. Some only stand for a neighbourhood collective.
    pub fn messages(&self, track: TrackIndex) -> impl Iterator<Item = (Sent, Option<Arrival>)> {
        let (mut arrivals, mut near) = (self.arrivals(track).peekable(), VecDeque::new());
        self.all(track, |page| &page.sends).map(move |[site, start, ns, to, comm, tag, bytes]| {
            let (site, end) = (SiteIndex(site as u32), start + ns);
            let sent = Sent {
                site,
                start,
                end,
                to: to as u32,
                comm: comm as CommIndex,
                tag: tag as i32,
                bytes,
            };
            near.extend(std::iter::from_fn(|| arrivals.next_if(|it| it[0] <= end)));
            while near.pop_front_if(|it| it[0] < start).is_some() {}
            let own = near.iter().position(|it| self.ranks[it[2] as usize] == Some(sent.to));
            (
                sent,
                own.and_then(|at| near.remove(at))
                    .map(|[_, time, track]| (track as TrackIndex, time)),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sends_meet_their_arrivals_in_whatever_order_those_came() {
        let ledger =
            Ledger { spool: Spool::default(), pages: vec![Mutex::default()], ranks: vec![Some(0)] };
        let (mut dice, mut numbers) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..30_000_u64));
        for &number in &numbers {
            let (site, start) = (SiteIndex(0), number * 10);
            ledger.add_send(
                0,
                Sent { site, start, end: start + 5, to: 0, comm: 0, tag: -3, bytes: number },
            );
        }
        numbers.chunks_mut(7000).for_each(|some| dice.shuffle(some));
        numbers.rotate_left(1);
        numbers
            .iter()
            .filter(|&it| it % 3 > 0)
            .for_each(|&it| ledger.add_arrival(0, it * 10 + 1, (0, it)));
        let found = ledger.messages(0).map(|(sent, arrival)| (sent.bytes, sent.tag, arrival));
        assert!(found.eq((0..30_000).map(|it| (it, -3, (it % 3 > 0).then_some((0, it))))));
    }
}
