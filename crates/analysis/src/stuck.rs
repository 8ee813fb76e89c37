//! Where each thread was when a job hung or was killed, and whether they waited in a circle.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_trace::definition::Ending;
use rustc_hash::FxHashMap;

use crate::layout::{CommIndex, ProcessIndex, TrackIndex};
use crate::report::{DeadlockLink, StuckGroup, StuckReport, Who};
use crate::scan::Context;
use crate::sites::SiteIndex;
use crate::words;

/// A call that has lasted less than this may simply have been caught in passing.
const BLOCKED_NS: u64 = 250_000_000;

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

/// A track's last known place.
pub struct Last {
    pub site: SiteIndex,
    pub since: u64,
    /// False if that call had returned, and the thread was in its own code.
    pub is_inside: bool,
    pub uses_mpi: bool,
    pub wants: Vec<Want>,
}

struct Scene<'a> {
    context: &'a Context<'a>,
    /// By track.
    lasts: &'a [Option<Last>],
    /// By process: how many collectives it began on each communicator.
    collectives: &'a [FxHashMap<CommIndex, u32>],
    /// A few of the members that had not come to each collective.
    absent: FxHashMap<(CommIndex, u32), Vec<ProcessIndex>>,
}

impl<'a> Scene<'a> {
    fn last(&self, track: TrackIndex) -> Option<&'a Last> {
        self.lasts[track as usize].as_ref()
    }

    fn lasted(&self, track: TrackIndex) -> u64 {
        let end = self.context.layout.process(self.context.layout.owner(track)).end;
        self.last(track).map_or(0, |last| end.saturating_sub(last.since))
    }

    fn is_blocked(&self, track: TrackIndex) -> bool {
        self.last(track).is_some_and(|last| last.is_inside) && self.lasted(track) >= BLOCKED_NS
    }

    fn mpi_tracks(&self, process: ProcessIndex) -> impl Iterator<Item = TrackIndex> + Clone {
        self.context
            .layout
            .tracks(process)
            .filter(|&track| self.last(track).is_some_and(|last| last.uses_mpi))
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

    /// The processes that a track's call cannot end without.
    fn needed(&mut self, track: TrackIndex) -> Vec<ProcessIndex> {
        /// A collective's absent members beyond these add nothing to the picture.
        const FEW: usize = 64;

        let (layout, own) = (self.context.layout, self.context.layout.owner(track));
        let wants = self.last(track).map_or(&[][..], |last| &last.wants);
        let open: Vec<_> =
            wants.iter().take(FEW).copied().filter(|&want| !self.is_answered(own, want)).collect();
        // A send may be done already, so it counts only if nothing else explains the wait.
        let is_send = |want: &Want| matches!(want, Want::Message { is_send: true, .. });
        let only_sends = open.iter().all(is_send);
        let mut needed = Vec::new();
        for want in open.into_iter().filter(|want| only_sends || !is_send(want)) {
            match want {
                Want::Message { peer: Some(peer), .. } => {
                    needed.extend(Some(peer).filter(|&peer| peer != NO_PROCESS))
                }
                // Any sender would do, so it is stuck only if they all are.
                Want::Message { peer: None, comm, .. } => {
                    let others =
                        layout.members(comm).iter().copied().filter(|&member| member != own);
                    if others
                        .clone()
                        .all(|member| self.mpi_tracks(member).all(|track| self.is_blocked(track)))
                    {
                        needed.extend(others.take(FEW));
                    }
                }
                Want::Collective { comm, nth } => {
                    let is_absent = |&member: &ProcessIndex| {
                        self.collectives[member as usize]
                            .get(&comm)
                            .is_none_or(|&begun| begun < nth)
                    };
                    let find = || {
                        layout.members(comm).iter().copied().filter(is_absent).take(FEW).collect()
                    };
                    needed.extend(&*self.absent.entry((comm, nth)).or_insert_with(find));
                }
                Want::Thread { .. } => {}
            }
        }
        needed
    }

    /// The tracks that a track waits for.
    fn targets(&mut self, track: TrackIndex) -> Vec<TrackIndex> {
        let needed = self.needed(track).into_iter();
        // While any thread of a rank can call MPI, the rank can still answer.
        let of_ranks = needed.filter_map(|process| {
            let mut tracks = self.mpi_tracks(process);
            let free = tracks.clone().find(|&track| !self.is_blocked(track));
            free.or(tracks.next()).or(self.context.layout.main_track(process))
        });
        let threads = self.last(track).into_iter().flat_map(|last| &last.wants).filter_map(
            |want| match want {
                Want::Thread { track, .. } => Some(*track),
                _ => None,
            },
        );
        of_ranks.chain(threads).collect()
    }

    /// The first circle of blocked tracks, by a depth-first search.
    fn circle(&self, targets: &BTreeMap<TrackIndex, Vec<TrackIndex>>) -> Vec<TrackIndex> {
        // For each track seen, its place on the path while it is there.
        let mut places: FxHashMap<TrackIndex, Option<usize>> = FxHashMap::default();
        for &root in targets.keys() {
            let mut path: Vec<(TrackIndex, usize)> = Vec::new();
            let mut next = Some(root);
            loop {
                match next
                    .filter(|&track| self.is_blocked(track))
                    .map(|track| (track, places.get(&track).copied()))
                {
                    Some((_, Some(Some(place)))) => {
                        return path[place..].iter().map(|&(track, _)| track).collect();
                    }
                    Some((track, None)) => {
                        places.insert(track, Some(path.len()));
                        path.push((track, 0));
                    }
                    _ => {}
                }
                let Some((track, tried)) = path.last_mut() else { break };
                next = targets.get(track).and_then(|targets| targets.get(*tried)).copied();
                *tried += 1;
                if next.is_none() {
                    places.insert(*track, None);
                    path.pop();
                }
            }
        }
        Vec::new()
    }
}

