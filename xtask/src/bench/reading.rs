//! What follows a run: packing the trace, and reporting on it.

use anyhow::ensure;

use super::calls::{LOOP_NS, mutex_loop};
use super::lab::Lab;
use super::process::{Ran, best};
use super::table::Row;
use super::tool::Tool::{Ours, Uftrace};

const CALLS: u64 = 10_000_000;

pub fn report(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "mutex_loop")?;
    let packing = lab.compare(&[Ours], mutex_loop(CALLS))?;
    lab.record(Ours, &mutex_loop(CALLS), "small")?;
    let long_run = lab.record(Ours, &mutex_loop(10 * CALLS), "large")?;
    lab.record(Uftrace, &mutex_loop(CALLS), "peer")?;

    let [mut small, mut large, mut peer] = [const { Vec::new() }; 3];
    for _ in 0..lab.rounds {
        small.push(lab.run("hetscope report small")?);
        large.push(lab.run("hetscope report large")?);
        peer.push(lab.run("uftrace report -d peer --no-pager")?);
    }
    let locks = format!(" {}  pthread_mutex_lock", CALLS / 2);
    ensure!(peer.iter().all(|ran| ran.stdout.contains(&locks)), "uftrace's report lacks calls");
    ["small", "large", "peer"].into_iter().try_for_each(|name| lab.discard(name).map(drop))?;

    let after_loop = |ran: &Ran| Ok((ran.wall_ns - ran.figure(LOOP_NS)?) / 1e9);
    let seconds = |runs: &[Ran]| best(runs, |ran| Ok(ran.cpu_ns / 1e9));
    let mib = |runs: &[Ran]| best(runs, |ran| Ok(ran.peak_kib / 1024.0));
    let of = |tool| if tool == Ours { &small } else { &peer };
    Ok(vec![
        Row::alone("Packing 10 million calls", "s", best(packing.of(Ours), after_loop)?),
        Row::alone("Packing 100 million calls (one run)", "s", after_loop(&long_run)?),
        Row::new("`report` on 10 million calls, CPU time", "s", &[Uftrace], |t| seconds(of(t)))?
            .times_less(6.0, Uftrace),
        Row::new("Its peak memory", "MiB", &[Uftrace], |tool| mib(of(tool)))?,
        Row::alone("`report` on 100 million calls, CPU time", "s", seconds(&large)?),
        Row::alone("The same, over 10 million's", "×", seconds(&large)? / seconds(&small)?)
            .at_most(10.0),
        Row::alone("Its peak memory", "MiB", mib(&large)?).at_most(300.0),
    ])
}
