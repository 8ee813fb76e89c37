//! Frames: how long they take, what holds them up, and why some stutter.

mod cut;
mod detail;
mod stutters;
pub(crate) mod work;

use std::cmp::Reverse;

use hetscope_trace::read::{Process, Trace};
use hetscope_trace::role::{Role, Stretch};
use rayon::prelude::*;

use self::cut::{Cut, Frame};
pub use self::detail::detail;
use crate::Filter;
use crate::report::{Bound, FrameRow, FramesReport, OtherFrames, Spread};
use crate::sites::Sites;
use crate::words::{amount, duration, file_name, percent};

const MAX_STUTTERS: usize = 1000;
const LEAST_IDLE_NS: u64 = 1_000_000;
/// Windows's own, which a capture of the whole system has.
const COMPOSITOR: &str = "dwm.exe";

pub fn has_frames(process: &Process) -> bool {
    process.definitions.functions.values().any(|it| it.role == Role::PRESENT)
}

fn identity(process: &Process) -> (u32, String) {
    let info = process.definitions.info.as_ref();
    info.map(|it| (it.pid, file_name(&String::from_utf8_lossy(&it.executable)).into()))
        .unwrap_or_default()
}

fn mean(values: impl ExactSizeIterator<Item = u64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.map(|it| it as f64).sum::<f64>() / count as f64)
}

fn sorted(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut all = Vec::from_iter(values);
    all.sort_unstable();
    all
}

/// By the nearest rank.
fn spread(sorted: &[u64]) -> Option<Spread> {
    let (mean_ns, at) = (mean(sorted.iter().copied())? as u64, |percent: usize| {
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    });
    Some(Spread {
        mean_ns,
        p50_ns: at(50),
        p90_ns: at(90),
        p95_ns: at(95),
        p99_ns: at(99),
        max_ns: at(100),
    })
}

/// Of the slowest frame in so many.
fn rate(sorted: &[u64], one_in: usize) -> Option<f64> {
    mean(sorted.iter().copied().rev().take(sorted.len().div_ceil(one_in)))
        .filter(|&ns| ns > 0.0)
        .map(|ns| 1e9 / ns)
}

fn row(frame: &Frame) -> FrameRow {
    let (all, cpu_ns) = (frame.duration(), frame.cpu_ns());
    let bound = match frame.gpu_ns {
        // Even one after the other they leave much of it idle, and more than it takes to hand work over.
        Some(gpu)
            if all.saturating_sub(cpu_ns).saturating_sub(gpu) > LEAST_IDLE_NS.max(all / 4) =>
        {
            Bound::Display
        }
        Some(gpu) if gpu > cpu_ns => Bound::Gpu,
        Some(_) => Bound::Cpu,
        None if cpu_ns >= frame.wait_ns().max(frame.display_ns()) => Bound::Cpu,
        None if frame.wait_ns() >= frame.display_ns() => Bound::Gpu,
        None => Bound::Display,
    };
    let [draws, state_changes, uploaded_bytes] = frame.counts;
    FrameRow {
        frame: frame.number,
        start_ns: frame.start,
        duration_ns: all,
        cpu_ns,
        gpu_ns: frame.gpu_ns,
        bound,
        draws,
        state_changes,
        uploaded_bytes,
        cause: None,
    }
}

pub fn stretch_name(kind: Stretch) -> &'static str {
    ["submit", "command_buffer", "label", "pass", "draw"].get(kind.0 as usize).unwrap_or(&"other")
}

fn sentences(report: &FramesReport) -> Vec<String> {
    let (Some(fps), Some(low), Some(time)) =
        (report.fps, report.low_1_percent_fps, report.frame_time)
    else {
        return Vec::new();
    };
    let bounds = [
        (report.cpu_bound, "are CPU-bound"),
        (report.gpu_bound, "are GPU-bound"),
        (report.display_bound, "wait for the display"),
    ];
    let (all, (most, how)) = (
        bounds.iter().map(|it| it.0).sum(),
        bounds.into_iter().max_by_key(|it| it.0).unwrap_or_default(),
    );
    let how = if report.gpu_time.is_none() && most == report.display_bound {
        "spend most of their time in the present"
    } else {
        how
    };
    let cpu = report.cpu_time.map(|it| format!(", with {} on the CPU", duration(it.p50_ns)));
    let gpu = report.gpu_time.map(|it| format!(" and {} on the GPU", duration(it.p50_ns)));
    vec![
        format!(
            "{} frames at {} fps, with a 1% low of {} fps.",
            report.count,
            amount(fps),
            amount(low)
        ),
        format!(
            "The median takes {}{}{}; {} {how}.",
            duration(time.p50_ns),
            cpu.unwrap_or_default(),
            gpu.unwrap_or_default(),
            percent(most, all)
        ),
    ]
}

