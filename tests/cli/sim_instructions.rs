//! What the simulator computes, beside a model in Python and beside PoCL.

use std::fs;

use crate::harness::{OPENCL, Report, Sandbox, TARGETS};
use crate::kernels::CLANG;

fn opcodes(target: &str, wave_size: u32) {
    let ran = Sandbox::new().ok(&format!("python3 -B $SRC/opcodes/check.py {target} {wave_size}"));
    assert!(
        ran.number("opcodes") > 900 && ran.number("cases") >= 4 * ran.number("opcodes") - 50,
        "{ran}"
    );
}

fn random_kernels(first_seed: u32, builds: &str, expected: u64) {
    let ran = Sandbox::new().ok(&format!(
        "python3 -B $SRC/fuzz/compare.py \"{CLANG} {OPENCL}\" {first_seed} 3 {builds}"
    ));
    assert_eq!((ran.number("runs"), ran.number("wrong")), (expected, 0));
}

#[test]
fn each_opcode_of_gfx90a() {
    opcodes("gfx90a", 64);
}

#[test]
fn each_opcode_of_gfx942() {
    opcodes("gfx942", 64);
}

#[test]
fn each_opcode_of_gfx1030() {
    opcodes("gfx1030", 32);
}

#[test]
fn each_opcode_of_gfx1100() {
    opcodes("gfx1100", 32);
}

#[test]
fn each_opcode_of_gfx1100_with_64_lanes() {
    opcodes("gfx1100", 64);
}

#[test]
fn random_kernels_at_each_level() {
    random_kernels(0, "", 48);
}

#[test]
fn random_kernels_with_other_conventions() {
    let builds = "'gfx1030 -O2 -mwavefrontsize64' 'gfx1101 -O0 -mwavefrontsize64' 'gfx90a -O1 -mcode-object-version=4' \
        'gfx942 -O2 -mllvm -amdgpu-kernarg-preload-count=8' 'gfx1030 -O2 -Xclang -target-feature -Xclang +enable-flat-scratch'";
    random_kernels(10, builds, 15);
}

#[test]
fn the_manual_has_the_numbers_of_opcodes() {
    let manual =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/simulator.md")).unwrap();
    for target in TARGETS {
        let listed = Report::parse(
            &Sandbox::new().ok(&format!("hetscope sim --opcodes --json --gpu {target}")).stdout,
        );
        let all = listed.rows("opcodes");
        let row = format!(
            "| {target} | {} | {} |",
            all.iter().filter(|it| it["is_simulated"] == true).count(),
            all.len()
        );
        assert!(manual.replace(',', "").contains(&row), "{row}");
    }
}
