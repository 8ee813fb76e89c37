//! What more threads do to the cost of a call, and the memory that each takes.

use super::lab::{Lab, Runs};
use super::table::Row;
use super::tool::Tool::{self, Eztrace, Ours, Uftrace};
use super::tool::Workload;

const MANY: u64 = 64;
/// Timed lock and unlock pairs, shared out among the threads.
const PAIRS: u64 = MANY * 25_000;
/// Each thread's untimed pairs, enough to fill its ring.
const WARM_UP: u64 = 10_000;
/// The most growth that counts as flat.
const FLAT: f64 = 1.25;

pub fn scaling(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "thread_loops")?;
    let workloads = [1, MANY].map(|threads| Workload {
        command: format!("./thread_loops {threads} {WARM_UP} {}", PAIRS / threads),
        module: Some("pthread"),
        calls: vec![("pthread_mutex_lock", PAIRS + threads * WARM_UP)],
        ..Workload::default()
    });
    let peers = [Eztrace, Uftrace];
    let [one, many] = lab.compare_each(&[Ours, Eztrace, Uftrace], workloads)?;

    // CPU time, since there may be fewer cores than threads.
    let cost = |runs: &Runs, tool: Tool| Ok(runs.added(tool, "cpu_ns=")? / (2 * PAIRS) as f64);
    let growth = |tool| Ok(cost(&many, tool)? / cost(&one, tool)?);
    let memory = |tool| {
        let more = many.added(tool, "resident_kib=")? - one.added(tool, "resident_kib=")?;
        Ok(more / 1024.0 / (MANY - 1) as f64)
    };
    Ok(vec![
        Row::new("CPU time added to a call, 1 thread", "ns", &peers, |tool| cost(&one, tool))?,
        Row::new(&format!("The same, {MANY} threads"), "ns", &peers, |tool| cost(&many, tool))?,
        Row::new(&format!("Its growth from 1 to {MANY} threads"), "×", &peers, growth)?
            .at_most(FLAT),
        Row::new("Resident memory per thread, ring full", "MiB", &peers, memory)?.at_most(4.0),
    ])
}
