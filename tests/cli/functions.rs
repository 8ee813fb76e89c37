//! The program's own functions: by name, from a template, and from the compiler's instrumentation.

use std::fs;

use crate::harness::{FRAMES, RECORD, Report, Sandbox, marked};

fn own(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("own_library.c", "-shared -fPIC -DNAME=own_shared -o libown.so");
    sandbox.build("own.cpp", &format!("-rdynamic ./libown.so {flags}"));
    sandbox
}

fn record(sandbox: &Sandbox, case: &str) -> Report {
    sandbox.record_with("--function 'own_*'", &format!("./own {case}")).1
}

/// A call that was left must not last until the program's end, which is 300 ms later.
#[track_caller]
fn has_left_calls(report: &Report, [throws, jumps]: [&str; 2]) {
    assert_eq!([throws, jumps].map(|name| report.calls(name)), [15, 15]);
    assert!([throws, jumps].iter().all(|name| report.of(name, "total_ns") < 250_000_000));
}

#[test]
fn functions_are_traced_however_they_were_built() {
    for flags in ["", "-O0", "-no-pie -fno-pie", "-fcf-protection -fno-plt -Wl,-z,now,-z,relro"] {
        println!("{flags}");
        let (_, report) = own(flags).record_with("--function 'own_*,Grid::step'", "./own calls");
        report.has_calls(&[("own_leaf", 14), ("own_tail", 4), ("own_deep", 3001)]);
        report.has_calls(&[("Grid::step", 4), ("own_shared", 4), ("own_hidden", 4)]);
        assert!(report.sites("own_leaf").contains(&(marked("own.cpp", "leaf"), 10)));
        // A recursion's time counts once.
        assert!(
            (100_000_000..report.number("duration_ns"))
                .contains(&report.of("own_deep", "total_ns"))
        );
    }
}

#[test]
fn arguments_results_and_errno_pass_unchanged() {
    for flags in ["", "-fno-plt"] {
        let report = record(&own(flags), "arguments");
        for name in ["own_many", "own_variadic", "own_large", "own_extended", "own_errno"] {
            report.has_calls(&[(name, 50_000)]);
        }
    }
}

#[test]
fn exceptions_jumps_and_thread_exits_leave_traced_functions() {
    let report = record(&own(""), "leaves");
    has_left_calls(&report, ["own_throws", "own_jumps"]);
    assert_eq!([report.calls("own_leaf"), report.calls("own_exits")], [3, 1]);
}

#[test]
fn backtraces_pass_through_traced_functions() {
    let sandbox = own("");
    record(&sandbox, "frames").has_calls(&[("own_frames", 1)]);
    let debugger =
        "gdb -batch -ex 'set breakpoint pending on' -ex 'break backtrace' -ex run -ex bt";
    let ran = sandbox
        .ok(&format!("hetscope record -q --function own_frames -- {debugger} --args ./own frames"));
    assert!(ran.stdout.contains(" in own_frames ") && ran.stdout.contains(" main ("), "{ran}");
}

#[test]
fn samples_pass_through_traced_functions() {
    let sandbox = own(FRAMES);
    sandbox.ok(&format!("{RECORD} --function own_burns -- ./own own_burns"));
    let stacks = sandbox.stacks("t");
    let count = stacks.count("own_burns");
    assert!(count > 10 && stacks.count("main;own_burns") == count, "{stacks:#?}");
}

#[test]
fn a_child_returns_from_the_function_that_forked() {
    record(&own(""), "forks").has_calls(&[("own_forks", 1), ("own_leaf", 2)]);
}

#[test]
fn a_library_is_patched_each_time_that_it_is_loaded() {
    let sandbox = own("");
    sandbox.build("own_library.c", "-shared -fPIC -DNAME=own_late -o late.so");
    record(&sandbox, "loaded").has_calls(&[("own_late", 3), ("own_hidden", 3)]);
}

#[test]
fn what_cannot_be_patched_is_named_and_left_alone() {
    let sandbox = own("");
    let ran = sandbox.ok("hetscope record -q -o t --function 'odd_*,own_leaf,absent' -- ./own odd");
    ran.warns(&["cannot patch `odd_short`", "cannot patch `odd_loop`"]);
    let report = sandbox.report("t");
    assert!(report.warnings().contains("no call of `odd_*`, `absent` was recorded"));
    report.has_calls(&[("odd_short", 0), ("odd_loop", 0), ("own_leaf", 1)]);
}

#[test]
fn a_template_records_arguments_and_acts() {
    let sandbox = own("");
    let template = "BEGIN_MODULE\nNAME own\n\
        double own_many(int a, int b, int c, int d, int e, int f, int g, double x)\n\
        BEGIN\nSET_VAR(\"g\", g)\nADD_VAR(\"x\", x)\nRECORD_STATE(\"busy\")\nEVENT(\"done\")\nEND\nEND_MODULE\n";
    fs::write(sandbox.path("own.tpl"), template).unwrap();
    let (_, report) = sandbox.record_with("--template own.tpl", "./own templated");
    report.has_calls(&[("own_many", 3), ("busy", 3), ("done", 3)]);
    assert_eq!([report.counter("g"), report.counter("x")], [[10.0, 12.0], [0.5, 1.5]]);
    let events = sandbox.ok("hetscope export --format otf2 -o o t; otf2-print o/*.otf2").stdout;
    assert!(
        ["INT64; -1)", "INT64; 12)", "DOUBLE; 0.5"].iter().all(|it| events.contains(it)),
        "{events}"
    );

    fs::write(sandbox.path("own.tpl"), "int f()\nBEGIN\nJUMP\nEND").unwrap();
    let ran = sandbox.run("hetscope record --template own.tpl -- true");
    ran.says(2, &["own.tpl, line 3: unknown action"]);
}

#[test]
fn instrumented_functions_need_no_flag() {
    for compiler in ["gcc", "clang-14"] {
        let sandbox = Sandbox::new();
        sandbox.compile(compiler, "instrumented.c", "-finstrument-functions");
        let (_, report) = sandbox.record_with("", "./instrumented");
        report.has_calls(&[("main", 1), ("fib", 21_891 + 1973), ("descend", 5001), ("worker", 1)]);
    }
}

#[test]
fn instrumented_functions_are_left_by_exceptions_and_jumps() {
    for compiler in ["g++", "clang++-14 -w"] {
        let sandbox = own("");
        sandbox.compile(compiler, "own.cpp", "./libown.so -finstrument-functions");
        let (_, report) = sandbox.record("compiler", "./own leaves");
        has_left_calls(&report, ["own_throws", "own_jumps"]);
    }
}
