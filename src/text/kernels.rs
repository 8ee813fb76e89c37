//! The static analysis of kernels.

use hetscope_analysis::words;
use hetscope_kernel::diff::{Change, Diff};
use hetscope_kernel::report::{Class, Mix, Report, Summary};
use hetscope_kernel::require::FIGURES;

use super::Column::{Extra, Name, Number};
use super::{Page, count, counted};

fn unless_zero(number: u32) -> String {
    if number == 0 { "-".into() } else { count(number.into()) }
}

fn row(kernel: &Summary) -> Vec<String> {
    let occupancy = kernel.occupancy.as_ref();
    let limits = occupancy.iter().flat_map(|it| &it.limited_by).map(|it| it.title());
    let mut row = vec![
        words::kernel(&kernel.name),
        kernel.target.clone(),
        occupancy
            .map_or("?".into(), |it| format!("{} of {}", it.waves_per_simd, it.max_waves_per_simd)),
        Vec::from_iter(limits).join(", "),
    ];
    let spills = kernel.vgpr_spills.saturating_add(kernel.sgpr_spills);
    row.extend(
        [
            kernel.vgprs,
            kernel.sgprs,
            kernel.lds_bytes,
            kernel.scratch_bytes,
            spills,
            kernel.agprs,
            kernel.instruction_count,
        ]
        .map(unless_zero),
    );
    row
}

fn loops(page: &mut Page, kernel: &Summary) {
    let classes =
        Vec::from_iter(kernel.mix.keys().copied().filter(|&class| class != Class::Branch));
    let titles = classes.iter().map(|class| Extra(class.title()));
    let columns = Vec::from_iter(
        [Name("instructions in"), Number("all"), Number("live VGPRs")].into_iter().chain(titles),
    );
    let row = |name: String, all: u32, live: u32, mix: &Mix| {
        let counts = [all, live]
            .into_iter()
            .chain(classes.iter().map(|class| mix.get(class).copied().unwrap_or(0)));
        Vec::from_iter([name].into_iter().chain(counts.map(unless_zero)))
    };
    let whole = row(
        "the kernel".into(),
        kernel.instruction_count,
        kernel.peak.as_ref().map_or(0, |it| it.live_vgprs),
        &kernel.mix,
    );
    let loops = kernel.loops.iter().map(|it| {
        row(
            format!("{}loop at {}", "· ".repeat(it.depth.min(8) as usize), it.position),
            it.instructions,
            it.live_vgprs,
            &it.mix,
        )
    });
    page.table(&columns, Vec::from_iter([whole].into_iter().chain(loops)).into_iter());
}

fn details(page: &mut Page, kernel: &Summary) {
    let Some(occupancy) = &kernel.occupancy else { return };
    page.heading(&format!("{}, {}", words::kernel(&kernel.name), kernel.target));
    let waves = counted(occupancy.waves_per_simd as usize, "wave", "waves");
    let limits = Vec::from_iter(occupancy.limited_by.iter().map(|it| it.title())).join(" and ");
    let limit =
        if limits.is_empty() { "the most that fit".into() } else { format!("limited by {limits}") };
    let step = occupancy.next_step.as_ref().map_or(String::new(), |step| format!("; {step}"));
    let peak = kernel
        .peak
        .as_ref()
        .map_or(String::new(), |it| format!(" The most VGPRs are live at {}.", it.position));
    page.remark(&format!(
        "{waves} of {} lanes on each SIMD with groups of {}, {limit}{step}.{peak}",
        kernel.wave_size, occupancy.group_size
    ));
    kernel
        .advice
        .iter()
        .enumerate()
        .for_each(|(index, advice)| page.item(index + 1, &advice.sentence));
    loops(page, kernel);
}

pub fn kernels(page: &mut Page, report: &Report) {
    page.sentence(&format!(
        "{}: {}",
        report.file,
        counted(report.kernels.len(), "kernel", "kernels")
    ));
    // Where not all fit, those with spills and few waves are wanted.
    let mut kernels = Vec::from_iter(&report.kernels);
    if kernels.len() > page.limit() {
        let share = |kernel: &Summary| {
            kernel.occupancy.as_ref().map(|it| 100 * it.waves_per_simd / it.max_waves_per_simd)
        };
        kernels.sort_by_key(|it| {
            (it.vgpr_spills == 0, share(it).unwrap_or(u32::MAX), it.advice.is_empty())
        });
    }
    let columns = [
        Name("kernel"),
        Name("target"),
        Number("waves"),
        Name("limited by"),
        Number("VGPRs"),
        Number("SGPRs"),
        Number("LDS"),
        Number("scratch"),
        Number("spills"),
        Extra("AGPRs"),
        Extra("instructions"),
    ];
    page.table(&columns, kernels.iter().map(|it| row(it)));
    kernels.iter().take(page.limit()).for_each(|kernel| details(page, kernel));
}

pub fn kernel_changes(page: &mut Page, diff: &Diff) {
    let changed = counted(diff.kernels.len(), "kernel differs", "kernels differ");
    page.sentence(&format!(
        "From {} to {}, {changed}, and {} the same.",
        diff.before,
        diff.after,
        counted(diff.unchanged, "is", "are")
    ));
    let sides = |change: &Change, name: &str| {
        [&change.before, &change.after].map(|side| side.as_ref().and_then(|it| it[name]))
    };
    let differs = |name: &&'static str| {
        diff.kernels.iter().any(|it| sides(it, name)[0] != sides(it, name)[1])
    };
    let names = Vec::from_iter(
        FIGURES.iter().map(|it| it.0).filter(|name| *name == "waves" || differs(name)),
    );
    let row = |change: &Change| {
        let cell = |name: &&'static str| match sides(change, name)
            .map(|value| value.map_or("none".into(), count))
        {
            [before, after] if before == after => before,
            [before, after] => format!("{before} → {after}"),
        };
        Vec::from_iter(
            [words::kernel(&change.name), change.target.clone()]
                .into_iter()
                .chain(names.iter().map(cell)),
        )
    };
    if !diff.kernels.is_empty() {
        let columns = Vec::from_iter(
            [Name("kernel"), Name("target")]
                .into_iter()
                .chain(names.iter().map(|name| Number(name))),
        );
        page.table(&columns, diff.kernels.iter().map(row));
    }
    for change in diff.kernels.iter().take(page.limit()).filter(|it| !it.new_advice.is_empty()) {
        page.heading(&format!("New in {}, {}", words::kernel(&change.name), change.target));
        change
            .new_advice
            .iter()
            .enumerate()
            .for_each(|(index, sentence)| page.item(index + 1, sentence));
    }
}
