//! Why a recording could not start.

use std::io;
use std::path::PathBuf;

use hetscope_sampler::SampleError;
use hetscope_trace::TraceError;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("no program to run; give it after `--`")]
    NoCommand,
    #[error("{program}: no such program{}", if *is_here { "; to run the one here, put `./` before it" } else { "" })]
    NotFound { program: PathBuf, is_here: bool },
    #[error("cannot run {program}: {cause}")]
    CannotRun { program: PathBuf, cause: io::Error },
    #[error(
        "{path} holds an earlier trace; name another folder with -o, or replace it with --force"
    )]
    EarlierTrace { path: PathBuf },
    #[error("{path} is still being recorded; name another folder with -o")]
    InUse { path: PathBuf },
    #[error("{path} exists and is not a trace; name a new or empty folder with -o")]
    Occupied { path: PathBuf },
    #[error("cannot write the trace: {0}; name another folder with -o")]
    CannotWrite(#[from] TraceError),
    #[error(
        "found nowhere to put the tracing library ({tried}); set HETSCOPE_CACHE to a writable \
         folder that allows programs, and has no space or colon in its path"
    )]
    NoCache { tried: String },
    #[error("cannot sample: {}{}", .0, way_round(.0))]
    CannotSample(#[from] SampleError),
}

/// What to add to a refusal of perf events.
pub(crate) fn way_round(error: &SampleError) -> &'static str {
    match error {
        SampleError::Paranoid { .. } | SampleError::Forbidden | SampleError::Unsupported(_) => {
            "; `--sample 99` samples by a timer instead"
        }
        _ => "",
    }
}

impl RecordError {
    /// As env(1) and timeout(1) have it, to stand apart from the program's own statuses.
    pub fn exit_code(&self) -> u8 {
        match self {
            RecordError::NotFound { .. } => 127,
            RecordError::CannotRun { .. } => 126,
            _ => 125,
        }
    }
}
