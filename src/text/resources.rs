//! The tables of files, the heap and the program's counters.

use hetscope_analysis::report::Report;
use hetscope_analysis::words::{amount, bytes, duration, site};

use super::count;
use super::page::Column::{Extra, Name, Number};
use super::page::Page;

pub fn files(page: &mut Page, report: &Report) {
    if !report.files.is_empty() {
        page.heading("Files");
        let rows = report.files.iter().map(|row| {
            let sizes = [duration(row.time_ns), bytes(row.read_bytes), bytes(row.written_bytes)];
            let counts = [row.reads, row.writes, row.opens, row.processes].map(count);
            [row.path.clone()].into_iter().chain(sizes).chain(counts).collect()
        });
        let columns = [
            Name("file"),
            Number("time"),
            Number("read"),
            Number("written"),
            Extra("reads"),
            Extra("writes"),
            Extra("opens"),
            Extra("processes"),
        ];
        page.table(&columns, rows);
    }
}

pub fn heap(page: &mut Page, report: &Report) {
    let Some(heap) = &report.heap else { return };
    page.heading("Heap");
    page.remark(&format!(
        "The peak is {}, in {} after {}; {} were never freed.",
        bytes(heap.peak_bytes),
        super::process(heap.rank, heap.pid),
        duration(heap.peak_ns),
        bytes(heap.leaked_bytes)
    ));
    let at_peak: Vec<_> = heap.sites.iter().filter(|row| row.peak_bytes > 0).collect();
    let rows = at_peak
        .iter()
        .map(|row| vec![site(&row.location), bytes(row.peak_bytes), count(row.allocations)]);
    page.table(&[Name("site"), Number("at peak"), Number("allocations")], rows);

    let mut leaks: Vec<_> = heap.sites.iter().filter(|row| row.leaked_blocks > 0).collect();
    leaks.sort_by_key(|row| std::cmp::Reverse(row.leaked_bytes));
    if !leaks.is_empty() {
        page.heading("Never freed");
        let rows = leaks.iter().map(|row| {
            vec![site(&row.location), bytes(row.leaked_bytes), count(row.leaked_blocks)]
        });
        page.table(&[Name("site"), Number("bytes"), Number("blocks")], rows);
    }
}

pub fn counters(page: &mut Page, report: &Report) {
    if !report.counters.is_empty() {
        page.heading("Counters");
        let rows = report.counters.iter().map(|row| {
            [row.name.clone(), count(row.values)]
                .into_iter()
                .chain([row.min, row.mean, row.max].map(amount))
                .collect()
        });
        page.table(
            &[Name("counter"), Number("values"), Number("least"), Number("mean"), Number("most")],
            rows,
        );
    }
}
