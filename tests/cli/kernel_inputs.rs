//! What `hetscope kernel` reads: objects, containers, sources, shaders and damaged files.

use std::fs;

use crate::harness::{Report, Sandbox, marked};
use crate::kernels::{CLANG, KERNELS, analyse, list};

const HIP: &str = "clang-22 -x hip -O2 -fPIC -nogpulib -nogpuinc -Iinclude --offload-arch=gfx90a --offload-arch=gfx1100 $SRC/kernels.hip";

fn with_hip() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .ok("mkdir -p include/hip; cp $SRC/../../crates/kernel/include/hip_runtime.h include/hip");
    sandbox
}

fn names(report: &Report) -> Vec<String> {
    let name = |it: &serde_json::Value| format!("{} {}", it["name"], it["target"]).replace('"', "");
    report.rows("kernels").iter().map(name).collect()
}

#[test]
fn each_version_of_object_linked_stripped_or_not() {
    let sandbox = Sandbox::new();
    let source = "kernel void k(global float *x) {\n local float t[99]; t[(int)x[0]] = 1;\n x[1] = t[(int)x[2]]; }";
    fs::write(sandbox.path("k.cl"), source).unwrap();
    for (compiler, version, link) in
        [("14", 3, "-c"), ("22", 4, ""), ("22", 5, "-Wl,-s"), ("22", 6, "-c")]
    {
        let clang = CLANG.replace("22", compiler);
        sandbox.ok(&format!(
            "{clang} -mcpu=gfx906 -mcode-object-version={version} -O2 -g {link} k.cl -o k.co"
        ));
        let report = analyse(&sandbox, "--isa k.co");
        let kernel = report.kernel("k");
        assert_eq!([&kernel["lds_bytes"], &kernel["waves_per_simd"]], [396, 10], "{version}");
        let last = list(kernel, "instructions").last().unwrap();
        assert_eq!(
            (&last["text"], last["line"].as_u64()),
            (&"s_endpgm".into(), (link != "-Wl,-s").then_some(3))
        );
    }
}

#[test]
fn kernels_are_found_in_every_container() {
    let sandbox = with_hip();
    sandbox.ok(&format!(
        "{HIP} -c -o plain.o; {HIP} -c --offload-compress -o packed.o
         {HIP} --cuda-device-only -o plain.bundle; COMPRESSED_BUNDLE_FORMAT_VERSION=2 {HIP} --cuda-device-only --offload-compress -o packed.bundle
         c++ -shared packed.o -o packed.so; c++ plain.o -Wl,--unresolved-symbols=ignore-all -s -o program; ar rc plain.a plain.o"
    ));
    let reduce = "void reduce<float>(float const*, float*, int)";
    let expected = [
        "scale(float4*) gfx90a",
        "scale(float4*) gfx1100",
        &format!("{reduce} gfx90a"),
        &format!("{reduce} gfx1100"),
    ];
    for file in
        ["plain.o", "packed.o", "plain.bundle", "packed.bundle", "packed.so", "program", "plain.a"]
    {
        assert_eq!(names(&analyse(&sandbox, file)), expected, "{file}");
    }
    assert_eq!(
        names(&analyse(&sandbox, "-t GFX90A:xnack- --name 'red*' packed.so")),
        expected[2..3]
    );
    sandbox
        .run("hetscope kernel -t gfx942 program")
        .says(2, &["no kernel for gfx942; it has some for gfx1100, gfx90a"]);
    sandbox
        .run(&format!("{HIP} -c -fgpu-rdc -o rdc.o; hetscope kernel rdc.o"))
        .says(2, &["only as bitcode"]);
}

#[test]
fn hip_source_needs_no_rocm() {
    let report = analyse(&Sandbox::new(), "-t 'gfx908 gfx1201' --name reduce $SRC/kernels.hip");
    for kernel in report.rows("kernels") {
        assert_eq!([&kernel["lds_bytes"], &kernel["group_size"]], [1024, 256]);
        assert_eq!(
            format!("kernels.hip:{}", kernel["loops"][0]["line"]),
            marked("kernels.hip", "strides")
        );
    }
    assert_eq!(report.rows("kernels").len(), 2);
}

#[test]
fn the_errors_of_compilers_are_passed_on() {
    let sandbox = Sandbox::new();
    let ran =
        sandbox.run("echo 'kernel void k() { missing = 1; }' > ./-k.cl; hetscope kernel ./-k.cl");
    ran.says(2, &["k.cl:1:19: error: use of undeclared identifier 'missing'", "cannot compile"]);
    let ran = sandbox.run(
        "printf '#version 450\nvoid main() { missing = 1; }' > s.comp; hetscope kernel s.comp",
    );
    ran.says(2, &["s.comp:2: 'missing' : undeclared identifier"]);
    sandbox.run("hetscope kernel -t gfx77 $SRC/kernels.cl").says(2, &["gfx77"]);
    sandbox.run("hetscope kernel --compiler none $SRC/kernels.cl").says(2, &["cannot run none"]);
    sandbox.run("cp s.comp s.glsl; hetscope kernel s.glsl").says(2, &["give --stage"]);
    sandbox
        .run("hetscope kernel -t gfx9-generic $SRC/shaders/blur.comp")
        .says(2, &["this Mesa does not know"]);
}

