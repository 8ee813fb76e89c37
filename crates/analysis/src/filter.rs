//! Restricts a report to some ranks, threads, times and functions.

use std::ops::{Range, RangeInclusive};

use glob::MatchOptions;
pub use glob::Pattern;
use hetscope_trace::event::Call;

use crate::layout::{Layout, TrackIndex};
use crate::report::Who;
use crate::sites::{SiteIndex, Sites};

/// An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ranks: Vec<RangeInclusive<u32>>,
    /// By the kernel's thread ids.
    pub threads: Vec<RangeInclusive<u32>>,
    /// In nanoseconds of the trace.
    pub window: Option<Range<u64>>,
    /// For functions' names, in any letter case.
    pub names: Vec<Pattern>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.ranks.is_empty()
            && self.threads.is_empty()
            && self.window.is_none()
            && self.names.is_empty()
    }

    pub(crate) fn has_rank(&self, rank: Option<u32>) -> bool {
        self.ranks.is_empty()
            || rank.is_some_and(|rank| self.ranks.iter().any(|r| r.contains(&rank)))
    }

    fn has_thread(&self, thread: u32) -> bool {
        self.threads.is_empty() || self.threads.iter().any(|range| range.contains(&thread))
    }

    pub fn has(&self, who: Who) -> bool {
        self.has_rank(who.rank) && self.has_thread(who.thread)
    }

    pub fn has_name(&self, name: &str) -> bool {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        self.names.is_empty() || self.names.iter().any(|it| it.matches_with(name, options))
    }

    pub fn time(&self) -> Range<u64> {
        self.window.clone().unwrap_or(0..u64::MAX)
    }
}

/// A filter worked out for one trace.
pub struct Selection<'a> {
    pub filter: &'a Filter,
    pub is_all: bool,
    window: Range<u64>,
    /// Whether the rank, and whether the thread, is selected.
    tracks: Vec<(bool, bool)>,
    sites: Vec<bool>,
}

impl<'a> Selection<'a> {
    pub fn new(filter: &'a Filter, layout: &Layout, sites: &Sites) -> Selection<'a> {
        let has_name = |site| filter.has_name(&sites[SiteIndex(site)].name);
        let whos = (0..layout.track_count() as TrackIndex).map(|track| layout.who(track));
        Selection {
            filter,
            is_all: filter.is_empty(),
            window: filter.time(),
            tracks: whos
                .map(|who| (filter.has_rank(who.rank), filter.has_thread(who.thread)))
                .collect(),
            sites: (0..sites.len() as u32).map(has_name).collect(),
        }
    }

    pub fn has_track(&self, track: TrackIndex) -> bool {
        self.tracks[track as usize] == (true, true)
    }

    /// The part of `start..end` that is selected, whatever its rank.
    pub fn clip_on_any_rank(
        &self,
        track: TrackIndex,
        site: SiteIndex,
        start: u64,
        end: u64,
    ) -> Option<(u64, u64)> {
        clip(&self.window, start, end)
            .filter(|_| self.tracks[track as usize].1 && self.sites[site.0 as usize])
    }

    pub fn clip(
        &self,
        track: TrackIndex,
        site: SiteIndex,
        start: u64,
        end: u64,
    ) -> Option<(u64, u64)> {
        self.clip_on_any_rank(track, site, start, end).filter(|_| self.has_track(track))
    }

    pub fn clip_call<'b>(
        &self,
        track: TrackIndex,
        site: SiteIndex,
        call: &Call<'b>,
    ) -> Option<Call<'b>> {
        self.clip(track, site, call.start, call.end).and_then(|_| clip_call(&self.window, call))
    }
}

#[inline]
fn clip(window: &Range<u64>, start: u64, end: u64) -> Option<(u64, u64)> {
    let overlaps = start < window.end && (end > window.start || start >= window.start);
    overlaps.then(|| (start.max(window.start), end.min(window.end)))
}

/// A call's part within a window. Its times and folded polls are shared out in proportion.
#[inline]
pub fn clip_call<'a>(window: &Range<u64>, call: &Call<'a>) -> Option<Call<'a>> {
    let (start, end) = clip(window, call.start, call.end)?;
    if (start, end) == (call.start, call.end) {
        return Some(*call);
    }
    let (inside, span) = (end.saturating_sub(start), (call.end - call.start).max(1));
    let part = |whole: u64| (u128::from(whole) * u128::from(inside) / u128::from(span)) as u64;
    let (total_ns, self_ns, count) =
        (part(call.total_ns), part(call.self_ns), part(call.count).max(1));
    Some(Call { start, end, total_ns, self_ns, count, ..*call })
}
