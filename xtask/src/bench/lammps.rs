//! A real program: Debian's LAMMPS on its `melt` example.

use super::lab::Lab;
use super::table::Row;
use super::tool::Tool::{Bare, Eztrace, Ours};
use super::tool::{TWO_RANKS, Workload};

pub fn melt(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    let workload = Workload {
        command: "lmp -in /usr/share/lammps/examples/melt/in.melt -log none".into(),
        launcher: TWO_RANKS,
        module: None,
        // The other counts depend on the version of LAMMPS.
        calls: vec![("MPI_Init", 2), ("MPI_Finalize", 2)],
        is_sampled: false,
    };
    let runs = lab.compare(&[Ours, Eztrace], workload)?;
    let time = |tool| Ok(runs.best(tool, "Loop time of")? * 1e3);
    let size = |tool| Ok(runs.trace_bytes(tool)? / 1e3);
    Ok(vec![
        Row::new("LAMMPS `melt` on 2 ranks, loop time", "ms", &[Bare, Eztrace], time)?,
        Row::new("Its trace", "kB", &[Eztrace], size)?,
    ])
}
