//! `hetscope doctor` says what can be recorded, and how to enable the rest.

use serde_json::Value;

use crate::harness::{Report, Sandbox, unprivileged};

fn source(sandbox: &Sandbox, wrapper: &str, name: &str) -> Value {
    let ran = sandbox.ok(&format!("{wrapper} hetscope doctor --json --sysfs sys"));
    let all = Report::parse(&ran.stdout);
    all.rows("sources")
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("{ran}"))
        .clone()
}

#[test]
fn what_works_and_what_is_absent() {
    let sandbox = Sandbox::new();
    sandbox.ok("\"$SRC/sensors.sh\" make");
    for name in ["traced calls", "OpenCL", "CPU samples", "software events", "RAPL", "hwmon"] {
        let row = source(&sandbox, "", name);
        assert!(row["available"] == true && row["remedy"].is_null(), "{row}");
    }
    assert_eq!(source(&sandbox, "", "amdgpu")["available"], false);
    let text = sandbox.ok("hetscope doctor --sysfs sys").stdout;
    assert!(text.contains("yes  RAPL: 3 sensors") && text.contains("no   amdgpu"), "{text}");
}

#[test]
fn what_is_forbidden_comes_with_a_command() {
    let sandbox = Sandbox::with("no_perf.c");
    sandbox.ok("\"$SRC/sensors.sh\" make; chmod 0 sys/class/powercap/*/energy_uj");
    let samples = source(&sandbox, "./no_perf", "CPU samples and events");
    assert!(samples["available"] == false && samples["remedy"].is_string(), "{samples}");
    assert_eq!(source(&sandbox, "./no_perf", "CPU samples by a timer")["available"], true);

    let rapl = source(&sandbox, unprivileged(), "RAPL");
    assert_eq!(rapl["available"], false);
    sandbox.ok(rapl["remedy"].as_str().unwrap().strip_prefix("sudo ").unwrap());
    assert_eq!(source(&sandbox, unprivileged(), "RAPL")["available"], true);
}
