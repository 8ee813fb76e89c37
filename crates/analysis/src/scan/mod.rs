//! The one pass over a process's events, which feeds every collector.

mod chains;
mod channels;
mod counters;
mod devices;
mod files;
mod heap;
mod last;
mod mpi;
mod process;
mod requests;
mod teams;
mod threads;

use std::collections::BTreeSet;

use hetscope_trace::Warning;
use hetscope_trace::event::{Call, Note, Outcome, Point};
use hetscope_trace::read::Visitor;
use hetscope_trace::role::{Role, Stretch};
use rustc_hash::FxHashMap;

use self::chains::Chain;
pub use self::channels::Channels;
use self::counters::{Counters, Values};
use self::files::Files;
use self::heap::{Heap, Heaps};
use self::mpi::Rank;
pub use self::process::process;
use self::teams::Teams;
use self::threads::Threads;
use crate::Progress;
use crate::device::Sums;
use crate::device::calls::{Mistakes, Objects};
use crate::efficiency::RankTime;
use crate::filter::Selection;
use crate::frames::work::GpuWork;
use crate::gaps::Pauses;
use crate::graph::Track;
use crate::layout::{CommIndex, Layout, TrackIndex};
use crate::ledger::Ledger;
use crate::profile::{Profile, Recursion};
use crate::report::{ProcessRow, UnfinishedCall};
use crate::sites::{SiteIndex, Sites};
use crate::spool::Spool;
use crate::stuck::Last;
use crate::traffic::Traffic;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub layout: &'a Layout<'a>,
    pub sites: &'a Sites,
    pub selection: &'a Selection<'a>,
    pub spool: &'a Spool,
    pub channels: &'a Channels,
    pub ledger: Option<&'a Ledger>,
}

/// The sums over all processes. Each process adds its own and frees them as it ends.
#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub devices: Sums,
    pub gpu_work: GpuWork,
    pub mistakes: Mistakes,
    pub traffic: Traffic,
    pub files: Files,
    pub heaps: Heaps,
    pub counters: Counters,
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
    pub paused_ns: u64,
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
    recursion: Recursion,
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
    teams: Teams<'a>,
    profile: Profile,
    /// The track, end and launch of the latest work on a device.
    device_done: Option<(usize, u64, u64)>,
    gpu_work: GpuWork,
    objects: Objects,
    mistakes: Mistakes,
    files: Files,
    heap: Heap,
    counters: Values,
    pauses: Pauses,
    /// The process's.
    start: u64,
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
                    (scan.calls.wrapping_add(1), Some((site, call.end)), call.end);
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

    fn begin(&mut self, track: usize, call: &Call) {
        let (site, sites) = (self.site(call), self.context.sites);
        if sites.facts(site).role.is_container() && !self.tracks[track].is_queue {
            self.teams.begin(&mut self.chains[track], track, site, sites.facts(site).role, call);
            self.chains[track].enter(site, call);
            self.tracks[track].recursion.enter(sites, site);
        }
    }

    fn counted(&mut self, track: usize, calls: &Call) {
        self.add_selected(track, self.site(calls), calls);
        self.tracks[track].calls = self.tracks[track].calls.saturating_add(calls.count);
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
        let selection = self.context.selection;
        let is_selected = || {
            selection.has_track(self.first_track + track as TrackIndex)
                && selection.filter.time().contains(&time)
        };
        match point {
            Point::ThreadEnd => {
                self.tracks[track].ended = Some(time);
                self.threads.thread_ended(track, time);
            }
            Point::Counter { series, value } if is_selected() => self.counters.add(series, value),
            Point::Recording { is_on } => self.pauses.change(self.start, time, is_on),
            _ => {}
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
    #[inline]
    fn site(&self, call: &Call) -> SiteIndex {
        self.indices.get(call.site.0 as usize).copied().unwrap_or_default()
    }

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
        (scan.calls, scan.uses_mpi) = (scan.calls.wrapping_add(1), true);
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
        let site = self.site(call);
        let facts = self.context.sites.facts(site);
        if self.tracks[track].is_queue {
            let filter = self.context.selection.filter;
            if facts.role == Role::GPU_WORK && filter.time().contains(&call.start) {
                self.gpu_work
                    .add((site, Stretch(call.argument(1))), [1, call.total_ns, call.total_ns]);
            }
            // A graphics queue's work is no part of the graph.
            return self.device_done =
                Some((track, call.end, call.argument(0))).filter(|_| facts.role != Role::GPU_WORK);
        }
        let shown_ns = match self.context.selection.is_all {
            true => {
                self.profile.add(site, call);
                Some(call.total_ns)
            }
            false => self.add_selected(track, site, call),
        };

        let is_container = facts.role.is_container();
        let is_step = match facts.role {
            _ if is_container => {
                self.container(track, site, call, shown_ns);
                false
            }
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
            Role::TEAM_BARRIER => self.teams.barrier(&mut self.chains[track], track, site, call),
            _ if facts.is_mpi => self.mpi_call(track, site, call),
            role => self.threads.call(&mut self.chains[track], track, site, role, call),
        };
        if !is_step && !is_container {
            self.chains[track].spend(site, call);
        }
        let scan = &mut self.tracks[track];
        (scan.calls, scan.is_in_step) = (scan.calls.wrapping_add(1), is_step);
        // The calls inside an unfinished container say better where the thread was.
        if is_container && call.outcome == Outcome::Unfinished {
            let start = Some((site, call.start)).filter(|_| facts.is_users);
            scan.latest = scan.latest.into_iter().chain(start).max_by_key(|&(_, time)| time);
        } else if facts.is_users {
            scan.latest = Some((site, call.end));
            if call.outcome == Outcome::Returned {
                scan.settled = call.end;
            }
        }
    }

    fn container(&mut self, track: usize, site: SiteIndex, call: &Call, shown_ns: Option<u64>) {
        let (sites, has_entered) = (self.context.sites, self.chains[track].has_entered(call));
        let role = sites.facts(site).role;
        if !has_entered {
            self.teams.begin(&mut self.chains[track], track, site, role, call);
        }
        // A team's last step lies within its fork, and after each share.
        if role != Role::FORK {
            self.chains[track].leave(site, call);
        }
        self.teams.end(&mut self.chains, track, site, role, call);
        if role == Role::FORK {
            self.chains[track].leave(site, call);
        }
        let repeats = self.tracks[track].recursion.leave(sites, site, has_entered);
        self.profile.repeat(site, shown_ns.unwrap_or(0), repeats);
        if call.outcome == Outcome::Unfinished && shown_ns.is_some() {
            self.note_unfinished(track, site, call);
        }
    }

    fn note_unfinished(&mut self, track: usize, site: SiteIndex, call: &Call) {
        let Context { layout, sites, .. } = self.context;
        self.unfinished.push(UnfinishedCall {
            who: layout.who(self.first_track + track as TrackIndex),
            name: sites[site].name.clone(),
            location: sites[site].location.clone(),
            start_ns: call.start,
            duration_ns: call.total_ns,
        });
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
                if shown_ns.is_some() {
                    self.note_unfinished(track, site, call);
                }
                self.chains[track].begin(context.spool, site, call.start, call.end);
                true
            }
            _ => false,
        }
    }
}
