//! Puts waits and savings into rows and sentences.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hetscope_trace::role::Role;

use crate::cpu::computing::Question;
use crate::fixes::{Change, Fix};
use crate::graph::listener::Tie;
use crate::layout::TrackIndex;
use crate::report::{Computing, Finding, Remedy, WaitKind, WaitRow, Who};
use crate::scan::Context;
use crate::sites::SiteIndex;
use crate::waits::{Sum, TrackWaits};
use crate::words;

/// A smaller saving, in percent of the run or in time, is within what runs differ by anyway.
const WORTHWHILE_PERCENT: u64 = 3;
const WORTHWHILE_NS: u64 = 2_000_000;
/// With less waiting than this, in percent, a run that has no findings is balanced.
const BALANCED_PERCENT: u64 = 15;

pub fn kind(tie: Tie) -> WaitKind {
    match tie {
        Tie::Sender => WaitKind::LateSender,
        Tie::Receiver => WaitKind::LateReceiver,
        Tie::Collective => WaitKind::Collective,
        Tie::Barrier => WaitKind::Barrier,
        Tie::Lock | Tie::Order => WaitKind::Lock,
    }
}

pub fn wait_rows(context: &Context, tracks: &[TrackWaits]) -> Vec<WaitRow> {
    let (layout, sites) = (context.layout, context.sites);
    let mut rows = Vec::new();
    for (track, waits) in (0..).zip(tracks) {
        for (&(site, tie), waits) in
            if context.selection.is_all { &waits.waits } else { &waits.shown }
        {
            let origin = waits.origins.entries.iter().max_by_key(|(_, sum)| sum.ns);
            let causes = waits.causes.entries.iter().map(|&(cause, sum)| (Some(cause), sum));
            for (cause, sum) in
                causes.chain([(None, waits.causes.rest)]).filter(|(_, sum)| sum.count > 0)
            {
                let who = cause.map(|(track, _)| layout.who(track));
                rows.push(WaitRow {
                    kind: kind(tie),
                    who: layout.who(track),
                    name: sites[site].name.clone(),
                    location: sites[site].location.clone(),
                    cause_rank: who.and_then(|who| who.rank),
                    cause_thread: who.map(|who| who.thread),
                    cause_pid: who.map(|who| who.pid),
                    cause_site: cause.and_then(|(_, site)| sites[site].location.site.clone()),
                    origin_site: origin
                        .and_then(|&((site, _), _)| sites[site].location.site.clone()),
                    count: sum.count,
                    wait_ns: sum.ns,
                    worst_ns: sum.worst.0,
                    worst_start_ns: sum.worst.1,
                });
            }
        }
    }
    rows.sort_by_key(|row| (Reverse(row.wait_ns), row.worst_start_ns, row.who));
    rows
}

/// The least saving that makes a finding. `working_ns` is the part of the run that a fix can touch.
pub fn worthwhile(working_ns: u64) -> u64 {
    WORTHWHILE_NS.max(working_ns / 100 * WORTHWHILE_PERCENT)
}

/// `savings` are what each fix saves alone, and what all save together.
pub fn findings(
    context: &Context,
    samples: &Question,
    tracks: &[TrackWaits],
    fixes: &[Fix],
    (alone, together): (&[u64], u64),
    least: u64,
    run_ns: u64,
) -> Vec<Finding> {
    let is_shown = |fix: &Fix| {
        context.selection.is_all
            || tracks.iter().any(|track| track.shown.contains_key(&(fix.site, fix.tie)))
    };
    let waited = |fix: &Fix| {
        let waits = tracks.iter().filter_map(|track| track.waits.get(&(fix.site, fix.tie)));
        waits.map(|waits| waits.causes.total().ns).max().unwrap_or(0)
    };
    // Of two equally long paths, neither is worth shortening alone.
    let jointly = Some(together)
        .filter(|&together| together >= 2 * least && alone.iter().all(|&saving| saving < least));
    let is_worthwhile = |fix: &Fix, saving: u64| {
        jointly.map_or(saving >= least, |together| waited(fix) >= together / 4)
    };
    let chosen = fixes
        .iter()
        .zip(alone)
        .filter(|&(fix, &saving)| is_worthwhile(fix, saving) && is_shown(fix));
    let mut findings: Vec<_> = chosen
        .filter_map(|(fix, &saving)| {
            finding(context, samples, tracks, fix, (saving, jointly), run_ns)
        })
        .collect();
    findings.sort_by_key(|finding| Reverse(finding.saving_ns));
    findings
}

