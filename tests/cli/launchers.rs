//! `mpirun … hetscope record`: each rank has a recorder, and they write one trace.

use rustix::process::Signal;

use crate::harness::{Mpi, Sandbox, marked, on_each_mpi, wait_until};

on_each_mpi! {
    ranks_share_a_trace_and_a_summary, each_run_gets_a_new_folder, ranks_that_never_use_mpi,
    a_deadlock_shows_while_it_lasts_and_after,
}

const MESSAGES: [[u64; 4]; 2] = [[0, 1, 10, 120], [1, 0, 10, 120]];

fn record(mpi: Mpi, options: &str) -> String {
    format!("{} hetscope record {options} -- ./mpi_messages persistent", mpi.run(2))
}

fn ranks_share_a_trace_and_a_summary(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_messages.c");
    let ran = sandbox.ok(&record(mpi, "-o shared.trace"));
    assert_eq!(ran.stderr.matches("hetscope report").count(), 1, "{ran}");
    sandbox.whole_report("shared.trace").has_messages(&MESSAGES);

    let again = sandbox.run(&record(mpi, "-o shared.trace"));
    assert!(!again.status.success() && again.stderr.contains("earlier trace"), "{again}");
    sandbox.whole_report("shared.trace").has_messages(&MESSAGES);

    sandbox.ok(&record(mpi, "-o shared.trace --force"));
    sandbox.whole_report("shared.trace").has_messages(&MESSAGES);
}

fn each_run_gets_a_new_folder(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_messages.c");
    for trace in ["mpi_messages.trace", "mpi_messages-2.trace"] {
        sandbox.ok(&record(mpi, ""));
        sandbox.whole_report(trace).has_messages(&MESSAGES);
    }
    assert_eq!(sandbox.files("", ".trace").len(), 2);
}

fn ranks_that_never_use_mpi(mpi: Mpi) {
    let sandbox = Sandbox::with("locks.c");
    for _ in 0..3 {
        sandbox.ok(&format!("{} hetscope record --force -o t -- ./locks 10", mpi.run(6)));
        let report = sandbox.whole_report("t");
        report.has_locks(60);
        assert_eq!(report.0["state"], "finished");
    }
}

fn a_deadlock_shows_while_it_lasts_and_after(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_messages.c");
    let script =
        format!("exec hetscope record -t mpi -o t -- {} ./mpi_messages deadlocks", mpi.run(2));
    let running = sandbox.start(&script);
    let expected = vec![format!("MPI_Recv at {}", marked("mpi_messages.c", "deadlock")); 2];
    wait_until("the trace exists", || sandbox.path("t/trace.json").exists());
    wait_until("both ranks wait", || sandbox.report("t").unfinished() == expected);
    rustix::process::kill_process(running.pid(), Signal::TERM).unwrap();
    running.finish();
    assert_eq!(sandbox.whole_report("t").unfinished(), expected);
}
