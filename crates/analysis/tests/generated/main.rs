//! Analyses of generated traces, whose answers are known to the microsecond.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod clocks;
mod comparing;
mod devices;
mod gpu;
mod model;
mod monitors;
mod nonsense;
mod savings;
mod stuck;
mod waits;

use hetscope_analysis::Filter;
use hetscope_analysis::report::{Location, Report};
use hetscope_trace::read::Trace;
use tempfile::TempDir;

use crate::model::Job;

fn filtered(folder: &TempDir, filter: &Filter) -> Report {
    hetscope_analysis::analyse(&mut Trace::open(folder.path()).unwrap(), filter, &())
}

fn analysed(folder: &TempDir) -> Report {
    filtered(folder, &Filter::default())
}

/// Plays a job to its end, and returns its folder and how long it took.
fn played(size: usize, play: impl FnOnce(&mut Job)) -> (TempDir, u64) {
    let folder = TempDir::new().unwrap();
    let mut job = Job::new(folder.path(), size);
    play(&mut job);
    let duration = job.finish();
    (folder, duration)
}

fn report_of(size: usize, play: impl FnOnce(&mut Job)) -> Report {
    let report = analysed(&played(size, play).0);
    assert_eq!((&report.warnings[..], report.unmatched_messages), (&[][..], 0));
    report
}

fn line(location: &Location) -> u32 {
    location.line.unwrap()
}

fn ms(ns: u64) -> u64 {
    (ns + model::MS / 2) / model::MS
}
