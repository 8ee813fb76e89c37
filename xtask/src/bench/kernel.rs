//! Disassembling a large code object, beside llvm-objdump.

use std::fs;

use anyhow::ensure;

use super::lab::Lab;
use super::process::{self, Ran, best};
use super::table::Row;
use super::tool::Tool::{Objdump, Ours};

const BYTES: u64 = 50_000_000;
const CLANG: &str = "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib";

/// Many kernels, each a copy of one that clang has compiled.
fn generate(lab: &Lab) -> anyhow::Result<()> {
    fs::copy(crate::root().join("xtask/src/bench/programs/product.cl"), lab.path("product.cl"))?;
    lab.run(&format!("{CLANG} -O3 product.cl -o product.co"))?;
    let found: serde_json::Value =
        serde_json::from_str(&lab.run("hetscope kernel --json product.co")?.stdout)?;
    let size = found["kernels"][0]["code_bytes"].as_u64().unwrap_or(BYTES);
    lab.run("llvm-objcopy-22 --dump-section .text=product.bin product.co")?;
    let kernel = |number| {
        format!(
            ".text\n.globl k{number}\n.type k{number},@function\n.p2align 8\nk{number}:\n\
             .incbin \"product.bin\", 0, {size}\n.size k{number}, {size}\n.rodata\n.p2align 6\n\
             .amdhsa_kernel k{number}\n.amdhsa_next_free_vgpr 96\n.amdhsa_next_free_sgpr 32\n\
             .amdhsa_wavefront_size32 1\n.end_amdhsa_kernel\n"
        )
    };
    fs::write(lab.path("large.s"), String::from_iter((0..BYTES / size).map(kernel)))?;
    lab.run(&format!("{CLANG} large.s -o large.co")).map(drop)
}

pub fn disassembly(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    generate(lab)?;
    let timed = |line: &str| {
        let command = lab.command(line)?;
        let mut quiet = lab.command("sh -c")?;
        process::run(
            quiet
                .arg("exec \"$0\" \"$@\" > /dev/null")
                .arg(command.get_program())
                .args(command.get_args()),
        )
    };
    let ours: Vec<_> = (0..lab.rounds)
        .map(|_| timed("hetscope kernel --isa large.co"))
        .collect::<Result<_, _>>()?;
    let theirs = [timed("llvm-objdump-22 -d large.co")?];
    lab.run("hetscope kernel --require instructions>100 large.co")?;
    let json = lab.run("hetscope kernel --json --name k0 large.co")?.stdout;
    ensure!(json.contains("\"unknown_instructions\": 0"), "instructions are unknown");

    let wall = |runs: &[Ran]| best(runs, |ran| Ok(ran.wall_ns / 1e9));
    let time = |tool| wall(if tool == Ours { &ours } else { &theirs });
    Ok(vec![
        Row::new("`kernel --isa` on a code object of 50 MB", "s", &[Objdump], time)?
            .times_less(10.0, Objdump),
        Row::alone("Its peak memory", "MiB", best(&ours, |ran| Ok(ran.peak_kib / 1024.0))?),
    ])
}
