//! Wait states, and the work that began each chain of waiting.
//!
//! A step waits from its start until the last thing that it depends on has started. The cause's
//! recent past is then compared with the waiter's: if the cause lost most time in a wait of its
//! own, the blame passes on to that wait's origin; otherwise it falls on the stretch of work in
//! which the cause took longest beyond the waiter.

use rustc_hash::FxHashMap;

use crate::Progress;
use crate::filter::Selection;
use crate::graph::listener::{Cause, Listener, Moment, Tie};
use crate::graph::sweep::{self, RUN_AHEAD};
use crate::graph::{Graph, Link, SHORTEST_WAIT_NS, Step, Track, Work};
use crate::layout::{Layout, TrackIndex};
use crate::ledger::{Ledger, Waited};
use crate::prefetch::{prefetch, prefetch_all};
use crate::scan::Context;
use crate::sites::SiteIndex;
use crate::spool::Stream;
use crate::trail::Trail;

/// Shorter waits and work are not worth following.
const SHORTEST_PIECE_NS: u64 = 5_000;
/// The pieces of a track's past that are kept, besides those that it may be ahead.
const HISTORY: usize = 16 + 2 * RUN_AHEAD;
/// A track with less than this part of another's work before a site runs other code meanwhile.
const SMALL_PART: u64 = 20;
/// Programs give a wait at least so long before it times out.
const LONG_NS: u64 = 1_000_000;
const BATCH: usize = 24;
/// How many causes each waiting site keeps apart.
const TOP: usize = 8;

/// The work on a track that leads up to a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub track: TrackIndex,
    pub site: SiteIndex,
}

#[derive(Clone, Copy, Default)]
struct Piece {
    end: u64,
    ns: u64,
    origin: Origin,
    /// For a wait, its direct cause.
    cause: Option<TrackIndex>,
}

impl Piece {
    fn is_wait_for(&self, track: TrackIndex) -> bool {
        self.cause.is_some_and(|cause| cause == track || self.origin.track == track)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub ns: u64,
    pub count: u64,
    /// The length and start of the longest.
    pub worst: (u64, u64),
}

impl Sum {
    #[inline]
    pub fn add(&mut self, other: Sum) {
        (self.ns, self.count) = (self.ns.saturating_add(other.ns), self.count + other.count);
        self.worst = self.worst.max(other.worst);
    }
}

/// The keys with the largest sums, and the sum of the rest.
#[derive(Clone)]
pub struct Top<K> {
    pub entries: Vec<(K, Sum)>,
    pub rest: Sum,
}

impl<K> Default for Top<K> {
    fn default() -> Top<K> {
        Top { entries: Vec::new(), rest: Sum::default() }
    }
}

impl<K: PartialEq> Top<K> {
    #[inline]
    fn add(&mut self, key: K, wait: Sum) {
        if let Some((_, sum)) = self.entries.iter_mut().find(|(known, _)| *known == key) {
            sum.add(wait);
        } else if self.entries.len() < TOP {
            self.entries.push((key, wait));
        } else {
            match self.entries.iter_mut().min_by_key(|(_, sum)| sum.ns) {
                Some(least) if least.1.ns < wait.ns => {
                    self.rest.add(std::mem::replace(least, (key, wait)).1)
                }
                _ => self.rest.add(wait),
            }
        }
    }

