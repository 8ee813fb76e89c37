//! Turns a trace into answers. Text, JSON and the browser present the types of [`report`], and
//! compute nothing of their own.

mod histogram;
mod messages;
mod profile;
pub mod report;
mod scan;
mod sites;

use std::collections::BTreeSet;
use std::sync::Mutex;

use hetscope_symbols::Symbolizer;
use hetscope_trace::definition::Ending;
use hetscope_trace::read::Trace;
use rayon::prelude::*;

use crate::report::{Report, RunState};
use crate::scan::Totals;
use crate::sites::Sites;

/// Told of each further amount of work done, out of [`work`].
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// How much work [`analyse`] will report for this trace.
pub fn work(trace: &Trace) -> u64 {
    trace.processes.iter().map(|process| process.event_bytes()).sum()
}

/// Reads the whole trace once, in memory that does not grow with its number of events.
pub fn analyse(trace: &mut Trace, progress: Progress) -> Report {
    let mut warnings: Vec<String> = trace.warnings.iter().map(ToString::to_string).collect();
    // A pack has its names. Other processes get them from the program's files, while those last.
    let mut symbolizer = Symbolizer::default();
    for process in trace.processes.iter_mut().filter(|process| !process.is_packed()) {
        warnings.extend(
            symbolizer.name_sites(&mut process.definitions).iter().map(ToString::to_string),
        );
    }
    drop(symbolizer);

    let (sites, totals) = (Sites::new(&trace.processes), Mutex::new(Totals::default()));
    let scan = |(index, process)| scan::process(process, &sites, index, &totals, progress);
    let (processes, unfinished): (Vec<_>, Vec<_>) =
        trace.processes.par_iter().enumerate().map(scan).unzip();
    let totals = totals.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());

    warnings.extend(totals.damage.iter().map(ToString::to_string));
    warnings.extend(trace.loss.any().map(|loss| loss.to_string()));
    let mut seen = BTreeSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));

    let finish = trace.manifest.finish;
    let is_running = trace.processes.iter().any(|p| p.definitions.end.ending == Ending::Running);
    let functions = totals.profile.functions(&sites);
    Report {
        trace: trace.folder.to_string_lossy().into(),
        command: trace.manifest.command.clone(),
        modules: trace.manifest.modules.clone(),
        state: match finish {
            _ if is_running => RunState::Running,
            Some(_) => RunState::Finished,
            None => RunState::Interrupted,
        },
        exit_code: finish.and_then(|finish| finish.exit_code),
        signal: finish.and_then(|finish| finish.signal),
        duration_ns: trace.processes.iter().map(|process| process.end).max().unwrap_or(0),
        calls: functions.iter().fold(0, |sum, row| row.times.calls.saturating_add(sum)),
        lost_events: trace.loss.events,
        samples: totals.samples,
        functions,
        sites: totals.profile.sites(&sites),
        processes,
        unfinished: unfinished.into_iter().flatten().collect(),
        messages: totals.traffic.rows(),
        unmatched_messages: totals.traffic.unmatched(),
        warnings,
    }
}
