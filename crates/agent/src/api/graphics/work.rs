//! Stretches of a GPU's work between two timestamps, from where they are planned to their tracks.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::definition::{SiteId, TrackKind};
use hetscope_trace::role::{Role, Stretch};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::{frames, state};
use crate::device::{self, Activity, DeviceClock, Rate, Stamps, Tracks, lock};
use crate::{clock, focus};

/// Of a submission. No program means as many.
const MOST_LABELS: usize = 64;

pub fn times_draws() -> bool {
    focus::get().is_some_and(|it| it.times_draws)
}

#[derive(Clone, Copy)]
pub struct Span {
    site: SiteId,
    kind: Stretch,
    /// The numbers of its timestamps.
    from: u32,
    to: Option<u32>,
}

/// The spans of a command buffer, or of a context's commands up to a flush. Each comes before those within it.
#[derive(Clone, Default)]
pub struct Spans(Vec<Span>, Vec<usize>);

impl Spans {
    pub fn open(&mut self, call: &Call, kind: Stretch, name: &[u8], stamp: Option<u32>) {
        self.open_at(call.site_for(Role::GPU_WORK, name), kind, stamp);
    }

    /// With no stamp it is not timed, but is still closed in its turn.
    pub fn open_at(&mut self, site: SiteId, kind: Stretch, stamp: Option<u32>) {
        if self.1.len() == MOST_LABELS {
            self.1.remove(0);
        }
        self.1.push(self.0.len());
        self.0.push(Span { site, kind, from: stamp.unwrap_or(u32::MAX), to: None });
    }

    pub fn is_open(&self, kind: Stretch) -> bool {
        self.1.iter().any(|&it| self.0[it].kind == kind)
    }

    /// The innermost of that kind.
    pub fn close(&mut self, kind: Stretch, stamp: Option<u32>) {
        if let Some(at) = self.1.iter().rposition(|&it| self.0[it].kind == kind) {
            self.0[self.1.remove(at)].to = stamp;
        }
    }

    pub fn close_all(&mut self, stamp: Option<u32>) {
        self.1.drain(..).for_each(|it| self.0[it].to = stamp);
    }

    /// `stamps` are in the device's nanoseconds.
    pub fn timed<'a>(&'a self, stamps: &'a [u64]) -> impl Iterator<Item = Timed> + 'a {
        self.0.iter().filter_map(|it| {
            let (start, end) = (*stamps.get(it.from as usize)?, *stamps.get(it.to? as usize)?);
            (start <= end && Some(it.from) != it.to).then_some(Timed {
                site: it.site,
                kind: it.kind,
                start,
                end,
            })
        })
    }
}

#[derive(Clone, Copy)]
pub struct Timed {
    site: SiteId,
    kind: Stretch,
    start: u64,
    end: u64,
}

/// Work that has been handed to a queue.
#[derive(Clone, Copy)]
pub struct Launch {
    pub id: u64,
    site: SiteId,
    frame: u64,
    called: u64,
    device: u32,
    queue: u64,
}

impl Launch {
    pub fn new(call: &Call, device: u32, queue: u64) -> Launch {
        /// Above those of other APIs.
        static NEXT: AtomicU64 = AtomicU64::new(1 << 48);
        let site = call.site_for(Role::GPU_WORK, b"submit");
        Launch {
            id: NEXT.fetch_add(1, Relaxed),
            site,
            frame: frames::current(),
            called: clock::ticks(),
            device,
            queue,
        }
    }

    /// Puts it on its queue's tracks, with all that was within it.
    pub fn finish(&self, parts: &[Timed]) {
        let (Some(start), Some(end)) =
            (parts.iter().map(|it| it.start).min(), parts.iter().map(|it| it.end).max())
        else {
            return;
        };
        let (Timeline { tracks, clocks, rate }, now) =
            (&mut *lock(&state().timeline), clock::ticks());
        let stamps = Stamps { queued: start, start, end };
        let [from, to] = clocks.entry((self.device, self.queue)).or_default().map(
            stamps,
            self.called,
            now,
            rate.at(now),
        );
        let ticks = |ns: u64| {
            from + (u128::from(ns - start) * u128::from(to - from)
                / u128::from((end - start).max(1))) as u64
        };
        for part in
            [Timed { site: self.site, kind: Stretch::SUBMIT, start, end }].iter().chain(parts)
        {
            let arguments = [self.id, part.kind.0, self.frame, 0, 0, 0, 0];
            let activity = Activity {
                site: part.site,
                start: ticks(part.start),
                end: ticks(part.end),
                arguments,
            };
            tracks.add(
                TrackKind::Queue { device: self.device, queue: self.queue },
                &activity,
                String::new,
            );
        }
    }
}

#[derive(Default)]
pub struct Timeline {
    tracks: Tracks,
    clocks: FxHashMap<(u32, u64), DeviceClock>,
    rate: Rate,
}

#[derive(Default)]
pub struct Missing {
    pub buffers: AtomicU64,
    pub stamps: AtomicU64,
}

impl Missing {
    pub fn tell(&self) {
        if let count @ 1.. = self.buffers.load(Relaxed) {
            device::notice(format_args!(
                "{count} runs of command buffers have no GPU times: there was no safe moment to read them"
            ));
        }
        if let count @ 1.. = self.stamps.load(Relaxed) {
            device::notice(format_args!(
                "{count} timestamps are missing from passes that had more draws or labels than there was room for"
            ));
        }
    }
}
