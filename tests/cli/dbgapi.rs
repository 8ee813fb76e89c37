//! The C library, driven by a client of its own that is another process than the simulator.

use crate::harness::{CLANG, HIP_TARGETS, Sandbox};

fn client(target: &str, task: &str) -> String {
    let sandbox = Sandbox::new();
    let script = format!(
        "hetscope libraries prefix >&2; flags=$(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs amd-dbgapi)
         cc -g -Wall -Werror $SRC/debug/client.c $SRC/debug/ring.c -o client $flags -Wl,-rpath,$PWD/prefix/lib -lhsa-runtime64
         {CLANG} -mcpu={target} -mcode-object-version=4 -O1 $SRC/debug/spin.cl -o k.co
         hetscope sim --gpu {target} --max-instructions 0 -- ./client {task}"
    );
    sandbox.ok(&script).stdout
}

#[test]
fn a_waves_packet_is_known_at_every_position_of_a_full_ring() {
    HIP_TARGETS
        .iter()
        .for_each(|target| assert_eq!(client(target, "ring"), "130 packets found in 64 slots\n"));
}

#[test]
fn waves_are_stopped_changed_stepped_and_watched() {
    HIP_TARGETS.iter().for_each(|target| assert_eq!(client(target, "control"), "controlled\n"));
}

#[test]
fn a_core_file_has_the_waves_as_they_were() {
    HIP_TARGETS
        .iter()
        .for_each(|target| assert_eq!(client(target, "core"), "the same in the core\n"));
}

#[test]
fn only_a_tracer_may_attach() {
    assert_eq!(client("gfx90a", "stranger"), "refused\n");
}

#[test]
fn the_library_exports_what_the_header_declares_with_versions() {
    let ran =
        Sandbox::new().ok("hetscope libraries .; readelf -Wd --dyn-syms lib/librocm-dbgapi.so.0");
    let exports = ran
        .stdout
        .lines()
        .filter(|it| it.contains(" FUNC ") && !it.contains(" UND "))
        .filter_map(|it| it.rsplit(' ').next());
    let mut exports = Vec::from_iter(exports.map(|it| it.split_once("@@AMD_DBGAPI_0.").unwrap().0));
    let header = include_str!("../../include/amd-dbgapi.h");
    let declared = header
        .lines()
        .filter(|it| !it.starts_with([' ', '#', '/']))
        .filter_map(|it| it.split_once('(')?.0.rsplit([' ', '*']).next());
    let mut declared = Vec::from_iter(declared.filter(|it| it.starts_with("amd_dbgapi_")));
    exports.sort_unstable();
    declared.sort_unstable();
    assert_eq!((exports.len(), exports), (67, declared));
    assert!(ran.stdout.contains("soname: [librocm-dbgapi.so.0]"));
}
