//! A cut or corrupt trace is read as far as it is sound, with a warning.

use std::fs;
use std::path::Path;

use hetscope_trace::chunk::Preamble;
use rustix::process::Signal;

use crate::harness::{Sandbox, wait_until};

fn packed() -> Sandbox {
    let sandbox = Sandbox::with("locks.c");
    sandbox.record("pthread", "./locks 100000");
    sandbox
}

fn unpacked() -> Sandbox {
    let sandbox = Sandbox::with("endless.c");
    let running = sandbox.start("exec hetscope record -t pthread -o t -- ./endless pauses");
    running.announced();
    running.signal_group(Signal::KILL);
    wait_until("the program has ended", || sandbox.report("t").0["state"] != "running");
    sandbox
}

/// The calls that are left of 200,000 while a file holds other bytes.
#[track_caller]
fn calls_with(sandbox: &Sandbox, file: &Path, bytes: &[u8]) -> u64 {
    fs::write(file, bytes).unwrap();
    let report = sandbox.report("t");
    let calls = report.number("calls");
    assert!(calls <= 200_000, "{calls} calls");
    assert!(calls == 200_000 || !report.warnings().is_empty(), "{calls} calls and no warning");
    calls
}

fn survives_damage(sandbox: &Sandbox, extension: &str, quarters: usize, least: u64) {
    let file = sandbox.files("t", extension).remove(0);
    let whole = fs::read(&file).unwrap();
    assert_eq!(calls_with(sandbox, &file, &whole), 200_000);
    let calls = calls_with(sandbox, &file, &whole[..whole.len() / 4 * quarters]);
    assert!((least..200_000).contains(&calls), "{calls} calls");

    let mut random = fastrand::Rng::with_seed(2);
    for size in [0, 7, 16, 40, whole.len() - 1, random.usize(..whole.len())] {
        calls_with(sandbox, &file, &whole[..size]);
    }
    for round in 0..12 {
        let at = random.usize(..whole.len() >> round);
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << random.u8(..8);
        assert!(calls_with(sandbox, &file, &bytes) >= 150_000, "byte {at}");
    }
}

#[test]
fn a_pack() {
    // One chunk whose times are noisy can fill half of it.
    survives_damage(&packed(), ".pack", 3, 10_000);
}

#[test]
fn a_log() {
    survives_damage(&unpacked(), ".log", 1, 10_000);
}

#[test]
fn a_ring() {
    survives_damage(&unpacked(), ".ring", 1, 150_000);
}

#[test]
fn a_manifest() {
    let sandbox = packed();
    for script in ["truncate -s 20 t/trace.json", "rm t/trace.json"] {
        sandbox.run(&format!("{script}; hetscope report t")).says(0, &["warning:", "trace.json"]);
        sandbox.report("t").has_locks(100_000);
    }
}

#[test]
fn a_missing_process() {
    packed().run("rm t/*.pack; hetscope report t").says(0, &["0 of the trace's 1 processes"]);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = packed();
    sandbox.ok(r#"mkdir newer; echo '{"hetscope_trace_format": 99}' > newer/trace.json"#);
    let preamble = Preamble::of_version(99);
    fs::write(&sandbox.files("t", ".pack")[0], zerocopy::IntoBytes::as_bytes(&preamble)).unwrap();
    for trace in ["newer", "t"] {
        let ran = sandbox.run(&format!("hetscope report {trace}"));
        ran.says(2, &["error:", "format 99", "use a newer hetscope"]);
    }
}