/// The tracks whose sums are at least half of the largest, which comes first.
fn leading(sums: impl Iterator<Item = (TrackIndex, u64)>) -> Vec<(TrackIndex, u64)> {
    let mut sums: Vec<_> = sums.filter(|&(_, ns)| ns > 0).collect();
    sums.sort_by_key(|&(_, ns)| Reverse(ns));
    let least = sums.first().map_or(0, |&(_, ns)| ns / 2);
    sums.retain(|&(_, ns)| ns >= least);
    sums
}

pub fn in_words(computing: &Computing) -> String {
    let Computing { name, location, share, .. } = computing;
    let line = location.line.map(|_| format!(" at {}", words::site(location))).unwrap_or_default();
    format!(", {} in {name}{line}", if *share > 0.5 { "mostly" } else { "above all" })
}

fn finding(
    context: &Context,
    samples: &Question,
    tracks: &[TrackWaits],
    fix: &Fix,
    (saving_ns, jointly): (u64, Option<u64>),
    run_ns: u64,
) -> Option<Finding> {
    let (layout, sites) = (context.layout, context.sites);
    let at_site = || {
        (0..)
            .zip(tracks)
            .filter_map(|(index, track)| Some((index, track.waits.get(&(fix.site, fix.tie))?)))
    };
    let waiters = leading(at_site().map(|(track, waits)| (track, waits.causes.total().ns)));
    let &(waiter, _) = waiters.first()?;
    let mut total = Sum::default();
    at_site().for_each(|(_, waits)| total.add(waits.causes.total()));
    let (worst_track, _) = at_site().max_by_key(|(_, waits)| waits.causes.total().worst)?;
    let own = &tracks[waiter as usize].waits[&(fix.site, fix.tie)];
    let &((direct, direct_site), _) = own.causes.entries.iter().max_by_key(|(_, sum)| sum.ns)?;

    let whos = |tracks: &[(TrackIndex, u64)]| {
        tracks.iter().map(|&(track, _)| layout.who(track)).collect::<Vec<Who>>()
    };
    let place = |site: SiteIndex| words::site(&sites[site].location);
    // Other tools' traces may have no sites.
    let call = |site: SiteIndex| match sites[site].location.site {
        Some(_) => format!("{} at {}", sites[site].name, place(site)),
        None => sites[site].name.clone(),
    };
    let is_region = |site: SiteIndex| sites[site].role == Role::SHARE;
    let mean_wait = waiters.iter().map(|&(_, ns)| ns / waiters.len() as u64).sum();
    let opening = format!(
        "{} {} of the run {} {}",
        match waiters.len() {
            1 => format!("{} waits", words::who(layout.who(waiter))),
            _ => format!("{} each wait", words::group(&whos(&waiters))),
        },
        words::percent(mean_wait, run_ns),
        if is_region(fix.site) { "at the end of" } else { "in" },
        call(fix.site),
    );
    let amount = |ns| format!("{} ({})", words::duration(ns), words::percent(ns, run_ns));
    let saves = jointly.map_or(format!("saves {}", amount(saving_ns)), |together| {
        format!("saves {}, but only together with the other fixes", amount(together))
    });

    let mut computing = None;
    let (cause, origin, remedy, sentence) = match &fix.change {
        Change::Unlock { .. } => {
            let holder = if waiters.len() == 1 {
                words::who(layout.who(direct))
            } else {
                "another thread".into()
            };
            let taken = if direct_site == fix.site {
                "there too".into()
            } else {
                format!("at {}", place(direct_site))
            };
            let sentence = format!(
                "{opening} for a lock that {holder} takes {taken}; removing the contention {saves}"
            );
            (direct, direct_site, Remedy::AvoidLock, sentence)
        }
        Change::Share { origins, sharings } => {
            let origin = *origins.first()?;
            let blamed = |track: &TrackWaits| {
                origins
                    .iter()
                    .filter_map(|site| track.blamed_ns.get(site).copied())
                    .fold(0, u64::saturating_add)
            };
            let late = leading((0..).zip(tracks).map(|(index, track)| (index, blamed(track))));
            let &(cause, _) = late.first()?;
            let groups: BTreeSet<Vec<_>> = sharings
                .iter()
                .map(|sharing| sharing.iter().map(|&(track, _)| layout.who(track)).collect())
                .collect();
            let members: BTreeSet<_> = groups.iter().flatten().copied().collect();
            let members = match groups.iter().map(Vec::len).sum::<usize>() == members.len()
                && groups.len() > 1
            {
                true => format!("each of {} groups", groups.len()),
                false => words::group(&Vec::from_iter(members)),
            };
            let stretch = match origin == fix.site {
                true if is_region(origin) => "in that region".into(),
                true => "before that call".into(),
                false => {
                    format!("{} {}", if is_region(origin) { "in" } else { "before" }, call(origin))
                }
            };
            let mut ends: BTreeMap<_, Vec<_>> = BTreeMap::new();
            let with_cause =
                sharings.iter().filter(|it| it.iter().any(|&(track, _)| track == cause));
            with_cause
                .flatten()
                .for_each(|&(track, site)| ends.entry(track).or_default().push(site));
            computing = samples.answer(cause, |track| late.iter().all(|it| it.0 != track), &ends);
            let aside = computing.as_ref().map(in_words).unwrap_or_default();
            let is_waiter =
                |track: &(TrackIndex, u64)| waiters.iter().any(|waiter| waiter.0 == track.0);
            let through = match late.iter().any(|&(track, _)| track == direct) || waiters.len() > 1
            {
                true => String::new(),
                false => format!("{}, and so for ", words::who(layout.who(direct))),
            };
            let blame = match &late[..] {
                [_] => format!(
                    "for {through}{}, which has more work {stretch}{aside}",
                    words::who(layout.who(cause))
                ),
                _ if late.iter().all(is_waiter) => {
                    format!(
                        "for each other, since the work {stretch} is uneven from turn to turn{aside}"
                    )
                }
                _ => format!(
                    "for {through}{}, which have more work {stretch}{aside}",
                    words::group(&whos(&late))
                ),
            };
            (
                cause,
                origin,
                Remedy::Balance,
                format!("{opening} {blame}; balancing that work over {members} {saves}"),
            )
        }
    };
    Some(Finding {
        sentence,
        kind: kind(fix.tie),
        remedy,
        saving_ns,
        wait_ns: total.ns,
        who: layout.who(waiter),
        name: sites[fix.site].name.clone(),
        location: sites[fix.site].location.clone(),
        cause_rank: layout.who(cause).rank,
        cause_thread: layout.who(cause).thread,
        origin: sites[origin].location.clone(),
        computing,
        worst: layout.who(worst_track),
        worst_ns: total.worst.0,
        worst_start_ns: total.worst.1,
    })
}