    pub fn total(&self) -> Sum {
        let mut total = self.rest;
        self.entries.iter().for_each(|&(_, sum)| total.add(sum));
        total
    }
}

/// One track's waits of one kind at one site.
#[derive(Clone, Default)]
pub struct SiteWaits {
    /// By the track and the site that it waited for.
    pub causes: Top<(TrackIndex, SiteIndex)>,
    /// By the origin's site, and whether the origin is on the direct cause's track.
    pub origins: Top<(SiteIndex, bool)>,
}

/// A wait that is yet to be added up.
#[derive(Clone, Copy)]
struct Wait {
    start: u64,
    end: u64,
    site: SiteIndex,
    tie: Tie,
    cause: (TrackIndex, SiteIndex),
    origin: Origin,
    /// Whether the origin is on the cause's track or, seen from another process, in its team.
    is_direct: bool,
}

impl SiteWaits {
    #[inline(always)]
    fn add(&mut self, wait: &Wait, start: u64, end: u64) {
        let sum = Sum { ns: end - start, count: 1, worst: (end - start, start) };
        self.causes.add(wait.cause, sum);
        self.origins.add((wait.origin.site, wait.is_direct), sum);
    }
}

#[derive(Default)]
pub struct TrackWaits {
    pub waits: FxHashMap<(SiteIndex, Tie), SiteWaits>,
    /// The same for the filter's selection, if there is a filter.
    pub shown: FxHashMap<(SiteIndex, Tie), SiteWaits>,
    pub work: FxHashMap<SiteIndex, Work>,
    /// The waiting that began with the work before each site.
    pub blamed_ns: FxHashMap<SiteIndex, u64>,
    /// By an origin's site: where this track's own work ends that it does meanwhile, if that is
    /// at another site. Ranks that take turns to send first are like this.
    pub counterparts: FxHashMap<SiteIndex, Top<SiteIndex>>,
    /// The time waited on conditions and semaphores.
    pub idle_ns: u64,
}

/// What the sweep touches of a track at each wait.
#[derive(Default)]
#[repr(align(64))]
struct Past {
    /// A ring, in which `pieces` counts on.
    history: Vec<Piece>,
    pieces: usize,
    last_wait_end: u64,
    /// Sums leave the cache between a track's turns, so waits are added to them in batches.
    recent: Vec<Wait>,
}

impl Past {
    #[inline]
    fn remember(&mut self, piece: Piece) {
        match self.history.get_mut(self.pieces % HISTORY) {
            Some(old) => *old = piece,
            None => self.history.push(piece),
        }
        self.pieces += 1;
    }

    /// The pieces that had ended by then, the latest first.
    #[inline]
    fn until(&self, time: u64) -> impl Iterator<Item = &Piece> {
        let (newer, older) = self.history.split_at(self.pieces % HISTORY);
        newer.iter().rev().chain(older.iter().rev()).skip_while(move |piece| piece.end > time)
    }
}

pub struct Waits<'a> {
    graph: &'a Graph,
    layout: &'a Layout<'a>,
    selection: &'a Selection<'a>,
    /// By site: whether each track that meets others has a fair part of the work before it.
    shared_sites: Vec<bool>,
    pasts: Vec<Past>,
    /// In one table while the sweep lasts, which is kinder to the cache.
    blamed: FxHashMap<Origin, u64>,
    pub tracks: Vec<TrackWaits>,
    /// For the critical path: the waiter, the cause and its time, in the order of the sweep.
    pub edges: Stream,
    /// Messages that the clocks show arriving before they were sent.
    pub reversed: u64,
    pub trail: Option<&'a mut Trail>,
    ledger: Option<&'a Ledger>,
}

fn shared_sites(graph: &Graph, sites: usize) -> Vec<bool> {
    // For each site: the tracks that have it, and the least and most work.
    let mut spreads = vec![(0, u64::MAX, 0); sites];
    for (site, work) in graph.tracks.iter().flat_map(|track| &track.work) {
        let (tracks, least, most) = &mut spreads[site.0 as usize];
        (*tracks, *least, *most) = (*tracks + 1, work.ns.min(*least), work.ns.max(*most));
    }
    let all = graph.tracks.iter().filter(|track| !track.work.is_empty()).count();
    let is_shared = |(tracks, least, most)| tracks == all && least > most / SMALL_PART;
    spreads.into_iter().map(is_shared).collect()
}

