//! A comparison of runs.

use hetscope_analysis::diff::{Diff, Row};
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

pub fn diff(page: &mut Page, diff: &Diff) {
    let change = diff.duration;
    let noise = match change.noise_ns.zip(change.within_noise) {
        Some((ns, true)) => format!(" That is within the runs' noise of ±{}.", duration(ns)),
        Some((ns, false)) => format!(" That is beyond the runs' noise of ±{}.", duration(ns)),
        None => String::new(),
    };
    let verdict = match 100.0 * change.relative() {
        -0.05..0.05 => "The run's time is unchanged".into(),
        percent => format!(
            "The run got {:.1}% {}",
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
    table(page, "Functions, by self time over all processes", &diff.functions);
    table(page, "Call sites", &diff.sites);
    table(page, "Kernels", &diff.kernels);
}

fn table(page: &mut Page, title: &str, rows: &[Row]) {
    let Some(first) = rows.first() else { return };
    page.heading(title);
    let cells = |row: &Row| {
        let relative = match (row.before_calls, row.after_calls, row.change.within_noise) {
            (0, ..) => "new".into(),
            (_, 0, _) => "gone".into(),
            (.., Some(true)) => "noise".into(),
            _ => match row.change.relative() {
                10.0.. => "> +1000%".into(),
                relative => format!("{:+}%", (100.0 * relative).round() as i64),
            },
        };
        let calls = match row.before_calls == row.after_calls {
            true => count(row.after_calls),
            false => format!("{} → {}", count(row.before_calls), count(row.after_calls)),
        };
        let times = [
            duration(row.change.before_ns),
            duration(row.change.after_ns),
            signed_duration(row.change.change_ns),
        ];
        (row.location.iter().map(site).chain([kernel(&row.name)]))
            .chain(times)
            .chain([relative, calls])
            .collect()
    };
    let names = first.location.iter().map(|_| Name("site")).chain([Name("name")]);
    let columns: Vec<_> = names
        .chain([Number("before"), Number("after"), Number("change"), Number(""), Extra("calls")])
        .collect();
    page.table(&columns, rows.iter().map(cells));
}
