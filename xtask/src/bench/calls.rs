//! The time and the bytes that one traced call costs.

use super::lab::{Lab, Runs};
use super::table::Row;
use super::tool::Tool::{Eztrace, Floor, Ours, Uftrace};
use super::tool::{PATCHED, TWO_RANKS, Workload};

/// What the loops print before their time.
pub const LOOP_NS: &str = "loop_ns=";
const CALLS: u64 = 2_000_000;
const ROUND_TRIPS: u64 = 200_000;

pub fn mutex_loop(calls: u64) -> Workload {
    Workload {
        command: format!("./mutex_loop {}", calls / 2),
        module: Some("pthread"),
        calls: vec![("pthread_mutex_lock", calls / 2), ("pthread_mutex_unlock", calls / 2)],
        ..Workload::default()
    }
}

pub fn mutex(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "mutex_loop")?;
    lab.compile("cc -shared -fPIC", "floor")?;
    let runs = lab.compare(&[Ours, Floor, Eztrace, Uftrace], mutex_loop(CALLS))?;
    let [time, bytes] = per_call("mutex", &runs)?;
    let floor = runs.added(Floor, LOOP_NS)?;
    let title = format!("The same, over the floor of {:.1} ns", floor / CALLS as f64);
    Ok(vec![time, Row::alone(&title, "×", runs.added(Ours, LOOP_NS)? / floor).at_most(1.5), bytes])
}

pub fn malloc(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "malloc_loop")?;
    let workload = Workload {
        command: format!("./malloc_loop {}", CALLS / 2),
        module: Some("memory"),
        calls: vec![("malloc", CALLS / 2), ("free", CALLS / 2)],
        ..Workload::default()
    };
    Ok(per_call("`malloc` or `free`", &lab.compare(&[Ours, Eztrace, Uftrace], workload)?)?.into())
}

pub fn function(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "function_loop")?;
    let workload = Workload {
        command: format!("./function_loop {CALLS}"),
        module: Some(PATCHED),
        calls: vec![("step", CALLS)],
        ..Workload::default()
    };
    let runs = lab.compare(&[Ours, Uftrace], workload)?;
    Ok(vec![Row::new("Time added to a call with `--function`", "ns", &[Uftrace], |tool| {
        Ok(runs.added(tool, LOOP_NS)? / CALLS as f64)
    })?])
}

fn per_call(what: &str, runs: &Runs) -> anyhow::Result<[Row; 2]> {
    let peers = [Eztrace, Uftrace];
    let time = Row::new(&format!("Time added to a {what} call"), "ns", &peers, |tool| {
        Ok(runs.added(tool, LOOP_NS)? / CALLS as f64)
    })?;
    let bytes = Row::new(&format!("Trace per {what} call"), "B", &peers, |tool| {
        Ok(runs.trace_bytes(tool)? / CALLS as f64)
    })?;
    Ok([time.times_less(5.0, Eztrace).times_less(3.0, Uftrace), bytes.times_less(10.0, Eztrace)])
}

pub fn round_trip(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("mpicc.openmpi", "mpi_pingpong")?;
    let workload = Workload {
        command: format!("./mpi_pingpong {ROUND_TRIPS}"),
        launcher: TWO_RANKS,
        module: Some("mpi"),
        calls: vec![("MPI_Send", 2 * ROUND_TRIPS), ("MPI_Recv", 2 * ROUND_TRIPS)],
        is_sampled: false,
    };
    let runs = lab.compare(&[Ours, Eztrace], workload)?;
    let time = Row::new("Time added to an MPI round trip", "ns", &[Eztrace], |tool| {
        Ok(runs.added(tool, LOOP_NS)? / ROUND_TRIPS as f64)
    })?;
    let bytes = Row::new("Trace per MPI call", "B", &[Eztrace], |tool| {
        Ok(runs.trace_bytes(tool)? / (4 * ROUND_TRIPS) as f64)
    })?;
    Ok(vec![time.times_less(4.0, Eztrace), bytes.times_less(10.0, Eztrace)])
}
