//! The results on who waits for whom: waits, findings, the critical path and hangs.

use serde::Serialize;

use super::{Location, Who};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Collective,
    Lock,
    Barrier,
    /// Only findings have these two.
    DeviceIdle,
    NoOverlap,
}

/// One thread's waits of one kind, at one site, for one cause.
#[derive(Clone, Debug, Serialize)]
pub struct WaitRow {
    pub kind: WaitKind,
    #[serde(flatten)]
    pub who: Who,
    /// The waiting call.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    /// Absent in the row that sums the causes beyond a site's eight largest.
    pub cause_rank: Option<u32>,
    pub cause_pid: Option<u32>,
    pub cause_thread: Option<u32>,
    /// The late call, or where the lock's holder took it.
    pub cause_site: Option<String>,
    /// Where the work ends that began most of the chains of waiting that end here.
    pub origin_site: Option<String>,
    pub count: u64,
    pub wait_ns: u64,
    pub worst_ns: u64,
    pub worst_start_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Balance,
    AvoidLock,
    SpeedUpHost,
    BatchLaunches,
    RemoveSync,
    OverlapTransfers,
    OverlapCommunication,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub sentence: String,
    pub kind: WaitKind,
    pub remedy: Remedy,
    /// How much sooner the run would end with this fix alone.
    pub saving_ns: u64,
    /// The waiting at this site, over all threads.
    pub wait_ns: u64,
    /// The thread that waits most.
    #[serde(flatten)]
    pub who: Who,
    /// The waiting call.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    /// Where the chain of waiting begins.
    pub cause_rank: Option<u32>,
    pub cause_thread: u32,
    /// The call that ends the uneven work, or that takes the lock.
    pub origin: Location,
    /// What the late thread computes there, if its samples tell.
    pub computing: Option<Computing>,
    /// The longest single wait.
    pub worst: Who,
    pub worst_ns: u64,
    pub worst_start_ns: u64,
}

/// The function in which a late thread spends the most CPU time beyond its partners.
#[derive(Clone, Debug, Serialize)]
pub struct Computing {
    pub name: String,
    /// Its hottest line.
    #[serde(flatten)]
    pub location: Location,
    pub cpu_ns: u64,
    /// Its part of all such time, as a part of 1.
    pub share: f64,
}

/// Parts of 1. `parallel` is the product of the other two.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Efficiency {
    pub parallel: f64,
    pub load_balance: f64,
    pub communication: f64,
    /// From `MPI_Init` to `MPI_Finalize`.
    pub runtime_ns: u64,
}

/// Each list is by falling time, and adds up to the length.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CriticalPath {
    pub length_ns: u64,
    pub threads: Vec<PathThread>,
    pub functions: Vec<PathFunction>,
    pub sites: Vec<PathSite>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PathThread {
    #[serde(flatten)]
    pub who: Who,
    pub ns: u64,
}

/// The name under which the critical path lists time outside traced calls.
pub const OWN_CODE: &str = "(own code)";

#[derive(Clone, Debug, Serialize)]
pub struct PathFunction {
    pub name: String,
    pub ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct PathSite {
    pub name: String,
    /// For own code, the call that it leads up to, whose site this is. Absent at a thread's end.
    pub before: Option<String>,
    #[serde(flatten)]
    pub location: Location,
    pub ns: u64,
}

/// Where the threads of processes that were killed or are still running were last.
#[derive(Clone, Debug, Serialize)]
pub struct StuckReport {
    /// The smallest first.
    pub groups: Vec<StuckGroup>,
    /// Empty unless threads wait for each other in a circle, or for one that has ended.
    pub deadlock: Vec<DeadlockLink>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StuckGroup {
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    /// False if the call had returned, and they were in their own code.
    pub is_inside: bool,
    /// The least that any of them had been there.
    pub duration_ns: u64,
    pub threads: Vec<Who>,
    pub waits_for: Vec<Who>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeadlockLink {
    #[serde(flatten)]
    pub who: Who,
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub waits_for: Who,
    /// Whether that thread is gone. The deadlock then has just this link.
    pub has_ended: bool,
    /// Where that thread took the lock, if this one waits for a lock.
    pub lock: Option<Location>,
}
