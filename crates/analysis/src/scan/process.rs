//! Sets up the pass over one process, and gathers its results.

use std::sync::Mutex;

use hetscope_trace::definition::{Ending, TrackKind};
use hetscope_trace::read::Trace;

use super::chains::Chain;
use super::mpi::Rank;
use super::{Context, Scan, Scanned, Teams, Threads, Totals, TrackScan, Way};
use crate::efficiency::RankTime;
use crate::graph::Track;
use crate::layout::{ProcessIndex, TrackIndex};
use crate::profile::Profile;
use crate::report::ProcessRow;
use crate::sites::SiteIndex;
use crate::{Progress, device};

impl Scan<'_> {
    fn finish_tracks(&mut self, index: ProcessIndex) -> Vec<Track> {
        let (layout, process) = (self.context.layout, self.context.layout.process(index));
        let main = layout.main_track(index);
        let chains = std::mem::take(&mut self.chains).into_iter().zip(&process.tracks);
        let finish =
            |(track, (mut chain, data)): (usize, (Chain, &hetscope_trace::read::TrackData))| {
                let (scan, is_main) =
                    (&self.tracks[track], main == Some(self.first_track + track as TrackIndex));
                let first = data
                    .chunks
                    .first()
                    .map_or(process.start, |chunk| process.clock.time(chunk.contents.start));
                let birth = self.teams.birth(track).filter(|&(_, time)| time <= first);
                let birth = birth.or_else(|| self.threads.birth(track, first)).filter(|_| !is_main);
                let end = scan.ended.unwrap_or(process.end);
                chain.begin(self.context.spool, SiteIndex::default(), end, end);
                let start =
                    if is_main { process.start } else { birth.map_or(first, |(_, time)| time) };
                // A process whose main thread leaves early lasts as long as the others.
                let main_left = main.is_some_and(|main| {
                    self.tracks[(main - self.first_track) as usize].ended.is_some()
                });
                let is_final = is_main || (main_left && scan.latest.is_some());
                Track { birth, is_final, ..chain.steps.finish(start) }
            };
        chains.enumerate().map(finish).collect()
    }
}

pub fn process(
    trace: &Trace,
    context: &Context,
    index: ProcessIndex,
    totals: &Mutex<Totals>,
    progress: Progress,
) -> Scanned {
    let (layout, sites, process) = (context.layout, context.sites, context.layout.process(index));
    let definitions = &process.definitions;
    let track_scan = |track| TrackScan {
        is_queue: matches!(layout.kind(track), Some(TrackKind::Queue { .. })),
        ..TrackScan::default()
    };
    let is_usual =
        context.selection.is_all && !layout.tracks(index).any(|track| track_scan(track).is_queue);
    let way = |&site: &SiteIndex| match sites.facts(site) {
        facts if !is_usual || !facts.is_users => Way::Any,
        facts if facts.is_mpi => Way::Mpi(site, facts.role),
        // A process's only thread can wait for no other.
        facts if process.tracks.len() == 1 && facts.role.is_plain_when_alone() => {
            Way::Trivial(site)
        }
        _ => Way::Any,
    };
    let mut scan = Scan {
        ways: sites.of_process(index as usize).iter().map(way).collect(),
        context,
        first_track: layout.tracks(index).start,
        indices: sites.of_process(index as usize),
        progress,
        tracks: layout.tracks(index).map(track_scan).collect(),
        chains: layout.tracks(index).map(|_| Chain::default()).collect(),
        rank: Rank::new(context, index),
        time: RankTime::new(process.start, process.end),
        threads: Threads::new(context, index),
        profile: Profile::new(sites),
        device_done: None,
        gpu_work: Default::default(),
        objects: Default::default(),
        mistakes: Default::default(),
        files: Default::default(),
        heap: Default::default(),
        counters: Default::default(),
        pauses: Default::default(),
        start: process.start,
        teams: Teams::new(context.spool, layout.tracks(index).start),
        unfinished: Vec::new(),
        damage: Vec::new(),
    };
    process.visit(&mut scan);
    let lasts = (0..process.tracks.len()).map(|track| scan.last(track, process.end)).collect();
    let mut tracks = scan.finish_tracks(index);
    let (devices, queues) = device::scan(trace, context, index);
    queues.into_iter().for_each(|(at, queue)| tracks[at] = queue);

    let info = definitions.info.clone().unwrap_or_default();
    let rank = definitions.rank.map(|rank| rank.rank);
    let collectives = scan.rank.as_ref().map(Rank::collectives).unwrap_or_default();
    let focus = &trace.manifest.focus;
    let paused_ns = scan.pauses.total(process.start..process.end, focus);
    if let Ok(mut totals) = totals.lock() {
        totals.counters.merge(scan.counters, definitions);
        totals.profile.merge(&scan.profile);
        totals.devices.merge(devices);
        scan.rank.inspect(|rank| rank.add_traffic(&mut totals.traffic));
        totals.files.merge(scan.files);
        if context.selection.filter.has_rank(rank) {
            let has_gaps = paused_ns > 0 || focus.filters_names();
            let is_whole = definitions.end.error == 0 && scan.damage.is_empty() && !has_gaps;
            if is_whole
                && definitions.end.ending == Ending::Exited
                && trace.manifest.imported_from.is_none()
            {
                scan.mistakes.leak(scan.objects);
            }
            totals.mistakes.merge(scan.mistakes);
            totals.gpu_work.merge(scan.gpu_work);
            totals.heaps.add(
                scan.heap,
                rank,
                info.pid,
                is_whole && definitions.end.ending == Ending::Exited,
            );
        }
        totals.damage.extend(scan.damage);
    }

    let functions = scan.profile.functions(sites);
    let sum = |field: fn(&crate::report::Times) -> u64| {
        functions.iter().fold(0, |sum, row| field(&row.times).saturating_add(sum))
    };
    let is_thread = |kind| matches!(kind, TrackKind::Thread { .. });
    let row = ProcessRow {
        rank,
        pid: info.pid,
        host: String::from_utf8_lossy(&info.host).into(),
        program: String::from_utf8_lossy(&info.executable).into(),
        threads: definitions.tracks.values().filter(|track| is_thread(track.kind)).count(),
        thread_ids: definitions
            .tracks
            .values()
            .filter_map(|track| match track.kind {
                TrackKind::Thread { tid, .. } => Some(tid),
                _ => None,
            })
            .collect(),
        ending: definitions.end.ending,
        start_ns: process.start,
        duration_ns: process.end - process.start,
        calls: sum(|times| times.calls),
        traced_ns: sum(|times| times.self_ns),
        functions,
    };
    Scanned {
        row,
        unfinished: scan.unfinished,
        tracks,
        lasts,
        collectives,
        paused_ns,
        time: rank.map(|_| scan.time),
        busiest_calls: scan
            .tracks
            .iter()
            .filter(|track| !track.is_queue)
            .map(|track| track.calls)
            .max()
            .unwrap_or(0),
    }
}
