//! MPI beyond C's messages and collectives: Fortran, windows, files, MPI 4 and real programs.

use crate::harness::{Mpi, Report, Sandbox, is_near, marked, on_each_mpi};

on_each_mpi! { each_fortran_binding, windows, files }

fn each_fortran_binding(mpi: Mpi) {
    for binding in ["MPIF_H", "USE_MPI", "USE_F08"] {
        let sandbox = Sandbox::new();
        sandbox.build_mpi(mpi, "exchange.F90", &format!("-D{binding}"));
        let (ran, report) = sandbox.record("mpi", &format!("{} ./exchange", mpi.run(2)));
        assert_eq!(ran.number("total"), 156);
        report.has_calls(&[("MPI_Init", 2), ("MPI_Send", 12), ("MPI_Wait", 24)]);
        report.has_messages(&[[0, 1, 12, 768], [1, 0, 12, 288]]);
        assert_eq!(report.sites("MPI_Send"), [("exchange.F90:27".into(), 12)], "{binding}");
    }
}

fn windows(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_one_sided.c");
    let (ran, report) = sandbox.record("mpi", &format!("{} ./mpi_one_sided", mpi.run(2)));
    assert_eq!(ran.stdout, "put=6 added=12\n");
    report.has_calls(&[("MPI_Put", 12), ("MPI_Accumulate", 24), ("MPI_Win_fence", 14)]);
    report.has_messages(&[]);
}

fn files(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_io.c");
    let (_, report) = sandbox.record("mpi", &format!("{} ./mpi_io", mpi.run(2)));
    report.has_calls(&[("MPI_File_write_at_all", 16), ("MPI_File_read_at", 8), ("MPI_Barrier", 2)]);
    report.has_messages(&[]);
}

/// Open MPI 4 has MPI 3.1.
fn four(case: &str) -> Report {
    let sandbox = Sandbox::with_mpi(Mpi::Mpich, "mpi_four.c");
    sandbox.record("mpi", &format!("{} ./mpi_four {case}", Mpi::Mpich.run(2))).1
}

#[test]
fn large_counts() {
    let report = four("large_counts");
    report.has_messages(&[[0, 1, 1, 20], [1, 0, 1, 28]]);
    report.has_calls(&[("MPI_Send_c", 1), ("MPI_Alltoallv_c", 2), ("MPI_Bcast_c", 2)]);
}

#[test]
fn a_partitioned_message_counts_once_for_each_start() {
    let report = four("partitions");
    report.has_messages(&[[0, 1, 3, 384]]);
    report.has_calls(&[("MPI_Pready", 12)]);
}

#[test]
fn one_request_for_two_messages() {
    four("exchanges").has_messages(&[[0, 1, 1, 8], [1, 0, 1, 12]]);
}

#[test]
fn a_persistent_collective_is_waited_for() {
    let report = four("persistent_collectives");
    let wait = &report.rows("waits")[0];
    assert_eq!(wait["kind"], "collective");
    assert!(is_near(wait["wait_ns"].as_u64().unwrap() / 1_000_000, 300), "{wait}");
}

#[test]
fn a_session_needs_no_world() {
    four("session").has_messages(&[[0, 1, 1, 24]]);
}

#[test]
fn mpi4py_has_the_lines_of_the_script() {
    let command = format!("{} /usr/bin/python3 $SRC/mpi_script.py", Mpi::OpenMpi.run(2));
    let (_, report) = Sandbox::new().record("mpi,python", &command);
    report.has_calls(&[("exchange", 10)]);
    assert_eq!(report.sites("MPI_Barrier"), [(marked("mpi_script.py", "waits"), 10)]);
    let counts = Vec::from_iter(report.rows("messages").iter().map(|row| &row["count"]));
    assert_eq!(counts, [10, 10]);
    assert_eq!(report.number("unmatched_messages"), 0);
}

#[test]
fn every_message_of_hpcc_is_matched() {
    let sandbox = Sandbox::new();
    sandbox.ok("sed -E 's/^[0-9]+ +Ns/128 Ns/; s/^[0-9]+ +Ps/1 Ps/' \
        /usr/share/doc/hpcc/examples/_hpccinf.txt > hpccinf.txt");
    let (_, report) = sandbox.record("mpi", &format!("{} hpcc", Mpi::OpenMpi.run(2)));
    sandbox.ok("grep -q Success=1 hpccoutf.txt");
    assert!(report.calls("MPI_Isend") > 100 && report.rows("messages").len() >= 2);
    assert_eq!(report.number("unmatched_messages"), 0);
}
