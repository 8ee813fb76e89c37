//! MPI calls and messages, on both families of libraries.

use crate::harness::{Mpi, Report, Sandbox, on_each_mpi};

on_each_mpi! {
    ring, wildcards, every_wait_and_test, calls_that_move_no_message, truncated_receives, probes,
    persistent_requests, derived_datatypes, failed_polls_fold, threads, communicators, collectives,
    an_error_handler_that_throws, a_library_loaded_privately,
}

fn record(mpi: Mpi, source: &str, ranks: u32, case: &str) -> Report {
    let (name, _) = source.split_once('.').unwrap();
    Sandbox::with_mpi(mpi, source).record("mpi", &format!("{} ./{name} {case}", mpi.run(ranks))).1
}

fn messages(mpi: Mpi, case: &str) -> Report {
    record(mpi, "mpi_messages.c", 2, case)
}

fn ring(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_ring.c");
    let (_, report) = sandbox.record("all", &format!("{} ./mpi_ring", mpi.run(3)));
    report.has_calls(&[("MPI_Init", 3), ("MPI_Send", 60), ("MPI_Recv", 60), ("MPI_Finalize", 3)]);
    report.has_messages(&[[0, 1, 20, 80], [1, 2, 20, 160], [2, 0, 20, 240]]);
    assert!(report.sites("MPI_Send").iter().all(|(site, _)| site.starts_with("mpi_ring.c:")));
}

fn wildcards(mpi: Mpi) {
    record(mpi, "mpi_wildcard.c", 4, "").has_messages(&[[1, 3, 10, 320], [2, 3, 10, 320]]);
}

fn every_wait_and_test(mpi: Mpi) {
    let report = messages(mpi, "completions");
    report.has_messages(&[[0, 1, 1600, 6400]]);
    report.has_calls(&[("MPI_Waitall", 4), ("MPI_Wait", 400), ("MPI_Waitany", 416)]);
}

fn calls_that_move_no_message(mpi: Mpi) {
    let report = messages(mpi, "no_messages");
    report.has_messages(&[]);
    report.has_calls(&[("MPI_Send", 8), ("MPI_Cancel", 2), ("MPI_Bcast", 2)]);
}

fn truncated_receives(mpi: Mpi) {
    messages(mpi, "truncated").has_messages(&[[0, 1, 2, 16]]);
}

fn probes(mpi: Mpi) {
    messages(mpi, "probes").has_messages(&[[0, 1, 4, 60]]);
}

fn persistent_requests(mpi: Mpi) {
    messages(mpi, "persistent").has_messages(&[[0, 1, 10, 120], [1, 0, 10, 120]]);
}

fn derived_datatypes(mpi: Mpi) {
    let expected = [[0, 0, 1, 4], [0, 1, 3, 144], [1, 0, 3, 144], [1, 1, 1, 4]];
    messages(mpi, "datatypes").has_messages(&expected);
}

fn failed_polls_fold(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_messages.c");
    let (_, report) =
        sandbox.record("mpi,pthread", &format!("{} ./mpi_messages polls", mpi.run(2)));
    report.has_calls(&[("MPI_Test", 60_000), ("MPI_Iprobe", 60_000)]);
    let bytes = sandbox.packed_bytes();
    assert!(bytes < 60_000, "{bytes} bytes");
}

fn threads(mpi: Mpi) {
    messages(mpi, "threads").has_messages(&[[0, 1, 100, 400]]);
}

fn communicators(mpi: Mpi) {
    let expected = [[0, 2, 1, 8], [1, 0, 2, 80], [1, 2, 1, 32], [2, 1, 3, 7]];
    record(mpi, "mpi_groups.c", 3, "communicators").has_messages(&expected);
}

fn collectives(mpi: Mpi) {
    const NAMES: &str = "Barrier Bcast Reduce Allreduce Scan Exscan Reduce_scatter \
        Reduce_scatter_block Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall \
        Alltoallv Alltoallw Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall \
        Neighbor_alltoallv Neighbor_alltoallw";
    let report = record(mpi, "mpi_groups.c", 3, "collectives");
    for name in NAMES.split(' ') {
        let nonblocking = format!("MPI_I{}", name.to_lowercase());
        report.has_calls(&[(&format!("MPI_{name}"), 3), (&nonblocking, 3)]);
    }
    report.has_messages(&[]);
}

fn an_error_handler_that_throws(mpi: Mpi) {
    let report = record(mpi, "mpi_throws.cpp", 2, "");
    report.has_calls(&[("MPI_Send", 20), ("MPI_Finalize", 2)]);
    report.has_messages(&[[0, 1, 1, 4], [1, 0, 1, 4]]);
}

fn a_library_loaded_privately(mpi: Mpi) {
    let sandbox = Sandbox::with("plugin_host.c");
    sandbox.build_mpi(mpi, "plugin_mpi.c", "-shared -fPIC");
    let (_, report) =
        sandbox.record("all", &format!("{} ./plugin_host ./plugin_mpi 1", mpi.run(2)));
    report.has_messages(&[[0, 1, 25, 400]]);
}

#[test]
fn lammps_melts() {
    let sandbox = Sandbox::new();
    let lammps = format!("{} lmp -in /usr/share/lammps/examples/melt/in.melt", Mpi::OpenMpi.run(2));
    let ran = sandbox.ok(&format!("hetscope record -- {lammps}"));
    assert!(ran.stdout.contains("for 250 steps with 4000 atoms"), "{ran}");
    assert!(ran.stderr.contains("lmp.trace") && !ran.stderr.contains("warning:"), "{ran}");

    let report = sandbox.whole_report("");
    let each_way = (report.calls("MPI_Send") + report.calls("MPI_Sendrecv")) / 2;
    let counts: Vec<_> = report.rows("messages").iter().map(|row| &row["count"]).collect();
    assert!(each_way > 1000);
    assert_eq!(counts, [each_way, each_way]);
    assert_eq!(report.number("unmatched_messages"), 0);
    assert!(sandbox.ok("hetscope report").stdout.contains("MPI_Send"));
}
