//! Sampled code has the names of its source, whatever becomes of its file.

use crate::harness::{FRAMES, RECORD, Sandbox};

const PLAIN: &str = "_start;*;main;aligned;leaf";

#[test]
fn cpp() {
    let stacks = Sandbox::with_frames("burn_names.cpp").sample("./burn_names");
    stacks.has("_start;*;main;*;solver::Grid<int>::relax", 200);
}

#[test]
fn rust() {
    let sandbox = Sandbox::new();
    // The compiler that built this test, since the sandbox has a bare environment.
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    sandbox.ok(&format!("'{}' -O -g \"$SRC/burn_names.rs\"", rustc.display()));
    let stacks = sandbox.sample("./burn_names");
    let named = |stack: &str| {
        stack.replace(['<', '>'], "").contains("burn_names::main;burn_names::solver::Grid::relax")
    };
    let count: u64 = stacks.0.iter().filter(|it| named(&it.0)).map(|it| it.1).sum();
    assert!(count > 5 && count * 10 > stacks.count("burn_names;_start") * 7, "{stacks:#?}");
}

#[test]
fn fortran() {
    let sandbox = Sandbox::new();
    for debug in ["-g", ""] {
        sandbox.ok(&format!("gfortran -O2 {debug} {FRAMES} -fno-inline \"$SRC/burn_names.f90\""));
        sandbox.sample("./a.out").has("_start;*;main;*;heat::relax", 200);
    }
}

#[test]
fn a_separate_debug_file_and_none() {
    let sandbox = Sandbox::with_frames("stacks.c");
    sandbox.ok("objcopy --only-keep-debug stacks stacks.debug
        objcopy --strip-all --add-gnu-debuglink=stacks.debug stacks");
    sandbox.sample("./stacks inlines").has("_start;*;main;inlines;outer;inner", 200);
    sandbox.ok("rm stacks.debug");
    sandbox.sample("./stacks plain").has("stacks;[stacks];*;[stacks];[stacks];[stacks]", 200);
}

#[test]
fn a_trace_that_is_moved_while_its_program_is_gone() {
    let sandbox = Sandbox::with_frames("stacks.c");
    sandbox.sample("sh -c './stacks plain; rm stacks'");
    sandbox.ok("mv t moved");
    sandbox.stacks("moved").has(PLAIN, 200);
    sandbox.whole_report("moved");
}

#[test]
fn a_program_that_is_rebuilt_between_two_runs() {
    let sandbox = Sandbox::with_frames("stacks.c");
    sandbox.build("stacks.c", &format!("{FRAMES} -Dleaf=twig -O1 -o next"));
    let stacks = sandbox.sample("sh -c './stacks plain; mv next stacks; ./stacks plain'");
    stacks.has(PLAIN, 200);
    stacks.has("_start;*;main;aligned;twig", 200);
}

fn with_plugins() -> Sandbox {
    let sandbox = Sandbox::with_frames("burn_host.c");
    for (name, room) in [("first", 8), ("second", 4000)] {
        let flags = format!("{FRAMES} -shared -fPIC -DNAME={name} -DROOM={room} -o {name}.so");
        sandbox.build("burn_plugin.c", &flags);
    }
    sandbox
}

#[test]
fn a_library_that_takes_the_place_of_another() {
    let sandbox = with_plugins();
    sandbox.build("no_perf.c", "");
    for wrapper in ["", "./no_perf"] {
        let loads = "'ln -f first.so plugin.so' 'ln -f second.so plugin.so'";
        sandbox.ok(&format!("{wrapper} {RECORD} -- ./burn_host {loads}"));
        let stacks = sandbox.stacks("t");
        stacks.has("_start;*;main;work;first", 200);
        stacks.has("_start;*;main;work;second", 200);
    }
}

#[test]
fn a_file_that_is_overwritten_in_place_gives_no_wrong_names() {
    let sandbox = with_plugins();
    let loads = "'cp first.so plugin.so' 'cp second.so plugin.so' 'touch plugin.so'";
    sandbox.ok(&format!("{RECORD} -- ./burn_host {loads}")).warns(&["plugin.so has changed"]);
    let stacks = sandbox.stacks("t");
    stacks.has("_start;*;main;work;second", 400);
    stacks.has("[plugin.so]", 200);

    // Its last samples are read when the file is empty.
    sandbox.ok(&format!("{RECORD} -- sh -c './burn_host true; : > plugin.so; : > burn_host'"));
    sandbox.stacks("t").has("burn_host", 200);
}
