//! In the place of EZTrace, with its flags, variables and traces.

use crate::harness::{Mpi, Sandbox};

const LINKS: &str = "mkdir -p bin; PATH=$PWD/bin:$PATH; \
    for name in eztrace eztrace_avail eztrace_cc; do ln -sf $(which hetscope) bin/$name; done";

fn count(sandbox: &Sandbox, folder: &str, pattern: &str) -> usize {
    let printed = sandbox.ok(&format!("otf2-print --warnings-as-errors {folder}/eztrace_log.otf2"));
    printed.stdout.lines().filter(|line| line.starts_with(pattern)).count()
}

#[test]
fn each_rank_is_started_with_it() {
    let sandbox = Sandbox::with_mpi(Mpi::OpenMpi, "mpi_ring.c");
    // The second run replaces the first.
    for _ in 0..2 {
        sandbox.ok(&format!("{LINKS}; {} eztrace -t openmpi ./mpi_ring", Mpi::OpenMpi.run(3)));
        assert_eq!(count(&sandbox, "mpi_ring_trace", "MPI_SEND "), 60);
    }
    sandbox.report("mpi_ring_trace").has_calls(&[("MPI_Send", 60)]);
}

#[test]
fn variables_choose_the_modules_and_the_folder() {
    let sandbox = Sandbox::with("locks.c");
    let variables = "EZTRACE_TRACE='pthread papi' EZTRACE_TRACE_DIR=out";
    let ran = sandbox.ok(&format!("{variables} hetscope eztrace -f ./locks 7"));
    ran.warns(&["there is no module `papi`"]);
    sandbox.report("out/locks_trace/eztrace_log.otf2").has_locks(7);
}

#[test]
fn the_other_commands() {
    let sandbox = Sandbox::new();
    let listed = sandbox.ok(&format!("{LINKS}; eztrace_avail")).stdout;
    for module in ["mpi", "openmp", "ompt", "posixio", "starpu"] {
        assert!(listed.contains(&format!("\n{module}\t\"")), "{listed}");
    }
    sandbox
        .ok(&format!("{LINKS}; eztrace_cc gcc -fopenmp $SRC/openmp.c; eztrace -t openmp ./a.out"));
    sandbox.report("a.out_trace").has_calls(&[("omp parallel", 15)]);
    sandbox.run("hetscope eztrace sh -c 'exit 7'").says(7, &[]);
}

#[test]
fn a_trace_of_eztrace_itself_gets_findings() {
    let sandbox = Sandbox::with_mpi(Mpi::OpenMpi, "shapes.c");
    sandbox.ok(&format!("{} /usr/bin/eztrace -t openmpi ./shapes pipeline", Mpi::OpenMpi.run(4)));
    for path in ["shapes_trace", "shapes_trace/eztrace_log.otf2"] {
        let report = sandbox.report(path);
        assert_eq!((report.finding().0, report.number("unmatched_messages")), ("late_sender", 0));
    }
}
