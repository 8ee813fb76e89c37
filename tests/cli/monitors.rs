//! Samples can be read while they are taken, and outlast a killed recorder and damage.

use std::fs;

use rustix::process::Signal;

use crate::harness::{RECORD, Sandbox, wait_until};

#[test]
fn a_running_and_then_killed_recording() {
    let sandbox = Sandbox::with_frames("stacks.c");
    let running = sandbox.start(&format!("exec {RECORD} -- ./stacks endless"));
    running.announced();
    let mut samples = 0;
    wait_until("samples can be read", || {
        let report = sandbox.whole_report("t");
        samples = report.number("samples");
        samples > 20
    });
    assert_eq!(sandbox.whole_report("t").0["state"], "running");
    assert!(sandbox.stacks("t").count("_start;*;main;aligned;leaf") > 10);
    sandbox.run(&format!("{RECORD} -- true")).says(125, &["still being recorded"]);

    running.signal_group(Signal::KILL);
    wait_until("all has ended", || sandbox.report("t").0["state"] == "interrupted");
    assert!(sandbox.whole_report("t").number("samples") >= samples);
    assert!(sandbox.stacks("t").count("_start;*;main;aligned;leaf") > 10);
    sandbox.run("rm stacks; hetscope report t").says(0, &["stacks cannot be read"]);
    assert!(sandbox.stacks("t").count("[stacks]") > 10);
}

#[test]
fn a_damaged_or_missing_file_costs_a_warning() {
    let sandbox = Sandbox::with_frames("stacks.c");
    sandbox.sample("sh -c './stacks plain; sleep 1; ./stacks plain'");
    let file = sandbox.files("t", ".monitor").remove(0);
    let (whole, all) = (fs::read(&file).unwrap(), sandbox.whole_report("t"));
    let samples_with = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let report = sandbox.report("t");
        assert!(report.warnings().contains(".monitor"), "{}", report.warnings());
        assert!(report.number("samples") <= all.number("samples"));
        assert_eq!(report.number("calls"), all.number("calls"));
        report.number("samples")
    };
    assert_eq!(samples_with(&whole[..whole.len() - 1]), all.number("samples"));
    let mut random = fastrand::Rng::with_seed(3);
    for size in [0, 7, 16, 40, whole.len() / 2, random.usize(..whole.len())] {
        samples_with(&whole[..size]);
    }
    for _ in 0..20 {
        let mut bytes = whole.clone();
        bytes[random.usize(16..whole.len())] ^= 1 << random.u8(..8);
        samples_with(&bytes);
    }
    sandbox.run("rm t/*.monitor; hetscope report t").says(0, &["0 of the trace's 1 files"]);
}
