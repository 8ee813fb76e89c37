//! Counts what a node-local ring holds and its copy lacks, where the disk has no room for more.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::Warning;
use hetscope_trace::event::Call;
use hetscope_trace::layout::{LOG_EXTENSION, OVERFLOW};
use hetscope_trace::read::{Process, Visitor};
use memmap2::MmapRaw;

#[derive(Default)]
pub struct Tally {
    pub recorded: u64,
    /// The calls that the agent itself counted as lost.
    pub lost: u64,
}

impl Visitor for Tally {
    fn call(&mut self, _: usize, call: &Call) {
        self.recorded += call.count;
    }

    fn counted(&mut self, track: usize, calls: &Call) {
        self.call(track, calls);
    }

    fn damage(&mut self, _: Warning) {}
}

fn tally(ring: &Path, log: &Path) -> io::Result<Tally> {
    let process = Process::open_unpacked(ring, log).map_err(io::Error::other)?;
    let mut tally = Tally { recorded: 0, lost: process.definitions.end.lost };
    process.visit(&mut tally);
    Ok(tally)
}

/// Adds the calls that only `ring` knows of to the trace's shared count of losses, whose file
/// needs no new room, and returns them.
pub fn note(ring: &Path, trace: &Path, error: i32) -> io::Result<Tally> {
    let copy = trace.join(ring.file_name().unwrap_or_default());
    let log = copy.with_extension(LOG_EXTENSION);
    let (all, copied) = (tally(ring, &log)?, tally(&copy, &log)?);
    let missing = Tally {
        recorded: all.recorded.saturating_sub(copied.recorded),
        lost: all.lost.saturating_sub(copied.lost),
    };
    if missing.recorded + missing.lost > 0 {
        let file = File::options().read(true).write(true).open(trace.join(OVERFLOW))?;
        let mapping = MmapRaw::map_raw(&file)?;
        if mapping.len() < size_of::<[AtomicU64; 2]>() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // SAFETY: the mapping holds these words, which other processes also use atomically.
        let [events, reason] = unsafe { &*mapping.as_ptr().cast::<[AtomicU64; 2]>() };
        events.fetch_add(missing.recorded + missing.lost, Relaxed);
        reason.store(error as u64, Relaxed);
    }
    Ok(missing)
}
