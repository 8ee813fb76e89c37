//! AMD GPUs' counters: what there is, their passes, and what they say of kernels.

use hetscope_analysis::words::{self, amount, duration};
use hetscope_counters::plan::Plan;
use hetscope_counters::report::{Kernel, Peak, Report, Roofline, Value};
use hetscope_counters::{Entry, Machine, Source};
use serde::Serialize;

use super::Column::{Extra, Name, Number};
use super::{Page, count, counted};

/// The kernels that are shown in full, unless all are.
const DETAILED: usize = 3;
const FEW_COUNTERS: usize = 16;

#[derive(Serialize)]
pub struct Gpus {
    pub gpus: Vec<Machine>,
}

#[derive(Serialize)]
pub struct Listing {
    pub gpu: Machine,
    pub entries: Vec<Entry>,
}

fn speed(bytes_per_s: Option<f64>) -> String {
    bytes_per_s.map_or(String::new(), |it| words::bytes(it as u64) + "/s")
}

pub fn gpus(page: &mut Page, Gpus { gpus }: &Gpus) {
    let columns = [
        Name("GPU"),
        Name("target"),
        Number("dies"),
        Number("engines"),
        Number("units"),
        Number("MHz"),
        Number("memory"),
    ];
    let row = |it: &Machine| {
        let counts = [it.dies, it.engines, it.compute_units, it.clock_mhz.unwrap_or(0.0) as u32]
            .map(|it| it.to_string());
        [it.name.clone(), it.target.clone()]
            .into_iter()
            .chain(counts)
            .chain([speed(it.memory_bytes_per_s)])
            .collect()
    };
    page.whole_table(&columns, gpus.iter().map(row));
    page.sentence(
        "Add --gpu with one of these, or with another target of their families, for its counters.",
    );
}

pub fn catalogue(page: &mut Page, Listing { gpu, entries }: &Listing) {
    let is_metric = |it: &&Entry| matches!(it.source, Source::Metric { .. });
    let (metrics, counters): (Vec<_>, Vec<_>) = entries.iter().partition(is_metric);
    let longest = entries.iter().map(|it| it.name.len()).max().unwrap_or(0).min(32);
    for (title, entries) in [("Metrics", metrics), ("Hardware counters", counters)] {
        if !entries.is_empty() {
            page.heading(&format!("{title} of {}", gpu.target));
        }
        for Entry { name, description, unit, source } in entries {
            let detail = match source {
                Source::Counter { block, event } => format!(" ({block} {event})"),
                Source::Metric { expression } if page.shows_all() => format!(" = {expression}"),
                _ if unit.is_empty() => String::new(),
                _ => format!(" ({unit})"),
            };
            page.term(name, longest, (description.clone() + &detail).trim());
        }
    }
}

pub fn plan(page: &mut Page, plan: &Plan) {
    let counters =
        counted(plan.passes.iter().map(|it| it.counters.len()).sum(), "counter", "counters");
    let reason = match plan.passes.len() {
        0 | 1 => String::new(),
        _ => format!(
            ", since {} is asked for {} and counts {} at a time",
            plan.fullest_block, plan.fullest_needs, plan.fullest_has
        ),
    };
    page.sentence(&format!(
        "{counters} in {} on {}{reason}.",
        counted(plan.passes.len(), "pass", "passes"),
        plan.gpu.target
    ));
    page.heading("As lines for the input file of `rocprofv3 -i FILE.txt`");
    let line = |pass: &hetscope_counters::plan::Pass| {
        Vec::from_iter(pass.counters.iter().map(|it| &*it.name)).join(" ")
    };
    page.code(plan.passes.iter().map(|pass| format!("pmc: {}", line(pass))));
    if plan.passes.iter().any(|pass| line(pass).contains('(')) {
        page.sentence("rocprofv3 takes an accumulate(…) only as a metric; put that metric's name in its place.");
    }
    for (packets, number) in plan.passes.iter().filter_map(|it| it.packets.as_ref()).zip(1..) {
        for (name, commands) in
            [("start", &packets.start), ("read", &packets.read), ("stop", &packets.stop)]
        {
            page.heading(&format!("Pass {number} on the {}: {name}", plan.gpu.name));
            page.code(commands.iter().map(|it| format!("  {it}")));
        }
    }
}

