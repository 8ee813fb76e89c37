//! Runs the analyses of the dependency graph: waits, the critical path and the replay.

use hetscope_trace::read::Trace;
use rayon::prelude::*;

use crate::cpu::computing::Question;
use crate::device::findings::Evidence;
use crate::graph::{Graph, StepReader};
use crate::layout::{Layout, TrackIndex};
use crate::path::{self, Shares};
use crate::replay::Plan;
use crate::report::{CriticalPath, Finding, WaitRow};
use crate::scan::{Context, Totals};
use crate::trail::Trail;
use crate::waits::Waits;
use crate::{Progress, findings, fixes};

/// How many times the steps are read, besides once more to align clocks.
pub const PASSES: u64 = 3;

#[derive(Default)]
pub struct Causes {
    pub verdict: Option<String>,
    pub findings: Vec<Finding>,
    pub saving_ns: u64,
    pub waits: Vec<WaitRow>,
    pub path: Option<CriticalPath>,
    pub reversed_messages: u64,
}

/// Ties each process to the one that started it, and says whose ends are the run's.
pub fn connect_processes(graph: &mut Graph, layout: &Layout) {
    let mut job_ends: Vec<_> = (layout.jobs.iter())
        .filter_map(|job| {
            job.ranks
                .values()
                .filter_map(|&rank| layout.main_track(rank))
                .max_by_key(|&track| graph.end(track))
        })
        .map(|track| (graph.end(track), track))
        .collect();
    job_ends.sort_unstable();

    for (index, process) in (0..).zip(layout.processes) {
        let Some(main) = layout.main_track(index) else { continue };
        let birth = if layout.jobs.is_empty() {
            let find = |pid| layout.with_pid(index, pid, process.start);
            let info = process.definitions.info.as_ref();
            let parent = info.and_then(|info| find(info.pid).or_else(|| find(info.parent_pid)));
            parent.and_then(|parent| {
                Some((layout.main_track(parent)?, process.start.min(layout.process(parent).end)))
            })
        } else if layout.job_of(index).is_some() {
            // Launchers are not recorded, so a job follows on from the last that ended before it.
            let earlier =
                &job_ends[..job_ends.partition_point(|&(end, _)| end < graph.start(main))];
            earlier.last().map(|&(_, track)| (track, graph.track(track).end))
        } else {
            // The scripts around a job last as long as it does.
            layout.tracks(index).for_each(|track| graph.tracks[track as usize].is_final = false);
            None
        };
        graph.tracks[main as usize].birth = birth;
    }
}

/// `working_ns` is the run without MPI's start and end, if it has those. The time for which
/// recording was paused does not count as part of the run.
pub fn find(
    trace: &Trace,
    context: &Context,
    graph: &Graph,
    totals: &Totals,
    (working_ns, paused_ns): (Option<u64>, u64),
    trail: Option<&mut Trail>,
    progress: Progress,
) -> Causes {
    let layout = context.layout;
    let mut waits = Waits::find(graph, context, trail, progress);
    let stretches = path::walk(graph, &waits.edges, waits.trail.take());
    let run_ns = graph.run_ns().saturating_sub(paused_ns);
    let least = findings::worthwhile(working_ns.unwrap_or(run_ns));
    let fixes = fixes::propose(context, &waits.tracks, &totals.traffic, least);
    let plan = Plan::new(&fixes, &waits.tracks, context.sites);

    let read_track = |track: TrackIndex| {
        let (mut reader, mut shares) = (StepReader::new(graph, track), Shares::default());
        let (mut collect, mut pool) =
            (shares.collector(graph, track, &stretches[track as usize]), plan.pooler(track));
        while let Some(step) = reader.advance() {
            collect(&step);
            pool(&step);
        }
        progress(graph.track(track).count);
        drop(collect);
        shares
    };
    let shares: Vec<_> =
        (0..graph.tracks.len() as TrackIndex).into_par_iter().map(read_track).collect();

    let (savings, together) = plan.replay(graph, layout, progress);
    let samples = Question { trace, samples: &context.sites.samples, layout, graph };
    let mut findings = findings::findings(
        context,
        &samples,
        &waits.tracks,
        &fixes,
        (&savings, together),
        least,
        run_ns,
    );
    // Programs that only start each other are no parallel run that could be called balanced.
    let tied_in = |process| {
        layout
            .tracks(process)
            .filter(|&track| graph.track(track).is_tied && layout.who(track).queue.is_none())
            .count()
    };
    let ranks = layout.jobs.iter().map(|job| job.ranks.len());
    let tied = (0..layout.processes.len() as u32).map(tied_in).chain(ranks).max().unwrap_or(0);
    let saving_ns = match &findings[..] {
        [] => 0,
        [only] => only.saving_ns,
        [best, ..] => together.max(best.saving_ns),
    };
    let devices = Evidence {
        context,
        sums: &totals.devices,
        samples: &samples,
        waits: &waits.tracks,
        run_ns,
    };
    let of_devices = devices.findings(least);
    // A rank that is late may be so by its device, so the two kinds of saving are not added.
    let saving_ns =
        saving_ns.max(of_devices.iter().map(|it| it.saving_ns).fold(0, u64::saturating_add));
    let is_bound = !of_devices.is_empty();
    findings.extend(of_devices);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.saving_ns));
    let of_hosts = findings::verdict(&findings, (saving_ns, is_bound), &waits.tracks, tied, run_ns);
    let verdict = match (of_hosts, devices.verdict().filter(|_| findings.is_empty())) {
        (Some(hosts), Some(devices)) if findings::is_much(&waits.tracks, run_ns) => {
            Some(format!("{hosts} {devices}"))
        }
        (hosts, devices) => devices.or(hosts),
    };
    Causes {
        verdict: verdict.filter(|_| context.selection.is_all),
        saving_ns,
        findings,
        waits: findings::wait_rows(context, &waits.tracks),
        path: Some(path::report(layout, context.sites, &shares)).filter(|path| path.length_ns > 0),
        reversed_messages: waits.reversed,
    }
}
