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

use std::collections::{BTreeMap, BTreeSet};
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
use crate::layout::{
    LOG_EXTENSION, MONITOR_EXTENSION, PACK_EXTENSION, RING_EXTENSION, on_steady_clock,
};
use crate::manifest::Manifest;
use crate::{TraceError, Warning};

pub struct Trace {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// Ranks in order, then other processes by their start.
    pub processes: Vec<Process>,
    /// What the recorders saw from outside: CPU samples and sensors' readings.
    pub monitors: Vec<Process>,
    pub loss: Loss,
    pub warnings: Vec<Warning>,
}

impl Trace {
    pub fn open(folder: &Path) -> Result<Trace, TraceError> {
        if !fs::metadata(folder).map_err(TraceError::at(folder))?.is_dir() {
            return Err(TraceError::NotATrace { path: folder.into() });
        }
        let (stems, monitor_files) = (process_stems(folder)?, monitor_files(folder)?);
        let is_empty = stems.is_empty() && monitor_files.is_empty();
        let mut warnings = Vec::new();
        let manifest = match Manifest::read(folder) {
            Ok(manifest) => manifest,
            Err(TraceError::Io { path, cause }) if !is_empty || path.exists() => {
                if is_empty {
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

        if let Some(finish) = manifest.finish.filter(|finish| finish.monitors > monitor_files.len())
        {
            let (found, expected) = (monitor_files.len(), finish.monitors);
            warnings.push(Warning::MissingMonitors { found, expected });
        }

        let mut processes = open_all(&stems, Process::open, &mut warnings)?;
        let mut monitors = open_all(&monitor_files, Process::open_monitor, &mut warnings)?;
        // A recorder that was killed left its file open, and the trace says so already.
        let is_cut_monitor = |warning: &Warning| matches!(warning, Warning::Cut { path, .. } if monitor_files.contains(path));
        warnings.retain(|warning| manifest.finish.is_some() || !is_cut_monitor(warning));
        clock::align(&mut processes, &mut monitors);
        processes.sort_by_key(|p| (p.definitions.rank.map_or(u32::MAX, |r| r.rank), p.start));
        let mut loss = Loss::of_overflow(folder);
        processes.iter().for_each(|process| loss.add(process.definitions.end));
        Ok(Trace { folder: folder.into(), manifest, processes, monitors, loss, warnings })
    }

    /// The processes, then the monitors.
    pub fn sources(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().chain(&self.monitors)
    }

    /// By its place in [`Trace::sources`].
    pub fn source(&self, index: usize) -> &Process {
        self.processes.get(index).unwrap_or_else(|| &self.monitors[index - self.processes.len()])
    }

    /// For each monitor, the index of a process that has its clock.
    pub fn beside_monitors(&self) -> impl Iterator<Item = Option<usize>> {
        let domain = |source: &Process| Some(source.definitions.info.as_ref()?.clock_domain);
        let known =
            self.processes.iter().enumerate().filter_map(|(at, it)| Some((domain(it)?, at)));
        let known: BTreeMap<_, _> = known.collect();
        self.monitors.iter().map(move |monitor| {
            on_steady_clock(domain(monitor)?).iter().find_map(|own| known.get(own).copied())
        })
    }
}

fn open_all(
    paths: &[PathBuf],
    open: fn(&Path) -> Result<Process, TraceError>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Process>, TraceError> {
    let mut processes = Vec::new();
    for opened in paths.par_iter().map(|path| open(path)).collect::<Vec<_>>() {
        match opened {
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
    Ok(processes)
}

pub fn monitor_files(folder: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let stems = stems_with(folder, &[MONITOR_EXTENSION])?;
    Ok(stems.iter().map(|stem| stem.with_extension(MONITOR_EXTENSION)).collect())
}

/// The path of each process's files, less the extension.
pub fn process_stems(folder: &Path) -> Result<Vec<PathBuf>, TraceError> {
    // A listing can miss a process whose pack replaces its other files meanwhile. A second
    // listing then has the pack.
    let list = || stems_with(folder, &[PACK_EXTENSION, RING_EXTENSION, LOG_EXTENSION]);
    Ok(list()?.union(&list()?).cloned().collect())
}

fn stems_with(folder: &Path, extensions: &[&str]) -> Result<BTreeSet<PathBuf>, TraceError> {
    let mut stems = BTreeSet::new();
    for entry in fs::read_dir(folder).map_err(TraceError::at(folder))? {
        let path = entry.map_err(TraceError::at(folder))?.path();
        let stem = path.with_extension("");
        if extensions.iter().any(|end| path.extension() == Some(end.as_ref()))
            && is_process_stem(&stem)
        {
            stems.insert(stem);
        }
    }
    Ok(stems)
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
