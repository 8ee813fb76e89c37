//! What a late thread computes, beyond what its partners do, in the work that a finding blames.

use std::collections::BTreeMap;
use std::ops::Range;

use hetscope_trace::read::Trace;

use super::{CLOCK, Samples};
use crate::graph::{Correction, Graph, StepReader};
use crate::layout::{Layout, TrackIndex};
use crate::report::Computing;
use crate::sites::SiteIndex;

/// Fewer samples name a function by chance.
const FEWEST_SAMPLES: u64 = 5;
/// A function with less than this part of the extra time is noise beside sleep or I/O.
const SMALLEST_PART: u64 = 8;
/// Comparing with more partners would change little.
const MAX_PARTNERS: usize = 3;

pub struct Question<'a> {
    pub trace: &'a Trace,
    pub samples: &'a Samples,
    pub layout: &'a Layout<'a>,
    pub graph: &'a Graph,
}

#[derive(Default)]
struct Work {
    ns: u64,
    samples: u64,
    /// CPU time by function and line.
    lines: BTreeMap<(u32, u32), u64>,
}

impl Work {
    fn cpu_ns(&self) -> u64 {
        self.lines.values().fold(0, |sum, &ns| ns.saturating_add(sum))
    }

    fn functions(&self) -> BTreeMap<u32, u64> {
        let mut sums = BTreeMap::new();
        for (&(function, _), &ns) in &self.lines {
            let sum: &mut u64 = sums.entry(function).or_default();
            *sum = sum.saturating_add(ns);
        }
        sums
    }
}

impl Question<'_> {
    /// A track's work in these times, which are in order, unless it was not sampled at all.
    fn work_in(
        &self,
        track: TrackIndex,
        correction: Correction,
        times: impl Iterator<Item = Range<u64>>,
    ) -> Option<Work> {
        let Question { trace, samples, layout, .. } = *self;
        let own = (Some(layout.owner(track) as usize), layout.who(track).thread);
        let is_own = |thread: &super::Thread| (thread.process, thread.who.thread) == own;
        let monitor = samples.threads().iter().find(|thread| is_own(thread))?.monitor;

        let (mut work, mut ns) = (Work::default(), 0_u64);
        let count = |time: &Range<u64>| ns = ns.saturating_add(time.end.saturating_sub(time.start));
        let mut times = times.inspect(count).peekable();
        samples.visit(trace, (monitor, CLOCK), &(0..u64::MAX), |sample| {
            if !is_own(&samples.threads()[sample.thread as usize]) {
                return;
            }
            let time = correction.apply(sample.time);
            while times.next_if(|stretch| stretch.end <= time).is_some() {}
            if times.peek().is_some_and(|stretch| stretch.contains(&time)) {
                let line = samples.code.nodes[sample.node as usize].users_line;
                let function = samples.code.lines[line as usize].function;
                let sum = work.lines.entry((function, line)).or_default();
                (*sum, work.samples) = (sum.saturating_add(sample.weight), work.samples + 1);
            }
        });
        times.for_each(drop);
        Some(Work { ns, ..work })
    }

    /// A track's work before the meetings at these sites.
    fn work(&self, track: TrackIndex, sites: &[SiteIndex]) -> Option<Work> {
        let (mut reader, mut since) = (StepReader::new(self.graph, track), self.graph.start(track));
        let next = || loop {
            let step = reader.advance()?;
            if step.work.is_some() {
                let stretch = std::mem::replace(&mut since, step.end)..step.start;
                if sites.contains(&step.site) {
                    return Some(stretch);
                }
            }
        };
        self.work_in(track, self.graph.track(track).correction, std::iter::from_fn(next))
    }

    /// What a thread computes in these times of its own clock, which are in order.
    pub fn during(
        &self,
        track: TrackIndex,
        times: impl Iterator<Item = Range<u64>>,
    ) -> Option<Computing> {
        self.beyond(self.work_in(track, Correction::default(), times)?, &[])
    }

    /// `members` are the tracks that share the work, each with the sites at which its part ends.
    pub fn answer(
        &self,
        late: TrackIndex,
        is_partner: impl Fn(TrackIndex) -> bool,
        members: &BTreeMap<TrackIndex, Vec<SiteIndex>>,
    ) -> Option<Computing> {
        let own = self.work(late, members.get(&late)?).filter(|it| it.samples >= FEWEST_SAMPLES)?;
        let partners = members.iter().filter(|(track, _)| is_partner(**track)).take(MAX_PARTNERS);
        self.beyond(
            own,
            &Vec::from_iter(partners.filter_map(|(&track, sites)| self.work(track, sites))),
        )
    }

    fn beyond(&self, own: Work, partners: &[Work]) -> Option<Computing> {
        let (mut extra, mut extra_ns) = (own.functions(), own.ns);
        let (whole, sample_ns) = (extra.clone(), own.cpu_ns() / own.samples.max(1));
        for partner in partners {
            extra_ns = extra_ns.saturating_sub(partner.ns / partners.len() as u64);
            for (function, ns) in partner.functions() {
                extra
                    .entry(function)
                    .and_modify(|it| *it = it.saturating_sub(ns / partners.len() as u64));
            }
        }
        let all_ns = extra.values().fold(0, |sum, &ns| ns.saturating_add(sum));
        // On a crowded machine, all work has only a part of its time on a CPU.
        let shares = partners.iter().filter(|it| it.samples >= FEWEST_SAMPLES);
        let shares = shares.map(|it| it.cpu_ns() as f64 / it.ns.max(1) as f64);
        let least = (extra_ns / SMALLEST_PART) as f64 * shares.fold(1.0, f64::min);
        let is_sure = |&(function, ns): &(u32, u64)| {
            let chance = 2.0 * (whole[&function] as f64 * sample_ns as f64).sqrt();
            ns >= FEWEST_SAMPLES.saturating_mul(sample_ns).max(1) && ns as f64 >= least.max(chance)
        };
        let (function, cpu_ns) = extra.into_iter().filter(is_sure).max_by_key(|it| it.1)?;
        let lines = own.lines.range((function, 0)..=(function, u32::MAX));
        let line = &self.samples.code.lines[lines.max_by_key(|(_, ns)| **ns)?.0.1 as usize];
        Some(Computing {
            name: self.samples.code.name(line).into(),
            location: line.location.clone(),
            cpu_ns,
            share: cpu_ns as f64 / all_ns as f64,
        })
    }
}
