//! Where perf events are forbidden, a timer samples if asked to, and the program never notices.

use std::os::unix::process::ExitStatusExt;

use crate::harness::{RECORD, Sandbox};

fn sandbox(source: &str) -> Sandbox {
    let sandbox = Sandbox::with_frames(source);
    sandbox.build("no_perf.c", "");
    sandbox
}

#[test]
fn by_default_samples_are_left_out_with_one_warning() {
    let sandbox = sandbox("stacks.c");
    for quiet in ["", "-q"] {
        let record = format!("./no_perf hetscope record {quiet} --force -o t -- ./stacks threads");
        sandbox.ok(&record).warns(&["`--sample 99` samples by a timer"]);
    }
    let report = sandbox.report("t");
    assert!(report.0["cpu"].is_null() && report.warnings().contains("CPU samples are left out"));
    report.has_calls(&[("pthread_join", 2)]);
    sandbox.ok("./no_perf hetscope record --sample off -- true").warns(&[]);
}

#[test]
fn the_timer_takes_whole_stacks_of_threads_and_children() {
    let sandbox = sandbox("stacks.c");
    let command = "sh -c './stacks threads; ./stacks fork; ./stacks signal'";
    let ran = sandbox.ok(&format!("./no_perf {RECORD} -e page-faults -- {command}"));
    ran.warns(&["a timer takes the CPU samples"]);
    let (stacks, report) = (sandbox.stacks("t"), sandbox.report("t"));
    stacks.has("worker;leaf", 400);
    stacks.has("stacks;_start;*;main;forks;leaf", 200);
    stacks.has("stacks;_start;*;main;interrupted;*;handler;leaf", 200);
    report.has_cpu_ms("leaf", 800);
    assert_eq!(report.0["cpu"]["is_by_timer"], true);
    assert!(!report.0["cpu"].to_string().contains("page-faults"));
}

#[test]
fn the_timer_samples_a_running_process() {
    let sandbox = sandbox("stacks.c");
    // As its ancestor, which is all that Yama allows an ordinary user.
    sandbox.ok("./stacks endless > out & until test -s out; do sleep 0.01; done
        exec ./no_perf hetscope record -o t --sample 500 --pid $! --duration 400ms");
    assert!(sandbox.stacks("t").count("stacks;_start;*;main;aligned;leaf") > 0);
}

#[test]
fn signals_stops_children_and_exec_are_unharmed() {
    let sandbox = sandbox("disturbed.c");
    let record = "exec ./no_perf hetscope record -q --force -o t --sample 5000 -- ./disturbed";
    for mode in ["signals", "stops", "children", "exec 12"] {
        let ran = sandbox.run(&format!("{record} {mode}"));
        ran.says(7, &[]);
        ran.warns(&["a timer takes"]);
        assert!(sandbox.report("t").number("samples") > 0, "{mode}");
    }
    assert_eq!(sandbox.run(&format!("{record} dies")).status.signal(), Some(15));
}
