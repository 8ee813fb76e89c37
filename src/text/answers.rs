//! What a report opens with: findings, waits, the critical path, and where a hung job is.

use hetscope_analysis::report::{OWN_CODE, Report, WaitKind, WaitRow, Who};
use hetscope_analysis::words::{self, duration, percent, site};

use super::page::Column::{Extra, Name, Number};
use super::page::Page;
use super::{count, place};

/// Rows with less than this part of the run are shown only with `--all`.
const SLIGHT: u64 = 200;

pub fn findings(page: &mut Page, report: &Report, most: usize) {
    for (number, finding) in (1..).zip(&report.findings).take(most) {
        page.item(number, &format!("{}.", finding.sentence));
    }
    // With one finding the verdict only repeats it.
    if let Some(verdict) =
        report.verdict.as_ref().filter(|_| report.findings.len() != 1 || report.stuck.is_some())
    {
        page.remark(verdict);
    }
}

pub fn efficiency(page: &mut Page, report: &Report) {
    if let Some(efficiency) = report.efficiency {
        page.heading("Efficiency");
        page.remark(&format!(
            "Parallel {:.0}% = load balance {:.0}% × communication {:.0}%, over the {} after MPI's start",
            100.0 * efficiency.parallel,
            100.0 * efficiency.load_balance,
            100.0 * efficiency.communication,
            duration(efficiency.runtime_ns),
        ));
    }
}

pub fn stuck(page: &mut Page, report: &Report) {
    let Some(stuck) = &report.stuck else { return };
    let rows = stuck.groups.iter().map(|group| {
        vec![
            words::group(&group.threads),
            format!("{} {}", if group.is_inside { "in" } else { "after" }, group.name),
            site(&group.location),
            duration(group.duration_ns),
            if group.waits_for.is_empty() { String::new() } else { words::group(&group.waits_for) },
        ]
    });
    page.table(&[Name("who"), Name("call"), Name("site"), Number("for"), Name("waits for")], rows);
}

fn cause(wait: &WaitRow) -> String {
    match wait.cause_pid.zip(wait.cause_thread) {
        // A queue's cause is a queue too, and goes by its rank.
        Some((pid, 0)) => super::process(wait.cause_rank, pid),
        Some((pid, thread)) => words::who(Who { rank: wait.cause_rank, pid, thread, queue: None }),
        None => "others".into(),
    }
}

pub fn waits(page: &mut Page, report: &Report) {
    let is_notable =
        |wait: &&WaitRow| page.shows_all() || wait.wait_ns >= report.duration_ns / SLIGHT;
    let waits: Vec<_> = report.waits.iter().filter(is_notable).collect();
    if waits.is_empty() {
        return;
    }
    page.heading("Waits");
    let rows = waits.into_iter().map(|wait| {
        let kind = match wait.kind {
            WaitKind::LateSender => "late sender",
            WaitKind::LateReceiver => "late receiver",
            WaitKind::Collective => "collective",
            WaitKind::Lock => "lock",
            WaitKind::Barrier => "barrier",
            WaitKind::DeviceIdle | WaitKind::NoOverlap => "device",
        };
        vec![
            words::who(wait.who),
            site(&wait.location),
            kind.into(),
            cause(wait),
            duration(wait.wait_ns),
            percent(wait.wait_ns, report.duration_ns),
            count(wait.count),
            wait.cause_site.as_deref().map_or("", words::file_name).into(),
        ]
    });
    let columns = [
        Name("who"),
        Name("site"),
        Name("kind"),
        Name("for"),
        Number("wait"),
        Number("of run"),
        Extra("times"),
        Extra("cause's site"),
    ];
    page.table(&columns, rows);
}

pub fn critical_path(page: &mut Page, report: &Report) {
    let Some(path) = &report.critical_path else { return };
    let least = if page.shows_all() { 0 } else { path.length_ns / SLIGHT };
    let share = |name: &str, ns| format!("{name} {}", percent(ns, path.length_ns));
    let top = |shares: Vec<String>| shares[..shares.len().min(5)].join(", ");
    page.heading(&format!("Critical path, {}", duration(path.length_ns)));
    let threads = path
        .threads
        .iter()
        .filter(|row| row.ns >= least)
        .map(|row| share(&words::who(row.who), row.ns));
    if path.threads.len() > 1 {
        page.remark(&top(threads.collect()));
    }
    page.remark(&top(path
        .functions
        .iter()
        .filter(|row| row.ns >= least)
        .map(|row| share(&words::kernel(&row.name), row.ns))
        .collect()));
    let sites: Vec<_> = path.sites.iter().filter(|row| row.ns >= least).collect();
    let rows = sites.into_iter().map(|row| {
        let what = match (&row.before, &row.location.site) {
            (Some(call), _) => format!("code before {call}"),
            (None, None) if row.name == OWN_CODE => "code before the end".into(),
            (None, _) => words::kernel(&row.name),
        };
        vec![what, place(&row.location), duration(row.ns), percent(row.ns, path.length_ns)]
    });
    page.table(&[Name("in"), Name("site"), Number("time"), Number("share")], rows);
}

pub fn clocks(page: &mut Page, report: &Report) {
    if !report.clocks.is_empty() {
        page.heading("Clocks, as aligned by the program's messages");
        let rows = report.clocks.iter().map(|clock| {
            vec![
                clock.host.clone(),
                super::signed_duration(clock.offset_ns),
                format!("{:+.1} ppm", clock.drift_ppm),
            ]
        });
        page.table(&[Name("host"), Number("offset"), Number("drift")], rows);
    }
}
