//! The tables of CPU samples and events.

use std::collections::BTreeSet;

use hetscope_analysis::report::{Counts, CpuReport, Report};
use hetscope_analysis::words::{self, amount, duration, file_name, percent, site};

use super::count;
use super::page::Column::{Extra, Name, Number};
use super::page::Page;

fn function_table(page: &mut Page, cpu: &CpuReport, most: usize) {
    let own = cpu.functions.iter().filter(|row| row.self_ns > 0 || page.shows_all());
    let rows = own.take(most).map(|row| {
        let place = match (&row.location.line, &row.location.library) {
            (None, library) => library.as_deref().map_or("", file_name).into(),
            _ => site(&row.location),
        };
        let shares = [row.self_ns, row.total_ns].map(|ns| percent(ns, cpu.total_ns));
        [row.name.clone(), place, duration(row.self_ns)].into_iter().chain(shares).collect()
    });
    let columns =
        [Name("function"), Name("most at"), Number("CPU"), Number("self"), Extra("total")];
    let rows: Vec<_> = rows.collect();
    page.table(&columns, rows.into_iter());
}

/// Worth a place in a summary only where the samples are enough to rank functions.
pub fn top_functions(page: &mut Page, report: &Report) {
    const FEWEST_SAMPLES: u64 = 20;
    if let Some(cpu) = report.cpu.as_ref().filter(|_| report.samples >= FEWEST_SAMPLES) {
        function_table(page, cpu, 5);
    }
}

pub fn profile(page: &mut Page, report: &Report) {
    let Some(cpu) = &report.cpu else { return };
    let samples: u64 = cpu.threads.iter().map(|it| it.samples).sum();
    if samples > 0 {
        page.heading(&format!(
            "CPU time, {}{}, from {} at {} Hz",
            duration(cpu.total_ns),
            if cpu.has_kernel { "" } else { " outside the kernel" },
            super::counted(samples as usize, "sample", "samples"),
            cpu.rate_hz
        ));
        function_table(page, cpu, usize::MAX);
    }
    let lines: Vec<_> = cpu.lines.iter().filter(|row| row.self_ns > 0).collect();
    if !lines.is_empty() {
        page.heading("Hot lines");
        let rows = lines.into_iter().map(|row| {
            let share = percent(row.self_ns, cpu.total_ns);
            vec![site(&row.location), row.name.clone(), duration(row.self_ns), share]
        });
        page.table(&[Name("line"), Name("function"), Number("CPU"), Number("share")], rows);
    }
    let sampled: Vec<_> = cpu.threads.iter().filter(|row| row.samples > 0).collect();
    if sampled.len() > 1 {
        page.heading("CPU time by thread");
        let rows = sampled.into_iter().map(|row| {
            let top = row.function.as_ref();
            let top = top.map(|name| format!("{name} {}", percent(row.function_ns, row.cpu_ns)));
            vec![
                words::who(row.who),
                row.name.clone(),
                duration(row.cpu_ns),
                top.unwrap_or_default(),
            ]
        });
        page.table(&[Name("who"), Name("name"), Number("CPU"), Name("most in")], rows);
    }
    let threads = cpu.threads.iter().map(|row| (words::who(row.who), &row.counts));
    let all = (cpu.threads.len() > 1).then(|| ("all".into(), &cpu.counts));
    events(page, "Events by thread", "who", all.into_iter().chain(threads).collect());
    let functions = cpu.functions.iter().map(|row| (row.name.clone(), &row.counts));
    let functions = functions.filter(|(_, it)| it.counts.values().any(|&count| count > 0));
    events(page, "Events by function", "function", functions.collect());
}

/// The rows come by their largest part of any event.
fn events(page: &mut Page, heading: &str, noun: &str, mut rows: Vec<(String, &Counts)>) {
    let events: BTreeSet<_> = rows.iter().flat_map(|(_, it)| it.counts.keys()).collect();
    let ratios: BTreeSet<_> = rows.iter().flat_map(|(_, it)| it.ratios.keys()).collect();
    if events.is_empty() {
        return;
    }
    let of =
        |counts: &Counts, event: &String| counts.counts.get(event).map_or(0.0, |&it| it as f64);
    let sums =
        events.iter().map(|&event| (event, rows.iter().map(|(_, it)| of(it, event)).sum::<f64>()));
    let sums: Vec<_> = sums.filter(|&(_, sum)| sum > 0.0).collect();
    let part =
        |counts| sums.iter().map(|&(event, sum)| of(counts, event) / sum).fold(0.0, f64::max);
    rows.sort_by(|(_, one), (_, other)| part(other).total_cmp(&part(one)));

    page.heading(heading);
    let columns = [Name(noun)].into_iter().chain(events.iter().map(|event| Number(event)));
    let columns: Vec<_> = columns.chain(ratios.iter().map(|ratio| Extra(ratio))).collect();
    let row = |(name, own): (String, &Counts)| {
        let counts = events.iter().map(|&event| own.counts.get(event).map(|&it| count(it)));
        let ratios = ratios.iter().map(|&ratio| own.ratios.get(ratio).map(|&it| amount(it)));
        [name].into_iter().chain(counts.chain(ratios).map(|it| it.unwrap_or("-".into()))).collect()
    };
    page.table(&columns, rows.into_iter().map(row));
}
