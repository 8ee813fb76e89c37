//! `record --pid` samples a process that is running already.

use rustix::process::{Signal, kill_process, test_kill_process};

use crate::harness::{Sandbox, unprivileged, wait_until};

fn follows_old_and_new_threads(wrapper: &str, target: &str) {
    let sandbox = Sandbox::with_frames("attached.c");
    let program = sandbox.start(&format!("exec {} ./attached > ids", unprivileged()));
    let record = format!(
        "until test -s ids; do sleep 0.01; done; . ./ids
        {wrapper} hetscope record -o t --sample 500 --pid ${target} 2>&1"
    );
    let recorder = sandbox.start(&record);
    recorder.wait_for("Ctrl-C stops");
    sandbox.ok("touch go");
    recorder.finish().says(0, &[]);
    let pid = program.pid().as_raw_pid();
    program.finish().says(0, &[]);
    let report = sandbox.report("t");
    report.has_cpu_ms("early", 300);
    report.has_cpu_ms("late", 200);
    assert!(
        report.cpu("threads").iter().all(|row| row["pid"] == pid && row["program"] == "attached")
    );
    assert_eq!(report.rows("command"), ["./attached"]);
}

#[test]
fn until_the_process_ends() {
    follows_old_and_new_threads(unprivileged(), "pid");
}

#[test]
fn by_the_id_of_a_thread() {
    follows_old_and_new_threads("", "tid");
}

#[test]
fn for_a_time_or_until_interrupted_and_the_process_goes_on() {
    let sandbox = Sandbox::with_frames("stacks.c");
    let program = sandbox.start("exec ./stacks endless");
    let pid = program.announced();
    let record = format!("exec hetscope record --sample 500 -e faults --pid {}", pid.as_raw_pid());
    sandbox.ok(&format!("{record} --duration 400ms")).warns(&[]);
    let report = sandbox.whole_report("stacks.trace");
    assert!(report.number("samples") > 0 && report.0["state"] == "finished");
    assert_eq!(
        report.cpu("threads")[0]["counts"]["page-faults"].as_u64().map(|n| n < 50),
        Some(true)
    );

    let recorder = sandbox.start(&format!("{record} -o t 2>&1"));
    recorder.wait_for("Ctrl-C stops");
    wait_until("samples can be read", || sandbox.report("t").number("samples") > 20);
    kill_process(recorder.pid(), Signal::INT).unwrap();
    let ran = recorder.finish();
    assert!(ran.status.success() && ran.stdout.contains("leaf"), "{ran}");
    assert!(sandbox.stacks("t").count("stacks;_start;*;main;aligned;leaf") > 10);
    assert_eq!(sandbox.whole_report("t").0["state"], "finished");
    test_kill_process(pid).unwrap();
}

#[test]
fn a_process_that_only_sleeps_gives_a_trace_with_no_samples() {
    let sandbox = Sandbox::new();
    sandbox.ok("sleep 60 & sleep 0.1; hetscope record -o t --pid $! --duration 50ms").warns(&[]);
    sandbox.ok("hetscope report t").warns(&[]);
}

#[test]
fn what_cannot_be_sampled_is_refused_and_leaves_no_trace() {
    let sandbox = Sandbox::with_frames("attached.c");
    sandbox.build("no_perf.c", "");
    let program = sandbox.start("exec ./attached private");
    let pid = program.announced().as_raw_pid();
    let record = "hetscope record -o t --duration 1s";
    for (script, code, text) in [
        (format!("{record} --pid 4999999"), 125, "there is no process 4999999"),
        (format!("{} {record} --pid {pid}", unprivileged()), 125, "takes root"),
        (format!("./no_perf {record} --pid {pid}"), 125, "--sample 99"),
        (format!("{record} --pid {pid} --sample off"), 2, "--sample off"),
        (format!("{record} --pid {pid} -- true"), 2, "cannot be used with"),
        (format!("{record} -- true"), 2, "--duration"),
    ] {
        sandbox.run(&script).says(code, &["error:", text]);
        assert!(!sandbox.path("t").exists());
    }
}
