//! Counts are exact, and the program is undisturbed, whatever it does within one process.

use crate::harness::{Report, Sandbox};

fn record(source: &str, modules: &str) -> Report {
    let (name, _) = source.split_once('.').unwrap();
    Sandbox::with(source).record(modules, &format!("./{name}")).1
}

fn hostile(case: &str, modules: &str) -> Report {
    let (ran, report) = Sandbox::with("hostile.c").record(modules, &format!("./hostile {case}"));
    assert_eq!(ran.stdout, "done\n");
    report
}

#[test]
fn threads() {
    let report = record("threads.c", "pthread");
    report.has_locks(200_000);
    report.has_calls(&[("pthread_barrier_wait", 4), ("pthread_create", 4), ("pthread_join", 4)]);
}

#[test]
fn thousands_of_short_threads_share_one_file() {
    let sandbox = Sandbox::with("short_threads.c");
    let (_, report) = sandbox.record("all", "./short_threads");
    report.has_calls(&[("pthread_mutex_lock", 6000), ("pthread_create", 2000)]);
    assert_eq!(sandbox.files("t", "").len() - sandbox.files("t", ".monitor").len(), 2);
}

#[test]
fn both_versions_of_conditions() {
    record("versions.c", "pthread").has_calls(&[
        ("pthread_cond_wait", 399),
        ("pthread_cond_signal", 400),
        ("pthread_cond_timedwait", 1),
        ("pthread_cond_broadcast", 37),
    ]);
}

#[test]
fn constructors_and_destructors() {
    let sandbox = Sandbox::new();
    sandbox.build("lifetime_lib.c", "-shared -fPIC -o liblifetime.so");
    sandbox.build("lifetime.cpp", "-Wl,--no-as-needed ./liblifetime.so");
    for modules in ["pthread", "all"] {
        sandbox.record(modules, "./lifetime").1.has_locks(511);
    }
}

#[test]
fn a_library_loaded_and_unloaded() {
    let sandbox = Sandbox::with("plugin_host.c");
    sandbox.build("plugin_locks.c", "-shared -fPIC");
    sandbox.record("all", "./plugin_host ./plugin_locks 3").1.has_locks(333);
}

#[test]
fn exceptions_jumps_and_cancellation() {
    let (ran, report) = Sandbox::with("unwind.cpp").record("all", "./unwind");
    assert!(ran.stdout.contains("caught=2000 jumped=2000 cleaned=5"), "{ran}");
    report.has_calls(&[("fread", 2000), ("fclose", 2000), ("write", 2000), ("sem_wait", 5)]);
}

#[test]
fn cancellation_runs_cleanup_handlers() {
    let report = hostile("cancels", "pthread");
    report.has_locks(100);
    report.has_calls(&[("pthread_cond_wait", 100), ("pthread_join", 100)]);
}

#[test]
fn asynchronous_cancellation() {
    hostile("cancels_anywhere", "pthread").has_calls(&[("pthread_join", 100)]);
}

#[test]
fn files_and_memory_by_module() {
    let sandbox = Sandbox::new();
    sandbox.build("files_and_memory.c", "-fno-builtin");
    let (_, report) = sandbox.record("posixio,stdio,memory", "./files_and_memory");
    report.has_calls(&[("open", 1), ("pwrite", 300), ("pread", 200), ("fsync", 1), ("fread", 150)]);
    report.has_calls(&[("fwrite", 50), ("posix_memalign", 400), ("aligned_alloc", 40)]);

    sandbox.ok("hetscope record --sample off -o usual -- ./files_and_memory");
    sandbox.whole_report("usual").has_calls(&[("pread", 200), ("fread", 0), ("aligned_alloc", 0)]);
}

