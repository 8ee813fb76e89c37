//! Samples have whole stacks, in code with no frame pointers.

use crate::harness::{FRAMES, RECORD, Sandbox, is_near, marked};

fn sandbox() -> Sandbox {
    Sandbox::with_frames("stacks.c")
}

#[test]
fn whole_stacks_by_default_and_none_when_off() {
    let sandbox = sandbox();
    let summary = sandbox.ok("hetscope record -o t -- ./stacks lines");
    assert!(summary.stderr.contains(&marked("stacks.c", "hot")), "{summary}");
    let report = sandbox.whole_report("t");
    assert!(report.0["cpu"]["rate_hz"] == 99 && report.0["cpu"]["is_by_timer"] == false);
    assert!(is_near(report.number("samples"), 40));
    ["_start", "main", "lines"].iter().for_each(|function| report.has_cpu_ms(function, 400));
    assert!(sandbox.files("t", ".monitor")[0].metadata().unwrap().len() < 8000);

    sandbox.ok("hetscope record --force -o t --sample off -- ./stacks plain").warns(&[]);
    let report = sandbox.whole_report("t");
    assert!(report.0["cpu"].is_null() && sandbox.files("t", ".monitor").is_empty());
    assert!(!sandbox.ok("hetscope report t").stdout.contains("CPU time"));
}

#[test]
fn time_in_threads_too_short_to_sample_costs_a_warning() {
    let command = "hetscope record -o t --sample 2 -- sh -c './stacks plain; ./stacks plain'";
    sandbox().ok(command).warns(&["most CPU time has no samples"]);
}

#[test]
fn an_aligned_frame_and_inlined_functions() {
    let stacks = sandbox().sample("sh -c './stacks plain; ./stacks inlines'");
    stacks.has("stacks;_start;*;main;aligned;leaf", 200);
    stacks.has("stacks;_start;*;main;inlines;outer;inner", 200);
}

#[test]
fn a_static_program() {
    let sandbox = Sandbox::new();
    sandbox.build("stacks.c", &format!("{FRAMES} -static"));
    sandbox.ok(&format!("{RECORD} -- ./stacks signal")).warns(&["static"]);
    sandbox.stacks("t").has("stacks;_start;*;main;interrupted;*;handler;leaf", 200);
}

#[test]
fn a_signal_handler() {
    sandbox().sample("./stacks signal").has("_start;*;main;interrupted;*;handler;leaf", 200);
}

#[test]
fn the_vdso() {
    let stacks = sandbox().sample("./stacks clocks");
    stacks.has("_start;*;main;clocks", 200);
    assert!(stacks.count("main;clocks;now_ns;*;[vdso]") > 20, "{stacks:#?}");
}

#[test]
fn traced_calls_show_the_agent_only_for_its_own_time() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{RECORD} -- ./stacks locks"));
    let stacks = sandbox.stacks("t");
    stacks.has("_start;*;main;locks", 200);
    assert!(stacks.count("lock_pairs;[hetscope]") > 10, "{stacks:#?}");
    assert!(stacks.0.iter().all(|(stack, _)| !stack.contains("[hetscope];")), "{stacks:#?}");
    assert_eq!(stacks.count("[truncated];*;lock_pairs"), 0, "{stacks:#?}");
}

#[test]
fn threads_have_their_names_and_times() {
    let sandbox = sandbox();
    let stacks = sandbox.sample("./stacks threads");
    stacks.has("worker;leaf", 400);
    assert_eq!(stacks.count("[hetscope];*;worker") + stacks.count("[truncated];*;leaf"), 0);
    let report = sandbox.whole_report("t");
    for (name, ms) in [("light", 100), ("heavy", 300)] {
        let row = report.cpu_row("threads", name);
        assert!(is_near(row["cpu_ns"].as_u64().unwrap() / 1_000_000, ms), "{row}");
        assert_eq!(row["function"], "leaf");
        sandbox.report(&format!("t --thread {}", row["thread"])).has_cpu_ms("leaf", ms);
    }
}

#[test]
fn children_and_programs_that_replace_themselves() {
    let sandbox = sandbox();
    sandbox.ok("cp stacks second");
    let stacks = sandbox.sample("sh -c './stacks fork; ./stacks exec ./second plain'");
    stacks.has("stacks;_start;*;main;forks;leaf", 200);
    stacks.has("stacks;_start;*;main;leaf", 200);
    stacks.has("second;_start;*;main;aligned;leaf", 200);
}

#[test]
fn what_cannot_be_followed_is_marked() {
    let sandbox = sandbox();
    let whole = format!("_start;*;main;{}leaf", "recurse;".repeat(301));
    sandbox.sample("./stacks recurse 300").has(&whole, 200);
    sandbox.whole_report("t").has_cpu_ms("recurse", 200);
    let stacks = sandbox.sample("sh -c './stacks recurse 50000; ./stacks huge'");
    stacks.has("stacks;[truncated];recurse;*;leaf", 200);
    stacks.has("stacks;[truncated];huge;leaf", 200);
}

#[test]
fn hot_lines_and_filters() {
    let sandbox = sandbox();
    sandbox.sample("./stacks lines");
    let report = sandbox.whole_report("t");
    for (row, (marker, ms)) in report.cpu("lines").iter().zip([("hot", 300), ("warm", 100)]) {
        assert!(row["site"].as_str().unwrap().ends_with(&marked("stacks.c", marker)), "{row}");
        assert!(is_near(row["self_ns"].as_u64().unwrap() / 1_000_000, ms), "{row}");
    }
    let text = sandbox.ok("hetscope report t").stdout;
    assert!(text.contains("Hot lines") && text.contains(&marked("stacks.c", "warm")), "{text}");

    let named = sandbox.report("t --name 'LINE*'");
    assert_eq!(Vec::from_iter(named.cpu("functions").iter().map(|row| &row["name"])), ["lines"]);
    let [before, after] = ["to", "from"].map(|end| {
        let middle = report.number("duration_ns") / 2000;
        sandbox.report(&format!("t --{end} {middle}us")).number("samples")
    });
    assert!(before > 0 && after > 0 && before + after == report.number("samples"));
}
