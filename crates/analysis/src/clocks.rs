//! Aligns hosts' clocks, for offset and drift, from the program's own messages.
//!
//! Each message says that its send came before its receive, and each collective that its members
//! came before any left. Messages one way bound a clock's error from above, and the other way
//! from below. The correction is the line between the bounds that is nearest to what the hosts'
//! calendars say. Nothing is needed from a job's end, so a killed job aligns too.

use std::collections::{BTreeMap, VecDeque};

use hetscope_trace::read::Trace;
use rustc_hash::FxHashMap;

use crate::Progress;
use crate::graph::listener::{Cause, Listener, Moment};
use crate::graph::sweep;
use crate::graph::{Correction, Graph, Link, Part, Step, StepReader};
use crate::layout::{Layout, TrackIndex};

/// Clocks that run steadily give a pair of hosts a few dozen bounds that count.
const MAX_BOUNDS: usize = 256;
/// Where the bounds leave more room than this on both sides, the calendars are left to decide.
const MARGIN_NS: f64 = 5_000.0;
/// Quartz is off by a hundredth of this at worst.
const MAX_DRIFT: f64 = 0.01;
/// Each round fits every host against all others as they then stand.
const ROUNDS: usize = 20;

type Host = u32;

/// Something at `earlier` on one host came before something at `later` on another.
#[derive(Clone, Copy)]
struct Bound {
    earlier: f64,
    later: f64,
}

impl Bound {
    /// Whether every line that keeps both neighbours keeps this one too.
    fn is_implied(self, before: Bound, after: Bound) -> bool {
        let slack = |bound: Bound| bound.later - bound.earlier;
        (slack(self) - slack(before)) * (after.earlier - before.earlier)
            >= (slack(after) - slack(before)) * (self.earlier - before.earlier)
    }
}

/// The bounds that no others imply, by time: their lower convex hull. Which of them is tightest
/// depends on the drift, which is not known yet.
#[derive(Default)]
struct Hull(Vec<Bound>);

impl Hull {
    #[inline]
    fn add(&mut self, bound: Bound) {
        let hull = &mut self.0;
        let before = hull.iter().rposition(|known| known.earlier <= bound.earlier);
        let mut at = before.map_or(0, |before| before + 1);
        match before.map(|before| (hull[before], hull.get(at))) {
            Some((same, _)) if same.earlier == bound.earlier && same.later <= bound.later => return,
            Some((same, _)) if same.earlier == bound.earlier => {
                at -= 1;
                hull.remove(at);
            }
            Some((before, Some(&after))) if bound.is_implied(before, after) => return,
            _ => {}
        }
        hull.insert(at, bound);
        while at >= 2 && hull[at - 1].is_implied(hull[at - 2], bound) {
            at -= 1;
            hull.remove(at);
        }
        while at + 2 < hull.len() && hull[at + 1].is_implied(bound, hull[at + 2]) {
            hull.remove(at + 1);
        }
        if hull.len() > MAX_BOUNDS {
            *hull = hull.iter().copied().step_by(2).collect();
        }
    }
}

struct Bounds<'a> {
    /// By track.
    hosts: &'a [Host],
    pairs: FxHashMap<(Host, Host), Hull>,
}

impl Bounds<'_> {
    #[inline]
    fn add(&mut self, earlier: Moment, later: Moment) {
        let pair = (self.hosts[earlier.track as usize], self.hosts[later.track as usize]);
        if pair.0 != pair.1 {
            let bound = Bound { earlier: earlier.time as f64, later: later.time as f64 };
            self.pairs.entry(pair).or_default().add(bound);
        }
    }
}

