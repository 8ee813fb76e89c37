//! The tables of calls and messages.

use std::cmp::Reverse;

use hetscope_analysis::report::{Ending, FunctionRow, ProcessRow, Report, SiteRow, Times};
use hetscope_analysis::words::{bytes, duration, file_name, percent, site};

use super::page::Column::{self, Extra, Name, Number};
use super::page::Page;
use super::{count, counted, process as who};

const TIMES: [Column; 7] = [
    Number("calls"),
    Number("total"),
    Number("self"),
    Extra("p50"),
    Extra("p90"),
    Extra("p99"),
    Extra("max"),
];

fn with_times(names: &[&str], times: &Times) -> Vec<String> {
    let spread = [times.p50_ns, times.p90_ns, times.p99_ns, times.max_ns];
    (names.iter().map(|&name| name.into()))
        .chain([count(times.calls), duration(times.total_ns), duration(times.self_ns)])
        .chain(spread.map(|ns| ns.map_or("-".into(), duration)))
        .collect()
}

fn function_table(page: &mut Page, rows: &[FunctionRow]) {
    let rows = rows.iter().map(|row| with_times(&[&row.name], &row.times));
    page.table(&[&[Name("function")], &TIMES[..]].concat(), rows);
}

pub fn functions(page: &mut Page, report: &Report) {
    if !report.functions.is_empty() {
        page.heading("Functions");
        function_table(page, &report.functions);
    }
}

pub fn sites(page: &mut Page, report: &Report) {
    // Other tools' ranges have no site, and are among the functions.
    let is_placed = |row: &&SiteRow| row.location.site.is_some() || report.imported_from.is_none();
    let placed: Vec<_> = report.sites.iter().filter(is_placed).collect();
    if !placed.is_empty() {
        page.heading("Call sites");
        let rows = placed
            .into_iter()
            .map(|row| with_times(&[&site(&row.location), &row.name], &row.times));
        page.table(&[&[Name("site"), Name("function")], &TIMES[..]].concat(), rows);
    }
}

pub fn top_sites(page: &mut Page, report: &Report) {
    if !report.sites.is_empty() {
        let rows = report.sites.iter().take(5).map(|row| {
            vec![
                site(&row.location),
                row.name.clone(),
                count(row.times.calls),
                duration(row.times.self_ns),
            ]
        });
        page.table(&[Name("site"), Name("function"), Number("calls"), Number("self")], rows);
    }
}

pub fn unfinished(page: &mut Page, report: &Report) {
    if !report.unfinished.is_empty() {
        page.heading("Unfinished calls");
        let rows = report.unfinished.iter().map(|call| {
            let (process, thread) = (who(call.who.rank, call.who.pid), call.who.thread.to_string());
            vec![
                process,
                thread,
                call.name.clone(),
                site(&call.location),
                duration(call.duration_ns),
            ]
        });
        page.table(
            &[Name("process"), Number("thread"), Name("function"), Name("site"), Number("for")],
            rows,
        );
    }
}

pub fn processes(page: &mut Page, report: &Report) {
    if report.processes.is_empty() {
        return;
    }
    let has_ranks = report.processes.iter().any(|process| process.rank.is_some());
    page.heading(if has_ranks { "Ranks" } else { "Processes" });
    let row = |process: &ProcessRow| {
        let top = process.functions.first();
        let ending = match process.ending {
            Ending::Exited => "exited",
            Ending::Replaced => "exec",
            Ending::Killed => "killed",
            Ending::Running => "running",
        };
        vec![
            who(process.rank, process.pid),
            if has_ranks { process.host.clone() } else { file_name(&process.program).into() },
            count(process.calls),
            duration(process.duration_ns),
            duration(process.traced_ns),
            top.map_or(String::new(), |top| {
                format!("{} {}", top.name, percent(top.times.self_ns, process.traced_ns))
            }),
            count(process.threads as u64),
            ending.into(),
        ]
    };
    let columns = [
        Name("process"),
        Name(if has_ranks { "host" } else { "program" }),
        Number("calls"),
        Number("run"),
        Number("in calls"),
        Name("most in"),
        Extra("threads"),
        Extra("end"),
    ];
    page.table(&columns, report.processes.iter().map(row));
    let in_detail = page.shows_all();
    for process in report.processes.iter().filter(|_| in_detail && report.processes.len() > 1) {
        page.heading(&format!("Functions of {}", who(process.rank, process.pid)));
        let threads =
            hetscope_analysis::words::numbers("Thread", process.thread_ids.iter().copied());
        page.remark(&threads);
        function_table(page, &process.functions);
    }
}

pub fn messages(page: &mut Page, report: &Report) {
    let Some(last) = report.messages.iter().map(|row| row.from.max(row.to) as usize).max() else {
        return;
    };
    /// The width of a cell such as `1,056 (30.1 MB)`.
    const CELL: usize = 20;

    if (last + 2).saturating_mul(CELL) <= page.width() + CELL / 2 {
        page.heading("Messages, from each row's rank to each column's");
        let label = |rank: usize| format!("rank {rank}");
        let mut rows = vec![std::iter::once(String::new()).chain((0..=last).map(label)).collect()];
        rows.extend(
            (0..=last).map(|from| [vec![label(from)], vec!["-".into(); last + 1]].concat()),
        );
        for row in &report.messages {
            rows[1 + row.from as usize][1 + row.to as usize] =
                format!("{} ({})", count(row.count), bytes(row.bytes));
        }
        page.grid(&[vec![Name("")], vec![Number(""); last + 1]].concat(), rows);
    } else {
        page.heading("Messages, by the busiest pairs of ranks");
        let mut pairs = report.messages.clone();
        pairs.sort_by_key(|row| Reverse((row.bytes, row.count)));
        let rows = (pairs.iter()).map(|row| {
            vec![row.from.to_string(), row.to.to_string(), count(row.count), bytes(row.bytes)]
        });
        page.table(&[Number("from"), Number("to"), Number("messages"), Number("bytes")], rows);
    }
    if report.unmatched_messages > 0 {
        let unmatched = counted(report.unmatched_messages as usize, "message has", "messages have");
        page.remark(&format!("{unmatched} only one end in the trace."));
    }
}