/// The index of the process that is reported on, and its frames. Also gives the others'.
fn main_process(
    trace: &Trace,
    sites: &Sites,
    filter: &Filter,
) -> Option<(usize, Cut, Vec<OtherFrames>)> {
    let drawing = trace.processes.par_iter().enumerate().filter(|it| has_frames(it.1));
    let mut all: Vec<_> =
        drawing.map(|(index, process)| (index, Cut::read(process, sites, index, filter))).collect();
    all.retain(|it| !it.1.frames.is_empty());
    all.sort_by_key(|(index, cut)| {
        (identity(&trace.processes[*index]).1 == COMPOSITOR, Reverse(cut.frames.len()))
    });
    let mut all = all.into_iter();
    let (index, cut) = all.next()?;
    let other = |(index, cut): (usize, Cut)| {
        Some(identity(&trace.processes[index])).map(|(pid, program)| OtherFrames {
            pid,
            program,
            count: cut.frames.len() as u64,
        })
    };
    Some((index, cut, all.filter_map(other).collect()))
}

pub fn read(trace: &Trace, sites: &Sites, filter: &Filter) -> Option<FramesReport> {
    let (index, Cut { frames }, others) = main_process(trace, sites, filter)?;
    let mut rows = Vec::from_iter(frames.iter().map(row));
    // Keeping it takes many times as long as drawing it.
    let captured = trace
        .manifest
        .focus
        .capture_frame
        .filter(|&number| rows.iter().any(|it| it.frame == number));
    let whole =
        Vec::from_iter(frames.into_iter().filter(|it| it.is_whole && Some(it.number) != captured));
    let mut stutters = stutters::find(&whole, sites);
    for stutter in &stutters {
        let at = rows.partition_point(|it| it.start_ns < stutter.start_ns);
        rows.iter_mut()
            .skip(at)
            .find(|it| it.frame == stutter.frame)
            .into_iter()
            .for_each(|it| it.cause = Some(stutter.cause));
    }
    let stutter_count = stutters.len() as u64;
    stutters.sort_by_key(|it| Reverse(it.duration_ns - it.usual_ns));
    stutters.truncate(MAX_STUTTERS);
    let (times, (pid, program)) =
        (sorted(whole.iter().map(Frame::duration)), identity(&trace.processes[index]));
    let bound = |wanted| whole.iter().filter(|it| row(it).bound == wanted).count() as u64;
    let [draws, state_changes, uploaded_bytes] = [0, 1, 2].map(|at| {
        mean(whole.iter().map(|it| it.counts[at]))
            .filter(|_| trace.manifest.imported_from.is_none())
    });
    let report = FramesReport {
        pid,
        program,
        count: rows.len() as u64,
        sentences: Vec::new(),
        fps: rate(&times, 1),
        low_1_percent_fps: rate(&times, 100),
        low_01_percent_fps: rate(&times, 1000),
        frame_time: spread(&times),
        cpu_time: spread(&sorted(whole.iter().map(Frame::cpu_ns))),
        gpu_time: spread(&sorted(whole.iter().filter_map(|it| it.gpu_ns))),
        cpu_bound: bound(Bound::Cpu),
        gpu_bound: bound(Bound::Gpu),
        display_bound: bound(Bound::Display),
        draws,
        state_changes,
        uploaded_bytes,
        stutter_count,
        stutters,
        captured,
        others,
        rows,
    };
    Some(FramesReport { sentences: sentences(&report), ..report })
}

/// What the user has asked for and has not got.
pub(crate) fn caution(trace: &Trace, frames: Option<&FramesReport>) -> Option<String> {
    let wanted = trace
        .manifest
        .focus
        .capture_frame
        .filter(|_| frames.is_none_or(|it| it.captured.is_none()))?;
    let rows = frames.map_or(&[][..], |it| &it.rows);
    let why = match (rows.first(), rows.last()) {
        (Some(first), _) if first.frame > wanted => {
            format!("recording began with frame {}", first.frame)
        }
        (_, Some(last)) if last.frame > wanted => "recording was paused".into(),
        (_, Some(last)) => format!("the last that was recorded is {}", last.frame),
        _ => "no frame was recorded".into(),
    };
    Some(format!("frame {wanted} was not captured: {why}"))
}