#[test]
fn a_compute_shader_as_source_and_as_spirv() {
    let sandbox = Sandbox::new();
    sandbox.ok("glslangValidator -V $SRC/shaders/blur.comp -o blur.spv
        sed 's/$/\r/' $SRC/shaders/blur.comp | iconv -t UTF-16 > BLUR.COMP");
    for file in ["$SRC/shaders/blur.comp", "blur.spv", "BLUR.COMP"] {
        let report = analyse(&sandbox, &format!("-t gfx900,gfx908,gfx90a,gfx1030,gfx1100 {file}"));
        let waves = Vec::from_iter(
            report.rows("kernels").iter().map(|it| it["waves_per_simd"].as_u64().unwrap()),
        );
        assert_eq!(waves, [2, 2, 2, 4, 4]);
        for kernel in report.rows("kernels") {
            assert_eq!(
                [&kernel["lds_bytes"], &kernel["group_size"], &kernel["unknown_instructions"]],
                [16_384, 128, 0]
            );
            assert_eq!(kernel["loops"][0]["mix"]["lds"], 1, "{kernel:#}");
        }
    }
}

#[test]
fn no_graphics_stage_loses_the_work_for_its_outputs() {
    let sandbox = Sandbox::new();
    for file in [
        "opengl.vert",
        "wave.tesc",
        "wave.tese",
        "wave.geom",
        "opengl.frag",
        "lit_ps.hlsl --entry Shade",
    ] {
        for kernel in
            analyse(&sandbox, &format!("--isa -t gfx906,gfx1030,gfx1100 $SRC/shaders/{file}"))
                .rows("kernels")
        {
            let has_sine = list(kernel, "instructions")
                .iter()
                .any(|it| it["text"].as_str().unwrap().starts_with("v_sin_f32"));
            assert!(has_sine && kernel["unknown_instructions"] == 0, "{file}: {kernel:#}");
        }
    }
}

#[test]
fn an_unknown_target_keeps_its_registers() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{CLANG} -mcpu=gfx803 -O2 -DVALUES=1 {KERNELS} -o k.co"));
    let report = analyse(&sandbox, "--isa k.co");
    assert!(report.warnings().contains("the target `gfx803` is unknown"), "{}", report.warnings());
    assert_eq!(
        (&report.kernel("tiled")["lds_bytes"], report.kernel("tiled").get("waves_per_simd")),
        (&25_600.into(), None)
    );
    sandbox.run("hetscope kernel --isa --require 'waves>=1' k.co").says(1, &["it is unknown"]);
}

#[test]
fn a_damaged_file_gives_an_error_or_a_result() {
    let (sandbox, mut dice) = (with_hip(), fastrand::Rng::with_seed(3));
    sandbox.ok(&format!(
        "{CLANG} -mcpu=gfx1100 -O2 -g -DVALUES=1 {KERNELS} -o k.co; {HIP} --cuda-device-only --offload-compress -o k.bundle
         glslangValidator -V $SRC/shaders/blur.comp -o k.spv"
    ));
    for (file, rounds) in [("k.co", 150), ("k.bundle", 20), ("k.spv", 12)] {
        let whole = fs::read(sandbox.path(file)).unwrap();
        fs::write(sandbox.path("bad"), &whole[..whole.len() * 2 / 3]).unwrap();
        sandbox.run("hetscope kernel bad").says(2, &["error: "]);
        for round in 0..rounds {
            let mut bytes = whole.clone();
            // The headers, the metadata and the sections' table lie at the two ends.
            for _ in 0..1 << (round % 6) {
                let at = [
                    dice.usize(..bytes.len()),
                    dice.usize(..100),
                    bytes.len() - 1 - dice.usize(..1200),
                ];
                bytes[at[round % 7 / 3]] = dice.u8(..);
            }
            fs::write(sandbox.path("bad"), bytes).unwrap();
            let ran = sandbox
                .run(["hetscope kernel --isa bad", "hetscope kernel --isa --json bad"][round % 2]);
            assert!(matches!(ran.status.code(), Some(0 | 2)), "{file} {round}: {}", ran.stderr);
        }
    }
    for file in ["/bin/true", "/dev/null", "absent", "."] {
        sandbox.run(&format!("hetscope kernel {file}")).says(2, &[file]);
    }
}
