//! Predicted savings against the real fixes, on real programs that sleep for their work.
//!
//! They are a binary of their own and take turns, so that no other test delays their wake-ups.
//! With `--nocapture` they print both figures.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

#[allow(dead_code, unused_imports, unused_macros, reason = "the other binary uses the rest")]
#[path = "../cli/harness/mod.rs"]
mod harness;

use std::sync::Mutex;

use harness::{Mpi, Report, Sandbox, marked};

static ALONE: Mutex<()> = Mutex::new(());

/// The report of the slow run, and the nanoseconds that the fix really saves.
fn measured(source: &str, launcher: &str, shape: &str) -> (Report, f64) {
    let _alone = ALONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let sandbox = Sandbox::new();
    // A tail call leaves no return address in its own function.
    sandbox.build_mpi(Mpi::OpenMpi, source, "-fno-optimize-sibling-calls");
    let command = format!("{launcher} ./{} {shape}", source.trim_end_matches(".c"));
    let (fixed, _) = sandbox.record("mpi,pthread,posixio", &format!("{command} fixed"));
    let (slow, report) = sandbox.record("mpi,pthread,posixio", &command);
    (report, slow.number("ns") as f64 - fixed.number("ns") as f64)
}

fn on_ranks(shape: &str) -> (Report, f64) {
    measured("shapes.c", &format!("{} --mca mpi_yield_when_idle 1", Mpi::OpenMpi.run(4)), shape)
}

#[track_caller]
fn is_predicted((report, saved): (Report, f64), source: &str, shape: &str) {
    let finding =
        report.rows("findings").first().unwrap_or_else(|| panic!("{}", report.0["verdict"]));
    let predicted = finding["saving_ns"].as_f64().unwrap();
    println!(
        "{shape}: predicted {:.0} ms, saved {:.0} ms: {}",
        predicted / 1e6,
        saved / 1e6,
        finding["sentence"]
    );
    assert!(finding["site"].as_str().unwrap().ends_with(&marked(source, shape)), "{finding}");
    assert!((predicted - saved).abs() <= 0.15 * saved, "the fix saves {saved} ns: {finding}");
}

#[test]
fn uneven_ranks() {
    for shape in ["collective", "pipeline", "halo", "polling"] {
        is_predicted(on_ranks(shape), "shapes.c", shape);
    }
}

#[test]
fn a_lock_and_a_barrier() {
    for shape in ["lock", "rwlock", "barrier"] {
        is_predicted(measured("thread_shapes.c", "", shape), "thread_shapes.c", shape);
    }
}

#[test]
fn a_program_that_a_script_waits_for() {
    let script = "bash -c '\"$@\"; sleep 0.2; true' -";
    is_predicted(measured("thread_shapes.c", script, "lock"), "thread_shapes.c", "lock");
}

#[test]
fn a_long_wait_whose_removal_saves_nothing() {
    let (report, saved) = on_ranks("sideline");
    let wait = &report.rows("waits")[0];
    let waited = wait["wait_ns"].as_f64().unwrap();
    println!(
        "sideline: waited {:.0} ms, saved {:.0} ms: {}",
        waited / 1e6,
        saved / 1e6,
        report.0["verdict"]
    );
    assert!(wait["site"].as_str().unwrap().ends_with(&marked("shapes.c", "sideline")), "{wait}");
    assert!(
        saved.abs() < 0.15 * waited && report.rows("findings").is_empty(),
        "{}",
        report.0["findings"]
    );
}
