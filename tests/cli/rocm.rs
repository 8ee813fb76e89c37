//! The `hip` and `hsa` modules, counters and thread traces, with AMD's real runtime on the simulator.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{HIP_TARGETS, Mpi, Ran, Report, Sandbox, in_hip, marked};

const SIMULATED: &str = "the GPU is simulated";

fn record(sandbox: &Sandbox, flags: &str, simulated: &str) -> (Ran, Report) {
    let ran = sandbox.ok(&format!(
        "hetscope record --force --sample off -o t {flags} -- hetscope sim {simulated}"
    ));
    (ran, sandbox.report("t"))
}

fn json(sandbox: &Sandbox, command: &str) -> Report {
    Report::parse(&sandbox.ok(command).stdout)
}

#[test]
fn hip_has_its_calls_work_ranges_and_code() {
    let sandbox = Sandbox::with_hip();
    let (ran, report) = record(&sandbox, "", "-- ./work usual");
    assert_eq!(ran.stdout, "ok\n");
    assert_eq!(
        (report.warnings().lines().count(), report.warnings().contains(SIMULATED)),
        (1, true),
        "{}",
        report.warnings()
    );
    let kernels =
        report.lines("kernels", &["launches", "grid", "block", "shared_bytes", "simulated"]);
    assert_eq!(
        kernels[0],
        format!("add(int*, int, int) at {}: 3 [4,1,1] [256,1,1] 0 true", in_hip("launch"))
    );
    assert!(
        kernels.len() == 2 && kernels[1].ends_with(": 1 [3,1,1] [128,1,1] 512 true"),
        "{kernels:?}"
    );
    assert_eq!(
        report.lines("transfers", &["count", "bytes"]),
        [
            format!("copy to device at {}: 1 4000", in_hip("send")),
            format!("copy to host at {}: 2 8000", in_hip("fetch")),
            format!("fill at {}: 1 4000", in_hip("fill"))
        ]
    );
    assert_eq!(
        report.lines("failed_calls", &["error"]),
        [format!("hipSetDevice at {}: hipErrorInvalidDevice", in_hip("fails"))]
    );
    report.has_calls(&[
        ("hipMalloc", 1),
        ("hipMemset", 1),
        ("hipMemcpy", 3),
        ("hipLaunchKernel", 4),
        ("hipDeviceSynchronize", 2),
        ("hipSetDevice", 1),
        ("whole", 1),
        ("loose", 1),
        ("half", 1),
    ]);
    // Neither the simulator nor what HIP does inside its calls.
    assert_eq!(
        (
            report.rows("processes").len(),
            report.calls("hsa_init"),
            report.calls("pthread_mutex_lock")
        ),
        (1, 0, 0)
    );
    assert!(sandbox.has_causal_order("hipDeviceSynchronize", 20_000) > 0);

    let code = json(&sandbox, "rm work; hetscope kernel t --name 'mirror*' --json");
    assert_eq!(code.rows("kernels")[0]["lds_bytes"], 512);
    ran.says(0, &["hetscope kernel t"]);
    sandbox
        .run("truncate -s 100 t/code/*.co; hetscope view t --html page.html")
        .says(0, &["warning: ", ".co", "wrote page.html"]);
}

#[test]
fn no_launch_is_lost_among_threads_and_streams() {
    let (ran, report) = record(&Sandbox::with_hip(), "", "-- ./work streams");
    assert_eq!(
        (ran.stdout.as_str(), &report.kernel("add(int*, int, int)")["launches"]),
        ("ok\n", &5000.into())
    );
    assert!(!report.warnings().contains("missing"), "{}", report.warnings());
}

#[test]
fn ranks_share_a_trace_in_any_order_of_the_commands() {
    let (sandbox, launcher) = (Sandbox::with_hip(), Mpi::OpenMpi.run(2));
    let (record, sim) =
        ("hetscope record -q --sample off --counters SQ_WAVES -o t --", "hetscope sim --");
    for command in [
        format!("{launcher} {record} {sim}"),
        format!("{record} {launcher} {sim}"),
        format!("{record} {sim} {launcher}"),
    ] {
        sandbox.ok(&format!("rm -rf t; {command} ./work usual"));
        assert_eq!(sandbox.report("t").kernel("add(int*, int, int)")["launches"], 6, "{command}");
        assert_eq!(
            named(&json(&sandbox, "hetscope counters t --json"), "add")["launches"],
            6,
            "{command}"
        );
    }
}

#[test]
fn a_crash_keeps_the_work_before_it() {
    let sandbox = Sandbox::with_hip();
    sandbox.run("hetscope record -o t -- hetscope sim -- ./work crash; exit $?").says(134, &[]);
    assert_eq!(sandbox.report("t").moved("copy to host"), [1, 4000]);
}

#[test]
fn hsa_alone_is_recorded_across_a_shutdown() {
    let (ran, report) = record(&Sandbox::with_hsa(), "-t hsa", "-- ./hsa k.co");
    assert_eq!(ran.stdout, "504\n504\n");
    assert!(!ran.stderr.contains("leak") && !ran.stderr.contains("missing"), "{ran}");
    assert_eq!(
        report.lines("kernels", &["launches"]),
        [format!("twice at {}: 6", marked("rocm/hsa.c", "ring").replace("rocm/", ""))]
    );
    assert_eq!([report.moved("copy to device"), report.moved("copy to host")], [[2, 512]; 2]);
    assert_eq!(
        (
            report.calls("hsa_signal_store_screlease"),
            report.calls("hsa_signal_store_relaxed"),
            report.rows("devices").len()
        ),
        (6, 0, 1)
    );
}