impl<'a> Waits<'a> {
    pub fn find(
        graph: &'a Graph,
        context: &Context<'a>,
        trail: Option<&'a mut Trail>,
        progress: Progress,
    ) -> Waits<'a> {
        let sums = |track: &Track| TrackWaits {
            work: track.work.iter().copied().collect(),
            ..TrackWaits::default()
        };
        let mut waits = Waits {
            graph,
            layout: context.layout,
            selection: context.selection,
            shared_sites: shared_sites(graph, context.sites.len()),
            pasts: graph.tracks.iter().map(|_| Past::default()).collect(),
            tracks: graph.tracks.iter().map(sums).collect(),
            blamed: FxHashMap::default(),
            edges: Stream::default(),
            reversed: 0,
            trail,
            ledger: context.ledger,
        };
        sweep::run(graph, context.layout, &mut waits, progress);
        (0..graph.tracks.len() as TrackIndex).for_each(|track| waits.add_up(track));
        for (origin, ns) in waits.blamed.drain() {
            waits.tracks[origin.track as usize].blamed_ns.insert(origin.site, ns);
        }
        waits
    }

    #[inline]
    fn edge(&mut self, waiter: TrackIndex, cause: Moment) {
        self.edges.put(&self.graph.spool, [waiter.into(), cause.track.into(), cause.time]);
    }

    fn origin(&self, waiter: TrackIndex, cause: &Cause<()>) -> Option<Origin> {
        let (own, at) = (&self.pasts[waiter as usize], cause.source.at);
        // Back to where the two were last in step, the few latest origins with their sums.
        let (mut sums, mut count, mut since) =
            ([(0_u64, Origin::default()); TOP], 0, own.last_wait_end);
        for piece in self.pasts[at.track as usize].until(at.time) {
            if piece.end <= since || piece.is_wait_for(waiter) {
                since = since.max(piece.end);
                break;
            }
            let place = sums[..count]
                .iter()
                .position(|&(_, origin)| origin == piece.origin)
                .unwrap_or(count);
            if let Some(sum) = sums.get_mut(place) {
                (*sum, count) =
                    ((sum.0.saturating_add(piece.ns), piece.origin), count.max(place + 1));
            }
        }
        if count > 1 {
            for piece in own.until(u64::MAX).take_while(|piece| piece.end > since) {
                let same = Origin { track: at.track, site: piece.origin.site };
                if let Some((ns, _)) = sums[..count].iter_mut().find(|(_, origin)| *origin == same)
                {
                    *ns = ns.saturating_sub(piece.ns);
                }
            }
        }
        sums[..count]
            .iter()
            .filter(|&&(ns, _)| ns > 0)
            .max_by_key(|&&(ns, _)| ns)
            .map(|&(_, origin)| origin)
    }

    #[inline]
    fn note_counterpart(&mut self, waiter: TrackIndex, origin: Origin, ready: u64, tie: Tie) {
        let (own, late) = (&self.tracks[waiter as usize], &self.tracks[origin.track as usize]);
        let total = |track: &TrackWaits, site| track.work.get(&site).map_or(0, |work| work.ns);
        if self.shared_sites[origin.site.0 as usize]
            || total(own, origin.site) > total(late, origin.site) / SMALL_PART
        {
            return;
        }
        // Between two collectives, work that the late track has waited for is another phase. Work
        // that messages pass back and forth is the same one.
        let is_other_phase = |piece: &&Piece| {
            !matches!(tie, Tie::Sender | Tie::Receiver) && piece.is_wait_for(waiter)
        };
        let began = self.pasts[origin.track as usize]
            .until(ready)
            .find(is_other_phase)
            .map_or(0, |piece| piece.end);
        let beside = self.pasts[waiter as usize]
            .until(ready)
            .take_while(|piece| piece.cause.is_none() && piece.end > began);
        let distinct = beside
            .filter(|piece| total(own, piece.origin.site) / 2 > total(late, piece.origin.site));
        if let Some(&Piece { ns, origin: own, .. }) = distinct.max_by_key(|piece| piece.ns) {
            let counterparts =
                self.tracks[waiter as usize].counterparts.entry(origin.site).or_default();
            counterparts.add(own.site, Sum { ns, count: 1, worst: (0, 0) });
        }
    }

    #[inline(never)]
    fn waited(&mut self, track: TrackIndex, step: &Step, cause: &Cause<()>) {
        let (at, ns) = (cause.source.at, cause.source.at.time - step.start);
        self.edge(track, at);
        let mut origin = Origin { track: at.track, site: cause.source.site };
        if ns >= SHORTEST_PIECE_NS {
            if !matches!(cause.tie, Tie::Lock | Tie::Order) {
                origin = self.origin(track, cause).unwrap_or(origin);
                self.note_counterpart(track, origin, at.time, cause.tie);
            }
            let own = &mut self.pasts[track as usize];
            own.remember(Piece { end: at.time, ns, origin, cause: Some(at.track) });
            own.last_wait_end = at.time;
        }
        if cause.tie == Tie::Order {
            if matches!(step.links.last(), Some(Link::Await { .. })) {
                let idle = &mut self.tracks[track as usize].idle_ns;
                *idle = idle.saturating_add(ns);
            }
            return;
        }
        let (start, end, site, tie) = (step.start, at.time, step.site, cause.tie);
        let owner = |track| self.layout.owner(track);
        let is_direct = origin.track == at.track
            || (owner(origin.track) == owner(at.track) && owner(track) != owner(at.track));
        let recent = &mut self.pasts[track as usize].recent;
        recent.push(Wait {
            start,
            end,
            site,
            tie,
            cause: (at.track, cause.source.site),
            origin,
            is_direct,
        });
        if recent.len() == BATCH {
            self.add_up(track);
        }
    }

    /// A helper's timer says nothing, but a thread that the run lasts for has been idle.
    #[cold]
    fn timed_out(&mut self, track: TrackIndex, step: &Step) {
        if self.graph.track(track).is_final && matches!(step.links.last(), Some(Link::Await { .. }))
        {
            let idle = &mut self.tracks[track as usize].idle_ns;
            *idle = idle.saturating_add(step.end - step.start);
        }
    }

    #[inline(never)]
    fn add_up(&mut self, track: TrackIndex) {
        for wait in self.pasts[track as usize].recent.drain(..) {
            let Wait { start, end, site, tie, origin, .. } = wait;
            if let Some(ledger) = self.ledger {
                ledger.add_wait(
                    track,
                    Waited {
                        kind: crate::findings::kind(tie),
                        site,
                        start,
                        end,
                        cause: wait.cause,
                    },
                );
            }
            let blamed = self.blamed.entry(origin).or_default();
            *blamed = blamed.saturating_add(end - start);
            let own = &mut self.tracks[track as usize];
            own.waits.entry((site, tie)).or_default().add(&wait, start, end);
            if !self.selection.is_all
                && let Some((start, end)) = self.selection.clip(track, site, start, end)
            {
                own.shown.entry((site, tie)).or_default().add(&wait, start, end.max(start));
            }
        }
    }
}

