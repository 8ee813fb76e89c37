//! Where each thread was when a job hung or was killed, and whether any could have gone on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hetscope_trace::definition::Ending;
use rustc_hash::FxHashMap;

use crate::layout::{CommIndex, ProcessIndex, TrackIndex};
use crate::report::{DeadlockLink, StuckGroup, StuckReport, Who};
use crate::scan::Context;
use crate::sites::SiteIndex;
use crate::words;

/// A call that has lasted less than this may simply have been caught in passing.
const BLOCKED_NS: u64 = 250_000_000;
/// More peers than this add nothing to the picture of one call.
const FEW: usize = 64;

/// A peer that is not in the trace.
pub const NO_PROCESS: ProcessIndex = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Want {
    /// No peer or no tag means any.
    Message {
        is_send: bool,
        comm: CommIndex,
        peer: Option<ProcessIndex>,
        tag: Option<u32>,
    },
    Collective {
        comm: CommIndex,
        nth: u32,
    },
    Thread {
        track: TrackIndex,
        lock_site: Option<SiteIndex>,
    },
}

/// What a call needs in order to end.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    All,
    Any,
    /// It gives up after a time, or is a poll between other work.
    Nothing,
}

/// A track's last known place.
pub struct Last {
    pub site: SiteIndex,
    pub since: u64,
    /// False if that call had returned, and the thread was in its own code.
    pub is_inside: bool,
    pub uses_mpi: bool,
    pub wants: Vec<Want>,
    pub need: Need,
}

/// The tracks that one waits for.
struct Targets {
    tracks: Vec<TrackIndex>,
    need: Need,
}

struct Scene<'a> {
    context: &'a Context<'a>,
    /// By track.
    lasts: &'a [Option<Last>],
    /// By process: how many collectives it began on each communicator.
    collectives: &'a [FxHashMap<CommIndex, u32>],
    /// By process: whether it was still running, or did not come to its own end.
    is_cut_off: Vec<bool>,
    /// A few of the members that had not come to each collective, by the function's name.
    absent: FxHashMap<(CommIndex, u32, &'a str), Vec<ProcessIndex>>,
}

