//! Lanes that belong to no thread, and take calls that have already ended.

use hetscope_trace::definition::{SiteId, TrackKind};
use hetscope_trace::record::{DURATION_BITS, GAP_BITS, Head, Kind};

use super::{Lane, Word, significant};
use crate::process::{PROCESS, Stopped};

/// Its lane is never marked free, so no thread takes it over.
pub struct Detached(&'static Lane);

impl Detached {
    /// Starts a track at `time`. Given an `old` one, it ends that and takes its room.
    pub fn new(
        kind: TrackKind,
        name: &str,
        time: u64,
        old: Option<Detached>,
    ) -> Result<Detached, Stopped> {
        PROCESS.locked(|shared| {
            let lane = match old {
                Some(Detached(lane)) => lane.retire(shared).map(|()| lane)?,
                None => shared.lanes.create()?,
            };
            lane.start_track(shared, kind, name.as_bytes(), time).map(|()| Detached(lane))
        })
    }

    /// When its last call ended.
    pub fn end(&self) -> u64 {
        self.0.own.last.get()
    }

    /// The call starts no earlier than [`Detached::end`], and ends no earlier than it starts.
    pub fn append(&mut self, site: SiteId, start: u64, end: u64, arguments: &[u64]) {
        let lane = self.0;
        let write = |arguments: &[u64]| {
            let (gap, duration) = (start - self.end(), end - start);
            if gap >> GAP_BITS != 0 || duration >> DURATION_BITS != 0 {
                return lane.stage_long(Kind::CALL, site.0.into(), &[start, end], arguments);
            }
            let state = lane.reserve(1 + arguments.len())?;
            lane.own.last.set(end);
            let head = Head::short(site.0, gap, duration, arguments.len());
            Ok(lane.stage(state, head, arguments.iter().copied()))
        };
        if lane.control.stopped.get() == 0
            && let Ok(state) = write(significant(arguments))
        {
            lane.commit(state);
            lane.renew_clock(end);
        } else {
            lane.stop();
            lane.count_lost_call();
        }
    }
}
