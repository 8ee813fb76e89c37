//! Turns a trace into answers. Text, JSON and the browser present the types of [`report`], and
//! compute nothing of their own.
//!
//! One pass over each process, in parallel, gives the profile and spools the steps of the
//! dependency graph. Sweeps over those steps then find waits, the critical path and savings.

mod causes;
mod cautions;
mod clocks;
pub mod cpu;
pub mod device;
pub mod diff;
mod efficiency;
mod energy;
pub mod excerpt;
mod filter;
mod findings;
mod fixes;
mod flame;
pub mod frames;
mod gaps;
mod graph;
mod histogram;
pub mod layout;
pub mod ledger;
mod path;
pub mod points;
mod prefetch;
mod profile;
mod replay;
pub mod report;
mod scan;
mod sets;
pub mod sites;
pub mod spool;
mod stuck;
mod traffic;
pub mod trail;
mod waits;
pub mod words;

use std::collections::BTreeSet;
use std::sync::Mutex;

use hetscope_trace::definition::Ending;
use hetscope_trace::read::{Process, Trace};
use rayon::prelude::*;

use crate::causes::Causes;
use crate::filter::Selection;
pub use crate::filter::{Filter, Pattern};
use crate::gaps::Gaps;
use crate::graph::{Correction, Graph};
use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::report::{HostClock, Report, RunState};
use crate::scan::{Channels, Context, Scanned, Totals};
use crate::sites::Sites;
use crate::spool::Spool;
use crate::trail::Trail;

