//! The commands on other tools' traces. `crates/import` tests the formats themselves.

use std::fs;

use serde_json::{Value, json};

use crate::harness::Sandbox;

/// Ten steps, in which the rank computes for `micros` and then reduces until 900 µs have passed.
fn write_rank(sandbox: &Sandbox, name: &str, rank: u64, micros: u64) {
    let event = |category: &str, name: &str, start: u64, micros: u64, args: Value| {
        let (pid, tid) = if category == "kernel" { (0, 7) } else { (50 + rank, 50 + rank) };
        json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": micros, "args": args})
    };
    let step = |step: u64| {
        let (start, id) = (1000 * step, 2 * step + 1);
        let reduce =
            json!({"correlation": id + 1, "Collective name": "allreduce", "Group size": 2});
        [
            event("python_function", "train.py(12): step", start, 950, json!({})),
            event("cuda_runtime", "cudaLaunchKernel", start + 1, 3, json!({"correlation": id})),
            event("cuda_runtime", "cudaLaunchKernel", start + 5, 3, json!({"correlation": id + 1})),
            event("cuda_runtime", "cudaDeviceSynchronize", start + 9, 895, json!({})),
            event("kernel", "gemm", start + 10, micros, json!({"correlation": id})),
            event("kernel", "ncclDevKernel_AllReduce", start + 10 + micros, 890 - micros, reduce),
        ]
    };
    let events = Vec::from_iter((0..10).flat_map(step));
    let file = json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events});
    fs::write(sandbox.path(name), file.to_string()).unwrap();
}

fn job() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir job");
    write_rank(&sandbox, "job/trace.json", 0, 100);
    write_rank(&sandbox, "job/other", 1, 800);
    sandbox.ok("gzip job/other");
    sandbox
}

#[test]
fn a_folder_of_ranks_is_reported_under_its_own_name_and_left_as_it_was() {
    let sandbox = job();
    let report = sandbox.whole_report("job");
    let kernels = report.rows("kernels").iter().filter(|row| row["name"] == "gemm");
    assert!(kernels.clone().all(|row| row["site"] == "train.py:12"));
    assert_eq!(kernels.filter_map(|row| row["total_ns"].as_u64()).sum::<u64>(), 9_000_000);
    assert!(report.rows("waits").iter().any(|row| row["rank"] == 0 && row["cause_rank"] == 1));

    assert!(sandbox.ok("hetscope report job").stdout.starts_with("job"));
    sandbox.ok("hetscope view job --html page.html");
    sandbox.run("hetscope export --format folded job").says(2, &["job holds no CPU samples"]);
    assert_eq!(sandbox.files("job", "").len(), 2);
    assert_eq!(sandbox.files(".cache/hetscope/imports", "").len(), 1);
    sandbox.ok("! grep -q hetscope/imports page.html");
}

#[test]
fn two_imports_are_compared() {
    let sandbox = job();
    write_rank(&sandbox, "slower", 0, 400);
    let ran = sandbox.ok("hetscope diff job/trace.json slower");
    assert!(ran.stdout.contains("gemm") && !ran.stderr.contains("status"), "{ran}");
}

#[test]
fn it_works_with_no_cache_and_leaves_nothing_behind() {
    let sandbox = job();
    sandbox
        .ok("mkdir tmp; HETSCOPE_CACHE=/dev/null/x TMPDIR=$PWD/tmp hetscope report job; rmdir tmp");
    let ran = sandbox.run("HETSCOPE_CACHE=/dev/null/x TMPDIR=/dev/null hetscope report job");
    ran.says(2, &["error:", "set HETSCOPE_CACHE"]);
}

#[test]
fn cut_and_unknown_files_are_named() {
    let sandbox = job();
    sandbox.ok("head -c 3000 job/trace.json > cut; echo hello > notes");
    for _ in 0..2 {
        sandbox.run("hetscope report cut").says(0, &["warning: cut is cut short"]);
    }
    for command in ["report notes", "view notes", "diff job notes"] {
        let ran = sandbox.run(&format!("hetscope {command}"));
        ran.says(2, &["error: notes is not a trace", "PyTorch", "Nsight Systems", "rocprofv3"]);
    }
}
