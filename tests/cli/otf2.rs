//! OTF2 and Pajé exports, as their own tools read them, and OTF2 read back.

use std::fs;

use crate::harness::{Mpi, Report, Sandbox};

/// Exports the trace `t` both ways. Returns what OTF2's printer and Pajé's make of them.
fn export(sandbox: &Sandbox) -> [String; 2] {
    sandbox.ok("hetscope export --format otf2 -o o t; hetscope export --format paje -o t.paje t");
    let printed = sandbox.ok("otf2-print --warnings-as-errors o/*.otf2");
    assert_eq!(printed.stderr, "");
    [printed.stdout, sandbox.ok("pj_dump t.paje").stdout]
}

fn count(text: &str, start: &str) -> u64 {
    text.lines().filter(|line| line.starts_with(start)).count() as u64
}

fn calls(report: &Report) -> Vec<String> {
    let row = |row: &serde_json::Value| format!("{} {}", row["name"], row["calls"]);
    let mut rows = Vec::from_iter(report.rows("functions").iter().map(row));
    rows.sort();
    rows
}

#[test]
fn messages_and_collectives_come_back() {
    for (source, ranks, case) in [
        ("mpi_messages.c", 2, "completions"),
        ("mpi_messages.c", 2, "persistent"),
        ("mpi_messages.c", 2, "threads"),
        ("mpi_messages.c", 2, "probes"),
        ("mpi_groups.c", 3, "communicators"),
        ("mpi_groups.c", 3, "collectives"),
    ] {
        println!("{case}");
        let sandbox = Sandbox::new();
        sandbox.build_mpi(Mpi::Mpich, source, "-o program");
        let (_, report) =
            sandbox.record("mpi", &format!("{} ./program {case}", Mpi::Mpich.run(ranks)));
        let [otf2, paje] = export(&sandbox);
        let messages: u64 =
            report.rows("messages").iter().map(|it| it["count"].as_u64().unwrap()).sum();
        assert_eq!(count(&otf2, "MPI_SEND ") + count(&otf2, "MPI_ISEND "), messages);
        assert_eq!(count(&otf2, "MPI_RECV ") + count(&otf2, "MPI_IRECV "), messages);
        assert_eq!(count(&paje, "Link"), messages);
        let again = sandbox.report("o");
        assert_eq!(
            (&again.0["messages"], again.number("unmatched_messages")),
            (&report.0["messages"], 0)
        );
    }
}

#[test]
fn a_finding_survives_the_way_there_and_back() {
    let sandbox = Sandbox::with_mpi(Mpi::Mpich, "shapes.c");
    let (_, report) = sandbox.record("mpi", &format!("{} ./shapes collective", Mpi::Mpich.run(4)));
    export(&sandbox);
    let again = sandbox.report("o");
    assert_eq!((again.finding().0, calls(&again)), ("collective", calls(&report)));
    assert!(again.finding().1.abs_diff(report.finding().1) < 20);
}

#[test]
fn threads_and_deep_calls_stay_nested() {
    let sandbox = Sandbox::new();
    sandbox.build("instrumented.c", "-finstrument-functions");
    let (_, report) = sandbox.record("default", "./instrumented");
    let [otf2, paje] = export(&sandbox);
    let counts = [count(&otf2, "ENTER "), count(&otf2, "LEAVE "), count(&paje, "State")];
    assert_eq!(counts, [report.number("calls"); 3]);
    assert_eq!(calls(&sandbox.report("o")), calls(&report));
}

#[test]
fn device_queues_are_locations() {
    let sandbox = Sandbox::new();
    let (_, report) = sandbox.record("opencl", "clpeak --kernel-latency");
    export(&sandbox);
    let definitions = sandbox.ok("otf2-print -G o/*.otf2").stdout;
    assert!(definitions.contains("Type: ACCELERATOR_STREAM"), "{definitions}");
    let kernel = &report.rows("kernels")[0];
    assert_eq!(
        sandbox.report("o").kernel(kernel["name"].as_str().unwrap())["count"],
        kernel["count"]
    );
}

#[test]
fn the_calls_of_a_killed_program_are_closed() {
    let sandbox = Sandbox::with("deadlock.c");
    sandbox.run("hetscope record -o t -- timeout -s KILL 1 ./deadlock");
    let [otf2, _] = export(&sandbox);
    assert!(count(&otf2, "ENTER ") >= 4 && count(&otf2, "ENTER ") == count(&otf2, "LEAVE "));
}

#[test]
fn a_damaged_archive_gives_what_it_has_or_an_error() {
    let sandbox = Sandbox::with_mpi(Mpi::Mpich, "mpi_ring.c");
    sandbox.record("mpi", &format!("{} ./mpi_ring", Mpi::Mpich.run(3)));
    export(&sandbox);
    let listed = sandbox.ok("find o -type f | sort").stdout;
    let mut dice = fastrand::Rng::with_seed(7);
    for path in listed.lines().map(|name| sandbox.path(name)) {
        let whole = fs::read(&path).unwrap();
        for round in 0..4 {
            let (mut bytes, at) = (whole.clone(), dice.usize(..whole.len()));
            if round == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] = dice.u8(..)
            }
            fs::write(&path, bytes).unwrap();
            let ran = sandbox.run("hetscope report o");
            assert!(
                matches!(ran.status.code(), Some(0 | 2)) && !ran.stderr.contains("panic"),
                "{ran}"
            );
        }
        fs::write(&path, whole).unwrap();
    }
}
