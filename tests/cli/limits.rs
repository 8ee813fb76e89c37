//! Keeping a long run's trace small.

use serde_json::Value;

use crate::annotations::annotated;
use crate::harness::{Mpi, Sandbox, on_each_mpi};

on_each_mpi! { messages_go_only_by_name }

#[test]
fn names_are_included_and_excluded() {
    let sandbox = annotated("");
    let (_, report) = sandbox.record_with("--exclude 'pthread_*,short'", "./annotated mixed");
    assert_eq!((report.calls("long"), report.number("calls")), (5, 5));
    let (_, report) =
        sandbox.record_with("--include 'pthread_*' --exclude '*_unlock'", "./annotated mixed");
    assert_eq!((report.calls("pthread_mutex_lock"), report.number("calls")), (100_000, 100_000));
}

#[test]
fn short_calls_are_counted_and_take_no_room() {
    let sandbox = annotated("");
    sandbox.record_with("--sample off", "./annotated mixed");
    let whole = sandbox.packed_bytes();
    let (_, report) = sandbox.record_with("--sample off --min-duration 30ms", "./annotated mixed");
    report.has_calls(&[("long", 5), ("short", 100_000)]);
    report.has_locks(100_000);
    assert!(sandbox.packed_bytes() < whole / 10, "{} of {whole}", sandbox.packed_bytes());
    let own = report.rows("functions").iter().map(|row| row["self_ns"].as_u64().unwrap());
    let (own, total) = (own.sum::<u64>(), report.of("long", "total_ns"));
    assert!(own.abs_diff(total) < total / 100, "{own} of {total}");
}

#[test]
fn only_the_window_is_recorded() {
    let (_, report) = annotated("").record_with("--from 900ms --to 1.9s", "./annotated slow");
    report.has_calls(&[("early", 0), ("middle", 1), ("late", 0)]);
}

#[test]
fn the_size_cap_ends_the_recording_and_not_the_program() {
    let sandbox = annotated("");
    let ran = sandbox.ok("hetscope record -q -o t --max-size 1MB -- ./annotated flood");
    assert_eq!(ran.stdout, "done\n");
    let report = sandbox.report("t");
    assert!(report.warnings().contains("--max-size"), "{}", report.warnings());
    // A call takes 16 bytes until it is packed.
    assert!((40_000..100_000).contains(&report.number("calls")), "{}", report.0["calls"]);
    assert_eq!(report.number("calls") + report.number("lost_events"), 20_000_000);
}

#[test]
fn senseless_limits_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("hetscope record --from 2s --to 1s -- true").says(2, &["the time window is empty"]);
    sandbox.run("hetscope record --max-size much -- true").says(2, &["--max-size"]);
}

fn messages_go_only_by_name(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_ring.c");
    let command = format!("{} ./mpi_ring", mpi.run(3));
    let (_, report) = sandbox.record_with("--min-duration 1s", &command);
    report.has_messages(&[[0, 1, 20, 80], [1, 2, 20, 160], [2, 0, 20, 240]]);
    let (_, report) = sandbox.record_with("--exclude MPI_Recv", &command);
    report.has_calls(&[("MPI_Send", 60), ("MPI_Recv", 0)]);
    assert_eq!((report.number("unmatched_messages"), &report.0["efficiency"]), (60, &Value::Null));
}
