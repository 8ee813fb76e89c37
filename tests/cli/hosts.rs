//! Jobs on two hosts, which are network namespaces with their own names, clocks and memory.

use crate::harness::{Mpi, Report, Sandbox, marked, on_each_mpi};

on_each_mpi! {
    ranks_on_other_hosts_are_recorded, the_launchers_own_variables_are_kept,
    skewed_clocks_are_aligned_in_a_killed_job,
}

const MESSAGES: [[u64; 4]; 2] = [[0, 1, 100, 400], [1, 0, 100, 400]];

pub fn launcher(mpi: Mpi) -> &'static str {
    match mpi {
        Mpi::OpenMpi => {
            "mpirun.openmpi --mca plm_rsh_agent $PWD/remote --mca btl self,tcp -n 2 --host near,far"
        }
        // Over UCX's TCP, MPICH 4.0 by itself hangs in MPI_Finalize now and then: one rank stops
        // answering while the other still closes. So only the launcher uses the network here.
        Mpi::Mpich => {
            "mpirun.mpich -launcher ssh -launcher-exec $PWD/remote -localhost 10.77.0.1 \
             -genv UCX_TLS sysv,self -n 2 -hosts near,far"
        }
    }
}

/// Afterwards, the far host's own memory must hold none of our files.
pub fn on_two_hosts(sandbox: &Sandbox, script: &str) -> crate::harness::Ran {
    std::fs::write(sandbox.path("job"), format!("{script}\n! ls /run/far-shm | grep ring"))
        .unwrap();
    sandbox.ok("unshare -Urmnu \"$SRC/two_hosts.sh\" bash -eu job")
}

fn hosts(report: &Report) -> Vec<&str> {
    let ranks = report.rows("processes").iter().filter(|row| row["rank"].is_u64());
    ranks.map(|row| row["host"].as_str().unwrap()).collect()
}

fn ranks_on_other_hosts_are_recorded(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_late.c");
    // With rings in the trace, and with node-local ones as on a network file system.
    for (trace, rings) in [("shared", ""), ("local", "HETSCOPE_RINGS=/dev/shm")] {
        on_two_hosts(
            &sandbox,
            &format!("{rings} hetscope record -o {trace} -- {} ./mpi_late", launcher(mpi)),
        );
        let report = sandbox.whole_report(trace);
        report.has_messages(&MESSAGES);
        assert_eq!(hosts(&report), ["near", "far"]);
        let [all, packs, monitors] =
            ["", ".pack", ".monitor"].map(|end| sandbox.files(trace, end).len());
        assert_eq!(all, 1 + packs + monitors);
    }
}

fn the_launchers_own_variables_are_kept(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_late.c");
    let options = match mpi {
        Mpi::OpenMpi => "-x MINE=kept",
        Mpi::Mpich => "-genvnone -genv MINE kept",
    };
    let job = format!(
        "hetscope record -o t -- {} {options} sh -c 'echo $MINE; ./mpi_late'",
        launcher(mpi)
    );
    assert_eq!(on_two_hosts(&sandbox, &job).stdout, "kept\nkept\n");
    sandbox.whole_report("t").has_messages(&MESSAGES);
}

fn skewed_clocks_are_aligned_in_a_killed_job(mpi: Mpi) {
    let sandbox = Sandbox::with_mpi(mpi, "mpi_late.c");
    sandbox.build("skew.c", "-shared -fPIC");
    let record = "HETSCOPE_RINGS=/dev/shm HETSCOPE_CLOCK=monotonic hetscope record -o t --";
    let ranks = "sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/skew exec ./mpi_late exit'";
    on_two_hosts(&sandbox, &format!("{record} {} {ranks} || true", launcher(mpi)));

    let report = sandbox.whole_report("t");
    report.has_messages(&MESSAGES);
    let far = &report.rows("clocks")[1];
    assert!(far["offset_ns"].as_i64().unwrap() >= 90_000_000_000, "{far}");
    assert_eq!(report.number("reversed_messages"), 0);
    let wait = report.rows("waits").iter().find(|row| row["rank"] == 0).unwrap();
    assert!(wait["site"].as_str().unwrap().ends_with(&marked("mpi_late.c", "waits")), "{wait}");
    assert!(wait["cause_rank"] == 1 && wait["wait_ns"].as_u64().unwrap() > 500_000_000, "{wait}");
    assert!(
        report.unfinished().contains(&format!("MPI_Recv at {}", marked("mpi_late.c", "hangs")))
    );
}
