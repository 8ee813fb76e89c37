//! Writes the trace of a large model job, for benchmarks: `generate FOLDER RANKS CALLS`.
//!
//! Ranks in a ring compute, exchange with both neighbours and reduce. One has more work.

#![allow(clippy::unwrap_used, dead_code, reason = "it shares the tests' model")]

#[path = "../tests/generated/model.rs"]
mod model;

use model::{Job, WORLD};

const CALLS_PER_TURN: u64 = 6;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, ranks, calls] = &arguments[..] else {
        return Err("give a folder, ranks and calls".into());
    };
    let (ranks, calls): (usize, u64) = (ranks.parse()?, calls.parse()?);
    std::fs::create_dir_all(folder)?;

    let (mut job, mut dice) = (Job::new(folder.as_ref(), ranks), fastrand::Rng::with_seed(1));
    for _ in 0..calls.div_ceil(CALLS_PER_TURN * ranks as u64) {
        for rank in 0..ranks {
            job.work(rank, dice.u64(90_000..110_000) + if rank == ranks / 3 { 50_000 } else { 0 });
            let neighbours = [(rank + ranks - 1) % ranks, (rank + 1) % ranks];
            neighbours
                .iter()
                .zip([0, 1])
                .for_each(|(&peer, tag)| job.post(rank, peer, tag, false, 10));
            neighbours
                .iter()
                .zip([1, 0])
                .for_each(|(&peer, tag)| job.start_send(rank, peer, tag, 11));
        }
        for rank in 0..ranks {
            job.wait_all(rank, 12);
            job.work(rank, dice.u64(9_000..11_000));
        }
        job.allreduce(WORLD, 13);
    }
    job.finish();
    Ok(())
}
