//! The one pass over a process's events, which feeds every collector.

mod chains;
mod channels;
mod files;
mod heap;
mod mpi;
mod requests;
mod threads;

use std::collections::BTreeSet;
use std::sync::Mutex;

use hetscope_trace::Warning;
use hetscope_trace::definition::{Ending, TrackKind};
use hetscope_trace::event::{Call, Note, Outcome, Point};
use hetscope_trace::read::{Trace, Visitor};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use self::chains::Chain;
pub use self::channels::Channels;
use self::files::Files;
use self::heap::{Heap, Heaps};
use self::mpi::Rank;
use self::threads::Threads;
use crate::Progress;
use crate::device::calls::{Mistakes, Objects};
use crate::device::{self, Sums};
use crate::efficiency::RankTime;
use crate::filter::Selection;
use crate::graph::{Link, Reason, Track};
use crate::layout::{CommIndex, Layout, ProcessIndex, TrackIndex};
use crate::profile::Profile;
use crate::report::{ProcessRow, UnfinishedCall};
use crate::sites::{SiteIndex, Sites};
use crate::spool::Spool;
use crate::stuck::{Last, Need, Want};
use crate::traffic::Traffic;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub layout: &'a Layout<'a>,
    pub sites: &'a Sites,
    pub selection: &'a Selection<'a>,
    pub spool: &'a Spool,
    pub channels: &'a Channels,
}

/// The sums over all processes. Each process adds its own and frees them as it ends.
#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub devices: Sums,
    pub mistakes: Mistakes,
    pub traffic: Traffic,
    pub files: Files,
    pub heaps: Heaps,
    pub damage: BTreeSet<Warning>,
}

/// What is kept of each process.
pub struct Scanned {
    pub row: ProcessRow,
    pub unfinished: Vec<UnfinishedCall>,
    pub tracks: Vec<Track>,
    /// For each track, what it did last, unless it ended or never ran the user's code.
    pub lasts: Vec<Option<Last>>,
    pub collectives: FxHashMap<CommIndex, u32>,
    pub time: Option<RankTime>,
    /// The most calls that any one thread made, failed polls aside.
    pub busiest_calls: u64,
}

/// A track's latest run of polls.
#[derive(Clone, Copy)]
struct Polls {
    site: SiteIndex,
    since: u64,
    until: u64,
    is_busy: bool,
}

#[derive(Default)]
struct TrackScan {
    is_queue: bool,
    calls: u64,
    ended: Option<u64>,
    /// The site and end of its latest call from the user's code.
    latest: Option<(SiteIndex, u64)>,
    polling: Option<Polls>,
    /// The end of its latest call from the user's code that was no poll.
    settled: u64,
    /// Its outermost unfinished call, with the arguments.
    unfinished: Option<(SiteIndex, u64, Vec<u64>)>,
    is_in_step: bool,
    uses_mpi: bool,
}

/// The two commonest kinds of call are spared the way that serves all.
#[derive(Clone, Copy)]
enum Way {
    /// It goes into the profile and ties nothing.
    Trivial(SiteIndex),
    Mpi(SiteIndex, Role),
    Any,
}

struct Scan<'a> {
    context: &'a Context<'a>,
    first_track: TrackIndex,
    indices: &'a [SiteIndex],
    /// By the process's own site ids.
    ways: Vec<Way>,
    progress: Progress<'a>,
    tracks: Vec<TrackScan>,
    chains: Vec<Chain>,
    rank: Option<Rank<'a>>,
    time: RankTime,
    threads: Threads<'a>,
    profile: Profile,
    /// The track, end and launch of the latest work on a device.
    device_done: Option<(usize, u64, u64)>,
    objects: Objects,
    mistakes: Mistakes,
    files: Files,
    heap: Heap,
    unfinished: Vec<UnfinishedCall>,
    damage: Vec<Warning>,
}

impl Visitor for Scan<'_> {
    #[inline(always)]
    fn call(&mut self, track: usize, call: &Call) {
        match self.ways.get(call.site.0 as usize).filter(|_| call.outcome == Outcome::Returned) {
            Some(&Way::Trivial(site)) => {
                self.profile.add(site, call);
                self.chains[0].spend(site, call);
                let scan = &mut self.tracks[0];
                (scan.calls, scan.latest, scan.settled) =
                    (scan.calls + 1, Some((site, call.end)), call.end);
            }
            Some(&Way::Mpi(site, role)) => self.usual_mpi_call(
                track,
                site,
                role,
                [call.start, call.end, call.self_ns],
                call.arguments,
            ),
            _ => self.any_call(track, &{ *call }),
        }
    }

    #[inline]
    fn note(&mut self, track: usize, note: Note) {
        match (note, &mut self.rank) {
            (Note::Text(path), _) => self.files.path(path),
            (_, Some(rank)) if self.tracks[track].is_in_step => {
                rank.note(&mut self.chains, track, note)
            }
            _ => {}
        }
    }

    fn point(&mut self, track: usize, time: u64, point: Point) {
        if point == Point::ThreadEnd {
            self.tracks[track].ended = Some(time);
            self.threads.thread_ended(track, time);
        }
    }

    fn damage(&mut self, warning: Warning) {
        self.damage.push(warning);
    }

    fn progress(&mut self, bytes: u64) {
        (self.progress)(bytes);
    }
}

