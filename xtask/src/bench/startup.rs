//! What tracing costs a program that does next to nothing.

use super::calls::mutex_loop;
use super::lab::Lab;
use super::process::best;
use super::table::Row;
use super::tool::Tool::{Bare, Eztrace, Ours, Uftrace};
use super::tool::Workload;

pub fn delay(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "startup")?;
    lab.compile("cc", "mutex_loop")?;
    let trivial = mutex_loop(2);
    let timed = Workload { command: "./startup".into(), ..trivial.clone() };
    let [timed, trivial] = lab.compare_each(&[Ours, Eztrace, Uftrace], [timed, trivial])?;

    let added = |tool| Ok(timed.added(tool, "startup_ns=")? / 1e6);
    let whole = |tool| best(trivial.of(tool), |ran| Ok(ran.wall_ns / 1e6));
    Ok(vec![
        Row::new("Start-up added, with the first traced call", "ms", &[Eztrace, Uftrace], added)?
            .at_most(5.0),
        Row::new("Whole recording of a trivial program", "ms", &[Bare, Eztrace, Uftrace], whole)?,
    ])
}
