//! What can go wrong with a trace: errors stop the work, warnings say what was left out.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path} is not a trace; give the folder that `hetscope record` wrote")]
    NotATrace { path: PathBuf },
    #[error(
        "{path} is in trace format {version}, and this hetscope reads up to format \
         {FORMAT_VERSION}; use a newer hetscope"
    )]
    NewerFormat { path: PathBuf, version: u32 },
}

impl TraceError {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> TraceError {
        move |cause| TraceError::Io { path: path.into(), cause }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Warning {
    #[error("{path} is damaged at byte {offset}; the events stored there are left out")]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{path} is cut short at byte {offset}; later events are left out")]
    Cut { path: PathBuf, offset: u64 },
    #[error("{path} cannot be read ({cause}); what it holds is left out")]
    Unreadable { path: PathBuf, cause: String },
    #[error("{found} of the trace's {expected} processes are here; copy the whole folder")]
    MissingProcesses { found: usize, expected: usize },
    #[error("{found} of the trace's {expected} files of samples are here; copy the whole folder")]
    MissingMonitors { found: usize, expected: usize },
    #[error("{0}")]
    Notice(String),
}
