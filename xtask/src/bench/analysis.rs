//! The whole analysis of MPI traces, which a model job generates.

use anyhow::ensure;

use super::lab::Lab;
use super::process::{Ran, best};
use super::table::Row;

const CALLS: u64 = 100_000_000;

pub fn generate(lab: &Lab, name: &str, ranks: u32, calls: u64) -> anyhow::Result<()> {
    let mut generate =
        crate::cargo(&["run", "--release", "--locked", "--package", "hetscope-analysis"]);
    generate.args(["--example", "generate", "--"]).arg(lab.path(name));
    crate::output(generate.args([ranks.to_string(), calls.to_string()])).map(drop)
}

fn analysed(lab: &Lab, ranks: u32, calls: u64) -> anyhow::Result<Vec<Ran>> {
    generate(lab, "model", ranks, calls)?;
    let runs: anyhow::Result<Vec<_>> = (0..lab.rounds.min(if calls < CALLS { 5 } else { 1 }))
        .map(|_| lab.run("taskset -c 0 hetscope report model"))
        .collect();
    lab.discard("model")?;
    let blame = format!("for rank {}, which has more work", ranks / 3);
    let is_right =
        |ran: &Ran| Vec::from_iter(ran.stdout.split_whitespace()).join(" ").contains(&blame);
    runs.and_then(|runs| {
        ensure!(runs.iter().all(is_right), "the report misses the late rank");
        Ok(runs)
    })
}

pub fn ranks(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (ranks, calls) in [(4, CALLS / 10), (1024, CALLS / 10), (1024, CALLS)] {
        let runs = analysed(lab, ranks, calls)?;
        let measure = format!(
            "Whole analysis, {ranks} ranks and {} million calls, one core, per call",
            calls / 1_000_000
        );
        rows.push(
            Row::alone(&measure, "ns", best(&runs, |ran| Ok(ran.cpu_ns / calls as f64))?)
                .at_most(200.0),
        );
        rows.push(
            Row::alone("Its peak memory", "MiB", best(&runs, |ran| Ok(ran.peak_kib / 1024.0))?)
                .at_most(2048.0),
        );
    }
    Ok(rows)
}
