//! The ranges that have ids, and so may overlap or end on another thread.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::definition::{SiteId, TrackKind};
use rustc_hash::FxHashMap;

use super::{Activity, Tracks, lock};
use crate::arch::Caller;
use crate::{clock, site};

#[derive(Default)]
pub struct Started {
    known: Mutex<Known>,
    /// The size of `Known::open`, for the process's end.
    unended: AtomicU64,
}

#[derive(Default)]
struct Known {
    open: FxHashMap<usize, (SiteId, u64)>,
    last_id: usize,
    tracks: Tracks,
}

impl Started {
    /// Returns its id, which is a new one unless it is given.
    pub fn begin(&self, function: SiteId, caller: Caller, id: Option<usize>) -> usize {
        let placed = (function != site::EXCLUDED)
            .then(|| site::of_call(function, caller, site::USER_FRAMES));
        let site = placed.and_then(Result::ok).unwrap_or(function);
        let Known { open, last_id, .. } = &mut *lock(&self.known);
        *last_id = id.unwrap_or(*last_id + 1);
        open.insert(*last_id, (site, clock::ticks()));
        self.unended.store(open.len() as u64, Relaxed);
        *last_id
    }

    /// `api` is such as NVTX, here and below.
    pub fn end(&self, id: usize, api: &str) {
        let Known { open, tracks, .. } = &mut *lock(&self.known);
        if let Some((site, start)) = open.remove(&id) {
            let activity = Activity { site, start, end: clock::ticks(), arguments: [0; 7] };
            tracks.add(TrackKind::Other, &activity, || format!("{api} ranges"));
        }
        self.unended.store(open.len() as u64, Relaxed);
    }

    pub fn tell(&self, api: &str) {
        if let count @ 1.. = self.unended.load(Relaxed) {
            super::notice(format_args!("{count} {api} ranges are missing: they were never ended"));
        }
    }
}
