//! A thread trace.

use std::collections::BTreeSet;

use hetscope_analysis::words::percent;
use hetscope_sqtt::report::{Cause, Figures, Instruction, Report, Stream, Wave};

use super::page::Column::{self, Extra, Name, Number};
use super::{Page, count, counted};

const FIGURES: [Column; 5] =
    [Number("waited"), Number("share"), Extra("hits"), Extra("latency"), Extra("idle")];
/// For each cause, on a wave's timeline.
const LETTERS: [char; Cause::ALL.len()] = ['#', 'm', 'l', 's', 'b', 'a', 'o', '.', 'x'];
const STRIP_WIDTH: i64 = 60;

fn cells(start: Vec<String>, it: &Figures, whole: u64) -> Vec<String> {
    let figures = [
        count(it.waited),
        percent(it.waited, whole),
        count(it.hits),
        count(it.latency),
        count(it.idle),
    ];
    start.into_iter().chain(figures).collect()
}

/// From the wave's own start to its end.
fn strip(wave: &Wave) -> String {
    let letter = |at: i64| {
        let time = wave.start + (wave.end - wave.start) * (2 * at + 1) / (2 * STRIP_WIDTH);
        let span = wave.spans.get(wave.spans.partition_point(|it| it.0 <= time));
        LETTERS[span.map_or(Cause::Idle, |it| it.1) as usize]
    };
    (0..STRIP_WIDTH).map(letter).collect()
}

fn waves(page: &mut Page, stream: &Stream) {
    page.heading(&format!(
        "Waves of {}, over {}",
        stream.file,
        counted(stream.cycles as usize, "cycle", "cycles")
    ));
    let row = |it: &Wave| {
        let (start, cycles) = (count(it.start.max(0) as u64), count((it.end - it.start) as u64));
        vec![
            format!("{}/{}", it.simd, it.slot),
            start,
            cycles,
            strip(it),
            count(it.instructions as u64),
        ]
    };
    let columns = [
        Number("SIMD/slot"),
        Number("start"),
        Number("cycles"),
        Number("its life"),
        Extra("instructions"),
    ];
    page.table(&columns, stream.waves.iter().map(row));
    if stream.wave_count > stream.waves.len() as u64 {
        page.remark(&format!(
            "These are the first {} of {}.",
            stream.waves.len(),
            count(stream.wave_count)
        ));
    }
}

pub fn stalls(page: &mut Page, report: &Report) {
    let (whole, targets) =
        (report.cycles(), BTreeSet::from_iter(report.functions.iter().map(|it| it.target)));
    page.sentence(&report.verdict);
    page.remark(&format!(
        "{} ran {} in {}{}",
        counted(report.streams.iter().map(|it| it.wave_count as usize).sum(), "wave", "waves"),
        counted(
            report.functions.iter().map(|it| it.figures.hits as usize).sum(),
            "instruction",
            "instructions"
        ),
        counted(report.streams.len(), "stream", "streams"),
        String::from_iter(targets.iter().map(|it| format!(", on {it}"))),
    ));
    if whole == 0 {
        return;
    }
    let has_waves = report.streams.iter().any(|it| !it.waves.is_empty());
    page.heading("Where the waves' cycles go");
    let causes = report.causes.iter().map(|it| {
        let letter =
            if has_waves { format!("{} ", LETTERS[it.cause as usize]) } else { String::new() };
        vec![letter + it.title, count(it.cycles), percent(it.cycles, whole)]
    });
    page.whole_table(&[Name("cause"), Number("cycles"), Number("share")], causes);

    page.heading("Hottest stalls, in cycles");
    let row = |it: &Instruction| {
        let awaited = it.waits_for.map(|index| &report.instructions[index]);
        let awaited = awaited.map(|it| format!("{} at {}", it.name(), it.site()));
        let text = if it.text.len() > 32 { it.name() } else { &it.text };
        cells(vec![text.into(), it.site(), awaited.unwrap_or_default()], &it.figures, whole)
    };
    let columns = [&[Name("instruction"), Name("at"), Name("waits for")], &FIGURES[..]].concat();
    page.table(&columns, report.hottest().into_iter().map(row));

    if !report.lines.is_empty() {
        page.heading("Source lines");
        let rows =
            report.lines.iter().map(|it| cells(vec![it.place.to_string()], &it.figures, whole));
        page.table(&[&[Name("line")], &FIGURES[..]].concat(), rows);
    }
    page.heading("Functions");
    let mut functions = Vec::from_iter(&report.functions);
    functions.sort_by_key(|it| std::cmp::Reverse(it.figures.latency));
    let rows = functions.iter().map(|it| cells(vec![it.name.clone()], &it.figures, whole));
    page.table(&[&[Name("function")], &FIGURES[..]].concat(), rows);
    report.streams.iter().filter(|it| !it.waves.is_empty()).for_each(|it| waves(page, it));
}
