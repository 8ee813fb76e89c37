//! `trace.json`: what was run, and how it ended.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::focus::Focus;
use crate::{FORMAT_VERSION, TraceError, layout};

/// Far above any real command line, which Linux limits to a few megabytes.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub hetscope_trace_format: u32,
    pub written_by: String,
    /// The tool that recorded it, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
    pub command: Vec<String>,
    pub modules: Vec<String>,
    #[serde(skip_serializing_if = "Focus::is_default")]
    pub focus: Focus,
    pub host: String,
    pub started_unix_ns: u64,
    /// Absent while the run goes on, and if the recorder was killed.
    pub finish: Option<Finish>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finish {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// How many processes have files in the trace.
    pub processes: usize,
    pub monitors: usize,
}

impl Manifest {
    pub fn new() -> Manifest {
        Manifest {
            hetscope_trace_format: FORMAT_VERSION,
            written_by: concat!("hetscope ", env!("CARGO_PKG_VERSION")).into(),
            ..Manifest::default()
        }
    }

    pub fn read(folder: &Path) -> Result<Manifest, TraceError> {
        /// The one field that every version has.
        #[derive(Deserialize)]
        struct Versioned {
            hetscope_trace_format: u32,
        }

        let path = folder.join(layout::MANIFEST);
        let failed = TraceError::at(&path);
        let about = fs::metadata(&path).map_err(&failed)?;
        if !about.is_file() || about.len() > MAX_BYTES {
            return Err(TraceError::NotATrace { path: folder.into() });
        }
        let text = fs::read(&path).map_err(&failed)?;
        let parsed = |error: serde_json::Error| failed(error.into());
        let Versioned { hetscope_trace_format: version } =
            serde_json::from_slice(&text).map_err(parsed)?;
        if version > FORMAT_VERSION {
            return Err(TraceError::NewerFormat { path: folder.into(), version });
        }
        serde_json::from_slice(&text).map_err(parsed)
    }

    /// Replaces the manifest in one step, so that a reader sees the old or the new one.
    pub fn write(&self, folder: &Path) -> Result<(), TraceError> {
        let path = folder.join(layout::MANIFEST);
        let draft = path.with_extension(format!("{}.tmp", std::process::id()));
        let written = serde_json::to_string_pretty(self)
            .map_err(Into::into)
            .and_then(|text| fs::write(&draft, text + "\n"))
            .and_then(|()| fs::rename(&draft, &path));
        if written.is_err() {
            let _ = fs::remove_file(&draft);
        }
        written.map_err(TraceError::at(&path))
    }
}
