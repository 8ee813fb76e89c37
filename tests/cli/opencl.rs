//! The `opencl` module, on PoCL.

use serde_json::json;

use crate::harness::{Ran, Report, Sandbox, marked};

/// Compiling a kernel takes seconds, so the tests share PoCL's cache.
const CACHE: &str = concat!("POCL_CACHE_DIR='", env!("CARGO_TARGET_TMPDIR"), "/pocl'");

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("opencl.c", "-lOpenCL");
    sandbox
}

fn record(sandbox: &Sandbox, command: &str) -> (Ran, Report) {
    sandbox.record("opencl,pthread", &format!("env {CACHE} {command}"))
}

#[test]
fn kernels_are_timed_with_no_profiling_and_no_events() {
    let sandbox = sandbox();
    let (_, report) = record(&sandbox, "./opencl kernels");
    report.has_calls(&[
        ("clEnqueueNDRangeKernel", 10_000),
        ("clFinish", 100),
        ("clReleaseEvent", 0),
    ]);
    let launch = marked("opencl.h", "launch");
    assert_eq!(
        report.lines("kernels", &["launches", "grid", "block", "shared_bytes"]),
        [format!("add at {launch}: 10000 [16,1,1] [64,1,1] 256")]
    );
    let read = marked("opencl.c", "read");
    assert_eq!(report.lines("transfers", &["bytes"]), [format!("copy to host at {read}: 4096")]);
    assert_eq!(report.rows("devices")[0]["is_cpu"], true);
    assert!(report.rows("leaked_objects").is_empty() && report.rows("failed_calls").is_empty());
    assert_eq!(sandbox.has_causal_order("clFinish", 0), 0);
    let sites = report.rows("sites").iter().filter(|row| row["name"] == "pthread_mutex_lock");
    assert!(sites.clone().all(|row| !row["library"].to_string().contains("libpocl")));
}

#[test]
fn times_are_the_devices_own_on_either_clock() {
    let sandbox = sandbox();
    for clock in ["cycles", "monotonic"] {
        let record = "hetscope record -q --force -o t -- ./opencl timed";
        let ran = sandbox.ok(&format!("{CACHE} HETSCOPE_CLOCK={clock} {record}"));
        let (ours, theirs) = (
            sandbox.report("t").kernel("spin")["total_ns"].as_u64().unwrap(),
            ran.number("device_ns"),
        );
        assert!(ours.abs_diff(theirs) < theirs / 1000, "{ours} {theirs}");
        sandbox.has_causal_order("clWaitForEvents", 0);
    }
}

#[test]
fn transfers_have_their_directions_and_sizes() {
    let (_, report) = record(&sandbox(), "./opencl transfers");
    for (name, moved) in [
        ("copy to device", [3, 1000 + 128 + 512]),
        ("copy on device", [3, 2000 + 128 + 512]),
        ("copy to host", [2, 128 + 512]),
        ("fill", [3, 400 + 512 + 64]),
        ("map", [2, 512 + 512]),
        ("unmap", [2, 0]),
        ("copy", [1, 300]),
    ] {
        assert_eq!(report.moved(name), moved, "{name}");
    }
    assert_eq!(report.0["leaked_objects"], json!([]));
}

#[test]
fn threads_with_queues_out_of_order() {
    let sandbox = sandbox();
    let (_, report) = record(&sandbox, "./opencl threads");
    assert_eq!(report.kernel("spin")["launches"], 600);
    assert_eq!(report.0["leaked_objects"], json!([]));
    // The 75 queues share three numbers.
    assert!(sandbox.has_causal_order("clFinish", 0) < 3);
}

#[test]
fn the_program_sees_no_change() {
    let sandbox = sandbox();
    let (traced, report) = record(&sandbox, "./opencl looks");
    assert_eq!(traced.stdout, sandbox.ok(&format!("{CACHE} ./opencl looks")).stdout);
    assert_eq!(traced.stdout.matches(", -7 0\n").count(), 5, "{traced}");
    assert_eq!(report.moved("fill"), [6, 48]);
}

#[test]
fn failed_calls_and_leaks_have_their_lines() {
    let (_, report) = record(&sandbox(), "./opencl mistakes");
    let at = |marker| marked("opencl.c", marker);
    assert_eq!(
        report.lines("failed_calls", &["count", "error"]),
        [
            format!("clCreateBuffer at {}: 1 CL_INVALID_BUFFER_SIZE", at("empty buffer")),
            format!("clEnqueueTask at {}: 3 CL_INVALID_KERNEL_ARGS", at("no arguments")),
        ]
    );
    assert_eq!(
        report.lines("leaked_objects", &["objects", "bytes"]),
        [
            format!("clCreateBuffer at {}: 1 5000", at("kept buffer")),
            format!("clCreateKernelsInProgram (each kernel) at {}: 1 0", at("kept kernel")),
            format!("clEnqueueFillBuffer at {}: 1 0", at("kept event")),
        ]
    );
}

#[test]
fn work_that_outlasts_the_process_is_counted() {
    let sandbox = sandbox();
    let ran = sandbox.ok(&format!("{CACHE} hetscope record -o t -- ./opencl unfinished"));
    ran.warns(&["3 OpenCL commands are missing"]);
    assert_eq!(sandbox.report("t").moved("fill"), [2, 16]);
}

#[test]
fn the_library_may_be_loaded_at_run_time() {
    let sandbox = Sandbox::with("opencl_loaded.c");
    let (_, report) = record(&sandbox, "./opencl_loaded");
    let fill = marked("opencl_loaded.c", "fill");
    assert_eq!(report.lines("transfers", &["bytes"]), [format!("fill at {fill}: 4096")]);
    report.has_calls(&[("clGetPlatformIDs", 1), ("clGetPlatformInfo", 0), ("clFinish", 1)]);

    sandbox.build("opencl.c", "-shared -fPIC -lOpenCL -o plugin.so");
    let (_, report) = record(&sandbox, "./opencl_loaded ./plugin.so transfers");
    assert_eq!(report.moved("copy"), [1, 300]);

    let (_, report) = sandbox.record("pthread", &format!("env {CACHE} ./opencl_loaded"));
    assert!(report.calls("clFinish") == 0 && report.rows("devices").is_empty());
}

#[test]
fn sites_are_past_the_bindings_for_cpp() {
    let sandbox = Sandbox::new();
    let at = |marker| marked("opencl_bindings.cpp", marker);
    for level in ["-O0", "-O1"] {
        sandbox.build("opencl_bindings.cpp", &format!("{level} -lOpenCL"));
        let (_, report) = record(&sandbox, "./opencl_bindings");
        assert_eq!(
            report.lines("kernels", &["grid", "block"]),
            [format!("set at {}: [2,3,1] [4,2,1]", at("launch"))]
        );
        assert_eq!(report.sites("clFinish"), [(at("finish"), 1)]);
        assert_eq!(report.0["leaked_objects"], json!([]));
    }
}

#[test]
fn kernels_get_the_joules_of_their_device() {
    let sandbox = sandbox();
    let record = "hetscope record -q -o t --power --sysfs sys -- ./opencl timed";
    sandbox.ok(&format!(
        "\"$SRC/sensors.sh\" make; {CACHE} SPEND='\"$SRC/sensors.sh\" spend' {record}"
    ));
    // The package's 40 J, without its cores' once more or the memory's, less the pauses' share.
    let joules = sandbox.report("t").kernel("spin")["joules"].as_f64().unwrap();
    assert!(joules > 4.0 && joules <= 40.001, "{joules}");
}
