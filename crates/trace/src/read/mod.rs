//! Opens a trace, finished or not, and streams its events.
//!
//! Opening reads definitions and the chunks' headers. Events are read on demand, a chunk at a
//! time, so memory does not grow with their number.

mod chunks;
mod clock;
mod cursor;
mod definitions;
mod loss;
mod process;
mod snapshot;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::chunks::{Chunk, ChunkLoader};
pub use self::clock::ClockMap;
pub use self::cursor::{Cursor, Visitor};
pub use self::definitions::{Definitions, Group};
pub use self::loss::Loss;
pub use self::process::{Process, TrackData};
pub use self::snapshot::{ring_end, ring_is_held};
use crate::layout::{LOG_EXTENSION, PACK_EXTENSION, RING_EXTENSION};
use crate::manifest::Manifest;
use crate::{TraceError, Warning};

pub struct Trace {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// Ranks in order, then other processes by their start.
    pub processes: Vec<Process>,
    pub loss: Loss,
    pub warnings: Vec<Warning>,
}

impl Trace {
    pub fn open(folder: &Path) -> Result<Trace, TraceError> {
        if !fs::metadata(folder).map_err(TraceError::at(folder))?.is_dir() {
            return Err(TraceError::NotATrace { path: folder.into() });
        }
        let stems = process_stems(folder)?;
        let mut warnings = Vec::new();
        let manifest = match Manifest::read(folder) {
            Ok(manifest) => manifest,
            Err(TraceError::Io { path, cause }) if !stems.is_empty() || path.exists() => {
                if stems.is_empty() {
                    return Err(TraceError::Io { path, cause });
                }
                warnings.push(Warning::Unreadable { path, cause: cause.to_string() });
                Manifest::default()
            }
            Err(TraceError::Io { .. }) => {
                return Err(TraceError::NotATrace { path: folder.into() });
            }
            Err(error) => return Err(error),
        };
        if let Some(finish) = manifest.finish.filter(|finish| finish.processes > stems.len()) {
            let (found, expected) = (stems.len(), finish.processes);
            warnings.push(Warning::MissingProcesses { found, expected });
        }

        let opened: Vec<_> = stems.par_iter().map(|stem| Process::open(stem)).collect();
        let mut processes = Vec::new();
        for process in opened {
            match process {
                Ok(mut process) => {
                    warnings.append(&mut process.warnings);
                    processes.push(process);
                }
                Err(TraceError::Io { path, cause }) => {
                    warnings.push(Warning::Unreadable { path, cause: cause.to_string() });
                }
                Err(error) => return Err(error),
            }
        }
        processes.retain(|process| process.definitions.info.is_some() || process.has_events());
        clock::align(&mut processes);
        processes.sort_by_key(|p| (p.definitions.rank.map_or(u32::MAX, |r| r.rank), p.start));
        let mut loss = Loss::of_overflow(folder);
        processes.iter().for_each(|process| loss.add(process.definitions.end));
        Ok(Trace { folder: folder.into(), manifest, processes, loss, warnings })
    }
}

/// The path of each process's files, less the extension.
pub fn process_stems(folder: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let mut stems = BTreeSet::new();
    // A listing can miss a process whose pack replaces its other files meanwhile. A second
    // listing then has the pack.
    for _ in 0..2 {
        for entry in fs::read_dir(folder).map_err(TraceError::at(folder))? {
            let path = entry.map_err(TraceError::at(folder))?.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if matches!(extension, Some(PACK_EXTENSION | RING_EXTENSION | LOG_EXTENSION))
                && is_process_stem(&path.with_extension(""))
            {
                stems.insert(path.with_extension(""));
            }
        }
    }
    Ok(stems.into_iter().collect())
}

/// Stems end in `-PID-NONCE`, which keeps a user's `job.log` from passing as ours.
fn is_process_stem(stem: &Path) -> bool {
    let name = stem.file_name().unwrap_or_default().to_string_lossy();
    let mut parts = name.rsplit('-');
    let nonce = parts.next().filter(|part| part.len() == 16);
    nonce.is_some_and(|part| u64::from_str_radix(part, 16).is_ok())
        && parts.next().is_some_and(|pid| pid.parse::<u32>().is_ok())
        && !name.contains('.')
}
