//! The results. Their fields are those of `--json`, so they are only ever added to.
//!
//! Times are whole nanoseconds, and ranks are world ranks.

pub use hetscope_trace::definition::Ending;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub trace: String,
    pub command: Vec<String>,
    pub modules: Vec<String>,
    pub state: RunState,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// From the first recorded process's start to the last one's end.
    pub duration_ns: u64,
    pub calls: u64,
    pub lost_events: u64,
    pub samples: u64,
    /// Over all processes, by falling self time, as are `sites`.
    pub functions: Vec<FunctionRow>,
    pub sites: Vec<SiteRow>,
    pub processes: Vec<ProcessRow>,
    pub unfinished: Vec<UnfinishedCall>,
    pub messages: Vec<MessageRow>,
    /// Sends with no receive, and receives with no send.
    pub unmatched_messages: u64,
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
    pub rank: Option<u32>,
    pub pid: u32,
    /// The kernel's id for it.
    pub thread: u32,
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
