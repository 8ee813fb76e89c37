//! What cannot be done gets a message that says why, and what to do.

use crate::harness::{Mpi, Sandbox};

#[test]
fn an_earlier_trace_is_replaced_only_when_asked() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.ok("hetscope record -o t -- ./locks 1; touch t/notes.log");
    sandbox.run("hetscope record -o t -- touch ran").says(125, &["error:", "earlier", "--force"]);
    assert!(!sandbox.path("ran").exists());
    sandbox.whole_report("t").has_locks(1);
    sandbox.record("pthread", "./locks 2").1.has_locks(2);
    assert!(sandbox.path("t/notes.log").exists());
}

#[test]
fn default_names_count_up_and_report_takes_the_newest() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.ok("hetscope record -- ./locks 1; hetscope record -- ./locks 2");
    sandbox.whole_report("locks.trace").has_locks(1);
    sandbox.whole_report("locks-2.trace").has_locks(2);
    sandbox.whole_report("").has_locks(2);
}

#[test]
fn a_foreign_folder_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir a b c; echo mine | tee a/data b/trace.json c/members file");
    for path in ["a", "b", "c", "file"] {
        let ran = sandbox.run(&format!("hetscope record --force -o {path} -- true"));
        ran.says(125, &["error:", "is not a trace", "-o"]);
    }
    assert_eq!(sandbox.ok("cat a/* b/* c/* file").stdout, "mine\n".repeat(4));
    sandbox.run("hetscope report a").says(2, &["error:", "is not a trace"]);
    sandbox.run("hetscope report").says(2, &["error:", "no trace here"]);
}

#[test]
fn a_static_program_however_it_is_started() {
    let sandbox = Sandbox::new();
    sandbox.build("locks.c", "-static");
    let [open_mpi, mpich] =
        [Mpi::OpenMpi, Mpi::Mpich].map(|mpi| format!("{} ./locks 1", mpi.run(2)));
    for command in [
        "./locks 1",
        "sh -c './locks 1; :'",
        "sh -c 'mkdir -p a; cd a; ../locks 1'",
        "sh -c 'mkdir -p b; cp locks b/own; env PATH=$PWD/b own 1'",
        &open_mpi,
        &mpich,
    ] {
        let ran = sandbox.run(&format!("hetscope record -- {command}"));
        ran.says(0, &["warning:", "without -static"]);
        assert_eq!(ran.stderr.matches("statically linked").count(), 1, "{ran}");
    }
}

#[test]
fn a_program_that_changes_its_rights() {
    // Debian's is setgid to a group that is not even root's.
    for command in ["chage --help", "sh -c 'chage --help'"] {
        let ran = Sandbox::new().run(&format!("hetscope record -- {command}"));
        ran.says(0, &["warning:", "chage is setuid, setgid", "plain copy"]);
    }
}

#[test]
fn an_unknown_module() {
    let ran = Sandbox::new().run("hetscope record -t pthread,treads -- true");
    ran.says(2, &["error:", "unknown module `treads`", "posixio"]);
}

#[test]
fn a_program_that_cannot_start_leaves_no_trace() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.run("hetscope record -- ./missing").says(127, &["error:", "no such program"]);
    sandbox.run("hetscope record -- locks").says(127, &["put `./` before it"]);
    sandbox.run("chmod -x locks; hetscope record -- ./locks").says(126, &["Permission denied"]);
    assert_eq!(sandbox.files("", ".trace").len(), 0);
    sandbox.run("mkdir mine; hetscope record -o mine -- ./locks").says(126, &[]);
    assert_eq!(sandbox.files("mine", "").len(), 0);
}
