//! `hetscope power` and `record --power`, on made-up sensors.

use crate::harness::{Report, Sandbox, unprivileged, wait_until};

const RECORD: &str = "hetscope record -o t --power --sysfs sys --";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("cp \"$SRC/sensors.sh\" .; ./sensors.sh make");
    sandbox
}

#[test]
fn one_reading_as_text_and_json() {
    let sandbox = sandbox();
    let ran = sandbox.ok("hetscope power --once --sysfs sys");
    ran.warns(&[]);
    let has_row =
        |words: &[&str]| ran.stdout.lines().any(|it| words.iter().all(|w| it.contains(w)));
    assert!(has_row(&["package-0 core", "W"]) && has_row(&["55.0", "°C"]), "{ran}");
    let reading = Report::parse(&sandbox.ok("hetscope power --once --json --sysfs sys").stdout);
    let [package, core, dram, heat] = reading.rows("sensors") else { panic!("{}", reading.0) };
    assert!(package["unit"] == "W" && core["within"] == "package-0" && dram["within"].is_null());
    assert!(heat["value"] == 55.0 && heat["unit"] == "°C");
}

#[test]
fn live_readings_follow_the_counters_and_end_with_their_reader() {
    let script = "hetscope power --json --sysfs sys |
        { read -r first; ./sensors.sh spend; grep -m1 '\"package-0\",\"value\":[1-9]'; }";
    let reading = Report::parse(&sandbox().ok(script).stdout);
    // 40 J in at least a second.
    assert!(reading.rows("sensors")[0]["value"].as_f64().unwrap() <= 40.0);
}

#[test]
fn no_sensors_cost_one_warning_and_show_no_zero() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok("mkdir sys; hetscope power --sysfs sys");
    ran.warns(&["no sensor of power"]);
    assert_eq!(ran.stdout, "");
    sandbox.ok(&format!("{RECORD} true")).warns(&["no sensor of power"]);
    sandbox.report("t").has_joules(&[]);
    assert!(!sandbox.ok("hetscope report t").stdout.contains("Energy"));
    sandbox.run("hetscope power --sysfs absent").says(2, &["error:", "absent"]);
    sandbox.run("hetscope record --sysfs sys -- true").says(2, &["error:", "--power"]);
}

#[test]
fn counters_wrap_and_nested_domains_count_once() {
    let sandbox = sandbox();
    let ran = sandbox
        .ok(&format!("{RECORD} sh -c 'for n in 1 2 3; do ./sensors.sh spend; sleep 0.4; done'"));
    ran.says(0, &["135 J"]);
    let report = sandbox.whole_report("t");
    report.has_joules(&[("package-0", 120), ("package-0 dram", 15)]);
    let core = &report.rows("energy")[0]["parts"][0];
    assert_eq!(core["joules"].as_f64().map(f64::round), Some(75.0));
    let heat = report.rows("sensors").iter().find(|row| row["unit"] == "°C").unwrap();
    assert!(heat["min"] == 55.0 && heat["max"] == 55.0, "{heat}");
    assert!(sandbox.ok("hetscope report t").stdout.contains("Energy, 135 J"));

    let [before, after] = ["to", "from"].map(|end| {
        let part = sandbox.report(&format!("t --{end} {}us", report.number("duration_ns") / 2000));
        part.rows("energy")[0]["joules"].as_f64().unwrap()
    });
    assert!(
        before > 0.0 && after > 0.0 && (before + after - 120.0).abs() < 0.01,
        "{before} {after}"
    );
}

#[test]
fn a_run_that_is_shorter_than_the_pause_between_readings() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{RECORD} ./sensors.sh spend"));
    sandbox.whole_report("t").has_joules(&[("package-0", 40), ("package-0 dram", 5)]);
}

#[test]
fn a_forbidden_counter_costs_one_warning_with_its_remedy() {
    let sandbox = sandbox();
    sandbox.ok("chmod 0 sys/class/powercap/*/energy_uj");
    sandbox.ok(&format!("{} {RECORD} true", unprivileged())).warns(&["sudo chmod a+r"]);
    let report = sandbox.report("t");
    report.has_joules(&[]);
    assert_eq!(report.rows("sensors").len(), 1);
    let ran = sandbox.ok(&format!("{} hetscope power --once --sysfs sys", unprivileged()));
    ran.warns(&["sudo chmod a+r"]);
    assert!(!ran.stdout.contains("package"), "{ran}");
}

#[test]
fn a_sensor_that_vanishes_keeps_its_joules_and_costs_one_warning() {
    let sandbox = sandbox();
    let command = "sh -c './sensors.sh spend; echo spent; while test -d sys/class; do sleep 0.05; done; sleep 1.5'";
    let running = sandbox.start(&format!("{RECORD} {command}"));
    running.wait_for("spent");
    wait_until("the energy can be read", || {
        let report = sandbox.report("t");
        report.rows("energy").iter().filter_map(|row| row["joules"].as_f64()).sum::<f64>() > 44.9
    });
    sandbox.ok("mv sys/class gone");
    running.finish().warns(&["package-0"]);
    let report = sandbox.report("t");
    report.has_joules(&[("package-0", 40), ("package-0 dram", 5)]);
    assert!(report.rows("sensors").iter().any(|row| row["min"] == 55.0));
}
