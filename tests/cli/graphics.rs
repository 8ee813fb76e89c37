//! Vulkan, OpenGL and Direct3D 12, on Mesa's software drivers.

use std::fs;

use serde_json::Value;

use crate::harness::{Ran, Report, Sandbox, marked};

/// Each run has its own server, whose number it picks itself.
pub const SCREEN: &str = "export VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json LP_NUM_THREADS=1 MESA_SHADER_CACHE_DISABLE=true
    mkfifo number; Xvfb -displayfd 9 -screen 0 640x520x24 -nolisten tcp -noreset 9>number >/dev/null 2>&1 &
    trap \"kill $!\" EXIT; read number < number; rm number; export DISPLAY=:$number;";

impl Sandbox {
    fn with_vulkan() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.build("frames/vulkan.c", "-lvulkan -lX11");
        sandbox.ok("for stage in vert frag; do glslangValidator -V --quiet $SRC/frames/triangle.$stage; done");
        sandbox
    }

    /// With GLX, and with EGL.
    fn with_opengl() -> [Sandbox; 2] {
        ["-lGL -lX11", "-DEGL -lEGL -lGLESv2 -lX11 -fno-plt"].map(|flags| {
            let sandbox = Sandbox::new();
            sandbox.build("frames/opengl.c", flags);
            sandbox
        })
    }

    fn on_screen(&self, script: &str) -> Ran {
        self.ok(&format!("{SCREEN} {script}"))
    }

    fn draw(&self, flags: &str, command: &str) -> (Ran, Report) {
        (
            self.on_screen(&format!("hetscope record --force -o t {flags} -- {command}")),
            self.whole_report("t"),
        )
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("hetscope {arguments} --json")).stdout).unwrap()
    }

    fn captured_image(&self) -> Vec<u8> {
        let file = fs::read(&self.files("t/capture", ".png")[0]).unwrap();
        let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        pixels
    }

    /// Also with all that `record` can add, which is to keep the last frame.
    #[track_caller]
    fn draws_the_same(&self, command: &str) {
        let (plain, picture) =
            (self.on_screen(command), || fs::read(self.path("picture")).unwrap());
        let expected = picture();
        assert!(std::collections::BTreeSet::from_iter(expected.chunks(3)).len() > 20);
        for flags in ["", "--draws --capture-frame 60"] {
            fs::remove_file(self.path("picture")).unwrap();
            assert_eq!(self.draw(flags, command).0.stdout, plain.stdout, "{command} {flags}");
            assert!(picture() == expected, "{command} {flags}");
        }
        assert!(self.captured_image() == expected, "{command}");
    }
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn at(row: &Value) -> String {
    format!(
        "{} at {}",
        row["name"].as_str().unwrap_or("-"),
        row["site"].as_str().unwrap_or("-").rsplit('/').next().unwrap()
    )
}

/// Its cause, and the call that is blamed.
#[track_caller]
fn stutter(report: &Report, frame: u64) -> (&str, String) {
    let all = rows(&report.0["frames"]["stutters"]);
    let own = all
        .iter()
        .find(|it| it["frame"] == frame)
        .unwrap_or_else(|| panic!("{frame} is not in {all:#?}"));
    (own["cause"].as_str().unwrap(), at(own))
}

/// How often each was timed.
fn gpu_work(report: &Report) -> Vec<String> {
    let mut all = Vec::from_iter(
        rows(&report.0["gpu_work"]).iter().map(|it| format!("{}: {}", at(it), it["count"])),
    );
    all.sort();
    all
}

fn vulkan(marker: &str) -> String {
    marked("frames/vulkan.c", marker).replace("frames/", "")
}

fn opengl(marker: &str) -> String {
    marked("frames/opengl.c", marker).replace("frames/", "")
}

