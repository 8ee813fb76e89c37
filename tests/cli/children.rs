//! Children are followed, however they are started.

use crate::harness::{Report, Sandbox};

fn record(case: &str) -> Report {
    let sandbox = Sandbox::with("children.c");
    sandbox.build("locks.c", "");
    sandbox.record("all", &format!("./children {case}")).1
}

/// Other programs than ours take locks too.
fn own_locks(report: &Report) -> u64 {
    let sites = report.sites("pthread_mutex_lock");
    sites.iter().filter(|(site, _)| site.starts_with("common.h:")).map(|(_, calls)| calls).sum()
}

#[test]
fn fork() {
    Sandbox::with("fork.c").record("pthread", "./fork").1.has_locks(103_230);
    record("forks_from_threads").has_locks(200_040);
    record("fork_handlers").has_locks(16);
}

#[test]
fn forks_that_run_no_handlers() {
    record("raw_forks").has_locks(111_111);
}

#[test]
fn vfork() {
    let report = record("vforks");
    report.has_locks(300_030);
    report.has_calls(&[("dup2", 3), ("close", 3)]);
}

#[test]
fn exec() {
    let sandbox = Sandbox::with("exec.c");
    sandbox.run("hetscope record -o t -- ./exec").says(7, &[]);
    sandbox.whole_report("t").has_locks(11_111);
}

#[test]
fn spawn_system_and_popen() {
    Sandbox::with("spawn.c").record("pthread", "./spawn").1.has_locks(11_112);
}

#[test]
fn an_empty_environment() {
    record("empty_environments").has_locks(111_111);
    Sandbox::with("locks.c").record("pthread", "env -i sh -c 'env -i ./locks 5'").1.has_locks(5);
}

#[test]
fn an_environment_of_the_programs_own_is_kept() {
    assert_eq!(own_locks(&record("own_environment")), 7);
}

#[test]
fn system_and_popen_after_the_environment_is_cleared() {
    assert_eq!(own_locks(&record("shells_after_clearenv")), 1111);
}

#[test]
fn an_existing_preload_is_kept() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.build("plugin_locks.c", "-shared -fPIC");
    sandbox.ok("LD_PRELOAD=$PWD/plugin_locks hetscope record -o t -- ./locks 100");
    sandbox.whole_report("t").has_locks(111);
}

#[test]
fn a_child_in_another_folder() {
    let script = "sh -c 'mkdir a && cd a && ../locks 3 | ../locks 4'";
    Sandbox::with("locks.c").record("pthread", script).1.has_locks(7);
}

#[test]
fn a_recording_inside_another_has_its_own_trace() {
    let sandbox = Sandbox::with("locks.c");
    let script = "sh -c './locks 1; hetscope record -o inner -- ./locks 10'";
    sandbox.record("pthread", script).1.has_locks(1);
    sandbox.whole_report("inner").has_locks(10);
}