#[test]
fn renamed_and_variadic_functions_count_as_written() {
    let sandbox = Sandbox::new();
    for flags in ["-O0", "-D_FORTIFY_SOURCE=2", "-D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64"] {
        sandbox.build("aliases.c", flags);
        let (ran, report) = sandbox.record("posixio,stdio", "./aliases");
        assert_eq!(ran.stdout, "1 2 3 4 5 6 7 eight 9.5\n0.5 1 2 3 4 5 6 7 8 9 10\n");
        report.has_calls(&[("open", 2), ("openat", 1), ("read", 1), ("pread", 1), ("pwrite", 1)]);
        report.has_calls(&[("lseek", 1), ("fopen", 1), ("fread", 1), ("fread_unlocked", 1)]);
        report.has_calls(&[("fgets", 1), ("printf", 1), ("fprintf", 1)]);
    }
}

#[test]
fn errno_is_untouched() {
    record("errno.c", "pthread,posixio").has_calls(&[("sem_trywait", 200_000), ("pread", 200_000)]);
}

#[test]
fn the_loaders_error_is_untouched() {
    hostile("loader_errors", "all").has_locks(100_000);
}

#[test]
fn a_bad_pointer_is_an_error_and_no_crash() {
    hostile("bad_pointers", "all").has_calls(&[("open", 1)]);
}

#[test]
fn small_stacks() {
    hostile("tiny_stacks", "all").has_locks(100_000);
    hostile("coroutines", "all").has_locks(100_000);
}

#[test]
fn threads_outlive_main() {
    let report = hostile("main_exits_first", "pthread");
    report.has_locks(200_000);
    assert!(report.sites("pthread_mutex_lock")[0].0.starts_with("common.h:"));
}

#[test]
fn every_descriptor_closed() {
    record("close_all.c", "pthread").has_locks(601_000);
    hostile("closes_in_a_loop", "pthread").has_locks(300_000);
}

#[test]
fn every_descriptor_in_use() {
    hostile("no_descriptors", "pthread").has_locks(300_000);
}

/// Root becomes another user, and anyone can take a new root folder in a namespace.
fn ways_to_lose_rights() -> &'static [&'static str] {
    if rustix::process::geteuid().is_root() { &["unshare -Ur", ""] } else { &["unshare -Ur"] }
}

#[test]
fn rights_dropped_before_the_first_call() {
    for way in ways_to_lose_rights() {
        let sandbox = Sandbox::with("hostile.c");
        sandbox.record("pthread", &format!("{way} ./hostile drops_rights")).1.has_locks(200_000);
    }
}

#[test]
fn a_child_with_no_right_to_the_trace_counts_its_calls_as_lost() {
    for way in ways_to_lose_rights() {
        let sandbox = Sandbox::with("hostile.c");
        let script =
            format!("hetscope record -t pthread -o t -- {way} ./hostile forks_without_rights");
        sandbox.run(&script).says(0, &["warning: 200000 events were lost"]);
    }
}

#[test]
fn address_sanitizer() {
    let sandbox = Sandbox::new();
    sandbox.build("threads.c", "-fsanitize=address");
    for start in ["", "env -i", "env ASAN_OPTIONS=detect_leaks=0"] {
        let (_, report) = sandbox.record("all", &format!("{start} ./threads"));
        report.has_calls(&[("pthread_barrier_wait", 4), ("pthread_join", 4)]);
    }
}

#[test]
fn thread_sanitizer() {
    let sandbox = Sandbox::new();
    sandbox.build("threads.c", "-fsanitize=thread");
    // Its memory layout fails by itself under newer kernels' randomisation.
    sandbox.record("pthread,posixio", "setarch -R ./threads").1.has_locks(200_000);
}

#[test]
fn either_clock_tells_the_time() {
    let sandbox = Sandbox::new();
    for clock in ["", "monotonic"] {
        let started = std::time::Instant::now();
        let program = "sh -c 'sleep 0.3; :'";
        sandbox.ok(&format!("HETSCOPE_CLOCK={clock} hetscope record --force -o t -- {program}"));
        let elapsed = started.elapsed().as_nanos() as u64;
        let duration = sandbox.whole_report("t").number("duration_ns");
        assert!((299_000_000..elapsed).contains(&duration), "{duration} of {elapsed} ns");
    }
}