/// `None` for a run whose processes all came to their ends.
pub fn report(
    context: &Context,
    lasts: &[Option<Last>],
    collectives: &[FxHashMap<CommIndex, u32>],
) -> Option<StuckReport> {
    let (layout, sites) = (context.layout, context.sites);
    let mut scene = Scene { context, lasts, collectives, absent: FxHashMap::default() };
    let is_cut_off = |&track: &TrackIndex| {
        let end = layout.process(layout.owner(track)).definitions.end;
        matches!(end.ending, Ending::Killed | Ending::Running)
            && end.error == 0
            && lasts[track as usize].is_some()
    };
    let tracks = (0..lasts.len() as TrackIndex).filter(is_cut_off);
    let targets: BTreeMap<_, _> = tracks.map(|track| (track, scene.targets(track))).collect();

    let mut alike: BTreeMap<(SiteIndex, bool), Vec<TrackIndex>> = BTreeMap::new();
    for &track in targets.keys().filter(|&&track| context.selection.has_track(track)) {
        alike
            .entry(scene.last(track).map(|last| (last.site, last.is_inside))?)
            .or_default()
            .push(track);
    }
    let group = |((site, is_inside), tracks): ((SiteIndex, bool), Vec<TrackIndex>)| {
        let mut waits_for: Vec<Who> = tracks
            .iter()
            .flat_map(|track| &targets[track])
            .map(|&track| layout.who(track))
            .collect();
        waits_for.sort_unstable();
        waits_for.dedup();
        StuckGroup {
            name: sites[site].name.clone(),
            location: sites[site].location.clone(),
            is_inside,
            duration_ns: tracks.iter().map(|&track| scene.lasted(track)).min().unwrap_or(0),
            threads: tracks.iter().map(|&track| layout.who(track)).collect(),
            waits_for,
        }
    };
    let mut groups: Vec<_> = alike.into_iter().map(group).collect();
    // The odd ones out are usually the reason.
    groups.sort_by_key(|group| (group.threads.len(), Reverse(group.duration_ns)));

    let circle = scene.circle(&targets);
    let link = |(&track, &next): (&TrackIndex, &TrackIndex)| {
        let last = scene.last(track)?;
        let lock_site = last.wants.iter().find_map(|want| match want {
            Want::Thread { lock_site, .. } => *lock_site,
            _ => None,
        });
        Some(DeadlockLink {
            who: layout.who(track),
            name: sites[last.site].name.clone(),
            location: sites[last.site].location.clone(),
            waits_for: layout.who(next),
            lock: lock_site.map(|site| sites[site].location.clone()),
        })
    };
    let deadlock: Vec<_> =
        circle.iter().zip(circle.iter().cycle().skip(1)).filter_map(link).collect();
    (!groups.is_empty()).then_some(StuckReport { groups, deadlock })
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
    let rest = if deadlock.len() > SHOWN {
        format!(", and so on around a circle of {}", deadlock.len())
    } else {
        String::new()
    };
    Some(format!("Deadlock: {} {clauses}{rest}.", words::who(deadlock.first()?.who)))
}
