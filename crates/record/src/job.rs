//! Tells whether a launcher has started this recorder as one rank of many.

use std::env;

/// The variables that hold a rank and the number of ranks, for Open MPI, Hydra and Slurm.
const RANKS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

/// Variables that are equal on all ranks of a job. Hydra sets none.
const NAMES: [&str; 4] =
    ["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", "SLURM_JOB_ID", "SLURM_STEP_ID"];

/// Far above the largest machine.
pub const MAX_RANKS: u32 = 1 << 26;

#[derive(Clone, Copy)]
pub struct Job {
    pub rank: u32,
    pub size: u32,
    /// A hash of what the launcher says of the job.
    pub name: u32,
}

impl Job {
    pub fn around_us() -> Option<Job> {
        let number = |variable| env::var(variable).ok()?.parse::<u32>().ok();
        let (rank, size) = RANKS.iter().find_map(|[rank, size]| number(rank).zip(number(size)))?;
        let name = NAMES.map(|variable| env::var(variable).unwrap_or_default()).join("\n");
        let job = Job { rank, size, name: crc32fast::hash(name.as_bytes()) };
        (rank < size && (2..=MAX_RANKS).contains(&size)).then_some(job)
    }
}
