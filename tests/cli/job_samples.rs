//! A job has each rank's samples and each host's energy once, and findings name the late work.

use crate::harness::{FRAMES, Mpi, Report, Sandbox, is_near, marked, on_each_mpi};
use crate::hosts::{launcher, on_two_hosts};

on_each_mpi! { before_the_launcher, after_the_launcher, with_two_hosts }

const RECORD: &str = "hetscope record -o t --sample 250 --power --sysfs sys --";
const PROGRAM: &str = "./mpi_uneven computes './sensors.sh spend'";
const JOULES: [(&str, u64); 2] = [("package-0", 40), ("package-0 dram", 5)];

fn sandbox(mpi: Mpi) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_mpi(mpi, "mpi_uneven.c", FRAMES);
    sandbox.ok("\"$SRC/sensors.sh\" make; ln -s \"$SRC/sensors.sh\"");
    sandbox
}

fn at_the_barrier(report: &Report) -> &serde_json::Value {
    let site = marked("mpi_uneven.c", "waits");
    let found =
        report.rows("findings").iter().find(|it| it["site"].as_str().unwrap().ends_with(&site));
    found.unwrap_or_else(|| panic!("{}", report.0["findings"]))
}

#[track_caller]
fn has_each_rank_once(sandbox: &Sandbox) -> Report {
    let report = sandbox.whole_report("t");
    report.has_cpu_ms("shared_work", 800);
    for (rank, extra_ms) in [(0, 0), (1, 250)] {
        let stacks = sandbox.stacks(&format!("t --rank {rank}"));
        for (function, ms) in [("shared_work", 400), ("extra_work", extra_ms)] {
            let found = 4 * stacks.count(&format!("mpi_uneven;_start;*;main;{function}"));
            assert!(is_near(found, ms), "{found} ms in {function} of rank {rank}");
        }
    }
    let threads = report.cpu("threads");
    assert!(threads.iter().all(|row| !row["program"].as_str().unwrap().contains("mpirun")));

    let finding = at_the_barrier(&report);
    let words = format!("in extra_work at {}", marked("mpi_uneven.c", "extra"));
    assert!(finding["sentence"].as_str().unwrap().contains(&words), "{finding}");
    assert!(finding["cause_rank"] == 1 && finding["computing"]["name"] == "extra_work");
    report
}

fn before_the_launcher(mpi: Mpi) {
    let sandbox = sandbox(mpi);
    sandbox.ok(&format!("{RECORD} {} {PROGRAM}", mpi.run(2))).warns(&[]);
    has_each_rank_once(&sandbox).has_joules(&JOULES);
}

fn after_the_launcher(mpi: Mpi) {
    let sandbox = sandbox(mpi);
    sandbox.ok(&format!("{} {RECORD} {PROGRAM}", mpi.run(2))).warns(&[]);
    has_each_rank_once(&sandbox).has_joules(&JOULES);
}

fn with_two_hosts(mpi: Mpi) {
    let sandbox = sandbox(mpi);
    on_two_hosts(&sandbox, &format!("{RECORD} {} {PROGRAM}", launcher(mpi))).warns(&[]);
    // Both hosts see the same made-up sensors.
    has_each_rank_once(&sandbox).has_joules(&JOULES.repeat(2));
    let far = sandbox.report("t --rank 1");
    far.has_joules(&JOULES);
    assert_eq!(far.rows("energy")[0]["host"], "far");
}

#[test]
fn a_rank_that_sleeps_is_not_said_to_compute() {
    let sandbox = sandbox(Mpi::OpenMpi);
    sandbox.ok(&format!("{RECORD} {} ./mpi_uneven sleeps", Mpi::OpenMpi.run(2)));
    let report = sandbox.whole_report("t");
    let finding = at_the_barrier(&report);
    assert!(finding["cause_rank"] == 1 && finding["computing"].is_null(), "{finding}");
}

#[test]
fn what_all_ranks_lack_costs_the_job_one_warning() {
    let sandbox = Sandbox::with("no_perf.c");
    sandbox.ok("mkdir sys");
    for quiet in ["", "-q"] {
        let record = format!("hetscope record {quiet} --force -o t --power --sysfs sys --");
        let launcher = Mpi::Mpich.run(4);
        for script in [format!("{record} {launcher} true"), format!("{launcher} {record} true")] {
            let ran = sandbox.ok(&format!("./no_perf {script}"));
            ran.warns(&["CPU samples are left out", "no sensor of power"]);
        }
    }
}