impl<'a> Scene<'a> {
    fn last(&self, track: TrackIndex) -> Option<&'a Last> {
        self.lasts[track as usize].as_ref()
    }

    fn lasted(&self, track: TrackIndex) -> u64 {
        let end = self.context.layout.process(self.context.layout.owner(track)).end;
        self.last(track).map_or(0, |last| end.saturating_sub(last.since))
    }

    fn has_ended(&self, track: TrackIndex) -> bool {
        self.last(track).is_none() || !self.is_cut_off[self.context.layout.owner(track) as usize]
    }

    fn is_blocked(&self, track: TrackIndex) -> bool {
        self.last(track).is_some_and(|last| last.need != Need::Nothing)
            && self.lasted(track) >= BLOCKED_NS
    }

    fn mpi_tracks(&self, process: ProcessIndex) -> impl Iterator<Item = TrackIndex> + Clone {
        self.context
            .layout
            .tracks(process)
            .filter(|&track| self.last(track).is_some_and(|last| last.uses_mpi))
    }

    /// The track that stands for a rank. While any of its threads can call MPI, it can answer.
    fn of_rank(&self, process: ProcessIndex) -> Option<TrackIndex> {
        let mut tracks = self.mpi_tracks(process);
        let free = tracks.clone().find(|&track| !self.is_blocked(track));
        free.or(tracks.next()).or(self.context.layout.main_track(process))
    }

    /// Whether the peer has the other end of this message under way.
    fn is_answered(&self, own: ProcessIndex, want: Want) -> bool {
        let Want::Message { is_send, comm, peer: Some(peer), tag } = want else { return false };
        let fits = |other: &Want| {
            matches!(*other, Want::Message { is_send: s, comm: c, peer: p, tag: t }
                if s != is_send && c == comm && p.is_none_or(|p| p == own) && tag.zip(t).is_none_or(|(a, b)| a == b))
        };
        peer != NO_PROCESS
            && self
                .mpi_tracks(peer)
                .filter_map(|track| self.last(track))
                .any(|last| last.wants.iter().any(fits))
    }

    /// The members that have not come to a collective, or have come with another function.
    fn absent(&mut self, comm: CommIndex, nth: u32, site: SiteIndex) -> Vec<ProcessIndex> {
        let (sites, want) = (self.context.sites, Want::Collective { comm, nth });
        let key = (comm, nth, sites[site].name.as_str());
        if let Some(known) = self.absent.get(&key) {
            return known.clone();
        }
        let is_call = |site: SiteIndex| sites[site].role != hetscope_trace::role::Role::REQUESTS;
        let differs = |last: &Last| {
            is_call(site)
                && is_call(last.site)
                && last.wants == [want]
                && sites[last.site].name != key.2
        };
        let is_absent = |&member: &ProcessIndex| {
            self.collectives[member as usize].get(&comm).is_none_or(|&begun| begun < nth)
                || self.mpi_tracks(member).filter_map(|track| self.last(track)).any(differs)
        };
        let absent: Vec<_> =
            self.context.layout.members(comm).iter().copied().filter(is_absent).take(FEW).collect();
        self.absent.insert(key, absent.clone());
        absent
    }

    fn targets(&mut self, track: TrackIndex, last: &Last) -> Targets {
        let (layout, own) = (self.context.layout, self.context.layout.owner(track));
        let mut targets = Targets {
            tracks: Vec::new(),
            need: if self.is_blocked(track) { last.need } else { Need::Nothing },
        };
        let open: Vec<_> = last
            .wants
            .iter()
            .take(FEW)
            .copied()
            .filter(|&want| !self.is_answered(own, want))
            .collect();
        // What is under way, or left out here, may be all that it needs.
        if targets.need == Need::Any && open.len() < last.wants.len() {
            targets.need = Need::Nothing;
        }
        // A send may be done already, so it counts only if nothing else explains the wait.
        let is_send = |want: &Want| matches!(want, Want::Message { is_send: true, .. });
        let only_sends = open.iter().all(is_send);
        for want in open.into_iter().filter(|want| only_sends || !is_send(want)) {
            match want {
                Want::Message { peer: Some(NO_PROCESS), .. } if targets.need == Need::Any => {
                    targets.need = Need::Nothing
                }
                Want::Message { peer: Some(NO_PROCESS), .. } => {}
                Want::Message { peer: Some(peer), .. } => targets.tracks.extend(self.of_rank(peer)),
                Want::Message { peer: None, comm, .. } => {
                    let others = layout
                        .members(comm)
                        .iter()
                        .filter(|&&member| member != own)
                        .filter_map(|&member| self.of_rank(member));
                    let free = others
                        .clone()
                        .find(|&other| !self.is_blocked(other) && !self.has_ended(other));
                    targets.tracks.extend(others.take(FEW).chain(free));
                    targets.need =
                        if targets.need == Need::Nothing { Need::Nothing } else { Need::Any };
                }
                Want::Collective { comm, nth } => {
                    let absent = self.absent(comm, nth, last.site);
                    targets
                        .tracks
                        .extend(absent.into_iter().filter_map(|member| self.of_rank(member)));
                }
                Want::Thread { track, .. } => targets.tracks.push(track),
            }
        }
        targets
    }

    /// The tracks that can never go on: those that are left once all that can have been struck out.
    fn hopeless(&self, targets: &BTreeMap<TrackIndex, Targets>) -> BTreeSet<TrackIndex> {
        let (mut missing, mut waiters) = (BTreeMap::new(), FxHashMap::<_, Vec<_>>::default());
        for (&track, Targets { tracks, need }) in targets {
            missing.insert(
                track,
                match need {
                    Need::All => tracks.len(),
                    Need::Any => tracks.len().min(1),
                    Need::Nothing => 0,
                },
            );
            tracks.iter().for_each(|&target| waiters.entry(target).or_default().push(track));
        }
        let mut free: Vec<_> =
            missing.iter().filter(|(_, count)| **count == 0).map(|(&track, _)| track).collect();
        while let Some(track) = free.pop() {
            for waiter in waiters.remove(&track).unwrap_or_default() {
                if let Some(count) = missing.get_mut(&waiter).filter(|count| **count > 0) {
                    *count -= 1;
                    free.extend(Some(waiter).filter(|_| *count == 0));
                }
            }
        }
        missing.into_iter().filter(|&(_, count)| count > 0).map(|(track, _)| track).collect()
    }

    /// Pairs of a waiter and its target: a circle, or one pair whose target has ended.
    fn deadlock(&self, targets: &BTreeMap<TrackIndex, Targets>) -> Vec<(TrackIndex, TrackIndex)> {
        let hopeless = self.hopeless(targets);
        let (mut path, mut places) = (Vec::new(), FxHashMap::default());
        let mut next = hopeless.first().copied();
        while let Some(track) = next {
            if let Some(&place) = places.get(&track) {
                return path.split_off(place);
            }
            let mut wanted = targets[&track].tracks.iter().copied();
            next = wanted.clone().find(|target| hopeless.contains(target));
            match next {
                Some(target) => path.push((track, target)),
                None => {
                    return wanted
                        .find(|&target| self.has_ended(target))
                        .map(|target| (track, target))
                        .into_iter()
                        .collect();
                }
            }
            places.insert(track, path.len() - 1);
        }
        Vec::new()
    }

    fn groups(&self, targets: &BTreeMap<TrackIndex, Targets>) -> Vec<StuckGroup> {
        let (layout, sites) = (self.context.layout, self.context.sites);
        let mut alike: BTreeMap<(SiteIndex, bool), Vec<TrackIndex>> = BTreeMap::new();
        let shown = targets.keys().filter(|&&track| self.context.selection.has_track(track));
        for (track, last) in shown.filter_map(|&track| Some((track, self.last(track)?))) {
            alike.entry((last.site, last.is_inside)).or_default().push(track);
        }
        let group = |((site, is_inside), tracks): ((SiteIndex, bool), Vec<TrackIndex>)| {
            let waits_for: BTreeSet<Who> = tracks
                .iter()
                .flat_map(|track| &targets[track].tracks)
                .map(|&track| layout.who(track))
                .collect();
            StuckGroup {
                name: sites[site].name.clone(),
                location: sites[site].location.clone(),
                is_inside,
                duration_ns: tracks.iter().map(|&track| self.lasted(track)).min().unwrap_or(0),
                threads: tracks.iter().map(|&track| layout.who(track)).collect(),
                waits_for: waits_for.into_iter().collect(),
            }
        };
        let mut groups: Vec<_> = alike.into_iter().map(group).collect();
        // The odd ones out are usually the reason.
        groups.sort_by_key(|group| (group.threads.len(), Reverse(group.duration_ns)));
        groups
    }
}

