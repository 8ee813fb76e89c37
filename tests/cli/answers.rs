//! What reports say beyond the profile: deadlocks, files, the heap, filters, formats and diffs.

use serde_json::Value;

use crate::harness::{Mpi, Report, Sandbox, marked, on_each_mpi, wait_until};

on_each_mpi! { a_deadlock_of_ranks_is_named_while_it_lasts }

fn verdict(report: &Report) -> &str {
    report.0["verdict"].as_str().unwrap_or_default()
}

/// Starts a recording, and returns its report once that shows a deadlock.
fn deadlocked(sandbox: &Sandbox, command: &str) -> Report {
    let _running = sandbox.start(&format!("exec hetscope record -q -o t -- {command}"));
    wait_until("the trace exists", || sandbox.path("t/trace.json").exists());
    wait_until("the deadlock shows", || verdict(&sandbox.report("t")).starts_with("Deadlock"));
    sandbox.report("t")
}

fn a_deadlock_of_ranks_is_named_while_it_lasts(mpi: Mpi) {
    let report = deadlocked(
        &Sandbox::with_mpi(mpi, "mpi_late.c"),
        &format!("{} ./mpi_late hang", mpi.run(2)),
    );
    let call = format!("waits in MPI_Recv at {}", marked("mpi_late.c", "hangs"));
    assert_eq!(
        verdict(&report),
        format!("Deadlock: rank 0 {call} for rank 1, which {call} for rank 0.")
    );
    // MPI's own threads are in no group.
    assert_eq!(report.0["stuck"]["groups"].as_array().unwrap().len(), 1);
}

#[test]
fn a_deadlock_of_threads_names_both_locks() {
    let report = deadlocked(&Sandbox::with("deadlock.c"), "./deadlock");
    let clause = format!(
        "at {} for a lock taken at {}",
        marked("deadlock.c", "wants"),
        marked("deadlock.c", "holds")
    );
    assert_eq!(verdict(&report).matches(&clause).count(), 2, "{}", verdict(&report));
}

#[test]
fn locks_with_a_time_limit_are_no_deadlock() {
    let sandbox = Sandbox::with("deadlock.c");
    sandbox.run("hetscope record -o t -- timeout 1 ./deadlock timed");
    let report = sandbox.report("t");
    assert_eq!((report.of("pthread_mutex_timedlock", "unfinished"), verdict(&report)), (2, ""));
}

#[test]
fn a_script_of_serial_programs_gets_no_verdict() {
    let (_, report) =
        Sandbox::with("locks.c").record("pthread", "bash -c '(./locks 1; true); true'");
    assert_eq!((report.rows("processes").len(), verdict(&report)), (3, ""));
}

fn with_resources(arguments: &str) -> (Sandbox, Report) {
    let sandbox = Sandbox::new();
    sandbox.build("resources.c", "-fno-builtin");
    let (_, report) = sandbox.record("all", &format!("./resources {arguments}"));
    (sandbox, report)
}

fn numbers<const N: usize>(row: &Value, fields: [&str; N]) -> [u64; N] {
    fields.map(|field| row[field].as_u64().unwrap())
}

#[test]
fn io_adds_up_by_file() {
    let (_, report) = with_resources("");
    let of = |path: &str| {
        let row = report.rows("files").iter().find(|row| row["path"] == path).unwrap();
        numbers(row, ["opens", "reads", "read_bytes", "writes", "written_bytes"])
    };
    assert_eq!(
        [of("./data"), of("log"), of("(standard output)")],
        [[1, 4, 2000, 30, 30_000], [1, 0, 0, 1, 700], [0, 0, 0, 1, 5]]
    );
}