impl Listener for Bounds<'_> {
    type Stamp = ();
    const WANTS_MEETINGS: bool = true;

    fn arrive(&mut self, _: TrackIndex, _: &Step) {}
    fn stamp(&self, _: Moment) {}
    fn leave(&mut self, _: TrackIndex, _: &Step, _: Option<&Cause<()>>) {}

    fn delivered(&mut self, sent: Moment, received: Moment) {
        self.add(sent, received);
    }

    /// Every host against the first, since all pairs would be too many.
    fn met(&mut self, came: &[Moment], left: &[Moment]) {
        let hosts = self.hosts;
        let host = |at: &Moment| hosts[at.track as usize];
        if let Some(&first) = came.iter().min_by_key(|at| (host(at), u64::MAX - at.time)) {
            left.iter().for_each(|&later| self.add(first, later));
        }
        if let Some(&first) = left.iter().min_by_key(|at| (host(at), at.time)) {
            came.iter().for_each(|&earlier| self.add(earlier, first));
        }
    }
}

/// At `time` on a host, its correction is at least, or at most, `ns`.
struct Limit {
    time: f64,
    ns: f64,
}

/// The least and greatest offset that the limits allow with this drift.
fn offsets([floors, ceilings]: &[Vec<Limit>; 2], drift: f64) -> (f64, f64) {
    let offset = |limit: &Limit| limit.ns - drift * limit.time;
    (
        floors.iter().map(offset).fold(f64::NEG_INFINITY, f64::max),
        ceilings.iter().map(offset).fold(f64::INFINITY, f64::min),
    )
}

/// The line within the limits that is nearest to `usual_offset` with no drift.
fn fit(limits: &[Vec<Limit>; 2], usual_offset: f64) -> Correction {
    let room = |drift| {
        let (least, greatest) = offsets(limits, drift);
        (greatest - least).min(2.0 * MARGIN_NS)
    };
    // Room is concave in drift. On a level stretch the search goes towards no drift.
    let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
    for _ in 0..64 {
        let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        let score = |drift: f64| (room(drift), -drift.abs());
        if score(left) < score(right) { low = left } else { high = right }
    }
    let drift = if room(0.0) >= room(low) { 0.0 } else { low };
    let ((least, greatest), margin) = (offsets(limits, drift), room(drift) / 2.0);
    Correction { offset_ns: usual_offset.max(least + margin).min(greatest - margin), drift }
}

/// Offsets near the usual ones that keep all bounds at once, if there are any with no drift. One host
/// at a time would leave no room for those behind it in a chain of one-way messages.
fn joint_offsets(
    pairs: &FxHashMap<(Host, Host), Hull>,
    usual: &[f64],
    is_root: &[bool],
) -> Option<Vec<f64>> {
    const PASSES: usize = 64;

    let slack =
        |hull: &Hull| hull.0.iter().map(|it| it.later - it.earlier).fold(f64::INFINITY, f64::min);
    let mut edges = Vec::from_iter(
        pairs.iter().map(|(&(from, to), hull)| (from as usize, to as usize, slack(hull))),
    );
    edges.sort_by_key(|&(from, to, _)| (from, to));
    // Moves offsets one way until each sender's is at most its receiver's plus the slack.
    let settle = |mut offsets: Vec<f64>, is_raised: bool| {
        for _ in 0..PASSES {
            let mut has_moved = false;
            for &(from, to, slack) in edges.iter().chain(edges.iter().rev()) {
                if offsets[from] > offsets[to] + slack + 1.0 {
                    match is_raised {
                        true => offsets[to] = offsets[from] - slack,
                        false => offsets[from] = offsets[to] + slack,
                    }
                    has_moved = true;
                }
            }
            if !has_moved {
                return Some(offsets);
            }
        }
        None
    };
    let pinned = usual
        .iter()
        .zip(is_root)
        .map(|(&ns, &is_root)| if is_root { ns } else { f64::NEG_INFINITY });
    let least = settle(pinned.collect(), true)?;
    settle(least.iter().zip(usual).map(|(least, &usual)| least.max(usual)).collect(), false)
}

