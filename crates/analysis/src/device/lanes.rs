//! Makes each queue a chain of steps, which follow their launches and each other.

use std::collections::BTreeMap;

use hetscope_trace::definition::CommId;

use super::host::Launch;
use super::queues::{Activity, Kind};
use crate::graph::{Link, Part, Reason, StepWriter, Track};
use crate::layout::{ProcessIndex, TrackIndex};
use crate::scan::Context;

/// Work that starts this soon after another queue's has ended was waiting for that.
const HANDOVER_NS: u64 = 30_000;

#[derive(Default)]
struct Lane {
    steps: StepWriter,
    first: Option<u64>,
    end: u64,
}

pub struct Lanes<'a> {
    context: &'a Context<'a>,
    process: ProcessIndex,
    lanes: BTreeMap<usize, Lane>,
    /// The ends of recent activities, and their tracks.
    ends: BTreeMap<u64, usize>,
}

impl<'a> Lanes<'a> {
    pub fn new(context: &'a Context<'a>, process: ProcessIndex) -> Lanes<'a> {
        Lanes { context, process, lanes: BTreeMap::new(), ends: BTreeMap::new() }
    }

    fn collective(&self, activity: &Activity) -> Option<Link> {
        let Context { layout, channels, .. } = self.context;
        let id = CommId(activity.arguments[7] as u32);
        let (key, _) = layout.process(self.process).definitions.peers(id)?;
        let comm = layout.comm(layout.job_of(self.process)?, key)?;
        let seat = channels.number(comm, [self.process, crate::stuck::NO_PROCESS]);
        Some(Link::Collective { comm, seat, part: Part::Both, request: 0 })
    }

    pub fn add(&mut self, activity: &Activity, launch: Option<&Launch>) {
        let &Activity { track, site, start, end, .. } = activity;
        let Context { layout, spool, .. } = self.context;
        while let Some(old) =
            self.ends.first_entry().filter(|it| it.key().saturating_add(HANDOVER_NS) < start)
        {
            old.remove();
        }
        let launched = launch.map(|it| (it.call.end.min(start), it.call.track));
        let handed = self.ends.range(..=start).next_back().map(|(&time, &track)| (time, track));
        let collective = (activity.kind == Kind::Communication).then(|| self.collective(activity));
        let lane = self.lanes.entry(track).or_default();
        // The time until it starts counts as the launch's.
        if let Some((time, cause)) = launched.max(handed).filter(|&(time, _)| time > lane.end) {
            let since =
                if lane.first.is_some() { lane.end } else { time.saturating_sub(HANDOVER_NS) };
            let track = layout.tracks(self.process).start + cause as TrackIndex;
            lane.first.get_or_insert(since);
            lane.steps.begin(spool, launch.map_or(site, |it| it.call.site), since, start);
            lane.steps.link(Link::After { track, time, reason: Reason::Order });
        }
        // The pause between two activities that were both ready counts as the second's.
        let is_next = lane.first.is_some() && start.saturating_sub(lane.end) <= HANDOVER_NS;
        lane.steps.begin(spool, site, if is_next { lane.end } else { start }, end);
        collective.flatten().into_iter().for_each(|link| lane.steps.link(link));
        (lane.first, lane.end) = (lane.first.or(Some(start)), lane.end.max(end));
        self.ends.insert(end, track);
    }

    pub fn finish(self) -> Vec<(usize, Track)> {
        let finish = |(index, lane): (usize, Lane)| {
            // A queue's pauses are no work that could be shared out.
            let track = lane.steps.finish(lane.first.unwrap_or(0));
            (index, Track { work: Vec::new(), is_final: true, ..track })
        };
        self.lanes.into_iter().map(finish).collect()
    }
}
