//! `record --events` counts by thread and function.

use serde_json::Value;

use crate::harness::{RECORD, Report, Sandbox, is_near, unprivileged};

fn count(row: &Value, event: &str) -> u64 {
    row["counts"][event].as_u64().unwrap_or_else(|| panic!("no {event} in {row}"))
}

fn counts_software_events(wrapper: &str) {
    let sandbox = Sandbox::with_frames("faults.c");
    let ran = sandbox.ok(&format!("{wrapper} {RECORD} -e faults,cs -e cpu-migrations -- ./faults"));
    ran.warns(&[]);
    let report = sandbox.whole_report("t");
    // A thread's start and end add a few.
    for (name, faults) in [("toucher", 40_000), ("sleeper", 0)] {
        let (row, switches) =
            (report.cpu_row("threads", name), ran.number(&format!("{name} switches")));
        assert!((faults..faults + 100).contains(&count(row, "page-faults")), "{row}");
        assert!(
            (switches - 1..switches + 20).contains(&count(row, "context-switches")),
            "{switches}: {row}"
        );
        assert!(count(row, "cpu-migrations") <= count(row, "context-switches"), "{row}");
    }
    for (function, faults) in [("touch_many", 30_000), ("touch_few", 10_000)] {
        let row = report.cpu_row("functions", function);
        assert!(is_near(count(row, "page-faults"), faults), "{row}");
    }
    assert!(report.0["cpu"]["ratios"]["page-faults/s"].as_f64().unwrap() > 0.0);
    assert!(count(report.cpu_row("functions", "touch_none"), "page-faults") < 1000);
    let stacks = sandbox.stacks("t --event page-faults");
    assert!(is_near(stacks.count("work;touch_many"), 30_000), "{stacks:#?}");
    let text = sandbox.ok("hetscope report t").stdout;
    assert!(text.contains("Events by thread") && text.contains("Events by function"), "{text}");
}

#[test]
fn software_events() {
    counts_software_events("");
}

#[test]
fn software_events_of_an_ordinary_user() {
    counts_software_events(unprivileged());
}

#[test]
fn hardware_events_are_counted_or_refused_and_never_zero() {
    let sandbox = Sandbox::with_frames("stacks.c");
    let doctor = Report::parse(&sandbox.ok("hetscope doctor --json").stdout);
    let hardware = doctor.rows("sources").iter().find(|row| row["name"] == "hardware events");
    let ran =
        sandbox.ok("hetscope record -o t -e cycles,instructions,page-faults -- ./stacks lines");
    let report = sandbox.report("t");
    report.has_cpu_ms("lines", 400);
    assert!(count(&report.0["cpu"], "page-faults") > 0);
    if hardware.unwrap()["available"] == true {
        ran.warns(&[]);
        assert!(report.0["cpu"]["ratios"]["instructions/cycles"].as_f64().unwrap() > 0.0);
    } else {
        ran.warns(&["cannot count cycles, instructions"]);
        assert!(report.warnings().contains("cannot count cycles"));
        assert!(!report.0["cpu"].to_string().contains("cycles"));
        assert!(!sandbox.ok("hetscope report t").stdout.contains("instructions"));
        sandbox.run("hetscope export t --format folded --event cycles").says(2, &["lacks cycles"]);
    }
}

#[test]
fn senseless_requests_are_refused() {
    let sandbox = Sandbox::new();
    for (options, text) in [
        ("-e cycels", "unknown event `cycels`"),
        ("-e ,", "at least one event"),
        ("-e faults --sample off", "--sample off"),
        ("--sample 10001", "from 1 to 10000"),
    ] {
        sandbox.run(&format!("hetscope record {options} -- true")).says(2, &["error:", text]);
    }
    assert!(sandbox.files("", ".trace").is_empty());
}