fn value(kernel: &Kernel, it: &Value, text: impl FnOnce(f64) -> String) -> String {
    match it.value {
        Some(value) => format!("{}{}", if it.is_estimate { "≈" } else { "" }, text(value)),
        None if it.not_collected.is_empty() => "undefined".into(),
        None if !it.not_collected.is_disjoint(&kernel.not_simulated) => "not simulated".into(),
        None => "not collected".into(),
    }
}

fn figure(value: f64, unit: &str) -> String {
    match unit {
        "%" => format!("{value:.1}%"),
        _ if value >= 1000.0 || (value >= 0.0 && value.fract() == 0.0) => {
            format!("{} {unit}", count(value.round() as u64))
        }
        _ => format!("{} {unit}", amount(value)),
    }
    .trim()
    .into()
}

fn lacking(it: &Value) -> String {
    let names = Vec::from_iter(it.not_collected.iter().take(2).cloned()).join(", ");
    match it.not_collected.len() {
        0 => names,
        1 | 2 => format!("needs {names}"),
        all => format!("needs {names} and {} more", all - 2),
    }
}

fn roofline(it: &Roofline) -> String {
    let rate = |per_s: f64| format!("{} G{}/s", figure(per_s / 1e9, ""), it.unit);
    let side = if it.roof_per_s < it.peak_per_s { "memory" } else { "the ALUs" };
    let reached = it
        .per_s
        .map(|own| format!("; it reaches {}, or {:.0}%", rate(own), 100.0 * own / it.roof_per_s));
    format!(
        "Roofline: at {} {} a byte, the roof is that of {side}, {}{}.",
        amount(it.intensity),
        if it.unit == "op" { "vector operations" } else { it.unit },
        rate(it.roof_per_s),
        reached.unwrap_or_default()
    )
}

fn title(kernel: &Kernel) -> String {
    words::kernel(&kernel.name)
        + &kernel.dispatch.map_or(String::new(), |id| format!(" (dispatch {id})"))
}

fn detail(page: &mut Page, kernel: &Kernel, gpu: &Machine) {
    let time = kernel.mean_ns.map_or(String::new(), |ns| format!(" of {}", duration(ns)));
    page.heading(&format!(
        "{}: {}{time} on the {}",
        title(kernel),
        counted(kernel.launches as usize, "launch", "launches"),
        gpu.name
    ));
    let peak = |it: &Peak| {
        let share = value(kernel, &it.share, |share| figure(100.0 * share, "%"));
        vec![
            it.name.into(),
            share,
            speed(it.bytes_per_s),
            speed(it.peak_bytes_per_s),
            lacking(&it.share),
        ]
    };
    let columns =
        [Name("limit"), Number("share of peak"), Extra("reached"), Extra("peak"), Name("")];
    page.whole_table(&columns, kernel.peaks.iter().map(peak));
    kernel.roofline.iter().for_each(|it| page.remark(&roofline(it)));
    page.heading(&format!("Metrics of {}", title(kernel)));
    let rows = kernel.metrics.iter().map(|it| {
        vec![
            it.name.clone(),
            value(kernel, &it.value, |value| figure(value, it.unit)),
            lacking(&it.value),
        ]
    });
    page.whole_table(&[Name("metric"), Number("a launch"), Name("")], rows);
    // A profiler's tables have hundreds.
    if page.shows_all() || kernel.counters.len() + kernel.not_simulated.len() <= FEW_COUNTERS {
        page.heading(&format!("Counters of {}", title(kernel)));
        let counted =
            kernel.counters.iter().map(|(name, value)| vec![name.clone(), figure(*value, "")]);
        let others =
            kernel.not_simulated.iter().map(|name| vec![name.clone(), "not simulated".into()]);
        page.whole_table(&[Name("counter"), Number("a launch")], counted.chain(others));
    }
}

pub fn counters(page: &mut Page, report: &Report) {
    for (index, kernel) in report.kernels.iter().take(page.limit()).enumerate() {
        page.item(index + 1, &format!("{} {}.", title(kernel), kernel.bottleneck));
    }
    let detailed = if page.shows_all() { usize::MAX } else { DETAILED.min(page.limit()) };
    report.kernels.iter().take(detailed).for_each(|it| detail(page, it, &report.gpus[it.gpu]));
    if report.kernels.len() > detailed {
        page.heading(&format!(
            "There are {} more; --name or --all shows them.",
            report.kernels.len() - detailed
        ));
    }
}