#[test]
fn the_heap_has_its_peak_and_leaks_by_site() {
    let (_, report) = with_resources("");
    let heap = &report.0["heap"];
    assert_eq!(numbers(heap, ["peak_bytes", "leaked_bytes"]), [5_000_000, 1_000_000]);
    let of = |marker| {
        let is_there =
            |row: &&Value| row["site"].as_str().unwrap().ends_with(&marked("resources.c", marker));
        numbers(
            heap["sites"].as_array().unwrap().iter().find(is_there).unwrap(),
            ["peak_bytes", "leaked_bytes", "leaked_blocks"],
        )
    };
    assert_eq!([of("leaks"), of("grows")], [[1_000_000, 1_000_000, 10], [4_000_000, 0, 0]]);
}

#[test]
fn text_fits_the_terminal_and_names_stay_text() {
    let (sandbox, _) = with_resources("$'a|b <i>*c*\\e[2J'");
    for width in [60, 80, 120] {
        let text = sandbox.ok(&format!("COLUMNS={width} hetscope report --all t")).stdout;
        assert!(
            text.lines().all(|line| line.chars().count() <= width) && !text.contains('\x1b'),
            "{text}"
        );
    }
    let markdown = sandbox.ok("hetscope report --format markdown t").stdout;
    assert!(
        markdown.contains("\n## Files\n\n| file | time |")
            && markdown.contains(r"| ./a\|b \<i\>\*c\*"),
        "{markdown}"
    );
}

#[test]
fn filters_work_from_the_command_line() {
    let sandbox = Sandbox::with_mpi(Mpi::OpenMpi, "mpi_late.c");
    sandbox.record("mpi", &format!("{} ./mpi_late", Mpi::OpenMpi.run(2)));
    let report = sandbox.report("t --rank 1 --name 'mpi_send, MPI_F*' --to 1h");
    assert_eq!((report.number("calls"), report.calls("MPI_Send")), (101, 100));
    sandbox.run("hetscope report t --rank 7").says(0, &["warning: no call matches"]);
    sandbox
        .run("hetscope report t --from 2s --to 1s")
        .says(2, &["error: the time window is empty"]);
    sandbox.run("hetscope report t --from 1,5s").says(2, &["decimal point"]);
}

#[test]
fn recording_that_distorts_the_run_names_the_option_that_helps() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.run("hetscope record -o t -- ./locks 5000000").says(
        0,
        &[
            "warning: recording distorted the run",
            "`-t mpi,posixio,opencl,cuda,hip,hsa,vulkan,opengl,d3d12,openmp,compiler`",
        ],
    );
}

#[test]
fn a_diff_is_a_gate() {
    let sandbox = Sandbox::new();
    for (trace, seconds) in [("a1", 0.1), ("a2", 0.1), ("b1", 2.0), ("b2", 2.0)] {
        sandbox.ok(&format!("hetscope record -q -o {trace} -- bash -c 'sleep {seconds}; true'"));
    }
    sandbox.run("hetscope diff a1 b1 --fail-over 15%").says(1, &["error: the run got", "slower"]);
    let faster = sandbox.ok("hetscope diff b1 b2 --vs a1 a2 --fail-over 15%").stdout;
    assert!(
        faster.contains("faster") && faster.contains("noise") && faster.contains("waitpid"),
        "{faster}"
    );
    let json: Value =
        serde_json::from_str(&sandbox.ok("hetscope diff a1 b1 --json").stdout).unwrap();
    assert!(json["duration"]["change_ns"].as_i64().unwrap() > 0);
    sandbox.run("hetscope diff a1 a2 b1").says(2, &["--vs"]);
    sandbox
        .run("hetscope diff a1 missing --fail-over 15%")
        .says(2, &["error: cannot read missing"]);
}

#[test]
fn a_main_thread_whose_waits_time_out_is_not_called_balanced() {
    let (_, report) = Sandbox::with("impatient.c").record("pthread", "./impatient");
    assert!(
        report.0["verdict"].as_str().unwrap().contains("on conditions or semaphores"),
        "{}",
        report.0["verdict"]
    );
}
