//! C programs use the installed library, with doubles of the runtime and the command processor.

use std::collections::BTreeSet;

use crate::harness::Sandbox;

const FLAGS: &str = "$(PKG_CONFIG_PATH=p/lib/pkgconfig pkg-config --cflags --libs \
                     hsa-amd-aqlprofile64) -Wall -Wno-unused -Werror";

fn installed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope libraries first; hetscope libraries first; mv first p");
    sandbox
}

fn passes(program: &str) {
    installed().ok(&format!(
        "cc -g -pthread -rdynamic $SRC/aqlprofile/{program}.c {FLAGS}; LD_LIBRARY_PATH=p/lib ./a.out"
    ));
}

#[test]
fn counters_come_back_from_where_they_were_read_on_any_thread() {
    passes("counters");
}

#[test]
fn a_thread_trace_comes_back_and_goes_round_its_buffers() {
    passes("trace");
}

#[test]
fn a_slow_reader_gets_every_streamed_sample() {
    passes("stream");
}

#[test]
fn the_library_exports_what_its_headers_declare() {
    let sandbox = installed();
    let names = |script: &str| -> BTreeSet<String> {
        sandbox.ok(script).stdout.lines().map(String::from).collect()
    };
    let exported = names("nm -D --defined-only -j p/lib/libhsa-amd-aqlprofile64.so");
    let declared = names(r"grep -ohP '\w*aqlprofile_\w+(?=\()' p/include/*.h");
    assert_eq!((exported.len(), &exported), (36, &declared));
    sandbox.ok(&format!(
        "echo '#include <aqlprofile.h>
        int main() {{ aqlprofile_version_t it; return aqlprofile_get_version(&it); }}' > a.cpp
        c++ a.cpp {FLAGS}; LD_LIBRARY_PATH=p/lib ./a.out"
    ));
}
