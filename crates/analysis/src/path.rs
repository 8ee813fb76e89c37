//! The critical path: the chain of work and transfers that the run's end waited for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::graph::{Graph, Step};
use crate::layout::{Layout, TrackIndex};
use crate::report::{CriticalPath, OWN_CODE, PathFunction, PathSite, PathThread};
use crate::sites::{SiteIndex, Sites};
use crate::spool::Stream;
use crate::trail::{Stretch, Trail};

/// Walks back from the run's end, and at each wait goes over to its cause. Returns each track's
/// stretches on the path, as start and length, the last first.
pub fn walk(graph: &Graph, edges: &Stream, mut trail: Option<&mut Trail>) -> Vec<Stream> {
    let mut stretches: Vec<_> = graph.tracks.iter().map(|_| Stream::default()).collect();
    let Some(mut track) = graph.final_tracks().max_by_key(|&track| graph.end(track)) else {
        return stretches;
    };
    let mut time = graph.end(track);
    let mut add = |track: TrackIndex, start: u64, end: u64| {
        stretches[track as usize].put(&graph.spool, [start, end - start]);
        if let Some(trail) = &mut trail {
            trail.add_stretch(Stretch { track, start, end });
        }
    };
    for [waiter, cause, ready] in edges.backwards(&graph.spool) {
        if waiter == u64::from(track) && ready <= time {
            add(track, ready, time);
            (track, time) = (cause as TrackIndex, ready);
        }
    }
    add(track, graph.start(track).min(time), time);
    stretches
}

/// One track's time on the path: by site, in the call and in the own code before it.
#[derive(Default)]
pub struct Shares(FxHashMap<SiteIndex, [u64; 2]>);

impl Shares {
    /// A function to call with each of a track's steps.
    pub fn collector(
        &mut self,
        graph: &Graph,
        track: TrackIndex,
        stretches: &Stream,
    ) -> impl FnMut(&Step) {
        let mut spent = graph.track(track).spent.forwards(&graph.spool).peekable();
        let mut stretches =
            stretches.backwards(&graph.spool).map(|[start, ns]| [start, start + ns]);
        let mut current = stretches.next();
        #[inline(always)]
        move |step| {
            if current.is_none_or(|[from, _]| from >= step.end) {
                return;
            }
            let mut overlap = |start: u64, end: u64| {
                let mut ns = 0;
                while let Some([from, to]) = current.filter(|&[from, _]| from < end) {
                    ns += to.min(end).saturating_sub(from.max(start));
                    if to > end {
                        break;
                    }
                    current = stretches.next();
                }
                ns
            };
            let (before, inside) =
                (overlap(step.previous_end, step.start), overlap(step.start, step.end));
            if before + inside == 0 {
                return;
            }
            let (mut own, on_path) =
                (before, before as f64 / (step.start - step.previous_end).max(1) as f64);
            while let Some([number, site, ns]) = spent.next_if(|spent| spent[0] <= step.number) {
                if number == step.number {
                    let ns = own.min((ns as f64 * on_path) as u64);
                    self.0.entry(SiteIndex(site as u32)).or_default()[0] += ns;
                    own -= ns;
                }
            }
            let sums = self.0.entry(step.site).or_default();
            *sums = [sums[0] + inside, sums[1] + own];
        }
    }
}

/// `shares` is by track.
pub fn report(layout: &Layout, sites: &Sites, shares: &[Shares]) -> CriticalPath {
    let mut path = CriticalPath::default();
    let mut by_site: BTreeMap<(SiteIndex, bool), u64> = BTreeMap::new();
    for (track, shares) in (0..).zip(shares).filter(|(_, shares)| !shares.0.is_empty()) {
        for (&site, sums) in &shares.0 {
            for (&ns, is_before) in sums.iter().zip([false, true]).filter(|(ns, _)| **ns > 0) {
                let sum = by_site.entry((site, is_before)).or_default();
                *sum = sum.saturating_add(ns);
            }
        }
        let ns = shares.0.values().flatten().fold(0, |sum, ns| ns.saturating_add(sum));
        path.threads.push(PathThread { who: layout.who(track), ns });
        path.length_ns = path.length_ns.saturating_add(ns);
    }
    let mut by_name: BTreeMap<&str, u64> = BTreeMap::new();
    for ((site, is_before), ns) in by_site {
        let name = if is_before { OWN_CODE } else { &sites[site].name };
        let sum = by_name.entry(name).or_default();
        *sum = sum.saturating_add(ns);
        let before = (is_before && site != SiteIndex::default()).then(|| sites[site].name.clone());
        path.sites.push(PathSite {
            name: name.into(),
            before,
            location: sites[site].location.clone(),
            ns,
        });
    }
    path.functions =
        by_name.into_iter().map(|(name, ns)| PathFunction { name: name.into(), ns }).collect();
    path.threads.sort_by_key(|row| Reverse(row.ns));
    path.functions.sort_by_key(|row| Reverse(row.ns));
    path.sites.sort_by_key(|row| Reverse(row.ns));
    path
}
