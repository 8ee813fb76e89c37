//! Aligns hosts' clocks, for offset and drift, from the program's own messages.
//!
//! Each message says that its send came before its receive, and each collective that its members
//! came before any left. Messages one way bound a clock's error from above, and the other way
//! from below. The correction is the line between the bounds that is nearest to what the hosts'
//! calendars say. Nothing is needed from a job's end, so a killed job aligns too.

mod lines;

use std::collections::BTreeMap;

use hetscope_trace::read::Trace;
use rustc_hash::FxHashMap;

use self::lines::{Bound, Host, Hull, solve};
use crate::Progress;
use crate::graph::listener::{Cause, Listener, Moment};
use crate::graph::sweep;
use crate::graph::{Correction, Graph, Link, Part, Step, StepReader};
use crate::layout::{Layout, TrackIndex};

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