/// Told of each further amount of work done.
type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// Shows how far an analysis is.
pub trait Meter: Sync {
    fn begin(&self, _stage: &'static str, _work: u64) {}
    fn advance(&self, _work: u64) {}
}

impl Meter for () {}

/// Reads the whole trace, in memory that does not grow with its number of events. It leaves the
/// processes' clocks aligned.
pub fn analyse(trace: &mut Trace, filter: &Filter, meter: &dyn Meter) -> Report {
    let sites = Sites::name(trace);
    let (report, alignment) = survey(trace, &sites, filter, None, meter);
    alignment.apply(trace);
    // The first reading placed the window by the hosts' calendars.
    match filter.window.is_some() && alignment.is_needed() {
        true => Report { clocks: report.clocks, ..restrict(trace, &sites, filter, meter) },
        false => report,
    }
}

/// Puts a trace's hosts on one clock, for a reader that wants no report.
pub fn align(trace: &mut Trace, sites: &Sites, meter: &dyn Meter) {
    if clocks::are_several(&Layout::new(&trace.processes)) {
        survey(trace, sites, &Filter::default(), None, meter).1.apply(trace);
    }
}

/// The first part of [`analyse`], for a reader that others share the trace with.
pub fn survey(
    trace: &Trace,
    sites: &Sites,
    filter: &Filter,
    trail: Option<&mut Trail>,
    meter: &dyn Meter,
) -> (Report, Alignment) {
    let (report, corrections) = read(trace, sites, filter, (trail, None), meter, true);
    (
        Report { clocks: host_clocks(&trace.processes, &corrections), ..report },
        Alignment(corrections),
    )
}

/// Another report on a trace whose clocks are aligned.
pub fn restrict(trace: &Trace, sites: &Sites, filter: &Filter, meter: &dyn Meter) -> Report {
    read(trace, sites, filter, (None, None), meter, false).0
}

/// Each message and wait of a trace whose clocks are aligned.
pub fn itemise(trace: &Trace, sites: &Sites) -> Ledger {
    let ledger = Ledger::new(&Layout::new(&trace.processes));
    read(trace, sites, &Filter::default(), (None, Some(&ledger)), &(), false);
    ledger
}

/// What puts all processes on one clock.
pub struct Alignment(Vec<Correction>);

impl Alignment {
    pub fn is_needed(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn apply(&self, trace: &mut Trace) {
        let monitors =
            clocks::monitors(trace).into_iter().filter_map(|(beside, _)| self.0.get(beside));
        let sources = trace.processes.iter_mut().zip(&self.0);
        for (process, line) in sources.chain(trace.monitors.iter_mut().zip(monitors)) {
            process.correct_clock(line.offset_ns, line.drift);
        }
    }
}

/// Also returns each process's correction, if it has aligned their clocks.
fn read(
    trace: &Trace,
    sites: &Sites,
    filter: &Filter,
    (trail, ledger): (Option<&mut Trail>, Option<&Ledger>),
    meter: &dyn Meter,
    may_align: bool,
) -> (Report, Vec<Correction>) {
    let layout = &Layout::new(&trace.processes);
    let selection = &Selection::new(filter, layout, sites);
    let progress: Progress = &|work| meter.advance(work);

    meter.begin("reading", trace.processes.iter().map(Process::event_bytes).sum());
    let channels = &Channels::default();
    let (spool, totals) = (Spool::default(), Mutex::new(Totals::default()));
    let context = Context { layout, sites, selection, spool: &spool, channels, ledger };
    let indices = (0..trace.processes.len() as u32).into_par_iter();
    let mut scanned: Vec<Scanned> =
        indices.map(|index| scan::process(trace, &context, index, &totals, progress)).collect();
    let mut totals = totals.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    totals.devices.devices.sort_by_key(|row| (row.rank, row.pid, row.device));
    let is_imported = trace.manifest.imported_from.is_some();
    let lives = scanned.iter().map(|it| (it.row.rank.is_some(), it.row.duration_ns, it.paused_ns));
    let gaps = Gaps::new(&trace.manifest.focus, lives);
    let mut graph = Graph {
        spool,
        is_loose: gaps.is_loose(totals.traffic.unmatched(), is_imported),
        channels: channels.ends(),
        tracks: scanned
            .iter_mut()
            .flat_map(|process| std::mem::take(&mut process.tracks))
            .collect(),
    };

    let aligns = may_align && clocks::are_several(layout);
    let steps: u64 = graph.tracks.iter().map(|track| track.count).sum();
    meter.begin("analysing", steps * (causes::PASSES + u64::from(aligns)));
    let corrections =
        if aligns { clocks::align(&mut graph, trace, layout, progress) } else { Vec::new() };
    for (process, line) in scanned.iter_mut().zip(&corrections) {
        process.row.start_ns = line.apply(process.row.start_ns);
        process.unfinished.iter_mut().for_each(|call| call.start_ns = line.apply(call.start_ns));
    }
    causes::connect_processes(&mut graph, layout);

    let context = Context { layout, sites, selection, spool: &graph.spool, channels, ledger };
    let efficiency = efficiency::of_longest_job(
        layout,
        &Vec::from_iter(scanned.iter().map(|process| process.time)),
    )
    .filter(|_| !gaps.has_any);
    let causes = causes::find(
        trace,
        &context,
        &graph,
        &totals,
        (efficiency.map(|e| e.runtime_ns), gaps.paused_ns),
        trail,
        progress,
    );
    ledger.zip(graph.spool.error()).into_iter().for_each(|(ledger, cause)| ledger.fail(cause));
    let causes = if graph.spool.error().is_some() { Causes::default() } else { causes };
    let lasts: Vec<_> =
        scanned.iter_mut().flat_map(|process| std::mem::take(&mut process.lasts)).collect();
    let collectives: Vec<_> =
        scanned.iter_mut().map(|process| std::mem::take(&mut process.collectives)).collect();
    let stuck = stuck::report(&context, &lasts, &collectives);

    let spans = scanned.iter().map(|process| (process.row.start_ns, process.row.duration_ns));
    let duration_ns = extent(spans)
        .or_else(|| {
            extent(trace.monitors.iter().map(|it| (it.start, it.end.saturating_sub(it.start))))
        })
        .unwrap_or(0);
    let (cpu, energy) =
        (cpu::Profile::read(trace, &sites.samples, filter), energy::read(trace, filter));
    let (missing_ranks, frames) = (layout.missing_ranks(), frames::read(trace, sites, filter));
    let busiest = scanned.iter().map(|process| (&process.row, process.busiest_calls));
    let mut seen = BTreeSet::new();
    let warnings = (trace.warnings.iter().map(ToString::to_string))
        .chain(sites.warnings.iter().cloned())
        .chain(
            totals.damage.iter().chain(&cpu.damage).chain(&energy.damage).map(ToString::to_string),
        )
        .chain(trace.loss.any().map(|loss| loss.to_string()))
        .chain(cautions::missing_ranks(&missing_ranks, is_imported))
        .chain(gaps.caution(duration_ns))
        .chain(gaps::idle_functions(trace).filter(|_| trace.manifest.finish.is_some()))
        .chain(
            frames::caution(trace, frames.as_ref())
                .filter(|_| selection.is_all && trace.manifest.finish.is_some()),
        )
        .chain(graph.spool.error().map(cautions::no_spool))
        .chain(cautions::reversed_messages(causes.reversed_messages))
        .chain(
            cautions::distortion(busiest, &trace.manifest.modules, duration_ns)
                .filter(|_| selection.is_all && !is_imported),
        )
        .filter(|warning| seen.insert(warning.clone()))
        .collect();

    let finish = trace.manifest.finish;
    let is_running = trace.sources().any(|p| p.definitions.end.ending == Ending::Running);
    let functions = totals.profile.functions(sites);
    let has_rank = |rank| filter.has_rank(Some(rank));
    let report = Report {
        trace: trace.folder.to_string_lossy().into(),
        command: trace.manifest.command.clone(),
        modules: trace.manifest.modules.clone(),
        imported_from: trace.manifest.imported_from.clone(),
        state: match finish {
            _ if is_running => RunState::Running,
            Some(_) => RunState::Finished,
            None => RunState::Interrupted,
        },
        exit_code: finish.and_then(|finish| finish.exit_code),
        signal: finish.and_then(|finish| finish.signal),
        duration_ns,
        calls: functions.iter().fold(0, |sum, row| row.times.calls.saturating_add(sum)),
        lost_events: trace.loss.events,
        paused_ns: gaps.paused_ns,
        samples: if is_imported { cpu.count_of_all_events } else { cpu.count },
        verdict: stuck.as_ref().and_then(|stuck| stuck::sentence(&stuck.deadlock)).or_else(|| {
            // A run that was cut short, has gaps or draws frames is not declared balanced.
            let is_whole = stuck.is_none() && missing_ranks.is_empty() && frames.is_none();
            causes.verdict.filter(|_| is_whole || !causes.findings.is_empty())
        }),
        findings: causes.findings,
        saving_ns: causes.saving_ns,
        efficiency,
        waits: causes.waits,
        critical_path: causes.path,
        stuck,
        functions,
        sites: totals.profile.sites(sites),
        kernels: totals.devices.kernel_rows(sites, filter),
        transfers: totals.devices.transfer_rows(sites, filter),
        device_losses: totals.devices.loss_rows(sites),
        devices: totals.devices.devices,
        frames,
        gpu_work: totals.gpu_work.rows(sites),
        failed_calls: totals.mistakes.failure_rows(sites),
        leaked_objects: totals.mistakes.leak_rows(sites),
        unfinished: scanned
            .iter_mut()
            .flat_map(|process| std::mem::take(&mut process.unfinished))
            .collect(),
        processes: scanned
            .into_iter()
            .map(|process| process.row)
            .filter(|row| selection.is_all || row.calls > 0)
            .collect(),
        messages: totals
            .traffic
            .rows()
            .filter(|row| has_rank(row.from) || has_rank(row.to))
            .collect(),
        unmatched_messages: totals.traffic.unmatched(),
        reversed_messages: causes.reversed_messages,
        missing_ranks,
        clocks: Vec::new(),
        files: totals.files.into_rows(),
        heap: totals.heaps.report(sites),
        counters: totals.counters.into_rows(),
        cpu: cpu.report(),
        energy: energy.rows,
        sensors: energy.sensors,
        warnings,
    };
    (report, corrections)
}

/// From the first start to the last end, given starts and lengths.
fn extent(spans: impl Iterator<Item = (u64, u64)> + Clone) -> Option<u64> {
    let first = spans.clone().map(|(start, _)| start).min()?;
    spans.map(|(start, length)| (start - first).saturating_add(length)).max()
}

/// How far each host's clock was from the first one's.
fn host_clocks(processes: &[Process], corrections: &[Correction]) -> Vec<HostClock> {
    let mut seen = BTreeSet::new();
    let clock = |(process, line): (&Process, &Correction)| {
        let info =
            process.definitions.info.as_ref().filter(|info| seen.insert(info.clock_domain))?;
        Some(HostClock {
            host: String::from_utf8_lossy(&info.host).into(),
            offset_ns: (corrections[0].at(process.start) - line.at(process.start)) as i64,
            drift_ppm: (corrections[0].drift - line.drift) * 1e6,
        })
    };
    processes.iter().zip(corrections).filter_map(clock).collect()
}
