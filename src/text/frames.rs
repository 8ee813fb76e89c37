//! Frames: their figures, their list, and one in full.

use hetscope_analysis::report::{
    Bound, FrameCall, FrameDetail, FrameRow, FramesReport, GpuWorkRow, Spread,
};
use hetscope_analysis::words::{amount, bytes, duration, percent};

use super::page::Column::{Extra, Name, Number};
use super::page::Page;
use super::{command_line, count, counted, place};

fn bound(row: &FrameRow) -> &'static str {
    match row.bound {
        Bound::Cpu => "CPU",
        Bound::Gpu => "GPU",
        Bound::Display => "display",
    }
}

/// With at most so many stutters.
pub fn verdict(page: &mut Page, frames: &FramesReport, most: usize) {
    if frames.sentences.is_empty() {
        return page.remark(&format!(
            "{}, which is too few for a rate.",
            counted(frames.count as usize, "frame", "frames")
        ));
    }
    page.remark(&frames.sentences.join(" "));
    (1..).zip(&frames.stutters).take(most).for_each(|(number, it)| page.item(number, &it.sentence));
    if let more @ 1.. = frames.stutter_count - most.min(frames.stutters.len()) as u64 {
        page.remark(&format!(
            "and {}",
            counted(more as usize, "smaller stutter", "smaller stutters")
        ));
    }
}

pub fn overview(page: &mut Page, frames: &FramesReport) {
    page.heading(&format!("Frames of {}", frames.program));
    verdict(page, frames, page.limit());
    let spreads =
        [("frame", frames.frame_time), ("CPU", frames.cpu_time), ("GPU", frames.gpu_time)];
    let row = |(name, it): (&str, Option<Spread>)| {
        let times =
            it.map(|it| [it.mean_ns, it.p50_ns, it.p90_ns, it.p95_ns, it.p99_ns, it.max_ns])?;
        Some([name.into()].into_iter().chain(times.map(duration)).collect())
    };
    if frames.frame_time.is_some() {
        page.heading("Frame times, without the first frame's");
        page.whole_table(
            &[
                Name(""),
                Extra("mean"),
                Number("median"),
                Extra("90%"),
                Number("95%"),
                Number("99%"),
                Number("longest"),
            ],
            spreads.into_iter().filter_map(row),
        );
        let (all, share) = (frames.cpu_bound + frames.gpu_bound + frames.display_bound, percent);
        page.remark(&format!(
            "Bound by the CPU: {}, the GPU: {}, the display: {}.",
            share(frames.cpu_bound, all),
            share(frames.gpu_bound, all),
            share(frames.display_bound, all)
        ));
    }
    if let (Some(draws), Some(changes), Some(uploaded)) =
        (frames.draws, frames.state_changes, frames.uploaded_bytes)
    {
        page.remark(&format!(
            "Per frame: {} draws, {} changes of state, {} uploaded.",
            amount(draws),
            amount(changes),
            bytes(uploaded as u64)
        ));
    }
    if !frames.others.is_empty() {
        let others = Vec::from_iter(
            frames
                .others
                .iter()
                .take(page.limit())
                .map(|it| format!("{} (pid {}, {})", it.program, it.pid, count(it.count))),
        );
        page.remark(&format!(
            "Others have frames too, which --thread chooses: {}.",
            others.join(", ")
        ));
    }
}

pub fn work(page: &mut Page, rows: &[GpuWorkRow]) {
    if !rows.is_empty() {
        page.heading("Work on the GPU, each with what is within it");
        let rows = rows.iter().map(|it| {
            vec![
                it.name.clone(),
                place(&it.location),
                count(it.count),
                duration(it.total_ns),
                duration(it.total_ns / it.count.max(1)),
                duration(it.max_ns),
            ]
        });
        page.table(
            &[
                Name("work"),
                Name("site"),
                Number("count"),
                Number("total"),
                Number("mean"),
                Extra("longest"),
            ],
            rows,
        );
    }
}

pub fn list(page: &mut Page, rows: &[FrameRow]) {
    let row = |it: &FrameRow| {
        let cause = it
            .cause
            .and_then(|it| serde_json::to_value(it).ok())
            .and_then(|it| Some(it.as_str()?.replace('_', " ")));
        let times = [it.start_ns, it.duration_ns, it.cpu_ns]
            .map(duration)
            .into_iter()
            .chain([it.gpu_ns.map_or("-".into(), duration)]);
        let counts = [count(it.draws), count(it.state_changes), bytes(it.uploaded_bytes)];
        [it.frame.to_string()]
            .into_iter()
            .chain(times)
            .chain([bound(it).into()])
            .chain(counts)
            .chain([cause.unwrap_or_default()])
            .collect()
    };
    let columns = [
        Number("frame"),
        Extra("start"),
        Number("time"),
        Number("CPU"),
        Number("GPU"),
        Name("bound"),
        Number("draws"),
        Extra("state"),
        Extra("uploaded"),
        Name("stutter"),
    ];
    page.whole_table(&columns, rows.iter().map(row));
}

/// Arguments are never cut, so this is no table.
fn tree(page: &mut Page, calls: &[FrameCall], start_ns: u64, noun: &str) {
    for own in calls.chunk_by(|a, b| a.thread == b.thread) {
        page.heading(&format!("{noun} {}", own[0].thread));
        let lines = own.iter().flat_map(|it| {
            let (indent, times) = (
                "  ".repeat(it.depth.min(32) as usize),
                if it.count > 1 { format!(" ×{}", it.count) } else { String::new() },
            );
            let (start, arguments) = (
                duration(it.start_ns.saturating_sub(start_ns)),
                it.arguments.as_deref().unwrap_or_default(),
            );
            let line = format!(
                "{start:>9} {:>9}  {indent}{}{arguments}{times}  {}",
                duration(it.duration_ns),
                it.name,
                place(&it.location)
            );
            [line.trim_end().to_owned()]
                .into_iter()
                .chain(it.commands.iter().map(move |it| format!("{:21}{indent}  · {it}", "")))
        });
        page.code([format!("{:>9} {:>9}", "start", "time")].into_iter().chain(lines));
    }
}

pub fn one(page: &mut Page, frame: &FrameDetail, trace: &str) {
    let (row, gpu) =
        (&frame.row, frame.row.gpu_ns.map(|it| format!(" and {} on the GPU", duration(it))));
    page.sentence(&format!(
        "Frame {} takes {}, with {} on the CPU{}, and is bound by the {}. It has {} and {}, and uploads {}.",
        row.frame,
        duration(row.duration_ns),
        duration(row.cpu_ns),
        gpu.unwrap_or_default(),
        bound(row),
        counted(row.draws as usize, "draw", "draws"),
        counted(row.state_changes as usize, "change of state", "changes of state"),
        bytes(row.uploaded_bytes),
    ));
    frame.image.iter().for_each(|it| page.command("Its image: ", it));
    if !frame.shaders.is_empty() {
        page.command(
            &format!("For its {}: ", counted(frame.shaders.len(), "shader", "shaders")),
            &command_line(["hetscope", "kernel", trace]),
        );
    }
    tree(page, &frame.calls, row.start_ns, "Thread");
    tree(page, &frame.gpu_work, row.start_ns, "GPU queue");
    if frame.left_out > 0 {
        page.remark(&format!("and {} more", count(frame.left_out)));
    }
}
