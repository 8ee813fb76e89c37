//! Predicts a fix's saving by replaying the graph with its cause removed.
//!
//! In a replay, work and transfers take as long as they did, and waits take as long as they must.
//! All fixes are replayed in one sweep, each in its own lane of a small vector.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Progress;
use crate::fixes::{Change, Fix, MAX_FIXES};
use crate::graph::listener::{Cause, Listener, Moment, Stamp, Tie};
use crate::graph::{Graph, Link, Step, sweep};
use crate::layout::{Layout, TrackIndex};
use crate::prefetch::prefetch_all;
use crate::sites::{SiteIndex, Sites};
use crate::waits::TrackWaits;

/// Work is shared turn by turn up to this many turns, and beyond that in runs of turns.
const MAX_WINDOWS: u64 = 1 << 14;

/// A time or a shift in each replay. `f64` is exact for 100 days of nanoseconds.
/// The last lane has all fixes.
#[derive(Clone, Copy)]
struct Lanes<const N: usize>([f64; N]);

impl<const N: usize> Lanes<N> {
    const ZERO: Self = Lanes([0.0; N]);

    #[inline(always)]
    fn plus(self, ns: f64) -> Self {
        Lanes(self.0.map(|lane| lane + ns))
    }
}

impl<const N: usize> Stamp for Lanes<N> {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(own, other)| *own = if other > *own { other } else { *own });
    }
}

#[inline(always)]
fn float(ns: u64) -> f64 {
    ns as i64 as f64
}

/// The work of one sharing, over all its members, in each window of turns.
struct Pool {
    windows: Vec<AtomicU64>,
    members: usize,
}

/// A track's part in a pool, and how far through its turns it is. Members that take more turns
/// than others have more of them in each window.
#[derive(Clone, Copy)]
pub struct Part {
    site: SiteIndex,
    /// The turns left in the current window, and a sum or share of work for it.
    left: u64,
    work: f64,
    lane: usize,
    pool: usize,
    turns: u64,
    /// The first turn after the current window, and that window.
    next: u64,
    window: usize,
}

impl Part {
    /// Enters the next window, and returns its number of turns.
    fn enter(&mut self, pool: &Pool) -> u64 {
        let (windows, first) = (pool.windows.len() as u64, self.next);
        if windows == self.turns {
            (self.window, self.next, self.left) = (first.min(windows - 1) as usize, first + 1, 1);
            return 1;
        }
        let window = (first * windows / self.turns).min(windows - 1);
        self.next = ((window + 1) * self.turns).div_ceil(windows).max(first + 1);
        (self.window, self.left) = (window as usize, self.next - first);
        self.left
    }
}

/// The fixes, in the form that a replay looks up.
pub struct Plan {
    pools: Vec<Pool>,
    /// By track.
    parts: Vec<Vec<Part>>,
    /// By site, the lane in which its lock is free.
    free_locks: Vec<Option<usize>>,
    fixes: usize,
}

impl Plan {
    pub fn new(fixes: &[Fix], tracks: &[TrackWaits], sites: &Sites) -> Plan {
        let mut plan = Plan {
            pools: Vec::new(),
            parts: vec![Vec::new(); tracks.len()],
            free_locks: vec![None; sites.len()],
            fixes: fixes.len(),
        };
        for (lane, fix) in fixes.iter().enumerate() {
            match &fix.change {
                Change::Unlock { sites } => {
                    sites.iter().for_each(|site| plan.free_locks[site.0 as usize] = Some(lane))
                }
                Change::Share { sharings, .. } => {
                    sharings.iter().for_each(|sharing| plan.add_pool(lane, sharing, tracks))
                }
            }
        }
        plan
    }

    fn add_pool(
        &mut self,
        lane: usize,
        sharing: &[(TrackIndex, SiteIndex)],
        tracks: &[TrackWaits],
    ) {
        let turns = |&(track, site): &(TrackIndex, SiteIndex)| {
            tracks[track as usize].work.get(&site).map_or(1, |work| work.count)
        };
        for member @ &(track, site) in sharing {
            let part = Part {
                site,
                left: 0,
                work: 0.0,
                lane,
                pool: self.pools.len(),
                turns: turns(member),
                next: 0,
                window: 0,
            };
            self.parts[track as usize].push(part);
        }
        let windows = sharing.iter().map(turns).min().unwrap_or(1).min(MAX_WINDOWS);
        self.pools.push(Pool {
            windows: (0..windows).map(|_| AtomicU64::new(0)).collect(),
            members: sharing.len(),
        });
    }

    /// A function to call with each of the track's steps, before the replay.
    pub fn pooler(&self, track: TrackIndex) -> impl FnMut(&Step) {
        let mut parts = self.parts[track as usize].clone();
        #[inline(always)]
        move |step| {
            let Some((work, part)) =
                step.work.zip(parts.iter_mut().find(|part| part.site == step.site))
            else {
                return;
            };
            let pool = &self.pools[part.pool];
            if part.left == 0 {
                part.enter(pool);
            }
            (part.left, part.work) = (part.left - 1, part.work + float(work));
            if part.left == 0 {
                pool.windows[part.window].fetch_add(std::mem::take(&mut part.work) as u64, Relaxed);
            }
        }
    }

