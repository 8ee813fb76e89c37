//! Why an import gave nothing. What it only leaves out is a notice in the trace.

use std::io;
use std::path::{Path, PathBuf};

use hetscope_trace::TraceError;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "{path} is not a trace that hetscope reads; give the folder that `hetscope record` wrote, \
         OTF2, Chrome or PyTorch JSON (also with gzip), Nsight Systems' SQLite export, rocprofv3's CSV \
         or rocpd database, PresentMon's CSV, perf.data, or a folder of such files"
    )]
    Unknown { path: PathBuf },
    #[error(
        "{path} is in Nsight Systems' own format; run `nsys export --type sqlite {path}` and give \
         the .sqlite file"
    )]
    NsightReport { path: PathBuf },
    #[error("{path} cannot be read as OTF2: {cause}")]
    Archive { path: PathBuf, cause: String },
    #[error("{path} is compressed; unpack it with gunzip")]
    Packed { path: PathBuf },
    #[error("{path} is from perf on a big-endian machine, which hetscope cannot read")]
    BigEndian { path: PathBuf },
    #[error("{path} holds no samples{}", sentences(.notices))]
    NoSamples { path: PathBuf, notices: Vec<String> },
    #[error("{path} is a pipe or a device; save the trace to a file and give that")]
    NotAFile { path: PathBuf },
    #[error("{path} is a database that cannot be read ({cause}); export or copy it again")]
    Database { path: PathBuf, cause: rusqlite::Error },
    #[error(
        "{path}, line {line}: the time {value} may have lost digits, as in a spreadsheet; give \
         the file that rocprofv3 wrote"
    )]
    RoundedTime { path: PathBuf, line: u64, value: String },
    #[error("{path} holds no calls, ranges or work on devices{}", sentences(.notices))]
    Empty { path: PathBuf, notices: Vec<String> },
    #[error("the trace has more than {limit} {what}; give a part of it")]
    TooMany { what: &'static str, limit: usize },
    #[error(
        "cannot store the converted trace ({0}); set HETSCOPE_CACHE to a writable folder with room"
    )]
    Store(TraceError),
}

fn sentences(notices: &[String]) -> String {
    notices.iter().map(|notice| format!("; {notice}")).collect()
}

impl ImportError {
    /// For `map_err`: names the input that an error is about.
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> ImportError {
        move |cause| ImportError::Read { path: path.into(), cause }
    }

    pub(crate) fn storing(path: &Path) -> impl Fn(io::Error) -> ImportError {
        move |cause| TraceError::at(path)(cause).into()
    }
}

// Not derived, or the cause would be printed a second time as the error's source.
impl From<TraceError> for ImportError {
    fn from(cause: TraceError) -> ImportError {
        ImportError::Store(cause)
    }
}

pub type Result<T, E = ImportError> = std::result::Result<T, E>;