impl Scan<'_> {
    #[inline(never)]
    fn usual_mpi_call(
        &mut self,
        track: usize,
        site: SiteIndex,
        role: Role,
        [start, end, self_ns]: [u64; 3],
        arguments: &[u64],
    ) {
        // Put together here, so that it stays in registers.
        let (total_ns, outcome) = (end - start, Outcome::Returned);
        let call = &Call {
            site: Default::default(),
            start,
            end,
            total_ns,
            self_ns,
            count: 1,
            depth: 0,
            outcome,
            arguments,
        };
        self.profile.add(site, call);
        self.time.add(track, role, call.start, call.end);
        let (scan, chain) = (&mut self.tracks[track], &mut self.chains[track]);
        (scan.calls, scan.uses_mpi) = (scan.calls + 1, true);
        (scan.latest, scan.settled) = (Some((site, call.end)), call.end);
        scan.is_in_step = match &mut self.rank {
            Some(rank) => rank.call(chain, track, site, role, call, true),
            None => false,
        };
        if !scan.is_in_step {
            chain.spend(site, call);
        }
    }

    #[inline(never)]
    fn any_call(&mut self, track: usize, call: &Call) {
        if self.tracks[track].is_queue {
            return self.device_done = Some((track, call.end, call.argument(0)));
        }
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        let facts = self.context.sites.facts(site);
        let shown_ns = match self.context.selection.is_all {
            true => {
                self.profile.add(site, call);
                Some(call.total_ns)
            }
            false => self.add_selected(track, site, call),
        };

        let is_step = match facts.role {
            _ if !matches!(call.outcome, Outcome::Returned | Outcome::Left) => {
                self.unusual(track, site, call, shown_ns)
            }
            Role::ALLOCATE | Role::REALLOCATE | Role::FREE => {
                self.heap.call(site, facts.role, call);
                false
            }
            Role::OPEN | Role::CLOSE | Role::DUPLICATE | Role::READ | Role::WRITE | Role::FILE => {
                self.files.call(facts.role, call, shown_ns.filter(|_| facts.is_users));
                false
            }
            role if role.is_device_call() => {
                self.device_call(track, site, call, shown_ns.is_some())
            }
            _ if facts.is_mpi => self.mpi_call(track, site, call),
            role => self.threads.call(&mut self.chains[track], track, site, role, call),
        };
        if !is_step {
            self.chains[track].spend(site, call);
        }
        let scan = &mut self.tracks[track];
        (scan.calls, scan.is_in_step) = (scan.calls + 1, is_step);
        if facts.is_users {
            scan.latest = Some((site, call.end));
            if call.outcome == Outcome::Returned {
                scan.settled = call.end;
            }
        }
    }

    #[inline(never)]
    fn add_selected(&mut self, track: usize, site: SiteIndex, call: &Call) -> Option<u64> {
        let call =
            self.context.selection.clip_call(self.first_track + track as TrackIndex, site, call)?;
        self.profile.add(site, &call);
        Some(call.total_ns)
    }

    #[inline(never)]
    fn mpi_call(&mut self, track: usize, site: SiteIndex, call: &Call) -> bool {
        let (role, selection) = (self.context.sites.facts(site).role, self.context.selection);
        self.time.add(track, role, call.start, call.end);
        self.tracks[track].uses_mpi = true;
        let index = self.first_track + track as TrackIndex;
        let is_selected = selection.is_all
            || selection.clip_on_any_rank(index, site, call.start, call.start).is_some();
        let Some(rank) = &mut self.rank else { return false };
        rank.call(&mut self.chains[track], track, site, role, call, is_selected)
    }

    /// Returns whether the call is a step: a call that may block returns right after the work that
    /// it has waited for, so that work is the last to have ended.
    #[inline(never)]
    fn device_call(&mut self, track: usize, site: SiteIndex, call: &Call, is_shown: bool) -> bool {
        /// Work that ends longer before a call does was not what held that up.
        const WAKING_NS: u64 = 100_000;

        let role = self.context.sites.facts(site).role;
        match call.argument(0) {
            0 => self.objects.call(site, role, call),
            code if is_shown => self.mistakes.fail(site, code),
            _ => {}
        }
        let has_waited = |&(_, end, launch): &(usize, u64, u64)| match role {
            Role::LAUNCH if launch == call.argument(1) => end > call.start,
            Role::DEVICE_WAIT => end > call.start,
            Role::LAUNCH | Role::RELEASE => {
                call.total_ns > WAKING_NS && call.end.saturating_sub(end) < WAKING_NS
            }
            _ => false,
        };
        let Some((queue, time, _)) = self.device_done.filter(has_waited) else { return false };
        let link = Link::After {
            track: self.first_track + queue as TrackIndex,
            time,
            reason: Reason::Order,
        };
        self.chains[track].begin(self.context.spool, site, call.start, call.end).link(link);
        true
    }

    /// Polls, and calls with no end. Returns whether the call is a step.
    #[inline(never)]
    fn unusual(
        &mut self,
        track: usize,
        site: SiteIndex,
        call: &Call,
        shown_ns: Option<u64>,
    ) -> bool {
        let (context, facts) = (self.context, self.context.sites.facts(site));
        let is_wait = call.outcome != Outcome::Polled || chains::is_busy_wait(call);
        if facts.is_mpi {
            let start = if is_wait { call.start } else { call.end - call.total_ns };
            self.time.add(track, facts.role, start, call.end);
            self.tracks[track].uses_mpi = true;
        }
        match call.outcome {
            Outcome::Polled => {
                self.chains[track].note_polls(call);
                self.tracks[track].polling =
                    Some(Polls { site, since: call.start, until: call.end, is_busy: is_wait });
                false
            }
            Outcome::Unfinished => {
                if facts.role == Role::CONDITION_WAIT {
                    self.threads.release(call.argument(1), track);
                }
                if facts.is_users {
                    self.tracks[track].unfinished = Some((site, call.start, call.arguments.into()));
                }
                self.unfinished.extend(shown_ns.map(|_| UnfinishedCall {
                    who: context.layout.who(self.first_track + track as TrackIndex),
                    name: context.sites[site].name.clone(),
                    location: context.sites[site].location.clone(),
                    start_ns: call.start,
                    duration_ns: call.total_ns,
                }));
                self.chains[track].begin(context.spool, site, call.start, call.end);
                true
            }
            _ => false,
        }
    }

    /// What a track that had not ended was doing at its process's end.
    fn last(&mut self, track: usize, end: u64) -> Option<Last> {
        /// A recorder sees a process die within this time.
        const NOTICED_NS: u64 = 250_000_000;

        let scan = &self.tracks[track];
        let (latest, since) = scan.latest.filter(|_| scan.ended.is_none())?;
        let uses_mpi = scan.uses_mpi;
        let polling = scan.polling.filter(|polls| {
            end.saturating_sub(polls.until) < NOTICED_NS && polls.until >= scan.settled
        });
        let (site, start, arguments, outcome) = match (polling, &scan.unfinished) {
            (Some(polls), unfinished)
                if unfinished.as_ref().is_none_or(|&(site, ..)| site == polls.site) =>
            {
                (polls.site, polls.since, Vec::new(), Outcome::Polled)
            }
            (_, Some((site, start, arguments))) => {
                (*site, *start, arguments.clone(), Outcome::Unfinished)
            }
            (_, None) => {
                return Some(Last {
                    site: latest,
                    since,
                    is_inside: false,
                    uses_mpi,
                    wants: Vec::new(),
                    need: Need::Nothing,
                });
            }
        };
        let role = self.context.sites.facts(site).role;
        let call = Call {
            site: Default::default(),
            start,
            end,
            total_ns: 0,
            self_ns: 0,
            count: 1,
            depth: 0,
            outcome,
            arguments: &arguments,
        };
        let mut wants = self.rank.as_mut().map_or_else(Vec::new, |rank| rank.wants(role, &call));
        let wanted = self.threads.wanted(role, &call, |track| self.tracks[track].ended.is_none());
        wants.extend(wanted.map(|(track, lock_site)| Want::Thread { track, lock_site }));
        let need = match role {
            _ if outcome == Outcome::Polled && polling.is_some_and(|polls| !polls.is_busy) => {
                Need::Nothing
            }
            Role::LOCK | Role::LOCK_SHARED | Role::THREAD_JOIN if call.argument(2) != 0 => {
                Need::Nothing
            }
            // If more are active than the call was given, it may be any of them that it wants.
            Role::REQUESTS if call.argument(3) != 0 || wants.len() as u64 > call.argument(1) => {
                Need::Any
            }
            _ => Need::All,
        };
        Some(Last { site, since: start, is_inside: true, uses_mpi, wants, need })
    }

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
                let birth = self.threads.birth(track, first).filter(|_| !is_main);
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
        objects: Objects::default(),
        mistakes: Mistakes::default(),
        files: Files::default(),
        heap: Heap::default(),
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
    if let Ok(mut totals) = totals.lock() {
        totals.profile.merge(&scan.profile);
        totals.devices.merge(devices);
        scan.rank.inspect(|rank| rank.add_traffic(&mut totals.traffic));
        totals.files.merge(scan.files);
        if context.selection.filter.has_rank(rank) {
            let is_whole = definitions.end.error == 0 && scan.damage.is_empty();
            if is_whole
                && definitions.end.ending == Ending::Exited
                && trace.manifest.imported_from.is_none()
            {
                scan.mistakes.leak(scan.objects);
            }
            totals.mistakes.merge(scan.mistakes);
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