    /// What each fix saves alone, and what all save together.
    pub fn replay(self, graph: &Graph, layout: &Layout, progress: Progress) -> (Vec<u64>, u64) {
        match self.fixes {
            0 => (Vec::new(), 0),
            1 => Replay::<1>::run(self, graph, layout, progress),
            2..4 => Replay::<4>::run(self, graph, layout, progress),
            _ => Replay::<{ MAX_FIXES + 1 }>::run(self, graph, layout, progress),
        }
    }
}

struct Replay<const N: usize> {
    plan: Plan,
    /// By fix: 1 in the lanes that have it.
    masks: [Lanes<N>; MAX_FIXES],
    tracks: Vec<Replayed<N>>,
}

struct Replayed<const N: usize> {
    /// How much later than recorded its latest step ends.
    shift: Lanes<N>,
    /// When its current step starts.
    start: Lanes<N>,
    parts: Vec<Part>,
}

impl<const N: usize> Replay<N> {
    fn run(mut plan: Plan, graph: &Graph, layout: &Layout, progress: Progress) -> (Vec<u64>, u64) {
        let track = |parts| Replayed { shift: Lanes::ZERO, start: Lanes::ZERO, parts };
        let tracks = plan.parts.drain(..).map(track).collect();
        let mask = |fix| Lanes(std::array::from_fn(|at| f64::from(at == fix || at == N - 1)));
        let mut replay = Replay::<N> { plan, masks: std::array::from_fn(mask), tracks };
        sweep::run(graph, layout, &mut replay, progress);

        let recorded = graph.final_tracks().map(|track| graph.end(track)).max().unwrap_or(0);
        let mut ends = Lanes::ZERO;
        for track in graph.final_tracks() {
            ends.merge(&replay.stamp(Moment { track, time: graph.end(track) }));
        }
        let saving = |lane: usize| (float(recorded) - ends.0[lane]) as u64;
        ((0..replay.plan.fixes).map(saving).collect(), saving(N - 1))
    }
}

impl<const N: usize> Listener for Replay<N> {
    type Stamp = Lanes<N>;

    #[inline(always)]
    fn expect(&self, track: TrackIndex, is_next: bool) {
        let own = &self.tracks[track as usize];
        if is_next { prefetch_all(&own.parts[..]) } else { prefetch_all(own) }
    }

    fn born(&mut self, track: TrackIndex, parent: Moment) {
        self.tracks[track as usize].shift = self.tracks[parent.track as usize].shift;
    }

    #[inline(always)]
    fn arrive(&mut self, track: TrackIndex, step: &Step) -> Lanes<N> {
        let own = &mut self.tracks[track as usize];
        let mut start = own.shift.plus(float(step.start));
        let part = own.parts.iter_mut().find(|part| part.site == step.site);
        if let Some((work, part)) = step.work.zip(part) {
            if part.left == 0 {
                let pool = &self.plan.pools[part.pool];
                let turns = part.enter(pool) * pool.members as u64;
                part.work = float(pool.windows[part.window].load(Relaxed)) / float(turns);
            }
            part.left -= 1;
            let (change, mask) = (part.work - float(work), &self.masks[part.lane]);
            start = Lanes(std::array::from_fn(|lane| start.0[lane] + change * mask.0[lane]));
        }
        own.start = start;
        start
    }

    #[inline]
    fn stamp(&self, at: Moment) -> Lanes<N> {
        self.tracks[at.track as usize].shift.plus(float(at.time))
    }

    #[inline(always)]
    fn leave(&mut self, track: TrackIndex, step: &Step, cause: Option<&Cause<Lanes<N>>>) {
        let own = &mut self.tracks[track as usize];
        let start = own.start;
        let (mut ready, mut recorded) = (start, step.start);
        if let Some(cause) = cause {
            ready.merge(&cause.source.stamp);
            recorded = recorded.max(cause.source.at.time);
        }
        // The step takes as long after it is ready as it did, so its end shifts as that moment does.
        let mut shift = ready.plus(-float(recorded));
        let lock = match step.work.is_none().then(|| step.links.last()).flatten() {
            Some(Link::Wake { lock_site }) => Some(lock_site),
            _ => cause.filter(|cause| cause.tie == Tie::Lock).map(|_| step.site),
        };
        if let Some(lane) = lock.and_then(|site| self.plan.free_locks[site.0 as usize]) {
            let free = start.plus(-float(step.end));
            shift = Lanes(std::array::from_fn(|at| {
                if at == lane || at == N - 1 { free.0[at] } else { shift.0[at] }
            }));
        }
        own.shift = shift;
    }
}
