//! The static analysis of kernels, beside what LLVM says of them.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use serde_json::Value;

pub use crate::harness::CLANG;
use crate::harness::{Report, Sandbox, marked};

/// With the stand-in for OpenCL's library.
pub const KERNELS: &str =
    "-w -cl-std=CL2.0 -include $SRC/../../crates/kernel/include/opencl.h $SRC/kernels.cl";
const TARGETS: [&str; 10] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151",
    "gfx1201",
];

#[track_caller]
pub fn analyse(sandbox: &Sandbox, arguments: &str) -> Report {
    Report::parse(&sandbox.ok(&format!("hetscope kernel --json {arguments}")).stdout)
}

pub fn list<'a>(kernel: &'a Value, field: &str) -> &'a [Value] {
    kernel[field].as_array().unwrap()
}

fn place(row: &Value) -> String {
    format!("{}:{}", row["file"].as_str().unwrap().rsplit('/').next().unwrap(), row["line"])
}

fn pinned(number: usize, attribute: &str, [vgprs, sgprs, floats]: [u32; 3]) -> String {
    format!(
        "kernel {attribute} void k{number:03}(global float *out) {{ local float tile[{floats}];
            tile[__builtin_amdgcn_workitem_id_x()] = out[0];
            __asm volatile(\"\" ::: \"v{}\", \"s{}\", \"memory\"); out[1] = tile[(int)out[2]]; }}\n",
        vgprs - 1,
        sgprs - 1
    )
}

/// The waves of each kernel by LLVM, and our analysis.
fn compile(sandbox: &Sandbox, flags: &str, source: String) -> (Vec<u64>, Report) {
    fs::write(sandbox.path("k.cl"), source).unwrap();
    let said = sandbox
        .ok(&format!("{CLANG} {flags} -O2 -Rpass-analysis=kernel-resource-usage k.cl -o k.co"))
        .stderr;
    let kernels = said.split("Function Name: k").skip(1);
    let waves = kernels.map(|text| {
        text.split_once("[waves/SIMD]: ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    });
    (waves.collect(), analyse(sandbox, "k.co"))
}

#[test]
fn occupancy_is_that_of_llvm() {
    let (sandbox, mut dice) = (Sandbox::new(), Rng::with_seed(1));
    let others = [
        "gfx1012",
        "gfx1102",
        "gfx1030 -mwavefrontsize64",
        "gfx1100 -mwavefrontsize64",
        "gfx1201 -mcumode",
    ];
    for target in TARGETS.into_iter().chain(others) {
        let kernel = |number| {
            let attribute = match dice.u8(..8) {
                0 => String::new(),
                1 => "__attribute__((amdgpu_flat_work_group_size(1, 1024)))".into(),
                2 => format!("__attribute__((amdgpu_waves_per_eu(1, {})))", dice.u8(2..8)),
                _ => format!(
                    "__attribute__((reqd_work_group_size({}, 1, 1)))",
                    dice.choice([32, 64, 100, 128, 192, 256, 640, 1024]).unwrap()
                ),
            };
            let most = [(250, 1), (60, 1), (20, 16_000), (90, 3000)][dice.usize(..4)];
            pinned(number, &attribute, [dice.u32(4..most.0), dice.u32(9..96), dice.u32(1..=most.1)])
        };
        let (theirs, report) =
            compile(&sandbox, &format!("-mcpu={target}"), (0..60).map(kernel).collect());
        assert_eq!(theirs.len(), 60);
        for (ours, theirs) in report.rows("kernels").iter().zip(theirs) {
            assert_eq!(ours["waves_per_simd"], theirs, "{target}: {ours:#}");
        }
    }
}

#[test]
fn the_next_step_is_just_enough() {
    let (sandbox, group) = (Sandbox::new(), "__attribute__((reqd_work_group_size(256, 1, 1)))");
    for (target, sizes, step) in [
        ("gfx90a", [[100, 9, 1], [97, 9, 1], [96, 9, 1]], "4 fewer VGPRs give 5 waves"),
        ("gfx1100", [[97, 9, 1], [97, 9, 1], [96, 9, 1]], "1 fewer VGPR gives 16 waves"),
        (
            "gfx906",
            [[9, 9, 4100], [9, 9, 4097], [9, 9, 4096]],
            "16 fewer bytes of LDS give 4 waves",
        ),
    ] {
        let source =
            sizes.into_iter().enumerate().map(|(number, sizes)| pinned(number, group, sizes));
        let (waves, report) = compile(&sandbox, &format!("-mcpu={target}"), source.collect());
        assert_eq!(report.rows("kernels")[0]["next_step"], step);
        assert!(
            waves[0] == waves[1] && step.ends_with(&format!(" {} waves", waves[2])),
            "{waves:?}"
        );
    }
}

#[test]
fn instructions_are_those_of_llvm_objdump() {
    let sandbox = Sandbox::new();
    for (index, target) in TARGETS.into_iter().enumerate() {
        let level = ["-O3", "-O0"][usize::from(index % 3 == 1)];
        let listing = sandbox.ok(&format!("{CLANG} -mcpu={target} {level} -DVALUES=70 {KERNELS} -o k.co; llvm-objdump-22 -d k.co")).stdout;
        let lines = listing.lines().filter_map(|line| line.split_once("// "));
        let theirs = BTreeMap::from_iter(
            lines.map(|(text, rest)| (u64::from_str_radix(&rest[..12], 16).unwrap(), text.trim())),
        );
        let report = analyse(&sandbox, "--isa k.co");
        let ours = Vec::from_iter(
            report.rows("kernels").iter().flat_map(|kernel| list(kernel, "instructions")),
        );
        assert!(ours.len() > 500);
        for instruction in ours {
            assert_eq!(
                instruction["text"],
                theirs[&instruction["address"].as_u64().unwrap()],
                "{target}"
            );
        }
    }
}

#[test]
fn each_fault_gets_its_advice_and_line() {
    let report = analyse(
        &Sandbox::new(),
        "-t gfx906,gfx90a,gfx942,gfx1030,gfx1201 $SRC/kernels.cl -- -DVALUES=200",
    );
    for kernel in report.rows("kernels") {
        let found = Vec::from_iter(
            list(kernel, "advice").iter().map(|it| (it["kind"].as_str().unwrap(), place(it))),
        );
        let (kind, marker) = match kernel["name"].as_str().unwrap() {
            "spilling" if kernel["vgpr_spills"] != 0 => ("spill_in_loop", "spills"),
            "indexed" => ("scratch_in_loop", "indexed"),
            "widened" => ("double_precision", "widened"),
            "calling" => ("double_precision", "called"),
            "aliased" => ("narrow_loads", "aliased"),
            _ => {
                assert_eq!(found, [], "{kernel:#}");
                continue;
            }
        };
        assert_eq!(found.first(), Some(&(kind, marked("kernels.cl", marker))), "{kernel:#}");
    }
    assert_eq!(report.rows("kernels").len(), 40);
}

#[test]
fn loops_nest_with_their_mix_and_no_more_registers_are_live_than_exist() {
    let report = analyse(&Sandbox::new(), "-t gfx90a,gfx1100 --isa $SRC/kernels.cl -- -DVALUES=40");
    let loops = list(report.kernel("tiled"), "loops");
    let found = Vec::from_iter(loops.iter().map(|it| (place(it), it["depth"].as_u64().unwrap())));
    assert_eq!(found, [(marked("kernels.cl", "outer"), 1), (marked("kernels.cl", "inner"), 2)]);
    assert_eq!([&loops[0]["mix"]["memory"], &loops[1]["mix"]["lds"]], [1, 2]);
    for kernel in report.rows("kernels") {
        let [live, all] =
            [&kernel["peak"]["live_vgprs"], &kernel["vgprs"]].map(|it| it.as_u64().unwrap());
        assert!(live <= all && 2 * live >= all, "{live} of {all} in {}", kernel["name"]);
    }
}

#[test]
fn live_registers_are_exact_and_an_unknown_word_is_passed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{CLANG} -mcpu=gfx1100 $SRC/registers.s -o k.co"));
    let report = analyse(&sandbox, "--isa k.co");
    let kernel = report.kernel("counted");
    let live = Vec::from_iter(
        list(kernel, "instructions").iter().map(|it| it["live_vgprs"].as_u64().unwrap()),
    );
    assert_eq!(live, [2, 3, 4, 4, 4, 4, 3, 1, 2, 2, 0, 0]);
    assert_eq!(kernel["instructions"][6]["text"], ".long 0xffffffff");
    assert_eq!([&kernel["waves_per_simd"], &kernel["loops"][0]["instructions"]], [10, 3]);
    assert!(
        report.warnings().contains("counted for gfx1100 has 1 word that is no known instruction")
    );
}

#[test]
fn the_listing_has_the_source_between_the_instructions() {
    let ran = Sandbox::new()
        .ok("hetscope kernel -t gfx90a --isa --name widened $SRC/kernels.cl -- -DVALUES=1");
    let (before, _) = ran.stdout.split_once("  v_cvt_f64_f32_e32 ").unwrap();
    let line = before.lines().rfind(|line| line.starts_with("; ")).unwrap();
    assert!(
        line.starts_with(&format!("; {}  x[get_global_id(0)]", marked("kernels.cl", "widened"))),
        "{ran}"
    );
}

#[test]
fn a_launch_changes_the_occupancy() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{CLANG} -mcpu=gfx90a -O2 -DVALUES=1 {KERNELS} -o k.co"));
    let report = analyse(&sandbox, "--name clean --group 128 --lds 16384 k.co");
    assert_eq!(
        (&report.kernel("clean")["waves_per_simd"], &report.kernel("clean")["limited_by"][0]),
        (&2.into(), &"lds".into())
    );
}

#[test]
fn a_gate_and_a_diff_catch_a_worse_build() {
    let sandbox = Sandbox::new();
    for (name, values) in [("old", 20), ("new", 150)] {
        sandbox.ok(&format!("{CLANG} -mcpu=gfx942 -O3 -DVALUES={values} {KERNELS} -o {name}.co"));
    }
    let gate = "--name 'spill*' --require 'waves >= 5, SPILLS=0'";
    sandbox.ok(&format!("hetscope kernel {gate} old.co"));
    let ran = sandbox.run(&format!("hetscope kernel diff {gate} old.co new.co"));
    ran.says(1, &["spilling for gfx942 fails waves>=5: it is 4", "fails spills=0"]);
    assert!(ran.stdout.contains("6 → 4") && ran.stdout.contains("goes to scratch memory"), "{ran}");
    let diff = analyse(&sandbox, "diff old.co new.co");
    assert_eq!((diff.rows("kernels").len(), diff.number("unchanged")), (1, 7));
    assert_eq!(Report::parse(&sandbox.ok("hetscope diff --json old.co new.co").stdout).0, diff.0);
    sandbox.run("hetscope kernel --require waves old.co").says(2, &["is no condition"]);
    sandbox
        .run("hetscope kernel --name absent --require 'waves>1' old.co")
        .says(2, &["no kernel's name"]);
}
