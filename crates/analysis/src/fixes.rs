//! From the waits, the few changes that are worth replaying: work to share, locks to avoid.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hetscope_trace::role::Role;

use crate::graph::listener::Tie;
use crate::layout::{Layout, TrackIndex};
use crate::scan::Context;
use crate::sets::Sets;
use crate::sites::SiteIndex;
use crate::traffic::Traffic;
use crate::waits::TrackWaits;

/// The most fixes that are replayed. One more replay has them all.
pub const MAX_FIXES: usize = 7;
/// Origins that cause less than this part of a fix's waiting are left out of it.
const MINOR_ORIGIN: u64 = 100;

/// A stretch of work that is under this part of the waiting is next to none.
const IDLE: u64 = 20;

/// Tracks that share one stretch of work evenly, each with the site at which its part ends.
pub type Sharing = Vec<(TrackIndex, SiteIndex)>;

pub enum Change {
    /// The work before each site of `origins`, the most blamed first, is shared.
    Share { origins: Vec<SiteIndex>, sharings: Vec<Sharing> },
    /// Nobody waits for the locks that are taken at these sites.
    Unlock { sites: BTreeSet<SiteIndex> },
}

pub struct Fix {
    /// Where most of the waiting shows.
    pub site: SiteIndex,
    pub tie: Tie,
    pub change: Change,
}

/// Leaves out those that cannot save `least`, which often spares the replay.
pub fn propose(
    context: &Context,
    tracks: &[TrackWaits],
    traffic: &Traffic,
    least: u64,
) -> Vec<Fix> {
    let layout = context.layout;
    let mut fixes = lock_fixes(tracks);
    fixes.extend(origins_by_waiting_site(tracks).into_iter().map(|((site, tie), origins)| {
        let total = origins.iter().fold(0, |sum, &(ns, _)| ns.saturating_add(sum));
        let major = origins.into_iter().filter(|&(ns, _)| ns >= total / MINOR_ORIGIN);
        let change =
            Change::Share { origins: major.map(|(_, site)| site).collect(), sharings: Vec::new() };
        (total, Fix { site, tie, change })
    }));
    // Sharing saves less than was waited. A lock also costs time that is no wait.
    fixes.retain(|(ns, fix)| *ns >= least || fix.tie == Tie::Lock);
    fixes.sort_by_key(|(ns, _)| Reverse(*ns));

    // The same work is not shared out twice, so one problem that shows at two sites is one fix.
    let mut taken = BTreeSet::new();
    let complete = |(_, mut fix): (u64, Fix)| {
        if let Change::Share { origins, sharings } = &mut fix.change {
            for group in groups(layout, tracks, traffic, fix.site, fix.tie) {
                sharings.extend(origins.iter().filter_map(|&origin| {
                    let group = with_teams(context, tracks, &group, origin);
                    share(tracks, &group, origin, origins, fix.site, &mut taken)
                }));
            }
            if sharings.is_empty() {
                return None;
            }
        }
        Some(fix)
    };
    fixes.into_iter().take(4 * MAX_FIXES).filter_map(complete).take(MAX_FIXES).collect()
}

/// Sites that wait for each other's locks are one problem.
fn lock_fixes(tracks: &[TrackWaits]) -> Vec<(u64, Fix)> {
    let (mut sets, mut waited) = (Sets::new(), BTreeMap::<SiteIndex, u64>::new());
    for (&(site, _), waits) in
        tracks.iter().flat_map(|track| &track.waits).filter(|((_, tie), _)| *tie == Tie::Lock)
    {
        let sum = waited.entry(site).or_default();
        *sum = sum.saturating_add(waits.causes.total().ns);
        waits.causes.entries.iter().for_each(|&((_, held), _)| sets.join(site, held));
    }
    let fix = |sites: Vec<SiteIndex>| {
        let ns = |site: &SiteIndex| waited.get(site).copied().unwrap_or(0);
        let (total, site) = (
            sites.iter().map(ns).fold(0, u64::saturating_add),
            sites.iter().copied().max_by_key(ns)?,
        );
        Some((
            total,
            Fix {
                site,
                tie: Tie::Lock,
                change: Change::Unlock { sites: sites.into_iter().collect() },
            },
        ))
    };
    sets.into_groups().into_iter().filter_map(fix).collect()
}

type Origins = Vec<(u64, SiteIndex)>;

/// Files each origin, with all the waiting that it began, under the site that waits for it most.
fn origins_by_waiting_site(tracks: &[TrackWaits]) -> BTreeMap<(SiteIndex, Tie), Origins> {
    // For each origin and waiting site, the time waited for it directly, and in all.
    let mut blame: BTreeMap<SiteIndex, BTreeMap<_, (u64, u64)>> = BTreeMap::new();
    for (&key, waits) in
        tracks.iter().flat_map(|track| &track.waits).filter(|((_, tie), _)| *tie != Tie::Lock)
    {
        for &((origin, is_direct), sum) in &waits.origins.entries {
            let (direct, all) = blame.entry(origin).or_default().entry(key).or_default();
            (*direct, *all) = (
                direct.saturating_add(if is_direct { sum.ns } else { 0 }),
                all.saturating_add(sum.ns),
            );
        }
    }
    let is_work: BTreeSet<_> = tracks.iter().flat_map(|track| track.work.keys()).collect();
    let mut by_site: BTreeMap<_, Origins> = BTreeMap::new();
    for (origin, sites) in blame.into_iter().filter(|(origin, _)| is_work.contains(origin)) {
        let total = sites.values().fold(0, |sum, &(_, all)| all.saturating_add(sum));
        if let Some((&key, _)) = sites.iter().max_by_key(|(_, sums)| **sums) {
            by_site.entry(key).or_default().push((total, origin));
        }
    }
    by_site.values_mut().for_each(|origins| origins.sort_by_key(|&origin| Reverse(origin)));
    by_site
}

