//! The heap's peak, and what was never freed, by the site that allocated it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::report::{HeapReport, HeapSite, Location};
use crate::sites::{SiteIndex, Sites};

struct Block {
    site: SiteIndex,
    bytes: u64,
    since: u64,
}

#[derive(Clone, Copy, Default)]
struct Use {
    allocations: u64,
    bytes: u64,
    blocks: u64,
    /// `bytes` at the peak with the number `peak`. Copying every site's at each new peak would
    /// be slow, so a site catches up when it next changes.
    at_peak: u64,
    peak: u64,
}

/// One process's.
#[derive(Default)]
pub struct Heap {
    blocks: FxHashMap<u64, Block>,
    sites: FxHashMap<SiteIndex, Use>,
    bytes: u64,
    peak_bytes: u64,
    peak_time: u64,
    peaks: u64,
}

impl Heap {
    #[inline]
    fn site(&mut self, site: SiteIndex) -> &mut Use {
        let used = self.sites.entry(site).or_default();
        if used.peak != self.peaks {
            (used.at_peak, used.peak) = (used.bytes, self.peaks);
        }
        used
    }

    #[inline]
    pub fn call(&mut self, site: SiteIndex, role: Role, call: &Call) {
        let (old, bytes, new) = match role {
            _ if call.outcome != Outcome::Returned => return,
            Role::ALLOCATE => (0, call.argument(0), call.argument(1)),
            Role::FREE => (call.argument(0), 0, 0),
            // A failed `realloc` keeps the old block.
            _ if call.argument(1) != 0 && call.argument(2) == 0 => return,
            _ => (call.argument(0), call.argument(1), call.argument(2)),
        };
        // Another thread can be given an address before the call that freed it has returned.
        if let std::collections::hash_map::Entry::Occupied(block) = self.blocks.entry(old)
            && block.get().since <= call.start
        {
            let block = block.remove();
            self.forget(&block);
        }
        if new == 0 {
            return;
        }
        if let Some(block) = self.blocks.insert(new, Block { site, bytes, since: call.end }) {
            self.forget(&block);
        }
        let used = self.site(site);
        (used.allocations, used.blocks) = (used.allocations + 1, used.blocks + 1);
        used.bytes = used.bytes.wrapping_add(bytes);
        self.bytes = self.bytes.wrapping_add(bytes);
        if self.bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_time, self.peaks) = (self.bytes, call.end, self.peaks + 1);
        }
    }

    #[inline]
    fn forget(&mut self, block: &Block) {
        let used = self.site(block.site);
        (used.bytes, used.blocks) = (used.bytes.wrapping_sub(block.bytes), used.blocks - 1);
        self.bytes = self.bytes.wrapping_sub(block.bytes);
    }
}

/// All processes' heaps.
#[derive(Default)]
pub struct Heaps {
    /// The peak of the process with the highest, and its sites' bytes then.
    highest: Option<(HeapReport, FxHashMap<SiteIndex, u64>)>,
    /// Allocations, and the bytes and blocks left at exit.
    sites: FxHashMap<SiteIndex, [u64; 3]>,
}

impl Heaps {
    /// What a process still holds is a leak only if it came to its end, on record.
    pub fn add(&mut self, heap: Heap, rank: Option<u32>, pid: u32, has_exited: bool) {
        for (&site, used) in &heap.sites {
            let left = if has_exited { [used.bytes, used.blocks] } else { [0, 0] };
            let sums = self.sites.entry(site).or_default();
            for (sum, more) in sums.iter_mut().zip([used.allocations, left[0], left[1]]) {
                *sum = sum.saturating_add(more);
            }
        }
        let order = (heap.peak_bytes, Reverse((rank, pid)));
        if !heap.sites.is_empty()
            && self
                .highest
                .as_ref()
                .is_none_or(|(h, _)| (h.peak_bytes, Reverse((h.rank, h.pid))) < order)
        {
            let at_peak =
                |used: &Use| if used.peak == heap.peaks { used.at_peak } else { used.bytes };
            let report = HeapReport {
                peak_bytes: heap.peak_bytes,
                peak_ns: heap.peak_time,
                rank,
                pid,
                leaked_bytes: 0,
                sites: Vec::new(),
            };
            self.highest = Some((
                report,
                heap.sites.iter().map(|(&site, used)| (site, at_peak(used))).collect(),
            ));
        }
    }

    pub fn report(self, sites: &Sites) -> Option<HeapReport> {
        let (mut report, at_peak) = self.highest?;
        let mut rows: BTreeMap<&Location, HeapSite> = BTreeMap::new();
        for (site, [allocations, bytes, blocks]) in self.sites {
            let location = &sites[site].location;
            let row = rows
                .entry(location)
                .or_insert_with(|| HeapSite { location: location.clone(), ..HeapSite::default() });
            row.allocations += allocations;
            row.peak_bytes =
                row.peak_bytes.saturating_add(at_peak.get(&site).copied().unwrap_or(0));
            // The C library keeps its streams' buffers, and MPI much more, until the very end.
            if sites[site].is_users && !sites[site].is_for_runtime {
                (row.leaked_bytes, row.leaked_blocks) =
                    (row.leaked_bytes.saturating_add(bytes), row.leaked_blocks + blocks);
            }
        }
        report.sites = rows.into_values().collect();
        report.sites.sort_by_key(|row| Reverse((row.peak_bytes, row.leaked_bytes)));
        report.leaked_bytes =
            report.sites.iter().fold(0, |sum, row| row.leaked_bytes.saturating_add(sum));
        Some(report)
    }
}