fn solve(pairs: &FxHashMap<(Host, Host), Hull>, usual_offsets: &[f64]) -> Vec<Correction> {
    // For each host: the other host, and whether this one is the later in the pair's bounds.
    let mut neighbours = vec![Vec::new(); usual_offsets.len()];
    for (&(from, to), bounds) in pairs.iter().collect::<BTreeMap<_, _>>() {
        neighbours[to as usize].push((from as usize, true, bounds));
        neighbours[from as usize].push((to as usize, false, bounds));
    }
    let mut lines: Vec<Option<Correction>> = vec![None; usual_offsets.len()];
    let refit = |lines: &mut [Option<Correction>], host: usize| {
        let mut limits = [Vec::new(), Vec::new()];
        for &(other, is_later, bounds) in &neighbours[host] {
            let Some(line) = lines[other] else { continue };
            limits[usize::from(!is_later)].extend(bounds.0.iter().map(|bound| {
                let (own, theirs) = if is_later {
                    (bound.later, bound.earlier)
                } else {
                    (bound.earlier, bound.later)
                };
                Limit { time: own, ns: theirs + line.offset_ns + line.drift * theirs - own }
            }));
        }
        let line = fit(&limits, usual_offsets[host]);
        lines[host].replace(line).is_none_or(|old| (old.offset_ns - line.offset_ns).abs() > 1.0)
    };

    // Outwards from the first host of each connected set, which stays as it is.
    let (mut order, mut is_queued) = (Vec::new(), vec![false; lines.len()]);
    for root in 0..lines.len() {
        if std::mem::replace(&mut is_queued[root], true) {
            continue;
        }
        lines[root] = Some(Correction { offset_ns: usual_offsets[root], drift: 0.0 });
        let mut queue = VecDeque::from([root]);
        while let Some(host) = queue.pop_front() {
            order.extend(Some(host).filter(|&host| host != root));
            let new = neighbours[host].iter().map(|&(other, ..)| other);
            queue.extend(new.filter(|&other| !std::mem::replace(&mut is_queued[other], true)));
        }
    }
    let is_root = Vec::from_iter(lines.iter().map(Option::is_some));
    if let Some(offsets) = joint_offsets(pairs, usual_offsets, &is_root) {
        lines = offsets
            .into_iter()
            .map(|offset_ns| Some(Correction { offset_ns, drift: 0.0 }))
            .collect();
    }
    for _ in 0..ROUNDS {
        if order.iter().filter(|&&host| refit(&mut lines, host)).count() == 0 {
            break;
        }
    }
    lines.into_iter().map(Option::unwrap_or_default).collect()
}

/// For each process, a number that is equal for those with the same clock. The first is 0.
fn hosts_of(layout: &Layout) -> Vec<Host> {
    let mut known = BTreeMap::new();
    let domains = layout
        .processes
        .iter()
        .map(|process| process.definitions.info.as_ref().map(|info| info.clock_domain));
    let number = |domain| {
        let next = known.len() as Host;
        *known.entry(domain).or_insert(next)
    };
    domains.map(number).collect()
}

pub fn are_several(layout: &Layout) -> bool {
    !layout.jobs.is_empty() && hosts_of(layout).iter().any(|&host| host > 0)
}

/// Offsets that bring the ends of `MPI_Init` together, however wrong the calendars are. That
/// keeps the sweep for bounds from holding the whole run's messages.
fn rough_offsets(graph: &Graph, layout: &Layout, hosts: &[Host], count: usize) -> Vec<f64> {
    let mut offsets = vec![None; count];
    let mut first_ends = BTreeMap::new();
    for track in 0..graph.tracks.len() as TrackIndex {
        let mut reader = StepReader::new(graph, track);
        let starts = |step: &Step| {
            matches!(step.links.last(), Some(Link::Collective { part: Part::Starts, .. }))
        };
        let mut first_steps =
            (0..16).map_while(|_| reader.advance().map(|step| (starts(&step), step.end)));
        if let Some((_, end)) = first_steps.find(|&(is_start, _)| is_start) {
            let (end, offset) = (end as f64, &mut offsets[hosts[track as usize] as usize]);
            let first = *first_ends
                .entry(layout.job_of(layout.owner(track)))
                .or_insert(end + offset.unwrap_or(0.0));
            offset.get_or_insert(first - end);
        }
    }
    offsets.into_iter().map(Option::unwrap_or_default).collect()
}

