//! CPU sampling at the default rate, beside `perf record --call-graph dwarf` at the same.

use super::lab::Lab;
use super::process::best;
use super::table::Row;
use super::tool::Tool::{Bare, Ours, Perf};
use super::tool::Workload;

pub fn overhead(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    for program in ["stolen", "switches", "startup"] {
        lab.compile("cc", program)?;
    }
    let lammps = "lmp -in /usr/share/lammps/examples/crack/in.crack -log none";
    let workloads = ["./stolen", "./switches", "./startup", lammps].map(|command| Workload {
        command: command.into(),
        is_sampled: true,
        ..Workload::default()
    });
    let [stolen, switches, trivial, lammps] = lab.compare_each(&[Ours, Perf], workloads)?;

    let share = |tool| stolen.added(tool, "stolen_percent=");
    let switch = |tool| switches.added(tool, "switch_ns=");
    let whole = |tool| best(trivial.of(tool), |ran| Ok(ran.wall_ns / 1e6));
    let time = |tool| Ok(lammps.best(tool, "Loop time of")? * 1e3);
    let [spun, real] = [&stolen, &lammps].map(|runs| move |tool| Ok(runs.trace_bytes(tool)? / 1e3));
    Ok(vec![
        Row::new("Time that sampling takes from busy threads", "%", &[Perf], share)?.at_most(2.0),
        Row::new("Its trace", "kB", &[Perf], spun)?.times_less(20.0, Perf),
        Row::new("Time that sampling adds to a context switch", "ns", &[Perf], switch)?,
        Row::new("Whole sampling of a trivial program", "ms", &[Bare, Perf], whole)?,
        Row::new("LAMMPS `crack`, sampled, loop time", "ms", &[Bare, Perf], time)?,
        Row::new("Its trace", "kB", &[Perf], real)?.times_less(20.0, Perf),
    ])
}
