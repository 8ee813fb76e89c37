//! The tables of samples and counters.

use std::collections::BTreeMap;

use hetscope_analysis::cpu::{Line, Thread};
use hetscope_analysis::points;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::Point;
use hetscope_trace::read::Trace;

use crate::column::{LABEL, OWNER, TIME_NS, field, new_row};
use crate::owners::{HOST, PID, PROCESS, RANK, THREAD};
use crate::scan::Out;
use crate::{Table, Tables, Time, Value};

const EVENT: usize = 2;
const AMOUNT: usize = 6;

pub static SAMPLES: Table = Table {
    name: "samples",
    about: "a sample of a thread's stack",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        field!(program: Text = |all, OWNER as at| sampled(all, at).map(|it| &*it.program)),
        field!(name: Text = |all, LABEL as node| all.sites.samples.code.name(line(all, node))),
        field!(site: Text = |all, LABEL as node| line(all, node).location.site.as_deref()),
        field!(library: Text = |all, LABEL as node| line(all, node).location.library.as_deref()),
        field!(stack: Text = |all, LABEL as node| stack(all, node)),
        TIME_NS,
        field!(event: Text = |all, EVENT as at| &*all.sites.samples.events[at as usize]),
        field!(weight: Integer = AMOUNT),
    ],
    needs_analysis: false,
    labels: |tables| tables.sites.samples.code.nodes.len(),
    scan: samples,
};

pub static COUNTERS: Table = Table {
    name: "counters",
    about: "a value of a counter or a sensor, which holds until its next",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        field!(name: Text = |all, LABEL as at| &*all.series.0[at as usize].0),
        field!(unit: Text = |all, LABEL as at| &*all.series.0[at as usize].1),
        TIME_NS,
        field!(value: Real = |_, AMOUNT as bits| Some(f64::from_bits(bits)).filter(|it| it.is_finite()).map(Value::Real)),
    ],
    needs_analysis: false,
    labels: |tables| tables.series.0.len(),
    scan: counters,
};

/// Names and units, sorted.
pub struct Series(Vec<(String, String)>);

impl Series {
    pub fn new(trace: &Trace) -> Series {
        let all = trace.sources().flat_map(|it| it.definitions.series.values());
        let distinct = std::collections::BTreeSet::from_iter(all.map(|it| (&*it.name, &*it.unit)));
        Series(distinct.into_iter().map(|(name, unit)| (name.into(), unit.into())).collect())
    }
}

fn sampled(tables: &Tables, owner: u64) -> Option<&Thread> {
    tables.sites.samples.threads().get((owner as usize).checked_sub(tables.owners.first_sampled())?)
}

fn line(tables: &Tables, node: u64) -> &Line {
    tables.sites.samples.code.line(node as u32)
}

fn stack(tables: &Tables, node: u64) -> Value<'static> {
    let code = &tables.sites.samples.code;
    let mut names = Vec::from_iter(code.stack(node as u32).map(|line| code.name(line)));
    names.reverse();
    Value::Text(names.join(";").into())
}

fn window(out: &Out) -> std::ops::Range<u64> {
    *out.time(Time::Start).start()..out.time(Time::Start).end().saturating_add(1)
}

fn samples(tables: &Tables, source: usize, out: &mut Out) {
    let Some(monitor) = source.checked_sub(tables.trace.processes.len()) else { return };
    let (samples, first) = (&tables.sites.samples, tables.owners.first_sampled());
    for event in 0..samples.events.len() {
        let damage = samples.visit(&tables.trace, (monitor, event), &window(out), |sample| {
            let mut row = new_row(first + sample.thread as usize, sample.node, sample.time, 0);
            (row[EVENT], row[AMOUNT]) = (event as u64, sample.weight);
            out.put(&row);
        });
        damage.into_iter().for_each(|it| tables.warn(it));
    }
}

fn counters(tables: &Tables, source: usize, out: &mut Out) {
    let (process, owner) = (tables.trace.source(source), tables.owners.tracks(source).start);
    let labels = process.definitions.series.iter().filter_map(|(&id, own)| {
        let label =
            tables.series.0.binary_search_by(|it| (&*it.0, &*it.1).cmp(&(&own.name, &own.unit)));
        Some((id, label.ok().filter(|&it| out.wants(LABEL, it))? as u32))
    });
    let labels = BTreeMap::from_iter(labels);
    if labels.is_empty() || !out.wants(OWNER, owner) {
        return;
    }
    let may_have_any =
        |id| process.definitions.tracks.get(&id).is_none_or(|it| it.kind != TrackKind::Samples);
    let damage = points::visit(process, may_have_any, &window(out), |time, point| {
        if let Point::Counter { series, value } = point
            && let Some(&label) = labels.get(&series)
        {
            let mut row = new_row(owner, label, time, 0);
            row[AMOUNT] = value.to_bits();
            out.put(&row);
        }
    });
    damage.into_iter().for_each(|it| tables.warn(it));
}