fn most_waited(tracks: &[TrackWaits]) -> u64 {
    let waited = |track: &TrackWaits| {
        track.waits.values().map(|waits| waits.causes.total().ns).fold(0, u64::saturating_add)
    };
    tracks.iter().map(waited).max().unwrap_or(0)
}

/// Whether some track waits too long for the run to be called balanced.
pub fn is_much(tracks: &[TrackWaits], run_ns: u64) -> bool {
    most_waited(tracks) > run_ns / 100 * BALANCED_PERCENT
}

/// One sentence on the run as a whole, unless it has no ranks or threads that could wait.
pub fn verdict(
    findings: &[Finding],
    (saving_ns, is_upper_bound): (u64, bool),
    tracks: &[TrackWaits],
    tied: usize,
    run_ns: u64,
) -> Option<String> {
    let most = most_waited(tracks);
    let (idle, slight) = (
        tracks.iter().map(|track| track.idle_ns).max().unwrap_or(0),
        run_ns / 100 * BALANCED_PERCENT,
    );
    let up_to = if is_upper_bound { "up to " } else { "" };
    let saved =
        |ns| format!("{up_to}{} of the run's {}", words::duration(ns), words::duration(run_ns));
    Some(match findings {
        [] if tied < 2 => return None,
        [] if most <= slight && idle > slight => format!(
            "No lock, barrier or message holds the run up. Threads wait up to {} of it on conditions or semaphores, \
             which may be idleness or uneven work: see the critical path.",
            words::percent(idle, run_ns)
        ),
        [] if most <= slight => {
            format!(
                "The run is balanced: no rank or thread waits for another more than {} of it.",
                words::percent(most.max(idle), run_ns)
            )
        }
        [] => format!(
            "Waiting takes up to {} of the run, but neither balancing the work nor removing a lock would shorten it: \
             the waits are off the critical path, or the work is done in turns.",
            words::percent(most, run_ns)
        ),
        [_] => format!("One fix would save {}.", saved(saving_ns)),
        _ => format!("Together, {} fixes would save {}.", findings.len(), saved(saving_ns)),
    })
}
