//! A comparison of runs.

use hetscope_analysis::diff::{Change, Diff, FrameChanges, Row};
use hetscope_analysis::words::{duration, kernel, site};

use super::page::Column::{Extra, Name, Number};
use super::page::Page;
use super::{count, signed_duration};

fn side(traces: &[String]) -> String {
    match traces {
        [only] => only.clone(),
        _ => format!("the mean of {} runs", traces.len()),
    }
}

/// `subject` is such as `The run`.
fn verdict(page: &mut Page, diff: &Diff, subject: &str, change: Change) {
    let noise = match change.noise_ns.zip(change.within_noise) {
        Some((ns, true)) => format!(" That is within the runs' noise of ±{}.", duration(ns)),
        Some((ns, false)) => format!(" That is beyond the runs' noise of ±{}.", duration(ns)),
        None => String::new(),
    };
    let verdict = match 100.0 * change.relative() {
        -0.05..0.05 => format!("{subject}'s time is unchanged"),
        percent => format!(
            "{subject} got {:.1}% {}",
            percent.abs(),
            if percent > 0.0 { "slower" } else { "faster" }
        ),
    };
    page.sentence(&format!(
        "{verdict}: from {} ({}) to {} ({}).{noise}",
        duration(change.before_ns),
        side(&diff.before),
        duration(change.after_ns),
        side(&diff.after),
    ));
}

fn times(change: Change) -> [String; 3] {
    [duration(change.before_ns), duration(change.after_ns), signed_duration(change.change_ns)]
}

fn relative(change: Change) -> String {
    match change.relative() {
        _ if change.within_noise == Some(true) => "noise".into(),
        10.0.. => "> +1000%".into(),
        relative => format!("{:+}%", (100.0 * relative).round() as i64),
    }
}

fn frames(page: &mut Page, frames: &FrameChanges) {
    page.heading("Frame times");
    let always = [
        ("mean", frames.mean),
        ("median", frames.p50),
        ("95%", frames.p95),
        ("99%", frames.p99),
        ("slowest 1%", frames.slowest),
    ];
    let rows = always
        .into_iter()
        .chain(frames.cpu.map(|it| ("on the CPU", it)))
        .chain(frames.gpu.map(|it| ("on the GPU", it)));
    let cells = |(name, change): (&str, Change)| {
        [name.into()].into_iter().chain(times(change)).chain([relative(change)]).collect()
    };
    page.whole_table(
        &[Name(""), Number("before"), Number("after"), Number("change"), Number("")],
        rows.map(cells),
    );
    page.remark(&format!(
        "Stutters: {:.0} before, and {:.0} after.",
        frames.before_stutters, frames.after_stutters
    ));
}

pub fn diff(page: &mut Page, diff: &Diff) {
    diff.frames.iter().for_each(|it| verdict(page, diff, "The mean frame", it.mean));
    verdict(page, diff, "The run", diff.duration);
    diff.frames.iter().for_each(|it| frames(page, it));
    table(page, "Functions, by self time over all processes", &diff.functions);
    table(page, "Call sites", &diff.sites);
    table(page, "Kernels", &diff.kernels);
    table(page, "Functions, by sampled CPU time", &diff.cpu);
}

fn table(page: &mut Page, title: &str, rows: &[Row]) {
    let Some(first) = rows.first() else { return };
    page.heading(title);
    let has_calls = first.before_calls > 0 || first.after_calls > 0;
    let cells = |row: &Row| {
        let amounts = if has_calls {
            (row.before_calls, row.after_calls)
        } else {
            (row.change.before_ns, row.change.after_ns)
        };
        let relative = match amounts {
            (0, _) => "new".into(),
            (_, 0) => "gone".into(),
            _ => relative(row.change),
        };
        let calls = match row.before_calls == row.after_calls {
            true => count(row.after_calls),
            false => format!("{} → {}", count(row.before_calls), count(row.after_calls)),
        };
        (row.location.iter().map(site).chain([kernel(&row.name)]))
            .chain(times(row.change))
            .chain([relative])
            .chain(has_calls.then_some(calls))
            .collect()
    };
    let names = first.location.iter().map(|_| Name("site")).chain([Name("name")]);
    let columns: Vec<_> = names
        .chain([Number("before"), Number("after"), Number("change"), Number("")])
        .chain(has_calls.then_some(Extra("calls")))
        .collect();
    page.table(&columns, rows.iter().map(cells));
}
