//! CPU samples: whose they are, which code they are in, and what they add up to.

mod code;
pub(crate) mod computing;
mod folded;
mod profile;
mod ratios;
mod threads;

use std::ops::Range;

use hetscope_trace::Warning;
use hetscope_trace::definition::{CPU_TIME, TrackId, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::read::Trace;
use rustc_hash::FxHashMap;

pub use self::code::{Code, Line, NodeIndex};
pub use self::folded::folded;
pub(crate) use self::profile::Profile;
pub use self::threads::Thread;
use self::threads::Threads;
use crate::points;

/// An index into [`Samples::events`].
pub type EventIndex = usize;
pub const CLOCK: EventIndex = 0;
/// Far more than any processor counts at once. Further ones are left out.
const MAX_EVENTS: usize = 64;

#[derive(Clone, Copy)]
pub struct Sample {
    /// An index into [`Samples::threads`].
    pub thread: u32,
    pub node: NodeIndex,
    pub time: u64,
    pub weight: u64,
}

/// What a trace's samples refer to, with one number for each over all monitors.
pub struct Samples {
    pub code: Code,
    /// Their names.
    pub events: Vec<String>,
    threads: Threads,
    /// For each monitor, the events that it was to sample.
    tracks: Vec<Vec<(EventIndex, TrackId)>>,
}

impl Samples {
    pub(crate) fn new(trace: &Trace) -> Samples {
        let (mut events, mut tracks) = (vec![CPU_TIME.to_owned()], Vec::new());
        for monitor in &trace.monitors {
            let all = monitor.definitions.tracks.values();
            let own = all.filter(|track| track.kind == TrackKind::Samples).filter_map(|track| {
                let name = String::from_utf8_lossy(&track.name);
                if events.len() < MAX_EVENTS && !events.iter().any(|known| *known == name) {
                    events.push(name.to_string());
                }
                Some((events.iter().position(|known| *known == name)?, track.id))
            });
            tracks.push(own.take(MAX_EVENTS).collect());
        }
        Samples { code: Code::new(trace), events, threads: Threads::new(trace), tracks }
    }

    pub fn threads(&self) -> &[Thread] {
        &self.threads.all
    }

    pub fn track(&self, monitor: usize, event: EventIndex) -> Option<TrackId> {
        self.tracks[monitor].iter().find(|(it, _)| *it == event).map(|&(_, id)| id)
    }

    /// Shows one monitor's samples of an event in the order of their times. Returns any damage.
    pub fn visit(
        &self,
        trace: &Trace,
        (monitor, event): (usize, EventIndex),
        window: &Range<u64>,
        mut show: impl FnMut(Sample),
    ) -> Vec<Warning> {
        let track = self.track(monitor, event);
        // Samples say where a thread's events were, and its exact count how many.
        let (counts, mut sums) =
            (&trace.monitors[monitor].definitions.counts, FxHashMap::default());
        let mut scaled = |thread, weight: u64| {
            let Some(exact) =
                track.filter(|_| event != CLOCK).and_then(|it| counts.get(&(thread, it)))
            else {
                return weight;
            };
            let share = |sum: u64| {
                (u128::from(sum) * u128::from(exact.counted) / u128::from(exact.sampled.max(1)))
                    as u64
            };
            let sum: &mut u64 = sums.entry(thread).or_default();
            let before = std::mem::replace(sum, sum.saturating_add(weight));
            share(*sum).saturating_sub(share(before))
        };
        points::visit(
            &trace.monitors[monitor],
            |id| Some(id) == track,
            window,
            |time, point| {
                if let Point::Sample { thread: id, stack, weight } = point
                    && window.contains(&time)
                    && let Some(&thread) = self.threads.indices[monitor].get(&id)
                {
                    show(Sample {
                        thread,
                        node: self.code.node(monitor, stack),
                        time,
                        weight: scaled(id, weight),
                    });
                }
            },
        )
    }
}
