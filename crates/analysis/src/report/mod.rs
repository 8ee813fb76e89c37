//! The results. Their fields are those of `--json`, so they are only ever added to.
//!
//! Times are whole nanoseconds, and ranks are world ranks.

mod devices;
mod frames;
mod measures;
mod waiting;

pub use hetscope_trace::definition::Ending;
use serde::Serialize;

pub use self::devices::*;
pub use self::frames::*;
pub use self::measures::*;
pub use self::waiting::*;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub trace: String,
    pub command: Vec<String>,
    pub modules: Vec<String>,
    /// The tool that recorded it, if that is another.
    pub imported_from: Option<String>,
    pub state: RunState,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// From the first recorded process's start to the last one's end.
    pub duration_ns: u64,
    pub calls: u64,
    pub lost_events: u64,
    /// The part of the run for which recording was paused, or outside its window.
    pub paused_ns: u64,
    /// Of CPU time.
    pub samples: u64,
    /// One sentence on the whole: a deadlock, what the findings save, or that it is balanced.
    pub verdict: Option<String>,
    /// By falling saving.
    pub findings: Vec<Finding>,
    /// What all findings' fixes save together.
    pub saving_ns: u64,
    pub efficiency: Option<Efficiency>,
    /// By falling time.
    pub waits: Vec<WaitRow>,
    pub critical_path: Option<CriticalPath>,
    pub stuck: Option<StuckReport>,
    /// Over all processes, by falling self time, as are `sites`.
    pub functions: Vec<FunctionRow>,
    pub sites: Vec<SiteRow>,
    /// By falling time, as are the next two.
    pub kernels: Vec<KernelRow>,
    pub transfers: Vec<TransferRow>,
    pub device_losses: Vec<DeviceLossRow>,
    pub devices: Vec<DeviceRow>,
    /// Absent if nothing was presented.
    pub frames: Option<FramesReport>,
    /// Of graphics queues, by falling time.
    pub gpu_work: Vec<GpuWorkRow>,
    pub failed_calls: Vec<FailedCallRow>,
    pub leaked_objects: Vec<LeakRow>,
    pub processes: Vec<ProcessRow>,
    pub unfinished: Vec<UnfinishedCall>,
    pub messages: Vec<MessageRow>,
    /// Sends with no receive, and receives with no send.
    pub unmatched_messages: u64,
    /// Messages that arrive before they are sent, even with the clocks aligned.
    pub reversed_messages: u64,
    /// Ranges of ranks, first and last, that have no data.
    pub missing_ranks: Vec<[u32; 2]>,
    /// Empty if all ranks share a clock.
    pub clocks: Vec<HostClock>,
    /// By falling time.
    pub files: Vec<FileRow>,
    pub heap: Option<HeapReport>,
    pub counters: Vec<CounterRow>,
    /// Absent without samples.
    pub cpu: Option<CpuReport>,
    /// The sensors that no other includes, so their joules add up.
    pub energy: Vec<EnergyRow>,
    pub sensors: Vec<SensorRow>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Finished,
    Running,
    /// The recorder did not see the run's end.
    Interrupted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Times {
    /// Calls begun, so with the unfinished.
    pub calls: u64,
    pub unfinished: u64,
    /// A recursive function's time counts once.
    pub total_ns: u64,
    /// Without the time in other traced calls.
    pub self_ns: u64,
    /// These leave out unfinished calls. Percentiles are within 2%.
    pub min_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p90_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FunctionRow {
    pub name: String,
    pub module: String,
    #[serde(flatten)]
    pub times: Times,
}

/// Where a call was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Location {
    /// `file:line`; without debug information `function (library)`; without symbols
    /// `library+0xoffset`.
    pub site: Option<String>,
    /// The function that made the call.
    pub caller: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The executable or library that holds the caller.
    pub library: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SiteRow {
    /// The function that was called.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub times: Times,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessRow {
    pub rank: Option<u32>,
    pub pid: u32,
    pub host: String,
    pub program: String,
    /// Those that made traced calls.
    pub threads: usize,
    pub thread_ids: Vec<u32>,
    pub ending: Ending,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub calls: u64,
    /// The time in traced calls, over all threads.
    pub traced_ns: u64,
    pub functions: Vec<FunctionRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct UnfinishedCall {
    #[serde(flatten)]
    pub who: Who,
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub start_ns: u64,
    /// Until its process ended, or was last seen.
    pub duration_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct MessageRow {
    pub from: u32,
    pub to: u32,
    pub count: u64,
    pub bytes: u64,
}

/// A thread, or a device's queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Who {
    pub rank: Option<u32>,
    pub pid: u32,
    /// The kernel's id for it, and 0 for a queue.
    pub thread: u32,
    #[serde(flatten)]
    pub queue: Option<Queue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Queue {
    pub device: u32,
    pub queue: u64,
}

/// How far a host's clock was ahead of the first host's, at the host's start.
#[derive(Clone, Debug, Serialize)]
pub struct HostClock {
    pub host: String,
    pub offset_ns: i64,
    pub drift_ppm: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct FileRow {
    /// As the program gave it, or a descriptor in brackets.
    pub path: String,
    pub processes: u64,
    pub opens: u64,
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub written_bytes: u64,
    pub time_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct HeapReport {
    /// The highest of any process, when that was, and the process.
    pub peak_bytes: u64,
    pub peak_ns: u64,
    pub rank: Option<u32>,
    pub pid: u32,
    pub leaked_bytes: u64,
    pub sites: Vec<HeapSite>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HeapSite {
    #[serde(flatten)]
    pub location: Location,
    pub allocations: u64,
    /// Its part of the peak.
    pub peak_bytes: u64,
    /// Never freed, over all processes that exited.
    pub leaked_bytes: u64,
    pub leaked_blocks: u64,
}
