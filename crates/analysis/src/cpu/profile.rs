//! Adds samples up by function, line and thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;

use hetscope_trace::Warning;
use hetscope_trace::read::Trace;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::ratios::with_ratios;
use super::{CLOCK, EventIndex, NodeIndex, Samples};
use crate::Filter;
use crate::flame::{Flames, Step};
use crate::report::{CpuFunction, CpuLine, CpuReport, CpuThread};

/// A function with fewer samples has no ratios, since they would be chance.
const FEWEST_FOR_RATIOS: u64 = 10;

pub struct Profile<'a> {
    samples: &'a Samples,
    trace: &'a Trace,
    filter: &'a Filter,
    /// For each event, by stack. It is empty for one that has no samples.
    weights: Vec<FxHashMap<NodeIndex, u64>>,
    threads: Vec<CpuThread>,
    /// Of the clock.
    pub count: u64,
    pub count_of_all_events: u64,
    pub damage: Vec<Warning>,
}

#[derive(Default)]
struct ThreadSums {
    counts: BTreeMap<EventIndex, u64>,
    samples: u64,
    /// Time by function.
    functions: FxHashMap<u32, u64>,
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

impl<'a> Profile<'a> {
    pub fn read(trace: &'a Trace, samples: &'a Samples, filter: &'a Filter) -> Profile<'a> {
        let empty = || {
            let (threads, damage) = Default::default();
            let weights = vec![FxHashMap::default(); samples.events.len()];
            Profile {
                samples,
                trace,
                filter,
                weights,
                threads,
                count: 0,
                count_of_all_events: 0,
                damage,
            }
        };
        let all = Mutex::new(empty());
        (0..trace.monitors.len()).into_par_iter().for_each(|monitor| {
            let mut own = empty();
            own.read_monitor(monitor);
            let _ = all.lock().map(|mut all| all.merge(own));
        });
        all.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn merge(&mut self, other: Profile) {
        for (all, own) in self.weights.iter_mut().zip(other.weights) {
            own.into_iter().for_each(|(node, weight)| add(all.entry(node).or_default(), weight));
        }
        self.threads.extend(other.threads);
        self.count += other.count;
        self.count_of_all_events += other.count_of_all_events;
        self.damage.extend(other.damage);
    }

    fn read_monitor(&mut self, monitor: usize) {
        let Profile { samples, trace, filter, .. } = *self;
        let (definitions, indices) =
            (&trace.monitors[monitor].definitions, &samples.threads.indices);
        let is_chosen = |thread: u32| filter.has(samples.threads()[thread as usize].who);
        let mut sums: FxHashMap<u32, ThreadSums> = FxHashMap::default();
        for &(event, track) in &samples.tracks[monitor] {
            let mut weights: FxHashMap<(u32, NodeIndex), (u64, u64)> = FxHashMap::default();
            self.damage.extend(samples.visit(trace, (monitor, event), &filter.time(), |sample| {
                let (count, weight) = weights.entry((sample.thread, sample.node)).or_default();
                *count += 1;
                add(weight, sample.weight);
            }));

            let exact =
                definitions.counts.values().filter(|it| it.track == track && event != CLOCK);
            let exact: FxHashMap<_, _> =
                exact.filter_map(|it| Some((*indices[monitor].get(&it.thread)?, it))).collect();
            for ((thread, node), (count, weight)) in
                weights.into_iter().filter(|it| is_chosen(it.0.0))
            {
                self.count_of_all_events += count;
                let own = sums.entry(thread).or_default();
                add(self.weights[event].entry(node).or_default(), weight);
                add(own.counts.entry(event).or_default(), weight);
                if event == CLOCK {
                    add(own.functions.entry(samples.code.line(node).function).or_default(), weight);
                    own.samples += count;
                }
            }
            for (thread, exact) in exact.into_iter().filter(|it| is_chosen(it.0)) {
                if filter.window.is_none() {
                    sums.entry(thread).or_default().counts.insert(event, exact.counted);
                }
            }
        }
        sums.retain(|_, own| own.samples > 0 || own.counts.values().any(|&count| count > 0));
        for (index, mut own) in sums {
            let (thread, cpu_ns) = (&samples.threads()[index as usize], own.counts.remove(&CLOCK));
            let top = own.functions.iter().max_by_key(|&(&function, &ns)| (ns, Reverse(function)));
            let counts =
                own.counts.into_iter().map(|(event, n)| (samples.events[event].clone(), n));
            self.count += own.samples;
            self.threads.push(CpuThread {
                who: thread.who,
                name: thread.name.clone(),
                program: thread.program.clone(),
                samples: own.samples,
                cpu_ns: cpu_ns.unwrap_or(0),
                function: top.map(|(&at, _)| samples.code.functions[at as usize].name.clone()),
                function_ns: top.map_or(0, |(_, &ns)| ns),
                counts: with_ratios(counts.collect(), cpu_ns.unwrap_or(0)),
            });
        }
    }

    /// The time of each function and each line: its own, and with all that it calls.
    fn times(&self) -> [Vec<[u64; 2]>; 2] {
        let code = &self.samples.code;
        let [mut functions, mut lines] =
            [code.functions.len(), code.lines.len()].map(|n| vec![[0; 2]; n]);
        let mut below = vec![0; code.nodes.len()];
        for (index, node) in code.nodes.iter().enumerate().rev() {
            let own = self.weights[CLOCK].get(&(index as NodeIndex)).copied().unwrap_or(0);
            // The empty stack is nobody's caller.
            let total = if index == 0 { own } else { own.saturating_add(below[index]) };
            add(&mut below[node.caller as usize], total);
            let function = &mut functions[code.lines[node.line as usize].function as usize];
            add(&mut function[0], own);
            add(&mut function[1], if node.is_first[0] { total } else { 0 });
            add(&mut lines[node.users_line as usize][0], own);
            add(&mut lines[node.line as usize][1], if node.is_first[1] { total } else { 0 });
        }
        [functions, lines]
    }

    fn functions(
        &self,
        times: &[[u64; 2]],
        line_times: &[[u64; 2]],
        least_ns: u64,
    ) -> Vec<CpuFunction> {
        let Samples { code, events, .. } = self.samples;
        let sampled = || self.weights.iter().enumerate().skip(1).filter(|(_, it)| !it.is_empty());
        let mut counts: FxHashMap<(u32, EventIndex), u64> = FxHashMap::default();
        for (event, weights) in sampled() {
            for (&node, &weight) in weights {
                add(counts.entry((code.line(node).function, event)).or_default(), weight);
            }
        }
        let mut hottest = vec![None; code.functions.len()];
        for (index, (line, times)) in code.lines.iter().zip(line_times).enumerate() {
            let best = &mut hottest[line.function as usize];
            *best = (*best).max(Some((line.is_users, times, Reverse(index))));
        }
        let row = |(index, &[self_ns, total_ns]): (u32, &[u64; 2])| {
            let count = |event| counts.get(&(index, event)).copied().unwrap_or(0);
            let name = &code.functions[index as usize].name;
            let is_present = total_ns > 0 || sampled().any(|(event, _)| count(event) > 0);
            let (.., Reverse(line)) = hottest[index as usize].filter(|_| is_present)?;
            let counts = sampled().map(|(event, _)| (events[event].clone(), count(event)));
            let mut counts = with_ratios(counts.collect(), self_ns);
            if self_ns < least_ns {
                counts.ratios.clear();
            }
            self.filter.has_name(name).then(|| CpuFunction {
                name: name.clone(),
                location: code.lines[line].location.clone(),
                self_ns,
                total_ns,
                counts,
            })
        };
        let mut rows: Vec<_> = (0..).zip(times).filter_map(row).collect();
        rows.sort_by_key(|row| Reverse((row.self_ns, row.total_ns)));
        rows
    }

    fn lines(&self, times: &[[u64; 2]]) -> Vec<CpuLine> {
        let code = &self.samples.code;
        let known = code.lines.iter().zip(times).filter(|(line, [_, total_ns])| {
            line.is_users && line.location.line.is_some() && *total_ns > 0
        });
        let rows = known.map(|(line, &[self_ns, total_ns])| CpuLine {
            name: code.name(line).into(),
            location: line.location.clone(),
            self_ns,
            total_ns,
        });
        let mut rows: Vec<_> = rows.filter(|row| self.filter.has_name(&row.name)).collect();
        rows.sort_by_key(|row| Reverse((row.self_ns, row.total_ns)));
        rows
    }

    pub fn report(&self) -> Option<CpuReport> {
        let ways = || self.trace.monitors.iter().filter_map(|it| it.definitions.sampling);
        let mut threads = Some(self.threads.clone()).filter(|threads| !threads.is_empty())?;
        threads.sort_by_key(|row| (Reverse(row.cpu_ns), row.who));
        let (mut total_ns, mut counts) = (0, BTreeMap::new());
        for thread in &threads {
            add(&mut total_ns, thread.cpu_ns);
            for (event, &count) in &thread.counts.counts {
                add(counts.entry(event.clone()).or_default(), count);
            }
        }
        let [functions, lines] = self.times();
        Some(CpuReport {
            rate_hz: ways().map(|way| way.rate_hz).max().unwrap_or(0),
            is_by_timer: ways().any(|way| way.is_by_timer),
            has_kernel: ways().all(|way| way.has_kernel),
            total_ns,
            counts: with_ratios(counts, total_ns),
            functions: self.functions(
                &functions,
                &lines,
                (total_ns / self.count.max(1)).saturating_mul(FEWEST_FOR_RATIOS),
            ),
            lines: self.lines(&lines),
            threads,
        })
    }

    pub fn flames(&self) -> Flames {
        let (code, mut flames) = (&self.samples.code, Flames::default());
        let mut stacks = Vec::from_iter(&self.weights[CLOCK]);
        stacks.sort_unstable();
        for (&node, &ns) in stacks {
            let path: Vec<Step> =
                code.stack(node).map(|line| (code.name(line), None, &line.location)).collect();
            flames.callers_first.add(path.iter().copied().rev(), ns);
            flames.callees_first.add(path.into_iter(), ns);
        }
        flames
    }
}