/// The sets of tracks that work together at a waiting site: those that wait for each other there,
/// the members of its collective, or ranks that messages connect.
fn groups(
    layout: &Layout,
    tracks: &[TrackWaits],
    traffic: &Traffic,
    site: SiteIndex,
    tie: Tie,
) -> Vec<Vec<TrackIndex>> {
    let busiest = |process| {
        let steps = |&track: &TrackIndex| {
            tracks[track as usize].work.values().map(|work| work.count).sum::<u64>()
        };
        layout.tracks(process).max_by_key(steps)
    };
    let of_process: Vec<_> = (0..layout.processes.len() as u32).map(busiest).collect();
    let (mut sets, mut comms, mut waiters) = (Sets::new(), BTreeSet::new(), BTreeSet::new());
    for (waiter, track) in (0..).zip(tracks) {
        let Some(waits) = track.waits.get(&(site, tie)) else { continue };
        waiters.insert(waiter);
        waits.causes.entries.iter().for_each(|&((cause, _), _)| sets.join(waiter, cause));
        if let Some(comm) =
            track.work.get(&site).and_then(|work| work.comm).filter(|&comm| comms.insert(comm))
        {
            let members =
                layout.members(comm).iter().filter_map(|&member| of_process[member as usize]);
            members.for_each(|member| sets.join(waiter, member));
        }
    }
    for (comm, from, to) in traffic.pairs().filter(|_| matches!(tie, Tie::Sender | Tie::Receiver)) {
        let job = layout.members(comm).first().and_then(|&member| layout.job_of(member));
        let track = |rank| of_process[*layout.jobs[job?].ranks.get(&rank)? as usize];
        track(from).zip(track(to)).into_iter().for_each(|(from, to)| sets.join(from, to));
    }
    let mut groups = sets.into_groups();
    groups.retain(|group| group.iter().any(|track| waiters.contains(track)));
    groups
}

/// Work in a parallel region moves between ranks with all the threads that do it.
fn with_teams(
    context: &Context,
    tracks: &[TrackWaits],
    group: &[TrackIndex],
    origin: SiteIndex,
) -> Vec<TrackIndex> {
    let (layout, role) = (context.layout, context.sites[origin].role);
    if !matches!(role, Role::SHARE | Role::TEAM_BARRIER) {
        return group.into();
    }
    let processes = BTreeSet::from_iter(group.iter().map(|&track| layout.owner(track)));
    let threads = processes.into_iter().flat_map(|process| layout.tracks(process));
    threads.filter(|&track| tracks[track as usize].work.contains_key(&origin)).collect()
}

/// Who in the group shares the work before `origin`. A track that runs other code there joins
/// with what it did meanwhile, or else its largest stretch that the late track does not run.
fn share(
    tracks: &[TrackWaits],
    group: &[TrackIndex],
    origin: SiteIndex,
    all_origins: &[SiteIndex],
    waiting_site: SiteIndex,
    taken: &mut BTreeSet<(TrackIndex, SiteIndex)>,
) -> Option<Sharing> {
    let work = |track: TrackIndex| &tracks[track as usize].work;
    let workers = group.iter().filter(|&&track| work(track).contains_key(&origin));
    let blamed =
        workers.filter_map(|&track| Some((*tracks[track as usize].blamed_ns.get(&origin)?, track)));
    let (blamed_ns, late) =
        blamed.max().filter(|&(ns, late)| ns > 0 && !taken.contains(&(late, origin)))?;
    let part = |&track: &TrackIndex| {
        let is_free = |site: &SiteIndex| !taken.contains(&(track, *site));
        let ns = |site| work(track).get(site).map_or(0, |work| work.ns);
        // One that is all but idle takes its part before it waits. Its largest stretch is only
        // chance, and may come after the wait, where a part would overlap with nothing.
        let is_idle = !work(track).contains_key(&origin)
            && !all_origins.contains(&waiting_site)
            && work(track).contains_key(&waiting_site)
            && work(track).values().all(|it| it.ns < blamed_ns / IDLE);
        if is_idle {
            return is_free(&waiting_site).then_some((track, waiting_site));
        }
        let counterparts = tracks[track as usize]
            .counterparts
            .get(&origin)
            .into_iter()
            .flat_map(|top| &top.entries);
        if let Some((site, _)) =
            counterparts.max_by_key(|(_, sum)| sum.ns).filter(|(site, _)| ns(site) > ns(&origin))
        {
            return is_free(site).then_some((track, *site));
        }
        if work(track).contains_key(&origin) {
            return is_free(&origin).then_some((track, origin));
        }
        let is_own = |site: &SiteIndex| {
            !work(late).contains_key(site) || (*site == waiting_site && !all_origins.contains(site))
        };
        let own = work(track).iter().filter(|(site, _)| is_free(site) && is_own(site));
        own.max_by_key(|(site, work)| (work.ns, **site)).map(|(&site, _)| (track, site))
    };
    let sharing: Sharing = group.iter().filter_map(part).collect();
    taken.extend(&sharing);
    (sharing.len() > 1).then_some(sharing)
}
