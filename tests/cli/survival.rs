//! Nothing is lost when the program, the recorder or the disk gives out.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Signal, kill_process};

use crate::harness::{Report, Sandbox, marked, wait_until};

/// The program counts a call after it has returned, so the trace may be one ahead.
#[track_caller]
fn has_what_was_counted(sandbox: &Sandbox) {
    let counted = u64::from_le_bytes(fs::read(sandbox.path("count")).unwrap().try_into().unwrap());
    let report = sandbox.whole_report("t");
    let (calls, unfinished) = (report.calls("sem_trywait"), report.of("sem_trywait", "unfinished"));
    assert!(calls - unfinished >= counted && calls <= counted + 1, "{calls} for {counted}");
}

fn wait_until_ended(sandbox: &Sandbox) {
    wait_until("the program has ended", || sandbox.report("t").0["state"] != "running");
}

#[test]
fn sigkill_at_any_moment() {
    let sandbox = Sandbox::with("endless.c");
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..12 {
        let running = sandbox.start("exec hetscope record -q --force -o t -- ./endless counts");
        let program = running.announced();
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        match round % 2 {
            0 => kill_process(program, Signal::KILL).unwrap(),
            _ => running.signal_group(Signal::KILL),
        }
        assert_eq!(running.finish().status.signal(), Some(Signal::KILL.as_raw()));
        wait_until_ended(&sandbox);
        has_what_was_counted(&sandbox);
    }
}

#[test]
fn a_batch_time_limit() {
    let sandbox = Sandbox::with("endless.c");
    let running = sandbox.start("exec hetscope record -o t -- ./endless counts");
    running.announced();
    running.signal_group(Signal::TERM);
    assert_eq!(running.finish().status.signal(), Some(Signal::TERM.as_raw()));
    has_what_was_counted(&sandbox);
    assert_eq!(sandbox.files("t", ".pack").len(), 1);
}

#[test]
fn a_crash() {
    let sandbox = Sandbox::with("crash.c");
    for (way, signal) in [("segv", Signal::SEGV), ("kill", Signal::KILL)] {
        let ran = sandbox.run(&format!("exec hetscope record -o {way} -- ./crash {way}"));
        assert_eq!(ran.status.signal(), Some(signal.as_raw()), "{ran}");
        let report = sandbox.whole_report(way);
        report.has_calls(&[("pthread_mutex_lock", 40_002), ("pthread_mutex_unlock", 40_000)]);
        let unfinished = report.unfinished();
        assert!(
            matches!(&unfinished[..], [call] if call.starts_with("pthread_cond_wait at crash.c:"))
        );
    }
}

#[test]
fn the_program_outlives_its_recorder() {
    let sandbox = Sandbox::with("endless.c");
    let running = sandbox.start("exec hetscope record -o t -- ./endless pauses");
    running.announced();
    kill_process(running.pid(), Signal::KILL).unwrap();
    sandbox.ok("touch go");
    running.wait_for("done");
    wait_until_ended(&sandbox);
    let report = sandbox.whole_report("t");
    report.has_locks(200_000);
    assert_eq!(report.0["state"], "interrupted");
}

#[test]
fn reports_on_a_running_program_only_grow() {
    let sandbox = Sandbox::with("endless.c");
    let running = sandbox.start("exec hetscope record -q -o t -- ./endless counts");
    let program = running.announced();
    let mut before = 1000;
    for _ in 0..3 {
        let report = sandbox.whole_report("t");
        assert!(report.0["state"] == "running" && report.calls("sem_trywait") >= before);
        before = report.calls("sem_trywait");
    }
    kill_process(program, Signal::KILL).unwrap();
}

fn shows_a_hang(variables: &str) -> Sandbox {
    let sandbox = Sandbox::with("endless.c");
    let script = format!("mkdir local; {variables} exec hetscope record -o t -- ./endless hangs");
    let running = sandbox.start(&script);
    let program = running.announced();
    let expected = [
        format!("pthread_join at {}", marked("endless.c", "joining")),
        format!("pthread_mutex_lock at {}", marked("endless.c", "blocked")),
    ];
    wait_until("both threads wait", || sandbox.report("t").unfinished() == expected);
    let report = sandbox.whole_report("t");
    assert_eq!(report.calls("pthread_mutex_lock"), 50_002);
    assert_eq!(report.0["state"], "running");
    assert!(sandbox.ok("hetscope report t").stdout.contains(&marked("endless.c", "blocked")));
    sandbox.run("hetscope record --force -o t -- true").says(125, &["still being recorded"]);

    kill_process(program, Signal::KILL).unwrap();
    running.finish();
    assert_eq!(sandbox.whole_report("t").unfinished(), expected);
    sandbox
}

#[test]
fn a_hung_program() {
    shows_a_hang("");
}

#[test]
fn a_hung_program_with_node_local_rings() {
    assert_eq!(shows_a_hang("HETSCOPE_RINGS=local").files("local", "").len(), 0);
}

#[track_caller]
fn accounts_for_every_call(report: &Report) {
    assert_eq!(report.number("calls") + report.number("lost_events"), 1_600_008);
    assert!(report.warnings().contains("events were lost"), "{}", report.warnings());
    assert_eq!(report.unfinished(), [""; 0]);
}

#[test]
fn a_full_disk() {
    let sandbox = Sandbox::with("fills.c");
    for size in ["32k", "200k", "700k", "3m"] {
        let ran = sandbox.run(&format!(
            "mkdir {size}; unshare -Urm sh -ec 'mount -t tmpfs -o size={size} none {size}
            hetscope record -t pthread -o {size}/t -- ./fills; cp -r {size}/t {size}.trace'"
        ));
        ran.says(0, &["warning:", "events were lost", "No space left"]);
        assert_eq!(ran.stdout, "done\n");
        accounts_for_every_call(&sandbox.report(&format!("{size}.trace")));
    }
}

#[test]
fn a_full_disk_with_node_local_rings() {
    let sandbox = Sandbox::with("fills.c");
    for size in ["100k", "700k", "3m"] {
        let ran = sandbox.ok(&format!(
            "mkdir -p local {size}; unshare -Urm sh -ec 'mount -t tmpfs -o size={size} none {size}
            HETSCOPE_RINGS=local hetscope record -q -t pthread -o {size}/t -- ./fills
            cp -r {size}/t {size}.trace'"
        ));
        let report = sandbox.report(&format!("{size}.trace"));
        let lost = report.number("lost_events");
        assert_eq!(report.number("calls") + lost, 1_600_008);
        ran.says(0, &[&format!("warning: {lost} events were lost")]);
        assert_eq!(sandbox.files("local", "").len(), 0);
    }
}

#[test]
fn a_limit_on_the_size_of_files() {
    let sandbox = Sandbox::with("fills.c");
    // This puts the agent in the cache, which the smallest limits would prevent.
    sandbox.record("pthread", "true");
    for kib in [8, 100, 300, 1000, 3000] {
        let script = format!("ulimit -f {kib}; hetscope record -q -t pthread -o {kib} -- ./fills");

        let ran = sandbox.run(&script);
        ran.says(0, &["warning:", "events were lost", "File too large"]);
        assert_eq!(ran.stdout, "done\n");
        accounts_for_every_call(&sandbox.report(&kib.to_string()));
    }
}