#[test]
fn vulkans_work_is_counted_and_timed_at_each_level() {
    let sandbox = Sandbox::with_vulkan();
    let (_, report) = sandbox.draw("", "./vulkan");
    report.has_calls(&[
        ("vkQueuePresentKHR", 60),
        ("vkCmdDraw", 120),
        ("vkCmdWriteTimestamp", 0),
        ("vkCreateInstance", 1),
    ]);
    let frames = &report.0["frames"];
    assert_eq!(
        [&frames["count"], &frames["draws"], &frames["state_changes"]]
            .map(|it| it.as_f64().unwrap()),
        [60.0, 2.0, 2.0]
    );
    let levels = [
        ("command buffer", "begins"),
        ("render pass", "pass"),
        ("submit", "submits"),
        ("triangles", "label"),
    ];
    assert_eq!(
        gpu_work(&report),
        levels.map(|(name, marker)| format!("{name} at {}: 60", vulkan(marker)))
    );
    assert!(report.rows("leaked_objects").is_empty() && report.rows("failed_calls").is_empty());

    assert!(
        gpu_work(&sandbox.draw("--draws", "./vulkan").1)
            .contains(&format!("vkCmdDraw at {}: 60", vulkan("first draw")))
    );
    let frame = sandbox.json("report t --frame 7");
    let work = rows(&frame["gpu_work"]);
    assert_eq!(
        Vec::from_iter(work.iter().map(|it| it["depth"].as_u64().unwrap())),
        [0, 1, 2, 3, 4, 4],
        "{frame:#}"
    );
    let span = |name: &str| {
        let own = rows(&frame["calls"]).iter().chain(work).find(|it| it["name"] == name).unwrap();
        own["start_ns"]
            .as_u64()
            .map(|start| start..start + own["duration_ns"].as_u64().unwrap())
            .unwrap()
    };
    assert!(
        span("vkQueueSubmit").start <= span("submit").start + 100_000
            && span("submit").end <= span("vkResetFences").start,
        "{frame:#}"
    );
    assert_eq!(rows(&sandbox.json("report t --frames")["frames"]).len(), 60);
    sandbox.run("hetscope report t --frame 61").says(2, &["there are frames from 1 to 60"]);
}

#[test]
fn vulkans_planted_stutters_have_their_causes() {
    let sandbox = Sandbox::with_vulkan();
    sandbox.draw("", "./vulkan");
    sandbox.ok("mv t before");
    let (ran, report) = sandbox.draw("", "./vulkan planted");
    assert_eq!(
        stutter(&report, 20),
        ("compilation", format!("vkCreateGraphicsPipelines at {}", vulkan("compiles")))
    );
    assert_eq!(
        stutter(&report, 30),
        ("upload", format!("vkCmdCopyBuffer at {}", vulkan("uploads")))
    );
    assert_eq!(stutter(&report, 40), ("wait", format!("vkWaitForFences at {}", vulkan("waits"))));
    assert_eq!(stutter(&report, 50).0, "gpu_work");
    assert_eq!(sandbox.json("report t --frame 50")["bound"], "gpu");
    assert_eq!(sandbox.json("report t --frame 20")["bound"], "cpu");
    assert!(ran.stderr.contains("60 frames at") && ran.stderr.contains("1. Frame "), "{ran}");
    sandbox.run("hetscope diff before t --fail-over 10%").says(1, &["the mean frame got"]);
}

