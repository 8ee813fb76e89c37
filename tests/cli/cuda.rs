//! The `cuda` module, on doubles of the driver, the runtime and CUPTI that use NVIDIA's headers.

use hetscope_trace::definition::TrackKind;
use hetscope_trace::read::Trace;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::harness::{Ran, Report, Sandbox, marked, wait_until};

const HEADERS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda");
const STATIC: &str = "@cuda.flags runtime/static.o -l:libcuda.so.1";
/// Reading two clocks together takes some time on a loaded machine.
const SLACK_NS: u64 = 2000;

fn sandbox(version: u32, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("\"$SRC/cuda_double/double.sh\" {version} '{HEADERS}'"));
    sandbox.build("cuda.cpp", flags);
    sandbox
}

fn record(sandbox: &Sandbox, variables: &str, case: &str) -> (Ran, Report) {
    let ran = sandbox.ok(&format!("{variables} hetscope record --force -o t -- ./cuda {case}"));
    (ran, sandbox.report("t"))
}

const FOUND: &str = "LD_LIBRARY_PATH=cupti";

fn at(marker: &str) -> String {
    marked("cuda.cpp", marker)
}

#[track_caller]
fn has_everything(sandbox: &Sandbox, variables: &str) {
    let (ran, report) = sandbox.record("cuda,pthread", &format!("env {variables} ./cuda all"));
    assert_eq!(
        report.lines(
            "kernels",
            &["launches", "grid", "block", "registers", "shared_bytes", "is_communication"]
        ),
        [
            format!(
                "ncclDevKernel_AllReduce_(void*) at {}: 1 [1,1,1] [1,1,1] 96 0 true",
                at("launch")
            ),
            format!("scale(float*, int) at {}: 100 [4,3,2] [32,2,1] 40 1536 false", at("scale")),
            format!("slow at {}: 1 [1,1,1] [1,1,1] 8 0 false", at("launch")),
            format!("step at {}: 10 [1,1,1] [1,1,1] 16 0 false", at("graph")),
        ]
    );
    for (name, ns) in [("scale(float*, int)", 3_000_000), ("slow", 200_000_000)] {
        let total = report.kernel(name)["total_ns"].as_u64().unwrap();
        assert!(total.abs_diff(ns) < ns / 100, "{name}: {total}");
    }
    for (name, moved) in [
        ("copy to device", [2, 1024]),
        ("fill", [6, 2000]),
        ("copy on device", [1, 3000]),
        ("copy to host", [1, 4000]),
        ("copy on host", [1, 5000]),
    ] {
        assert_eq!(report.moved(name), moved, "{name}");
    }
    let peer = format!("copy to peer at {}: 6000", at("peer"));
    assert!(report.lines("transfers", &["bytes"]).contains(&peer));
    assert_eq!(
        report.lines("failed_calls", &["error"]),
        [
            format!("cudaLaunchKernel at {}: cudaErrorInvalidConfiguration", at("too wide")),
            format!("cudaMalloc at {}: cudaErrorMemoryAllocation", at("too much")),
        ]
    );
    report.has_calls(&[
        ("cudaLaunchKernel", 103),
        ("cudaStreamQuery", ran.number("polls")),
        // The runtime's calls of the driver, its locks, and the agent's own calls.
        ("cuLaunchKernel", 0),
        ("cuDeviceGetName", 0),
        ("pthread_create", 0),
    ]);
    assert!(report.calls("pthread_mutex_lock") <= 1);
    assert_eq!(report.sites("cuMemcpyHtoDAsync"), [(at("driver"), 1)]);
    assert_eq!(report.sites("cudaDeviceSynchronize"), [(at("wait"), 1)]);
    assert_eq!(sandbox.has_causal_order("cudaDeviceSynchronize", SLACK_NS), 20);
    assert_eq!(report.lines("devices", &["device"]), ["Double 0 at : 0", "Double 1 at : 1"]);
    let trace = Trace::open(&sandbox.path("t")).unwrap();
    let mut devices = trace.processes.iter().filter_map(|it| it.definitions.devices.get(&1));
    assert_eq!(devices.next().unwrap().bus, "0000:cb:00.0");
}

#[test]
fn cuda_12_with_a_static_runtime() {
    has_everything(&sandbox(12, &format!("{STATIC} -O0")), FOUND);
}

#[test]
fn cuda_13_with_a_static_runtime() {
    let sandbox = sandbox(13, STATIC);
    has_everything(&sandbox, FOUND);
    has_everything(&sandbox, &format!("{FOUND} DOUBLE_OWN_IDS=1"));
}

#[test]
fn cupti_is_found_in_pythons_wheels() {
    for (version, runtime, cupti) in [(12, "cuda_runtime", "cuda_cupti"), (13, "cu13", "cu13")] {
        let link = format!("runtime/libcudart.so.{version} -Wl,-rpath,$PWD/nvidia/{runtime}/lib");
        let sandbox = sandbox(version, &format!("@cuda.flags {link} -l:libcuda.so.1"));
        sandbox.ok(&format!(
            "mkdir -p nvidia/{{{runtime},{cupti}}}/lib
             mv runtime/lib* nvidia/{runtime}/lib; mv cupti/lib* nvidia/{cupti}/lib"
        ));
        has_everything(&sandbox, "");
    }
}

