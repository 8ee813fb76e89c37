//! From work on a device to the call that launched it, and back.

use hetscope_analysis::sites::SiteIndex;
use hetscope_trace::Warning;
use hetscope_trace::definition::{SiteId, TrackKind};
use hetscope_trace::event::Call;
use hetscope_trace::read::Visitor;
use hetscope_trace::role::Role;
use serde::Serialize;

use super::{Position, Timeline};

/// How far each track is searched. No driver queues more than these chunks hold.
const MAX_CHUNKS: usize = 8;

/// The other end of a launch.
#[derive(Clone, Copy, Serialize)]
pub struct Partner {
    #[serde(flatten)]
    position: Position,
    end: u64,
    site: u32,
    #[serde(skip)]
    pub own_site: SiteId,
}

/// The launch that a call makes or an activity comes from, and whether it is the activity.
fn launch_of(role: Role, arguments: &[u64]) -> Option<(u64, bool)> {
    let (index, is_work) = match role {
        Role::LAUNCH => (1, false),
        _ if role.is_device_work() => (0, true),
        _ => return None,
    };
    arguments.get(index).filter(|&&launch| launch != 0).map(|&launch| (launch, is_work))
}

struct Seeker<'a> {
    timeline: &'a Timeline<'a>,
    indices: &'a [SiteIndex],
    wanted: (u64, bool),
    track: usize,
    found: Option<Partner>,
}

impl Visitor for Seeker<'_> {
    fn call(&mut self, _: usize, call: &Call) {
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        if launch_of(self.timeline.sites[site].role, call.arguments) == Some(self.wanted)
            && self.found.is_none_or(|first| call.start < first.position.time)
        {
            let position =
                Position { time: call.start, track: self.track, depth: call.depth as u16 };
            self.found =
                Some(Partner { position, end: call.end, site: site.0, own_site: call.site });
        }
    }

    fn damage(&mut self, _: Warning) {}
}

impl Timeline<'_> {
    /// For a launch, its first activity.
    pub(super) fn partner(&self, at: Position, role: Role, arguments: &[u64]) -> Option<Partner> {
        let (launch, is_work) = launch_of(role, arguments)?;
        let (owner, all) = (self.tracks.all[at.track].0, &self.tracks.all);
        let (process, indices) = (self.trace.source(owner), self.sites.of_process(owner));
        let mut seeker =
            Seeker { timeline: self, indices, wanted: (launch, !is_work), track: 0, found: None };
        let is_other_side = |&track: &usize| {
            matches!(process.kind(all[track].1), Some(TrackKind::Queue { .. })) != is_work
        };
        let own = all.partition_point(|it| it.0 < owner)..all.partition_point(|it| it.0 <= owner);
        let tracks: Vec<_> = own.filter(is_other_side).collect();
        for distance in 0..MAX_CHUNKS {
            for &track in &tracks {
                let count = process.tracks[all[track].1].chunks.len();
                let chunk = match is_work {
                    // A call that waits for its work is stored after that has begun.
                    true => (self.chunks_in(track, &(0..at.time)).end + 1)
                        .min(count)
                        .checked_sub(distance + 1),
                    false => Some(self.chunks_in(track, &(at.time..u64::MAX)).start + distance),
                };
                seeker.track = track;
                chunk
                    .filter(|&it| it < count)
                    .into_iter()
                    .for_each(|it| self.visit(track, it, false, &mut seeker));
            }
            if seeker.found.is_some() {
                break;
            }
        }
        seeker.found
    }
}
