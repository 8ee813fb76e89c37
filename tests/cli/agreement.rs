//! The commands agree in their flags, errors and statuses.

use crate::harness::Sandbox;

#[test]
fn json_is_asked_for_in_the_same_two_ways() {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope record -o t -- cat /dev/null; mkdir sys");
    let commands = [
        "report t",
        "diff t t",
        "query t 'select 1 a'",
        "counters list --gpu gfx90a",
        "doctor --sysfs sys",
        "power --once --sysfs sys",
    ];
    for command in commands {
        let [short, long] = ["--json", "--format JSON"]
            .map(|flag| sandbox.ok(&format!("hetscope {command} {flag}")).stdout);
        assert!(serde_json::from_str::<serde_json::Value>(&short).is_ok(), "{command}: {short}");
        assert_eq!(short, long, "{command}");
        sandbox.run(&format!("hetscope {command} --format xml")).says(2, &["text", "json"]);
    }
    assert_eq!(sandbox.ok("hetscope query --format csv t 'select 1 a'").stdout, "a\n1\n");
}

#[test]
fn a_missing_input_is_named_with_status_two() {
    let sandbox = Sandbox::new();
    let commands = [
        "report absent",
        "view absent --no-open",
        "diff absent absent",
        "query absent 'select 1'",
        "export absent --format csv",
        "kernel absent",
        "counters absent",
        "sqtt absent",
        "debug --gpu gfx90a absent",
    ];
    for command in commands {
        sandbox.run(&format!("hetscope {command}")).says(2, &["error: ", "absent"]);
    }
}
