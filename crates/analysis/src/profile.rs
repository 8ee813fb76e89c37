//! Calls and their times, by site and by function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_trace::event::{Call, Outcome};
use rustc_hash::FxHashMap;

use crate::histogram::Histogram;
use crate::report::{FunctionRow, SiteRow, Times};
use crate::sites::{SiteIndex, Sites};

const BY_FUNCTION: usize = 0;
const BY_SITE: usize = 1;

/// How many calls are open on one track, of each function and from each site that may recur.
#[derive(Default)]
pub struct Recursion([FxHashMap<u32, u32>; 2]);

impl Recursion {
    pub fn enter(&mut self, sites: &Sites, site: SiteIndex) {
        for (open, key) in self.0.iter_mut().zip([sites.facts(site).function, site.0]) {
            *open.entry(key).or_default() += 1;
        }
    }

    /// Whether a call that ends is inside another of its function, and from its site.
    pub fn leave(&mut self, sites: &Sites, site: SiteIndex, has_entered: bool) -> [bool; 2] {
        let keys = [sites.facts(site).function, site.0];
        [BY_FUNCTION, BY_SITE].map(|grouping| {
            self.0[grouping].get_mut(&keys[grouping]).is_some_and(|open| {
                *open = open.saturating_sub(has_entered.into());
                *open > 0
            })
        })
    }
}

#[derive(Clone, Default)]
struct Tally {
    calls: u64,
    unfinished: u64,
    total_ns: u64,
    self_ns: u64,
    /// Of the total: the calls inside another of the same function, and from the same site.
    repeated_ns: [u64; 2],
    durations: Histogram,
}

impl Tally {
    fn merge(&mut self, other: &Tally) {
        self.calls = self.calls.saturating_add(other.calls);
        self.unfinished += other.unfinished;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.repeated_ns =
            [0, 1].map(|at| self.repeated_ns[at].saturating_add(other.repeated_ns[at]));
        self.durations.merge(&other.durations);
    }

    fn times(&self, grouping: usize) -> Times {
        let (min_ns, max_ns) = self.durations.range().unzip();
        Times {
            calls: self.calls,
            unfinished: self.unfinished,
            total_ns: self.total_ns.saturating_sub(self.repeated_ns[grouping]).max(self.self_ns),
            self_ns: self.self_ns,
            min_ns,
            p50_ns: self.durations.percentile(50),
            p90_ns: self.durations.percentile(90),
            p99_ns: self.durations.percentile(99),
            max_ns,
        }
    }
}

/// By site index.
#[derive(Default)]
pub struct Profile(Vec<Tally>);

impl Profile {
    pub fn new(sites: &Sites) -> Profile {
        Profile(vec![Tally::default(); sites.len()])
    }

    /// Makes room in one that began empty.
    pub fn grow(&mut self, sites: &Sites) {
        self.0.resize(sites.len(), Tally::default());
    }

    #[inline(always)]
    pub fn add(&mut self, site: SiteIndex, call: &Call) {
        let tally = &mut self.0[site.0 as usize];
        tally.calls = tally.calls.wrapping_add(call.count);
        tally.total_ns = tally.total_ns.wrapping_add(call.total_ns);
        tally.self_ns = tally.self_ns.wrapping_add(call.self_ns);
        match call.outcome {
            Outcome::Returned | Outcome::Left => tally.durations.add(call.total_ns, 1),
            // Sums of calls keep only their mean.
            Outcome::Polled | Outcome::Counted => {
                tally.durations.add(call.total_ns / call.count.max(1), call.count)
            }
            Outcome::Unfinished => tally.unfinished += 1,
            Outcome::Unknown => {}
        }
    }

    /// Keeps the time of a call that has been added from counting twice in a total.
    pub fn repeat(&mut self, site: SiteIndex, ns: u64, is_repeated: [bool; 2]) {
        for (sum, is_repeated) in self.0[site.0 as usize].repeated_ns.iter_mut().zip(is_repeated) {
            *sum = sum.wrapping_add(if is_repeated { ns } else { 0 });
        }
    }

    pub fn merge(&mut self, other: &Profile) {
        self.0.resize(other.0.len().max(self.0.len()), Tally::default());
        other.used().for_each(|(site, tally)| self.0[site.0 as usize].merge(tally));
    }

    fn used(&self) -> impl Iterator<Item = (SiteIndex, &Tally)> {
        (0..).map(SiteIndex).zip(&self.0).filter(|(_, tally)| tally.calls > 0)
    }

    /// The sums over sites with equal keys, by falling self time.
    fn grouped<K: Ord>(
        &self,
        grouping: usize,
        key: impl Fn(SiteIndex) -> K,
    ) -> impl Iterator<Item = (K, Times)> {
        let mut groups: BTreeMap<K, Tally> = BTreeMap::new();
        self.used().for_each(|(site, tally)| groups.entry(key(site)).or_default().merge(tally));
        let mut rows: Vec<_> =
            groups.into_iter().map(|(key, tally)| (key, tally.times(grouping))).collect();
        rows.sort_by_key(|(_, times)| Reverse(times.self_ns));
        rows.into_iter()
    }

    pub fn functions(&self, sites: &Sites) -> Vec<FunctionRow> {
        self.grouped(BY_FUNCTION, |site| (&sites[site].name, &sites[site].module))
            .map(|((name, module), times)| FunctionRow {
                name: name.clone(),
                module: module.clone(),
                times,
            })
            .collect()
    }

    pub fn sites(&self, sites: &Sites) -> Vec<SiteRow> {
        self.grouped(BY_SITE, |site| (&sites[site].name, &sites[site].location))
            .map(|((name, location), times)| SiteRow {
                name: name.clone(),
                location: location.clone(),
                times,
            })
            .collect()
    }
}
