//! The profile, stacks and messages of a part of the run, from only the chunks that cover it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use hetscope_trace::Warning;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::{Act, Call, Message, Note, Outcome};
use hetscope_trace::read::{ChunkLoader, Process, Trace, Visitor};
use hetscope_trace::role::{NEIGHBOURS, Role};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::filter::clip_call;
pub use crate::flame::Frame;
use crate::flame::{Flames, Stacks};
use crate::profile::{Profile, Recursion};
use crate::report::{CpuReport, EnergyRow, FunctionRow, MessageRow, SensorRow, SiteRow};
use crate::sites::{SiteIndex, Sites};
use crate::{Filter, Meter, cpu, energy};

/// Calls count for their part within the time, and messages where their sends start.
pub struct Excerpt {
    pub functions: Vec<FunctionRow>,
    pub sites: Vec<SiteRow>,
    pub kernels: Vec<FunctionRow>,
    pub messages: Vec<MessageRow>,
    /// Each calling function, above the traced calls that it makes.
    pub callers_first: Vec<Frame>,
    /// Each traced function, above the stacks that call it.
    pub callees_first: Vec<Frame>,
    pub cpu: Option<CpuReport>,
    /// The sampled stacks, with callers first and with callees first.
    pub cpu_flames: [Vec<Frame>; 2],
    pub energy: Vec<EnergyRow>,
    pub sensors: Vec<SensorRow>,
}

#[derive(Default)]
struct Totals {
    profile: Profile,
    kernels: Profile,
    messages: BTreeMap<(u32, u32), (u64, u64)>,
    flames: Flames,
}

/// A send's communicator, peer and bytes.
type Send = (u32, i32, u64);

#[derive(Default)]
struct Track {
    is_queue: bool,
    /// For each open call: its stack, and the time within the window of the calls inside it.
    open: Vec<(u32, u64)>,
    /// Whether its last call started within the window.
    is_within: bool,
    recursion: Recursion,
}

struct Reader<'a> {
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    window: &'a Range<u64>,
    meter: &'a dyn Meter,
    tracks: Vec<Track>,
    profile: Profile,
    kernels: Profile,
    stacks: Stacks<'a>,
    persistent: FxHashMap<u64, Send>,
    /// The count and bytes, by communicator and peer.
    sent: FxHashMap<(u32, i32), (u64, u64)>,
}

impl Reader<'_> {
    #[inline]
    fn site(&self, call: &Call) -> SiteIndex {
        self.indices.get(call.site.0 as usize).copied().unwrap_or_default()
    }

    #[inline]
    fn send(&mut self, (comm, peer, bytes): Send) {
        let (count, sum) = self.sent.entry((comm, peer)).or_default();
        (*count, *sum) = (*count + 1, sum.saturating_add(bytes));
    }

    #[inline]
    fn mpi_call(&mut self, role: Role, call: &Call, is_within: bool) {
        let send = || (call.argument(0) as u32, call.argument(1) as i32, call.argument(3));
        match role {
            Role::SEND | Role::SEND_SYNCHRONOUS if is_within && call.argument(5) == 0 => {
                self.send(send())
            }
            Role::SEND_RECEIVE if is_within && call.argument(7) == 0 => self.send(send()),
            Role::SEND_INIT if call.argument(5) == 0 => {
                self.persistent.insert(call.argument(4), send());
            }
            Role::REQUEST_FREE => drop(self.persistent.remove(&call.argument(0))),
            _ => {}
        }
    }
}

impl Visitor for Reader<'_> {
    fn begin(&mut self, track: usize, call: &Call) {
        let (site, Track { open, recursion, .. }) = (self.site(call), &mut self.tracks[track]);
        open.push((self.stacks.enter(open.last().map_or(0, |&(stack, _)| stack), call.site), 0));
        if self.sites.facts(site).role.is_container() {
            recursion.enter(self.sites, site);
        }
    }

    fn counted(&mut self, _: usize, calls: &Call) {
        if let Some(calls) = clip_call(self.window, calls) {
            self.profile.add(self.site(&calls), &calls);
        }
    }

    #[inline]
    fn call(&mut self, track: usize, call: &Call) {
        let site = self.site(call);
        let facts = self.sites.facts(site);
        let own = &mut self.tracks[track];
        // One that goes on past the chunks that are read has most likely returned.
        let is_cut = call.outcome == Outcome::Unknown && call.end >= self.window.end;
        let outcome = if is_cut { Outcome::Returned } else { call.outcome };
        let is_within = self.window.contains(&call.start);
        own.is_within = is_within;
        let has_begun = own.open.len() > call.depth as usize;
        let inner = own.open.pop_if(|_| has_begun).map_or(0, |(_, inner)| inner);
        let repeats =
            facts.role.is_container().then(|| own.recursion.leave(self.sites, site, has_begun));
        let whole_self_ns = call.self_ns;
        if let Some(call) = clip_call(self.window, call) {
            // Calls that are only counted show in nothing but their parent's own time.
            let call = Call {
                self_ns: call.total_ns.saturating_sub(inner).min(whole_self_ns),
                outcome,
                ..call
            };
            let parent = own.open.last_mut().map_or(0, |(stack, inner)| {
                *inner = inner.saturating_add(call.total_ns);
                *stack
            });
            if own.is_queue {
                self.kernels.grow(self.sites);
                self.kernels.add(site, &call);
            } else {
                self.stacks.add(parent, call.site, call.self_ns);
                self.profile.add(site, &call);
                repeats
                    .into_iter()
                    .for_each(|repeats| self.profile.repeat(site, call.total_ns, repeats));
            }
        }
        if facts.is_mpi && outcome == Outcome::Returned {
            self.mpi_call(facts.role, call, is_within);
        }
    }

    #[inline]
    fn note(&mut self, track: usize, note: Note) {
        let send = match note {
            Note::Started { request } => self.persistent.get(&request).copied(),
            Note::Message(Message { act: Act::Send, comm, peer, tag, bytes, .. })
                if tag != NEIGHBOURS =>
            {
                Some((comm, peer as i32, bytes))
            }
            _ => None,
        };
        send.filter(|_| self.tracks[track].is_within).into_iter().for_each(|send| self.send(send));
    }

    /// The report warns of it.
    fn damage(&mut self, _: Warning) {}

    fn progress(&mut self, _: u64) {
        self.meter.advance(1);
    }
}