/// For each monitor, the process whose correction it takes, and its start. One whose host has no
/// process goes by the calendars.
pub fn monitors(trace: &Trace) -> Vec<(usize, u64)> {
    trace
        .beside_monitors()
        .zip(&trace.monitors)
        .map(|(beside, it)| (beside.unwrap_or(0), it.start))
        .collect()
}

/// Sets every track's correction, and returns each process's.
pub fn align(
    graph: &mut Graph,
    trace: &Trace,
    layout: &Layout,
    progress: Progress,
) -> Vec<Correction> {
    let of_processes = hosts_of(layout);
    let hosts: Vec<Host> = (0..graph.tracks.len() as TrackIndex)
        .map(|t| of_processes[layout.owner(t) as usize])
        .collect();
    let count = of_processes.iter().max().map_or(0, |&last| last as usize + 1);
    // Sets the lines, moved so that the earliest start is at 0.
    let apply = |graph: &mut Graph, mut lines: Vec<Correction>| {
        let starts = layout.processes.iter().map(|process| process.start).enumerate();
        let starts = starts.chain(monitors(trace)).map(|(process, start)| {
            let (line, start) = (lines[of_processes[process] as usize], start as f64);
            start + line.offset_ns + line.drift * start
        });
        let first = starts.fold(f64::INFINITY, f64::min);
        lines.iter_mut().for_each(|line| line.offset_ns -= first);
        graph
            .tracks
            .iter_mut()
            .zip(&hosts)
            .for_each(|(track, &host)| track.correction = lines[host as usize]);
        lines
    };

    let rough = rough_offsets(graph, layout, &hosts, count).into_iter();
    let rough = apply(graph, rough.map(|offset_ns| Correction { offset_ns, drift: 0.0 }).collect());
    let mut bounds = Bounds { hosts: &hosts, pairs: FxHashMap::default() };
    sweep::run(graph, layout, &mut bounds, progress);

    // The bounds are in roughly corrected times, in which the calendars say this.
    let usual: Vec<f64> = rough.iter().map(|line| rough[0].offset_ns - line.offset_ns).collect();
    let composed =
        solve(&bounds.pairs, &usual).into_iter().zip(&rough).map(|(fine, rough)| Correction {
            offset_ns: fine.offset_ns + rough.offset_ns * (1.0 + fine.drift),
            drift: fine.drift,
        });
    let lines = apply(graph, composed.collect());
    of_processes.iter().map(|&host| lines[host as usize]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_chain_of_hosts_moves_as_far_as_its_last_one_must() {
        let mut pairs = FxHashMap::<_, Hull>::default();
        // Only the last host's messages show that the first one's clock is 40 ms behind all others.
        for (pair, slack) in [((0, 1), 41e6), ((1, 2), 2e4), ((2, 3), 2e4), ((3, 0), -40e6)] {
            for earlier in [1e8, 1e9] {
                pairs.entry(pair).or_default().add(Bound { earlier, later: earlier + slack });
            }
        }
        for line in &solve(&pairs, &[0.0; 4])[1..] {
            assert!(
                (line.offset_ns + 40e6).abs() < 1e5 && line.drift.abs() < 1e-6,
                "{}",
                line.offset_ns
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_tightest_bound_is_kept_for_every_drift(
            messages in vec((0..500, 0..500), 1..200),
            drift in -40..40,
        ) {
            let bound = |&(sent, delay): &(i32, i32)| {
                Bound { earlier: sent.into(), later: (sent + delay).into() }
            };
            let (all, mut hull) = (Vec::from_iter(messages.iter().map(bound)), Hull::default());
            all.iter().for_each(|&bound| hull.add(bound));
            let tightest = |bounds: &[Bound]| {
                let room = |it: &Bound| it.later - it.earlier * (1.0 + f64::from(drift) / 8.0);
                bounds.iter().map(room).reduce(f64::min)
            };
            prop_assert_eq!(tightest(&hull.0), tightest(&all));
        }
    }
}
