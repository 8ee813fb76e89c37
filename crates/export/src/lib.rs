//! Writes traces in other tools' formats, as `docs/exporting.md` describes.
//!
//! Timelines take one stream of events in the order of time, and hold a chunk for each track.
//! CSV and Parquet take the tables' rows.

pub mod chrome;
mod messages;
pub mod otf2;
pub mod paje;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
pub mod rows;
mod stream;
mod timeline;

use std::io;
use std::path::{Path, PathBuf};

use hetscope_trace::definition::TrackKind;
use hetscope_trace::read::{Process, Trace};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("cannot write {path}: {cause}; name another place with -o")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path} is no part of an earlier export; name another folder with -o")]
    InTheWay { path: PathBuf },
    #[error("a job has {ranks} ranks, and OTF2's groups hold at most {limit}")]
    TooManyRanks { ranks: u64, limit: u64 },
}

impl ExportError {
    fn at(path: &Path) -> impl Fn(io::Error) -> ExportError {
        move |cause| ExportError::Write { path: path.into(), cause }
    }
}

/// All but a monitor's samples.
fn tracks(process: &Process) -> impl Iterator<Item = usize> {
    (0..process.tracks.len()).filter(|&track| process.kind(track) != Some(TrackKind::Samples))
}

/// Whether it has anything that a timeline shows.
pub fn has_timeline(trace: &Trace) -> bool {
    stream::work(trace) > 0
}

fn process_name(process: &Process, is_monitor: bool) -> String {
    let info = process.definitions.info.clone().unwrap_or_default();
    let program = String::from_utf8_lossy(hetscope_trace::runtime::file_name(&info.executable));
    match process.definitions.rank {
        _ if is_monitor => format!("sensors of {}", String::from_utf8_lossy(process.host())),
        Some(rank) => format!("rank {}", rank.rank),
        None => format!("{program} {}", info.pid),
    }
}

fn track_name(process: &Process, track: usize) -> String {
    let own = || {
        process
            .definitions
            .tracks
            .get(&process.tracks[track].id)
            .map(|it| String::from_utf8_lossy(&it.name))
    };
    match process.kind(track) {
        Some(TrackKind::Thread { .. }) if process.main_track() == Some(track) => {
            "main thread".into()
        }
        Some(TrackKind::Thread { tid, .. }) => format!("thread {tid}"),
        Some(TrackKind::Handler { tid }) => format!("signals on {tid}"),
        Some(TrackKind::Queue { device, queue }) => format!("device {device}, queue {queue}"),
        _ => own().filter(|name| !name.is_empty()).map_or("track".into(), Into::into),
    }
}