fn chunks(process: &Process, track: usize, window: &Range<u64>) -> Range<usize> {
    let chunks = process.chunks_in(track, window);
    // A persistent send's size and peer are stated only where it is made.
    let has_persistent = process.definitions.functions.values().any(|f| f.role == Role::SEND_INIT);
    if has_persistent { 0..chunks.end } else { chunks }
}

pub fn excerpt(trace: &Trace, sites: &Sites, window: &Range<u64>, meter: &dyn Meter) -> Excerpt {
    let count = |process: &Process| -> usize {
        (0..process.tracks.len()).map(|track| chunks(process, track, window).len()).sum()
    };
    meter.begin("reading", trace.processes.iter().map(count).sum::<usize>() as u64);
    let totals = Mutex::new(Totals::default());
    let read = |loader: &mut ChunkLoader, (index, process): (usize, &Process)| {
        let definitions = &process.definitions;
        let track = |data: &hetscope_trace::read::TrackData| {
            let kind = definitions.tracks.get(&data.id).map(|track| track.kind);
            Track { is_queue: matches!(kind, Some(TrackKind::Queue { .. })), ..Track::default() }
        };
        let mut reader = Reader {
            sites,
            indices: sites.of_process(index),
            window,
            meter,
            tracks: process.tracks.iter().map(track).collect(),
            profile: Profile::new(sites),
            kernels: Profile::default(),
            stacks: Stacks::new(sites, sites.of_process(index)),
            persistent: FxHashMap::default(),
            sent: FxHashMap::default(),
        };
        loader.wants_times_only = definitions.rank.is_none();
        process.visit_chunks(|track| chunks(process, track, window), loader, &mut reader);

        let Ok(mut totals) = totals.lock() else { return };
        totals.profile.merge(&reader.profile);
        totals.kernels.merge(&reader.kernels);
        totals.flames.add(&reader.stacks, definitions);
        for ((comm, peer), (count, bytes)) in reader.sent {
            let peers = definitions.peers(hetscope_trace::definition::CommId(comm));
            let to = peers.and_then(|(_, peers)| peers.world_rank(peer.into()));
            if let Some(pair) = definitions.rank.map(|own| own.rank).zip(to) {
                let sums = totals.messages.entry(pair).or_default();
                *sums = (sums.0 + count, sums.1.saturating_add(bytes));
            }
        }
    };
    trace.processes.par_iter().enumerate().for_each_init(ChunkLoader::default, read);

    let totals = totals.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    let message = |((from, to), (count, bytes))| MessageRow { from, to, count, bytes };
    let filter = Filter {
        window: Some(window.clone()).filter(|it| *it != (0..u64::MAX)),
        ..Filter::default()
    };
    let (cpu, energy) =
        (cpu::Profile::read(trace, &sites.samples, &filter), energy::read(trace, &filter));
    let sampled = cpu.flames();
    let shorten = |row: FunctionRow| FunctionRow { name: crate::words::kernel(&row.name), ..row };
    Excerpt {
        cpu: cpu.report(),
        cpu_flames: [sampled.callers_first.frames(), sampled.callees_first.frames()],
        energy: energy.rows,
        sensors: energy.sensors,
        functions: totals.profile.functions(sites),
        sites: totals.profile.sites(sites),
        kernels: totals.kernels.functions(sites).into_iter().map(shorten).collect(),
        messages: totals.messages.into_iter().map(message).collect(),
        callers_first: totals.flames.callers_first.frames(),
        callees_first: totals.flames.callees_first.frames(),
    }
}