/// `None` for a run whose processes all came to their ends.
pub fn report(
    context: &Context,
    lasts: &[Option<Last>],
    collectives: &[FxHashMap<CommIndex, u32>],
) -> Option<StuckReport> {
    let (layout, sites) = (context.layout, context.sites);
    let is_cut_off = |process: ProcessIndex| {
        let end = layout.process(process).definitions.end;
        // A signal handler, or MPI's own thread when the launcher dies, exits under a waiting call.
        let is_waiting = |track: TrackIndex| {
            let is_main = layout.main_track(process) == Some(track);
            lasts[track as usize].as_ref().is_some_and(|last| {
                last.is_inside && !last.wants.is_empty() && (is_main || last.uses_mpi)
            })
        };
        end.error == 0
            && (matches!(end.ending, Ending::Killed | Ending::Running)
                || layout.tracks(process).filter(|&t| lasts[t as usize].is_some()).any(is_waiting))
    };
    let is_cut_off = (0..layout.processes.len() as ProcessIndex).map(is_cut_off).collect();
    let mut scene = Scene { context, lasts, collectives, is_cut_off, absent: FxHashMap::default() };
    let alive: Vec<_> =
        (0..lasts.len() as TrackIndex).filter(|&track| !scene.has_ended(track)).collect();
    let targets: BTreeMap<_, _> = alive
        .into_iter()
        .filter_map(|track| Some((track, scene.targets(track, scene.last(track)?))))
        .collect();

    let link = |(track, target): (TrackIndex, TrackIndex)| {
        let last = scene.last(track)?;
        let lock_site = last.wants.iter().find_map(|want| match want {
            Want::Thread { lock_site, .. } => *lock_site,
            _ => None,
        });
        Some(DeadlockLink {
            who: layout.who(track),
            name: sites[last.site].name.clone(),
            location: sites[last.site].location.clone(),
            waits_for: layout.who(target),
            has_ended: scene.has_ended(target),
            lock: lock_site.map(|site| sites[site].location.clone()),
        })
    };
    let report = StuckReport {
        groups: scene.groups(&targets),
        deadlock: scene.deadlock(&targets).into_iter().filter_map(link).collect(),
    };
    (!report.groups.is_empty()).then_some(report)
}

pub fn sentence(deadlock: &[DeadlockLink]) -> Option<String> {
    const SHOWN: usize = 4;
    let clause = |link: &DeadlockLink| {
        let lock = link
            .lock
            .as_ref()
            .map_or(String::new(), |at| format!("a lock taken at {} by ", words::site(at)));
        format!(
            "waits in {} at {} for {lock}{}",
            link.name,
            words::site(&link.location),
            words::who(link.waits_for)
        )
    };
    let clauses = deadlock.iter().take(SHOWN).map(clause).collect::<Vec<_>>().join(", which ");
    let rest = match deadlock.len() {
        _ if deadlock.first()?.has_ended => ", which has ended".into(),
        ..=SHOWN => String::new(),
        length => format!(", and so on around a circle of {length}"),
    };
    Some(format!("Deadlock: {} {clauses}{rest}.", words::who(deadlock.first()?.who)))
}
