//! Sums of the work on graphics queues, whether or not it leads to frames.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_trace::role::Stretch;

use crate::report::GpuWorkRow;
use crate::sites::{SiteIndex, Sites};

/// How often, how long in all, and how long at most.
#[derive(Default)]
pub struct GpuWork(BTreeMap<(SiteIndex, Stretch), [u64; 3]>);

impl GpuWork {
    pub fn add(&mut self, key: (SiteIndex, Stretch), [count, total, most]: [u64; 3]) {
        let sums = self.0.entry(key).or_default();
        *sums = [sums[0] + count, sums[1].saturating_add(total), sums[2].max(most)];
    }

    pub fn merge(&mut self, other: GpuWork) {
        other.0.into_iter().for_each(|(key, sums)| self.add(key, sums));
    }

    pub fn rows(&self, sites: &Sites) -> Vec<GpuWorkRow> {
        let mut rows =
            Vec::from_iter(self.0.iter().map(|(&(site, kind), &[count, total_ns, max_ns])| {
                GpuWorkRow {
                    name: sites[site].name.clone(),
                    kind: super::stretch_name(kind),
                    location: sites[site].location.clone(),
                    count,
                    total_ns,
                    max_ns,
                }
            }));
        rows.sort_by_key(|it| Reverse(it.total_ns));
        rows
    }
}
