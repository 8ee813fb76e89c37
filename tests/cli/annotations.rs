//! The header and the Fortran module.

use crate::harness::{Sandbox, marked};

pub fn annotated(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope headers include");
    sandbox.build("annotated.c", &format!("-Iinclude {flags}"));
    sandbox
}

#[test]
fn ranges_marks_and_counters() {
    let sandbox = annotated("");
    assert_eq!(sandbox.ok("./annotated ranges").stdout, "done\n");
    let (_, report) = sandbox.record("pthread", "./annotated ranges");
    report.has_calls(&[("step", 4), ("phase 0", 2), ("phase 1", 2), ("checkpoint", 4)]);
    assert_eq!(report.sites("step"), [(marked("annotated.c", "step"), 4)]);
    assert!(report.of("step", "total_ns") - report.of("step", "self_ns") >= 40_000_000);
    assert_eq!(report.counter("residual"), [1.0, 8.0]);
}

#[test]
fn the_header_suits_strict_compilers() {
    let sandbox = annotated("");
    for compiler in ["gcc -x c -std=c89", "g++ -x c++ -std=c++98", "clang-14 -x c -std=c17"] {
        let flags = "-Wall -Wextra -pedantic -Werror -Iinclude -fsyntax-only";
        let ran = sandbox.run(&format!("echo '#include <eztrace.h>' | {compiler} {flags} -"));
        ran.says(0, &[]);
    }
}

#[test]
fn the_fortran_module() {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope headers .; gfortran -std=f2008 -g hetscope.f90 $SRC/annotated.f90");
    assert_eq!(sandbox.ok("./a.out").stdout, "done\n");
    let (_, report) = sandbox.record("pthread", "./a.out");
    report.has_calls(&[("step", 3), ("checkpoint", 3), ("unseen", 0)]);
    assert_eq!(report.counter("cells"), [10.0, 30.0]);
}

#[test]
fn a_pause_leaves_calls_out() {
    let sandbox = annotated("");
    let (_, report) = sandbox.record("pthread", "./annotated pauses");
    report.has_locks(101);
    assert!(report.number("paused_ns") >= 100_000_000);
    sandbox.record_with("--paused", "./annotated pauses").1.has_locks(100);
}

#[test]
fn a_program_that_calls_eztrace_start_begins_paused() {
    annotated("-DEZTRACE").record("pthread", "./annotated starts").1.has_locks(10);
}
