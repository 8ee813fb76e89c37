//! Puts work that has ended on tracks, where it is in order and does not overlap.

use hetscope_trace::definition::{SiteId, TrackKind};

use crate::lane::Detached;
use crate::process::PROCESS;
use crate::{gate, site};

/// Each takes a slot of the ring. Beyond this, the one that has rested longest is ended.
const MAX_OPEN: usize = 128;

#[derive(Clone, Copy)]
pub struct Activity {
    pub site: SiteId,
    pub start: u64,
    pub end: u64,
    pub arguments: [u64; 7],
}

#[derive(Default)]
pub struct Tracks(Vec<(TrackKind, Detached)>);

impl Tracks {
    /// `name` names a new track, if it takes one.
    pub fn add(&mut self, kind: TrackKind, activity: &Activity, name: impl FnOnce() -> String) {
        let &Activity { site, start, end, ref arguments } = activity;
        if site == site::EXCLUDED || !gate::was_open(start) {
            return;
        }
        let open = &mut self.0;
        let free = open.iter().position(|(own, lane)| *own == kind && lane.end() <= start);
        let index = free.or_else(|| {
            let oldest = (0..open.len()).min_by_key(|&index| open[index].1.end());
            let old = oldest.filter(|_| open.len() >= MAX_OPEN).map(|index| open.remove(index).1);
            let lane = (!PROCESS.has_stopped()).then(|| Detached::new(kind, &name(), start, old));
            open.push((kind, lane?.ok()?));
            Some(open.len() - 1)
        });
        match index {
            Some(index) => open[index].1.append(site, start, end.max(start), arguments),
            None => PROCESS.count_lost_call(),
        }
    }
}