impl Listener for Waits<'_> {
    type Stamp = ();

    #[inline(always)]
    fn expect(&self, track: TrackIndex, is_next: bool) {
        let own = &self.pasts[track as usize];
        if is_next {
            prefetch(own.history.as_ptr().wrapping_add(own.pieces % HISTORY).wrapping_sub(1));
            prefetch(own.history.as_ptr().wrapping_add(own.pieces % HISTORY + 1));
            prefetch(own.recent.as_ptr().wrapping_add(own.recent.len() + 1));
        } else {
            prefetch_all(own);
        }
    }

    fn born(&mut self, track: TrackIndex, parent: Moment) {
        self.edge(track, parent);
    }

    #[inline(always)]
    fn arrive(&mut self, track: TrackIndex, step: &Step) {
        if let Some(ns) = step.work.filter(|&ns| ns >= SHORTEST_PIECE_NS) {
            self.pasts[track as usize].remember(Piece {
                end: step.start,
                ns,
                origin: Origin { track, site: step.site },
                cause: None,
            });
        }
    }

    fn stamp(&self, _: Moment) {}

    #[inline(always)]
    fn leave(&mut self, track: TrackIndex, step: &Step, cause: Option<&Cause<()>>) {
        if let Some(cause) = cause.filter(|c| {
            c.source.at.time >= step.start.saturating_add(SHORTEST_WAIT_NS)
                && c.source.at.track != track
        }) {
            self.waited(track, step, cause);
        } else if step.end - step.start >= LONG_NS {
            self.timed_out(track, step);
        }
    }

    #[inline]
    fn delivered(&mut self, sent: Moment, received: Moment) {
        self.reversed += u64::from(sent.time > received.time);
        if let Some(trail) = &mut self.trail {
            trail.add_message(sent, received);
        }
        if let Some(ledger) = self.ledger {
            ledger.add_arrival(sent.track, sent.time, (received.track, received.time));
        }
    }
}
