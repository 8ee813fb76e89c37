//! A site is the user's own line.

use crate::harness::{Report, Sandbox, marked, wait_until};

#[track_caller]
fn has_users_lines(report: &Report) {
    for (function, marker, calls) in [
        ("pthread_mutex_lock", "guard", 70),
        ("malloc", "new", 50),
        ("write", "stream", 30),
        ("malloc", "vector", 1),
        ("pthread_create", "thread", 1),
        ("pthread_join", "join", 1),
    ] {
        let sites = report.sites(function);
        assert!(sites.contains(&(marked("sites.cpp", marker), calls)), "{marker}: {sites:?}");
    }
}

fn built(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("sites.cpp", flags);
    sandbox
}

#[test]
fn under_the_standard_library() {
    for flags in ["-O0", "-O2", "-O2 -fno-pie -no-pie", "-O1 -fno-inline -fno-plt -gdwarf-4 -gz"] {
        has_users_lines(&built(flags).record("all", "./sites").1);
    }
}

#[test]
fn from_a_separate_debug_file() {
    for level in ["-O2", "-O0"] {
        let sandbox = built(level);
        sandbox.ok("objcopy --only-keep-debug sites sites.debug
            objcopy --strip-all --add-gnu-debuglink=sites.debug sites");
        has_users_lines(&sandbox.record("all", "./sites").1);
    }
}

#[test]
fn without_debug_information_the_function_and_library() {
    for flags in ["-O2 -g0", "-O0 -g0"] {
        let (_, report) = built(flags).record("pthread", "./sites");
        assert_eq!(report.sites("pthread_mutex_lock"), [("guarded (sites)".into(), 70)]);
    }
}

#[test]
fn without_symbols_an_offset() {
    let (_, report) = built("-s").record("pthread", "./sites");
    assert!(report.sites("pthread_mutex_lock")[0].0.starts_with("sites+0x"));
}

#[test]
fn after_the_program_is_rebuilt_or_deleted_and_the_trace_moved() {
    let sandbox = built("");
    sandbox.record("all", "./sites");
    sandbox.build("locks.c", "-o sites");
    has_users_lines(&sandbox.whole_report("t"));
    sandbox.ok("rm sites; mv t 'moved trace'");
    has_users_lines(&sandbox.whole_report("'moved trace'"));
}

#[test]
fn when_the_program_is_rebuilt_during_the_run() {
    let sandbox = Sandbox::with("endless.c");
    let running = sandbox.start("exec hetscope record -o t -- ./endless pauses");
    running.announced();
    // The recorder has to have seen the process, which it notes in the ring.
    let ring = sandbox.files("t", ".ring").remove(0);
    let seen = || hetscope_trace::read::ring_end(&std::fs::File::open(&ring).unwrap()).unwrap();
    wait_until("it is seen", || seen().seen_unix_ns != 0);
    sandbox.build("locks.c", "-o endless");
    // A report cannot name the sites yet, and must not take names from the new file.
    assert!(sandbox.report("t").warnings().contains("has changed since it was run"));
    sandbox.ok("touch go");
    running.finish().says(0, &[]);
    let sites = sandbox.whole_report("t").sites("pthread_mutex_lock");
    assert!(matches!(&sites[..], [(site, 200_000)] if site.starts_with("common.h:")), "{sites:?}");
}

#[test]
fn when_the_program_is_deleted_at_once() {
    let (_, report) = Sandbox::with("hostile.c").record("pthread", "./hostile deletes_itself");
    assert!(report.sites("pthread_mutex_lock")[0].0.starts_with("common.h:"));
}

#[test]
fn another_library_at_the_same_address() {
    let sandbox = Sandbox::with("plugin_pair.c");
    sandbox.build("plugin_pair.c", "-shared -fPIC -DFIRST -o first.so");
    sandbox.build("plugin_pair.c", "-shared -fPIC -DSECOND -o second.so");
    let sites = sandbox.record("pthread", "./plugin_pair").1.sites("pthread_mutex_lock");
    let site = |marker| marked("plugin_pair.c", marker);
    assert_eq!(sites[1..], [(site("first"), 5), (site("second"), 4)]);
}