#[test]
fn cupti_is_found_in_a_toolkit_or_costs_one_warning() {
    let sandbox = sandbox(13, STATIC);
    sandbox.ok("mkdir -p kit/extras/CUPTI; cp -r cupti kit/extras/CUPTI/lib64");
    for variables in ["CUDA_HOME=kit", "HETSCOPE_CUPTI=cupti/libcupti.so.13"] {
        let (ran, report) = record(&sandbox, variables, "ten");
        ran.warns(&[]);
        assert_eq!(report.kernel("step")["launches"], 10);
        let doctor = sandbox.ok(&format!("{variables} LD_LIBRARY_PATH=driver hetscope doctor"));
        assert!(doctor.stdout.contains("yes  CUDA"), "{doctor}");
    }
    // A program with a new environment is followed.
    let (_, report) = sandbox.record("cuda", &format!("env -i {FOUND} ./cuda ten"));
    assert_eq!(report.kernel("step")["launches"], 10);

    record(&sandbox, "HETSCOPE_CUPTI=absent", "ten").0.warns(&["cannot load"]);
    record(&sandbox, "HETSCOPE_CUPTI=driver/libcuda.so.1", "ten").0.warns(&["no cuptiSubscribe"]);
    record(&sandbox, &format!("{FOUND} DOUBLE_REFUSE=14"), "ten").0.warns(&["with error 14"]);
    // A machine with a toolkit has one that the agent would find.
    if !sandbox.ok("LD_LIBRARY_PATH=driver hetscope doctor").stdout.contains("yes  CUDA") {
        record(&sandbox, "", "ten").0.warns(&["no CUPTI"]);
    }
    sandbox.ok("hetscope record -o none -- true").warns(&[]);
    sandbox.ok("hetscope record -o off -t pthread -- ./cuda ten").warns(&[]);
    sandbox
        .ok("CUDA_INJECTION64_PATH=other.so hetscope record -o other -- true")
        .warns(&["another tool"]);
}

#[test]
fn threads_with_more_streams_than_the_ring_has_slots() {
    let sandbox = sandbox(12, STATIC);
    let (_, report) = sandbox.record("cuda", &format!("env {FOUND} ./cuda threads"));
    assert_eq!(report.kernel("step")["launches"], 30_000);
    assert_eq!(sandbox.has_causal_order("cudaDeviceSynchronize", SLACK_NS), 399);
}

#[test]
fn ranges_nest_or_have_their_own_tracks() {
    for version in [12, 13] {
        let sandbox = sandbox(version, STATIC);
        let (ran, report) = sandbox.record("cuda", &format!("env {FOUND} ./cuda ranges"));
        assert_eq!(ran.stdout, sandbox.ok("./cuda ranges").stdout);
        report.has_calls(&[("outer", 1), ("first", 1), ("zwölf", 1), ("mark", 1)]);
        assert_eq!(report.sites("registered"), [(at("push"), 3)]);
        assert_eq!(report.sites("first"), [(at("start"), 1)]);
        let events = sandbox.device_events();
        let event = |name| events.iter().find(|event| event.name == name).unwrap();
        let nested = ["outer", "registered", "cudaLaunchKernel", "cudaDeviceSynchronize"];
        assert_eq!(nested.map(|name| event(name).depth), [0, 1, 2, 0]);
        let (first, second) = (event("first"), event("zwölf"));
        assert!([first.kind, second.kind] == [TrackKind::Other; 2] && first.track != second.track);
    }
}

#[test]
fn work_is_kept_or_counted_however_the_process_ends() {
    let sandbox = sandbox(13, STATIC);
    for (variables, case, launches, warnings) in [
        ("", "abrupt", 10, &[][..]),
        ("", "unfinished", 10, &["1 CUDA kernels or transfers are missing", "1 NVTX ranges"]),
        ("DOUBLE_DROP=3", "ten", 7, &["3 CUDA kernels or transfers are missing"]),
    ] {
        let (ran, report) = record(&sandbox, &format!("{FOUND} {variables}"), case);
        ran.warns(warnings);
        assert_eq!(report.kernel("step")["launches"], launches, "{case}");
    }

    let running = sandbox.start(&format!("{FOUND} exec hetscope record -o live -- ./cuda waiting"));
    let pid = running.announced();
    wait_until("the work is flushed", || sandbox.report("live").0["kernels"] != json!([]));
    kill_process(pid, Signal::KILL).unwrap();
    running.finish();
    assert_eq!(sandbox.report("live").kernel("step")["launches"], 10);
}

#[test]
fn the_programs_own_profiler_gets_cupti() {
    let sandbox =
        sandbox(12, &format!("-DPROFILER cupti/libcupti.so.12 -Wl,-rpath,$PWD/cupti {STATIC}"));
    let (ran, report) = record(&sandbox, "", "profiler");
    ran.warns(&["began to use CUPTI itself"]);
    assert_eq!((ran.number("records"), &report.kernel("step")["launches"]), (20, &json!(10)));
}