fn named<'a>(report: &'a Report, start: &str) -> &'a Value {
    report
        .rows("kernels")
        .iter()
        .find(|it| it["name"].as_str().unwrap().starts_with(start))
        .unwrap()
}

#[test]
fn counters_equal_the_waves_and_instructions_that_ran() {
    let sandbox = Sandbox::with_hip();
    for (target, waves) in HIP_TARGETS.into_iter().zip([[16.0, 6.0], [32.0, 12.0]]) {
        let (ran, report) = record(
            &sandbox,
            "--counters SQ_WAVES,sq_insts_valu --counters GRBM_COUNT",
            &format!("--gpu {target} -o out -- ./work usual"),
        );
        assert!(
            ran.stdout == "ok\n"
                && !ran.stderr.contains("again")
                && report.kernel("add(int*, int, int)")["launches"] == 3,
            "{ran}"
        );
        let (counters, profile) =
            (json(&sandbox, "hetscope counters t --json"), json(&sandbox, "cat out/profile.json"));
        for (name, waves) in ["add", "mirror"].into_iter().zip(waves) {
            let (counted, profiled) = (named(&counters, name), named(&profile, name));
            let instructions = profiled["instructions"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["text"].as_str().unwrap().starts_with("v_"));
            let vector = instructions.map(|it| it["executions"].as_f64().unwrap()).sum::<f64>()
                / profiled["launches"].as_f64().unwrap();
            assert_eq!(
                counted["counters"],
                serde_json::json!({"SQ_WAVES": waves, "SQ_INSTS_VALU": vector}),
                "{name} on {target}"
            );
            assert_eq!(
                (&counted["launches"], &counted["not_simulated"][0], &counted["mean_ns"]),
                (&profiled["launches"], &"GRBM_COUNT".into(), &Value::Null)
            );
        }
    }
    assert!(
        sandbox.ok("hetscope counters t | tr -s ' '").stdout.contains("GRBM_COUNT not simulated")
    );
}

#[test]
fn the_program_runs_once_for_each_pass() {
    let sandbox = Sandbox::with_hip();
    let many = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_VMEM,SQ_INSTS_FLAT,SQ_INSTS_LDS,SQ_INSTS_BRANCH,SQ_INSTS_MFMA";
    let (ran, report) = record(
        &sandbox,
        &format!("--counters {many} --thread-trace --launches 2"),
        "-- ./work usual",
    );
    ran.says(0, &["pass 2 of 3", "pass 3 of 3"]);
    assert_eq!(
        (
            ran.stdout.as_str(),
            report.calls("hipLaunchKernel"),
            sandbox.files("t/thread-traces", ".att").len()
        ),
        ("ok\n", 4, 3)
    );
    let counters = json(&sandbox, "hetscope counters t --json");
    let [add, mirror] = ["add", "mirror"].map(|name| named(&counters, name));
    assert_eq!(
        (
            add["counters"].as_object().unwrap().len(),
            &add["launches"],
            &mirror["counters"]["SQ_INSTS_LDS"]
        ),
        (9, &2.into(), &12.0.into())
    );

    sandbox.run(&format!("hetscope record --force -o t --counters {many} -- hetscope sim -- sh -c './work usual; exit 3'")).says(3, &["only the first of 2 passes"]);
    assert!(
        !sandbox.path("t/thread-traces").exists() && !sandbox.path("t/counters/pass_2").exists()
    );
    sandbox.run("hetscope record -o u --counters SQ_WAVE -- true").says(2, &["SQ_WAVE"]);
    sandbox
        .run("hetscope record -o u --counters SQ_WAVES -- true")
        .says(0, &["no kernel of an AMD GPU"]);
}

#[test]
fn a_thread_trace_has_the_hits_of_the_profile() {
    let sandbox = Sandbox::with_hip();
    for target in HIP_TARGETS {
        record(
            &sandbox,
            "--thread-trace=4M --launches 3",
            &format!("--gpu {target} -o out -- ./work usual"),
        );
        let (decoded, profile) =
            (json(&sandbox, "hetscope sqtt t --json"), json(&sandbox, "cat out/profile.json"));
        let by_address = |rows: &mut dyn Iterator<Item = &Value>, field: &str| {
            BTreeMap::from_iter(
                rows.map(|it| (it["address"].as_u64().unwrap(), it[field].as_u64().unwrap()))
                    .filter(|it| it.1 > 0),
            )
        };
        let executed = by_address(
            &mut profile
                .rows("kernels")
                .iter()
                .flat_map(|it| it["instructions"].as_array().unwrap()),
            "executions",
        );
        assert_eq!(
            by_address(&mut decoded.rows("instructions").iter(), "hits"),
            executed,
            "{target}"
        );
        assert!(
            executed.len() > 60
                && decoded.warnings().lines().eq([
                    "this trace is the simulator's: its hits are exact, and its cycles are no GPU's"
                ]),
            "{}",
            decoded.warnings()
        );
    }
    record(&sandbox, "--thread-trace=1M", "-- ./work long")
        .0
        .says(0, &["a thread trace is cut short"]);
    assert!(!json(&sandbox, "hetscope sqtt t --json").rows("instructions").is_empty());
}
