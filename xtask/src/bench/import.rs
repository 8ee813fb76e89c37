//! Importing a large PyTorch trace, beside Python reading one.

use std::fs;
use std::process::Command;

use anyhow::ensure;

use super::lab::Lab;
use super::process::{self, Ran, best};
use super::table::Row;
use super::tool::Tool::{Ours, Python};

const BYTES: u64 = 2_000_000_000;
/// Python needs several times a file's size in memory, so it reads a smaller one.
const PYTHON_BYTES: u64 = BYTES / 5;
/// It leaves out Python's start, and its freeing of what it has read.
const LOAD: &str = "import json, os, sys, time
start = time.time()
events = json.load(open(sys.argv[1]))
print('seconds', time.time() - start, flush=True)
os._exit(0)";

fn example(name: &str) -> Command {
    let package = ["--release", "--locked", "--package", "hetscope-import"];
    let mut command = crate::cargo(&["run", "--quiet"]);
    command.args(package).args(["--example", name, "--"]);
    command
}

/// Returns the count of kernels, and the file's size.
fn generate(lab: &Lab, name: &str, bytes: u64) -> anyhow::Result<(u64, f64)> {
    let ran = process::run(example("pytorch").arg(lab.path(name)).arg(bytes.to_string()))?;
    let file = fs::File::open(lab.path(name))?;
    // Or the kernel would write it out during the measurement.
    file.sync_all()?;
    Ok((ran.stdout.trim().parse()?, file.metadata()?.len() as f64))
}

pub fn pytorch(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    let (kernels, bytes) = generate(lab, "large.json", BYTES)?;
    let (_, python_bytes) = generate(lab, "small.json", PYTHON_BYTES)?;
    let cache = lab.path("cache");
    let report = || {
        let mut command = lab.command("hetscope report --json --all large.json")?;
        process::run(command.env("HETSCOPE_CACHE", &cache))
    };
    let [mut imports, mut firsts, mut seconds, mut loads] = [const { Vec::new() }; 4];
    for _ in 0..lab.rounds {
        imports.push(process::run(example("import").arg(lab.path("large.json")).arg(&cache))?);
        firsts.push(report()?);
        seconds.push(report()?);
        fs::remove_dir_all(&cache)?;
        loads.push(process::run(
            Command::new("python3").args(["-c", LOAD]).arg(lab.path("small.json")),
        )?);
    }
    ["large.json", "small.json"]
        .into_iter()
        .try_for_each(|name| fs::remove_file(lab.path(name)))?;
    let found: serde_json::Value = serde_json::from_str(&firsts[0].stdout)?;
    let rows = found["kernels"].as_array().into_iter().flatten();
    ensure!(
        rows.filter_map(|row| row["launches"].as_u64()).sum::<u64>() == kernels,
        "kernels are lost"
    );

    let wall = |runs: &[Ran]| best(runs, |ran| Ok(ran.wall_ns / 1e9));
    let own = |runs: &[Ran]| best(runs, |ran| ran.figure("seconds"));
    let time =
        |tool| if tool == Ours { own(&imports) } else { Ok(own(&loads)? * bytes / python_bytes) };
    Ok(vec![
        Row::new("Importing a PyTorch trace of 2 GB", "s", &[Python], time)?
            .times_less(5.0, Python),
        Row::alone("The first `report` on it, with the import", "s", wall(&firsts)?),
        Row::alone("Its peak memory", "MiB", best(&firsts, |ran| Ok(ran.peak_kib / 1024.0))?)
            .at_most(500.0),
        Row::alone("The next `report` on it", "s", wall(&seconds)?),
    ])
}