#[test]
fn vulkan_draws_the_same_and_the_validation_layer_finds_nothing() {
    let sandbox = Sandbox::with_vulkan();
    let checked = "env VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation";
    assert!(
        sandbox
            .on_screen(&format!("{checked} ./vulkan mistakes"))
            .stdout
            .contains("Validation Error")
    );
    for (mode, draws) in [("plain", 2.0), ("suspended", 4.0), ("secondary", 2.0)] {
        sandbox.draws_the_same(&format!("{checked} ./vulkan {mode}"));
        let frames = &sandbox.whole_report("t").0["frames"];
        assert!(frames["draws"] == draws && frames["gpu_time"].is_object(), "{frames:#}");
    }
    let text = sandbox.ok("hetscope report t --frame 60").stdout;
    for part in [
        "contents=VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS",
        "renderArea={offset={x=0, y=0}, extent={width=64, height=48}}",
        "· vkCmdDraw(commandBuffer=0x",
        "pLabelName=\"triangles\"",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert_eq!(rows(&sandbox.json("kernel t")["kernels"]).len(), 2);
}

#[test]
fn vulkans_failures_and_leaks_have_their_lines() {
    let sandbox = Sandbox::with_vulkan();
    sandbox.on_screen("hetscope record -o t --capture-frame 99 -- ./vulkan mistakes");
    let report = sandbox.report("t");
    assert_eq!(
        Vec::from_iter(report.rows("failed_calls").iter().map(at)),
        [format!("vkAllocateMemory at {}", vulkan("fails"))]
    );
    assert_eq!(report.rows("failed_calls")[0]["error"], "VK_ERROR_OUT_OF_DEVICE_MEMORY");
    assert_eq!(
        Vec::from_iter(report.rows("leaked_objects").iter().map(at)),
        [format!("vkAllocateMemory at {}", vulkan("allocates"))]
    );
    assert_eq!(report.rows("leaked_objects")[0]["bytes"], 128 << 20);
    assert!(
        report.warnings().contains("frame 99 was not captured: the last that was recorded is 60")
    );
}

#[test]
fn opengl_draws_the_same_and_its_work_is_counted() {
    let [glx, egl] = Sandbox::with_opengl();
    glx.draws_the_same("./opengl old");
    assert_eq!(glx.whole_report("t").0["frames"]["draws"], 3.0);
    for sandbox in [&glx, &egl] {
        sandbox.draws_the_same("./opengl");
        let report = sandbox.whole_report("t");
        report.has_calls(&[
            ("glDrawArrays", 60),
            ("glPushDebugGroup", 60),
            ("scene", 60),
            ("glGetError", 2),
        ]);
        assert_eq!(
            ["count", "draws", "state_changes"].map(|it| report.0["frames"][it].as_f64().unwrap()),
            [60.0, 1.0, 2.0]
        );
        assert!(report.rows("leaked_objects").is_empty() && report.rows("failed_calls").is_empty());
        let work = gpu_work(&report);
        for (name, marker) in [("glDrawArrays", "draws"), ("scene", "label")] {
            assert!(work.contains(&format!("{name} at {}: 60", opengl(marker))), "{work:?}");
        }
        assert!(
            sandbox
                .ok("hetscope report t --frame 60")
                .stdout
                .contains("glUniform1f(location=0, v0=0.46875)")
        );
        assert_eq!(rows(&sandbox.json("kernel t")["kernels"]).len(), 2);
    }
    let (_, report) = glx.draw("", "./opengl windows");
    assert!(report.calls("glXSwapBuffers") == 120 && report.0["frames"]["count"] == 60);
}

#[test]
fn opengls_planted_stutters_have_their_causes() {
    let (_, report) = Sandbox::with_opengl()[0].draw("", "./opengl planted");
    assert_eq!(stutter(&report, 20).0, "compilation");
    assert_eq!(stutter(&report, 30), ("upload", format!("glTexImage2D at {}", opengl("uploads"))));
    assert_eq!(stutter(&report, 40), ("wait", format!("glFinish at {}", opengl("waits"))));
    assert_eq!(stutter(&report, 50).0, "own_code");
}

#[test]
fn opengls_errors_have_their_lines_and_still_reach_the_program() {
    for (sandbox, is_egl) in Sandbox::with_opengl().iter().zip([false, true]) {
        let (ran, report) = sandbox.draw("", "./opengl mistakes");
        assert!(
            ran.stdout.contains("errors 500 0")
                && ran.stdout.contains("EGL says 300c then 3000") == is_egl,
            "{ran}"
        );
        let failed = Vec::from_iter(
            report.rows("failed_calls").iter().map(|it| format!("{}: {}", at(it), it["error"])),
        );
        assert!(
            failed.contains(&format!("glEnable at {}: \"GL_INVALID_ENUM\"", opengl("fails"))),
            "{failed:?}"
        );
        assert_eq!(
            failed.contains(&format!(
                "eglBindAPI at {}: \"EGL_BAD_PARAMETER\"",
                opengl("fails in EGL")
            )),
            is_egl,
            "{failed:?}"
        );
        assert_eq!(
            report.rows("failed_calls").iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(),
            56 + u64::from(is_egl)
        );
        assert_eq!(
            Vec::from_iter(report.rows("leaked_objects").iter().map(at)),
            [format!("glGenBuffers (each object) at {}", opengl("buffers"))]
        );
    }
}

#[test]
fn direct3ds_methods_stand_above_vulkans_calls() {
    let sandbox = Sandbox::new();
    sandbox.build("frames/direct3d.c", "$(pkg-config --cflags --libs libvkd3d-utils)");
    let (ran, report) = sandbox.draw("", "./direct3d");
    assert_eq!(ran.stdout, "fence 10000000000 width 4096 result 80070057\n");
    let creates = |marker| {
        format!(
            "ID3D12Device::CreateCommittedResource at {}",
            marked("frames/direct3d.c", marker).replace("frames/", "")
        )
    };
    assert_eq!(
        Vec::from_iter(report.rows("failed_calls").iter().map(|it| (at(it), it["error"].as_str()))),
        [(creates("fails"), Some("E_INVALIDARG"))]
    );
    // The resource keeps its device.
    let leaks = Vec::from_iter(report.rows("leaked_objects").iter().map(at));
    assert!(leaks.len() == 2 && leaks.contains(&creates("leaks")), "{leaks:?}");

    sandbox.on_screen("hetscope record --force -o t --capture-frame 3 -- vkd3d-gears & until ls t/capture/*.png; do sleep 0.1; done
        until hetscope report t --frame 5; do sleep 0.1; done; kill $!; wait $! || true");
    assert_eq!(sandbox.report("t").calls("ID3D12GraphicsCommandList::DrawIndexedInstanced"), 18);
    let frame = sandbox.json("report t --frame 3");
    let tree = Vec::from_iter(
        rows(&frame["calls"])
            .iter()
            .map(|it| format!("{} {}", it["depth"], it["name"].as_str().unwrap())),
    )
    .join(", ");
    assert!(
        tree.contains("0 ID3D12CommandQueue::ExecuteCommandLists, 1 vkQueueSubmit")
            && frame["draws"] == 6,
        "{frame:#}"
    );
}

#[test]
fn programs_that_look_their_functions_up_are_recorded() {
    let sandbox = Sandbox::new();
    for (command, present) in [
        ("glmark2 -b build:nframes=20 -s 64x64", "glXSwapBuffers"),
        ("glmark2-es2 -b build:nframes=20 -s 64x64", "eglSwapBuffers"),
        ("vkcube --c 20", "vkQueuePresentKHR"),
    ] {
        let (_, report) = sandbox.draw("--capture-frame 9", command);
        assert!(
            report.calls(present) == 20
                && report.0["frames"]["count"] == 20
                && report.0["frames"]["draws"] == 1.0,
            "{command}"
        );
        assert_eq!(rows(&sandbox.json("kernel t")["kernels"]).len(), 2, "{command}");
    }
    // Its buffers are recorded once, and may run twice at a time.
    assert!(
        gpu_work(&sandbox.whole_report("t"))
            .iter()
            .any(|it| it.starts_with("render pass") && it.ends_with(": 20"))
    );
    assert!(sandbox.draw("-t pthread", "vkcube --c 2").1.0["frames"].is_null());
}

#[test]
fn a_named_or_failing_call_stops_the_program_for_gdb() {
    let stops = |sandbox: &Sandbox, on: &str, command: &str, texts: [&str; 2]| {
        let ran = sandbox.on_screen(&format!("hetscope record -q --force -o t --break-on {on} -- gdb -batch -ex run -ex bt --args {command} 2>&1"));
        assert!(
            ran.stdout.contains("SIGTRAP") && texts.iter().all(|it| ran.stdout.contains(it)),
            "{ran}"
        );
    };
    let ([glx, _], with_vulkan) = (Sandbox::with_opengl(), Sandbox::with_vulkan());
    stops(
        &glx,
        "error",
        "./opengl mistakes",
        ["after glEnable, which has failed with GL_INVALID_ENUM", &opengl("fails")],
    );
    stops(&with_vulkan, "error", "./vulkan mistakes", ["after vkAllocateMemory", &vulkan("fails")]);
    stops(&with_vulkan, "'vkCmdDr*'", "./vulkan", ["before vkCmdDraw", &vulkan("first draw")]);
    glx.build("opencl.c", "-lOpenCL");
    stops(&glx, "clGetDeviceIDs", "./opencl kernels", ["before clGetDeviceIDs", "opencl.h:"]);
    stops(&glx, "error", "./opencl mistakes", ["which has failed", "opencl.c:"]);

    // With no debugger there yet, it waits for one.
    let ran = glx.on_screen("hetscope record -q --force -o t --break-on glLinkProgram -- ./opengl 2> said & until grep -q CONT said; do sleep 0.1; done
        pid=$(grep -o 'gdb -p [0-9]*' said | cut -c8-); until grep -q '^State:.T' /proc/$pid/status; do sleep 0.1; done
        kill -CONT $pid; wait $!");
    assert!(ran.stdout.contains("errors 0 0"), "{ran}");
}

#[test]
fn work_with_no_frames_is_timed_wherever_that_is_safe() {
    let sandbox = Sandbox::new();
    sandbox.build("frames/compute.c", "-lvulkan");
    let submits = |how: &str| {
        let ran = sandbox.on_screen(&format!("hetscope record --force -o t -- ./compute {how}"));
        let report = sandbox.json("report t");
        let own = rows(&report["gpu_work"]).iter().find(|it| it["kind"] == "submit");
        (own.map_or(0, |it| it["count"].as_u64().unwrap()), ran.stderr.contains("no safe moment"))
    };
    assert_eq!(submits("timeline"), (50, false));
    assert!(sandbox.ok("hetscope report t").stdout.contains("Work on the GPU"));
    assert_eq!(submits("host"), (1, true));
    // A time would take a timestamp within the suspended pass.
    assert_eq!(submits("suspended"), (0, false));
    assert!(sandbox.run("hetscope kernel t").stderr.contains("--capture-frame"));
}

#[test]
fn an_old_programs_own_names_and_threads_are_respected() {
    let [sandbox, _] = Sandbox::with_opengl();
    let (_, report) = sandbox.draw("--draws", "./opengl loose");
    assert!(report.rows("leaked_objects").is_empty() && report.rows("failed_calls").is_empty());
    let frame = sandbox.json("report t --frame 9");
    assert_eq!([&frame["draws"], &frame["uploaded_bytes"]], [2, 1064]);
}

#[test]
fn zinks_own_vulkan_is_not_counted() {
    const ZINK: &str = "env MESA_LOADER_DRIVER_OVERRIDE=zink GALLIUM_DRIVER=zink LIBGL_ALWAYS_SOFTWARE=1 LIBGL_KOPPER_DRI2=1";
    let [sandbox, _] = Sandbox::with_opengl();
    let (_, report) = sandbox.draw("", &format!("{ZINK} ./opengl"));
    assert!(report.rows("functions").iter().any(|it| it["name"] == "vkCreateDevice"));
    report.has_calls(&[("vkQueueSubmit", 0), ("glXSwapBuffers", 60)]);
    assert_eq!(
        [&report.0["frames"]["count"], &report.0["frames"]["draws"]].map(Value::as_f64),
        [Some(60.0), Some(1.0)]
    );
    assert!(report.rows("leaked_objects").is_empty());
}
