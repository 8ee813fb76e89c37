//! Signal handlers are counted exactly, and `record` stands in for the program.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Signal, kill_process};

use crate::harness::{Ran, Report, Sandbox};

/// Checks that every call of the handlers is in the report.
fn handlers(case: &str) -> (Ran, Report) {
    let sandbox = Sandbox::new();
    // Binding lazily takes more stack than the agent does.
    sandbox.build("handlers.c", "-Wl,-z,now");
    let (ran, report) = sandbox.record("pthread", &format!("./handlers {case}"));
    report.has_calls(&[("sem_post", ran.number("posts"))]);
    (ran, report)
}

#[test]
fn handlers_interrupt_calls() {
    let (_, report) = Sandbox::with("signals.c").record("pthread,posixio", "./signals");
    report.has_locks(500_000);
    report.has_calls(&[("read", 20), ("write", 20), ("sem_post", 2000)]);
}

#[test]
fn handlers_interrupt_each_other() {
    let (ran, report) = handlers("nested");
    report.has_locks(ran.number("locks"));
}

#[test]
fn handlers_on_a_small_stack() {
    assert_eq!(handlers("small_stack").0.number("posts"), 50_000);
}

#[test]
fn handlers_jump_out_from_anywhere() {
    for case in ["jumps", "jumps_from_own_stack"] {
        let (_, report) = handlers(case);
        report.has_locks(1000);
        assert_eq!(report.unfinished(), [""; 0]);
    }
}

#[test]
fn handlers_fork() {
    assert_eq!(handlers("forks_anywhere").0.number("posts"), 100);
}

#[test]
fn the_program_inherits_what_it_would_have() {
    let sandbox = Sandbox::new();
    let show = "grep -E '^(Sig(Blk|Ign)|Umask)' /proc/self/status";
    for start in ["env", "env --block-signal=USR1,TERM --ignore-signal=PIPE,CHLD,INT,HUP"] {
        let traced = sandbox.ok(&format!("{start} hetscope record -- {show}"));
        assert_eq!(traced.stdout, sandbox.ok(&format!("{start} {show}")).stdout);
    }
}

#[test]
fn input_output_and_status_pass_through() {
    let ran = Sandbox::new().run("echo text | hetscope record -q -- sh -c 'cat; exit 42'");
    assert_eq!((ran.status.code(), &*ran.stdout, &*ran.stderr), (Some(42), "text\n", ""));
}

#[test]
fn record_dies_of_the_programs_signal() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run("exec hetscope record -o t -- sh -c 'kill -USR2 $$'");
    assert_eq!(ran.status.signal(), Some(Signal::USR2.as_raw()));
    assert_eq!(sandbox.report("t").0["signal"], Signal::USR2.as_raw());
}

#[test]
fn a_signal_to_record_reaches_the_program() {
    let sandbox = Sandbox::new();
    let script = "trap \"exit 5\" USR1; echo ready; while :; do sleep 0.05; done";
    let running = sandbox.start(&format!("exec hetscope record -- sh -c '{script}'"));
    running.wait_for("ready");
    kill_process(running.pid(), Signal::USR1).unwrap();
    running.finish().says(5, &[]);
}
