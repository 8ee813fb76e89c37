//! Stacks as the lines that flame-graph tools read.

use std::collections::BTreeMap;

use hetscope_trace::Warning;
use hetscope_trace::read::Trace;
use rustc_hash::FxHashMap;

use super::{CLOCK, EventIndex, Samples};
use crate::Filter;

/// A semicolon separates frames and a line's end stacks, and the format has no way to quote them.
fn push_frame(line: &mut String, name: &str) {
    line.extend(name.chars().map(|letter| match letter {
        ';' => ':',
        _ if letter.is_control() || letter.is_whitespace() => ' ',
        _ => letter,
    }));
}

/// Each stack, from its program inwards, with its number of samples or, for an event, of events.
pub fn folded(
    trace: &Trace,
    samples: &Samples,
    event: EventIndex,
    filter: &Filter,
) -> (BTreeMap<String, u64>, Vec<Warning>) {
    let (code, mut damage) = (&samples.code, Vec::new());
    let mut sums: FxHashMap<_, f64> = FxHashMap::default();
    for (index, monitor) in trace.monitors.iter().enumerate() {
        // A timer's samples differ in weight, and count for as many periods as they stand for.
        let by_timer = monitor.definitions.sampling.filter(|way| way.is_by_timer);
        damage.extend(samples.visit(trace, (index, event), &filter.time(), |sample| {
            let thread = &samples.threads()[sample.thread as usize];
            if filter.has(thread.who) {
                *sums.entry((&thread.program, sample.node)).or_default() += match by_timer {
                    Some(way) => sample.weight as f64 * f64::from(way.rate_hz) / 1e9,
                    None if event == CLOCK => 1.0,
                    None => sample.weight as f64,
                };
            }
        }));
    }
    let mut lines: BTreeMap<String, f64> = BTreeMap::new();
    for ((program, node), sum) in sums {
        let names = Vec::from_iter(code.stack(node).map(|line| code.name(line)));
        if names.iter().any(|name| filter.has_name(name)) {
            let mut line = String::new();
            push_frame(&mut line, program);
            for name in names.into_iter().rev() {
                line.push(';');
                push_frame(&mut line, name);
            }
            *lines.entry(line).or_default() += sum;
        }
    }
    let lines = lines.into_iter().filter(|it| it.1 > 0.0);
    (lines.map(|(line, sum)| (line, (sum.round() as u64).max(1))).collect(), damage)
}
