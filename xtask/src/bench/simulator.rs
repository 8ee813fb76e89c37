//! A matrix product on the simulator, beside Oclgrind, and HIP programs on it.

use std::fs;

use anyhow::ensure;

use super::lab::Lab;
use super::process::{Ran, best};
use super::table::Row;
use super::tool::Tool::{Oclgrind, Ours};

/// The second has ten times the work.
const SIZES: [usize; 2] = [256, 560];

/// The best seconds and MiB.
fn simulate(lab: &Lab, n: usize, flags: &str) -> anyhow::Result<[f64; 2]> {
    let buffer = |(name, fill)| {
        format!("{{ name = '{name}', type = 'float', count = {}, fill = {fill} }}, ", n * n)
    };
    let buffers = String::from_iter([("a", 2), ("b", 3), ("c", 0)].map(buffer));
    let launch = format!(
        "kernel = 'tiles'\ngrid = [{n}, {n}]\ngroup = [16, 16]\narg = [{buffers}{{ name = 'n', type = 'int', value = {n} }}]"
    );
    fs::write(lab.path("launch.toml"), launch)?;
    let run = |_| lab.run(&format!("hetscope sim tiles.co --launch launch.toml -o product{flags}"));
    let runs = (0..lab.rounds).map(run).collect::<Result<Vec<_>, _>>()?;
    ensure!(
        fs::read(lab.path("product/c.bin"))? == (6.0 * n as f32).to_le_bytes().repeat(n * n),
        "the product is wrong"
    );
    Ok([best(&runs, |ran| Ok(ran.wall_ns / 1e9))?, best(&runs, |ran| Ok(ran.peak_kib / 1024.0))?])
}

pub fn product(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    fs::copy(crate::root().join("xtask/src/bench/programs/tiles.cl"), lab.path("tiles.cl"))?;
    fs::copy(crate::root().join("crates/kernel/include/opencl.h"), lab.path("opencl.h"))?;
    lab.run("clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -g -cl-std=CL2.0 -include opencl.h tiles.cl -o tiles.co")?;
    let [n, larger] = SIZES;
    let buffers = String::from_iter(
        [2, 3, 0].map(|fill| format!("<size={} float fill={fill}>\n", 4 * n * n)),
    );
    fs::write(
        lab.path("launch.sim"),
        format!("tiles.cl\ntiles\n{n} {n} 1\n16 16 1\n{buffers}<size=4 int>\n{n}\n"),
    )?;
    let ([ours, _], theirs) =
        (simulate(lab, n, "")?, lab.run("oclgrind-kernel launch.sim")?.wall_ns / 1e9);
    let ([checked, _], [longer, memory]) =
        (simulate(lab, n, " --check")?, simulate(lab, larger, "")?);
    let time = |tool| Ok(if tool == Ours { ours } else { theirs });
    Ok(vec![
        Row::new(
            "`sim` on a product of 256×256 matrices, with its profile",
            "s",
            &[Oclgrind],
            time,
        )?
        .times_less(200.0, Oclgrind),
        Row::alone("The same with `--check`", "s", checked),
        Row::alone("Of 560×560, which is 10.5 times the work", "s", longer),
        Row::alone("Its peak memory", "MiB", memory),
    ])
}

pub fn programs(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    const IDLE_SECONDS: f64 = 10.0;

    fs::copy(
        crate::root().join("xtask/src/bench/programs/launches.hip"),
        lab.path("launches.hip"),
    )?;
    lab.run("hipcc --offload-arch=gfx90a -O2 -g launches.hip -o launches")?;
    let runs = |before: &str, rest: &str| {
        (0..lab.rounds)
            .map(|_| lab.run(&format!("{before}hetscope sim -- ./launches {rest}")))
            .collect::<Result<Vec<_>, _>>()
    };
    let (small, idle) = (runs("", "0 0")?, runs("", &format!("0 {IDLE_SECONDS}"))?);
    let (plain, traced) =
        (runs("", "100 0")?, runs("hetscope record -q --force --sample off -o hip -- ", "100 0")?);
    let [wall, cpu] = [|ran: &Ran| Ok(ran.wall_ns / 1e9), |ran: &Ran| Ok(ran.cpu_ns / 1e9)];
    let launch = |runs| best(runs, |ran| ran.figure("ns"));
    Ok(vec![
        Row::alone("A HIP program of one launch on the simulator", "s", best(&small, wall)?)
            .at_most(2.0),
        Row::alone("One of 50,000 launches", "s", best(&plain, wall)?),
        Row::alone(
            "The simulator's CPU time while a program sleeps",
            "%",
            (best(&idle, cpu)? - best(&small, cpu)?).max(0.0) * 100.0 / IDLE_SECONDS,
        ),
        Row::alone("A HIP launch, added by recording", "ns", launch(&traced)? - launch(&plain)?),
    ])
}
