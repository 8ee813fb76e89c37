//! What readers fill and the writer reads: processes, their lanes, and spans on those.

pub mod collectives;
pub mod names;
mod omissions;
mod owners;
mod python;
pub mod roles;
mod roster;
pub mod sorter;
mod span;

use std::collections::BTreeMap;
use std::path::Path;

use self::collectives::Collectives;
use self::names::Names;
pub use self::omissions::{Omissions, UNTIMED};
pub use self::roster::Roster;
use self::sorter::Sorter;
pub use self::span::{Shape, Span, UNENDED};
use crate::error::{ImportError, Result};

const MAX_PROCESSES: usize = 1 << 14;
const MAX_LANES: usize = 1 << 18;
/// Times beyond this many nanoseconds, 146 years, are taken for damage. Sums of two then fit.
pub const MAX_TIME: i64 = (1 << 62) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneId(pub usize);

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub host: String,
    /// With the size of its job.
    pub rank: Option<(u32, u32)>,
    /// The Unix time from which its times count. Without one, they count from its host's boot.
    pub epoch: Option<i64>,
    pub devices: BTreeMap<u32, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LaneKind {
    Thread(u32),
    /// Ranges that began on this thread, and need not nest with its calls.
    Beside(u32),
    Queue {
        device: u32,
        queue: u64,
    },
    Counters,
}

/// It becomes one track, or several where its spans overlap.
pub struct Lane {
    /// A file may not say whose a queue is. See [`Model::adopt`].
    pub process: Option<ProcessId>,
    pub kind: LaneKind,
    pub name: String,
    /// From its first start to its last end.
    pub extent: Option<(i64, i64)>,
}

pub struct Model {
    pub tool: &'static str,
    /// The module of kernels and transfers.
    pub device_api: &'static str,
    pub command: Vec<String>,
    pub processes: Vec<Process>,
    pub lanes: Vec<Lane>,
    pub names: Names,
    pub spans: Sorter,
    pub collectives: Collectives,
    pub omissions: Omissions,
}

impl Model {
    /// `scratch` is a folder for what does not fit in memory.
    pub fn new(scratch: &Path) -> Model {
        Model {
            tool: "",
            device_api: "cuda",
            command: Vec::new(),
            processes: Vec::new(),
            lanes: Vec::new(),
            names: Names::default(),
            spans: Sorter::new(scratch),
            collectives: Collectives::default(),
            omissions: Omissions::default(),
        }
    }

    fn process(&mut self, process: Process) -> Result<ProcessId> {
        if self.processes.len() >= MAX_PROCESSES {
            return Err(ImportError::TooMany { what: "processes", limit: MAX_PROCESSES });
        }
        self.processes.push(process);
        Ok(ProcessId(self.processes.len() - 1))
    }

    fn lane(&mut self, process: Option<ProcessId>, kind: LaneKind) -> Result<LaneId> {
        if self.lanes.len() >= MAX_LANES {
            return Err(ImportError::TooMany { what: "threads and queues", limit: MAX_LANES });
        }
        self.lanes.push(Lane { process, kind, name: String::new(), extent: None });
        Ok(LaneId(self.lanes.len() - 1))
    }

    #[inline]
    pub fn add(&mut self, lane: LaneId, span: Span) -> Result<()> {
        let own = &mut self.lanes[lane.0];
        let (start, end) = (span.start, if span.end == UNENDED { span.start } else { span.end });
        // Tools give 0 for both times of work that they could not time.
        let is_untimed = start == 0 && end == 0 && matches!(own.kind, LaneKind::Queue { .. });
        if start < -MAX_TIME || end < start || end > MAX_TIME || is_untimed {
            self.omissions.skip(UNTIMED, 1);
            return Ok(());
        }
        let (first, last) = own.extent.unwrap_or((start, end));
        own.extent = Some((first.min(start), last.max(end)));
        self.spans.add(lane, span)
    }
}

/// The name of a thread, a host or the like, from a file's bytes.
pub fn label(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    text.replace(char::is_control, " ").trim().into()
}
