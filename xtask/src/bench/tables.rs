//! SQL and exports on long traces.

use anyhow::ensure;

use super::calls::mutex_loop;
use super::lab::Lab;
use super::process::{Ran, best};
use super::table::Row;
use super::tool::Tool::Ours;

const CALLS: u64 = 10_000_000;
const SUM: &str = "'select name, count(*), sum(duration_ns) from calls group by name'";

fn seconds(runs: &[Ran]) -> anyhow::Result<f64> {
    best(runs, |ran| Ok(ran.wall_ns / 1e9))
}

fn mib(runs: &[Ran]) -> anyhow::Result<f64> {
    best(runs, |ran| Ok(ran.peak_kib / 1024.0))
}

pub fn query(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "mutex_loop")?;
    lab.record(Ours, &mutex_loop(CALLS), "small")?;
    lab.record(Ours, &mutex_loop(10 * CALLS), "large")?;
    let repeat = |command: &str| {
        (0..lab.rounds).map(|_| lab.run(command)).collect::<anyhow::Result<Vec<_>>>()
    };
    let [small, large] = [
        repeat(&format!("hetscope query small {SUM} --csv"))?,
        repeat(&format!("hetscope query large {SUM} --csv"))?,
    ];
    ensure!(
        large[0].stdout.contains(&format!("pthread_mutex_lock,{},", 5 * CALLS)),
        "the sum lacks calls"
    );
    let window = repeat(
        "hetscope query large 'select count(*) from calls where start_ns between 1e9 and 1.001e9'",
    )?;
    let mut rows = vec![
        Row::alone("`query`: a sum by function over 10 million calls", "s", seconds(&small)?)
            .at_most(2.0),
        Row::alone("Over 100 million", "s", seconds(&large)?).at_most(20.0),
        Row::alone("Its peak memory", "MiB", mib(&large)?).at_most(1024.0),
        Row::alone("The calls of one millisecond of those", "ms", seconds(&window)? * 1e3),
    ];
    for format in ["perfetto", "chrome", "csv", "parquet"] {
        std::fs::create_dir(lab.path("exported"))?;
        let ran =
            [lab.run(&format!("hetscope export small --format {format} -o exported/{format}"))?];
        rows.push(Row::alone(
            &format!("`export` of 10 million calls as {format} (one run)"),
            "s",
            seconds(&ran)?,
        ));
        rows.push(Row::alone(
            "Its size per call",
            "B",
            lab.discard("exported")? as f64 / CALLS as f64,
        ));
        rows.push(Row::alone("Its peak memory", "MiB", mib(&ran)?));
    }
    ["small", "large"].into_iter().try_for_each(|name| lab.discard(name).map(drop))?;
    Ok(rows)
}
