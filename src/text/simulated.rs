//! What the simulator counted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_analysis::words::{self, percent};
use hetscope_sim::Opcode;
use hetscope_sim_report::report::{Counts, Instruction, Profile, Report};
use serde::Serialize;

use super::page::Column::{self, Extra, Name, Number};
use super::{Page, count, counted};

#[derive(Serialize)]
pub struct Opcodes {
    pub target: &'static str,
    pub opcodes: Vec<Opcode>,
}

/// Those of the LDS and of global memory only for a kernel that uses them.
fn figures(it: &Counts, profile: &Profile) -> Vec<(Column<'static>, String)> {
    let shown = |is_there: bool, text: String| if is_there { text } else { String::new() };
    let mut all = vec![
        (Number("executions"), count(it.executions)),
        (
            Number("lanes on"),
            shown(
                it.vector_executions > 0,
                percent(it.active_lanes, it.vector_executions * u64::from(profile.wave_size)),
            ),
        ),
    ];
    if profile.counts.lds_passes > 0 {
        all.push((Number("bank conflicts"), shown(it.lds_passes > 0, count(it.bank_conflicts))));
    }
    if profile.counts.transactions > 0 {
        all.push((Number("transactions"), shown(it.transactions > 0, count(it.transactions))));
        all.push((Extra("ideal"), shown(it.transactions > 0, count(it.ideal_transactions))));
    }
    all
}

fn table<'a>(
    page: &mut Page,
    profile: &Profile,
    names: &[Column],
    rows: impl ExactSizeIterator<Item = (Vec<String>, &'a Counts)>,
) {
    let columns = Vec::from_iter(
        names.iter().copied().chain(figures(&profile.counts, profile).into_iter().map(|it| it.0)),
    );
    page.table(
        &columns,
        rows.map(|(start, counts)| {
            start.into_iter().chain(figures(counts, profile).into_iter().map(|it| it.1)).collect()
        }),
    );
}

fn profile(page: &mut Page, profile: &Profile) {
    let Profile { counts, waves, launches, .. } = profile;
    let amount = |number: u64, one: &str| counted(number as usize, one, &format!("{one}s"));
    let launches =
        if *launches > 1 { format!(" in {} launches", count(*launches)) } else { String::new() };
    page.heading(&format!(
        "{} on a simulated {}: {}{launches} ran {}{}",
        words::kernel(&profile.name),
        profile.target,
        amount(*waves, "wave"),
        amount(counts.executions, "instruction"),
        if profile.is_complete { "" } else { " before the kernel was stopped" }
    ));
    page.remark(&format!(
        "{} of lanes on, {} in the LDS's {} passes, {} where {} would do. These are counts, not times.",
        percent(counts.active_lanes, counts.vector_executions * u64::from(profile.wave_size)),
        amount(counts.bank_conflicts, "bank conflict"),
        count(counts.lds_passes),
        amount(counts.transactions, "memory transaction"),
        count(counts.ideal_transactions),
    ));
    if !profile.advice.is_empty() {
        page.heading("Advice");
        profile
            .advice
            .iter()
            .enumerate()
            .for_each(|(index, it)| page.item(index + 1, &it.sentence));
    }
    if !profile.lines.is_empty() {
        page.heading("Source lines");
        table(
            page,
            profile,
            &[Name("line")],
            profile.lines.iter().map(|it| (vec![it.place.to_string()], &it.counts)),
        );
    }
    let mut instructions = Vec::from_iter(&profile.instructions);
    let is_whole = page.shows_all();
    if is_whole {
        page.heading("Instructions");
    } else {
        page.heading("Busiest instructions");
        instructions.sort_by_key(|it| {
            Reverse(it.counts.executions + it.counts.lds_passes + it.counts.transactions)
        });
    }
    let start = |it: &Instruction| {
        vec![
            format!("{:#x}", it.position.address),
            if is_whole || it.text.len() <= 32 {
                &it.text
            } else {
                it.text.split(' ').next().unwrap_or_default()
            }
            .into(),
            it.position.place.as_ref().map(ToString::to_string).unwrap_or_default(),
        ]
    };
    table(
        page,
        profile,
        &[Number("address"), Name("instruction"), Name("line")],
        instructions.into_iter().map(|it| (start(it), &it.counts)),
    );
}

pub fn simulated(page: &mut Page, report: &Report, was_checked: bool) {
    if was_checked && report.errors.is_empty() {
        page.sentence("The checks found no error.");
    }
    report.kernels.iter().for_each(|it| profile(page, it));
}

pub fn opcodes(page: &mut Page, Opcodes { target, opcodes }: &Opcodes) {
    let simulated = |all: &[&Opcode]| all.iter().filter(|it| it.is_simulated).count() as u64;
    let mut formats = BTreeMap::<_, Vec<_>>::new();
    opcodes.iter().for_each(|it| formats.entry(it.format).or_default().push(it));
    page.sentence(&format!(
        "{} of the {} opcodes of {target} are simulated.",
        count(simulated(&Vec::from_iter(opcodes))),
        count(opcodes.len() as u64)
    ));
    let row = |(format, all): (&&str, &Vec<&Opcode>)| {
        vec![(*format).into(), count(simulated(all)), count(all.len() as u64)]
    };
    page.whole_table(
        &[Name("format"), Number("simulated"), Number("decoded")],
        formats.iter().map(row),
    );
    page.heading("Not simulated");
    for (format, all) in formats.iter().filter(|it| simulated(it.1) < it.1.len() as u64) {
        let names = Vec::from_iter(all.iter().filter(|it| !it.is_simulated).map(|it| it.name));
        page.term(
            format,
            8,
            &if names.len() == all.len() && !page.shows_all() {
                "all".into()
            } else {
                names.join(" ")
            },
        );
    }
}
