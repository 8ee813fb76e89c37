//! The parts of results that pages show. Lists that grow with a job are cut to their largest rows.

use hetscope_analysis::excerpt::{Excerpt, Frame};
use hetscope_analysis::report::{
    CpuFunction, CpuLine, CpuThread, DeadlockLink, DeviceLossRow, DeviceRow, Efficiency, EnergyRow,
    FailedCallRow, Finding, FunctionRow, KernelRow, LeakRow, PathSite, Report, RunState, SensorRow,
    SiteRow, StuckGroup, TransferRow, WaitRow,
};
use hetscope_analysis::words;
use serde::Serialize;

const MAX_WAITS: usize = 200;
const MAX_GROUPS: usize = 50;
const MAX_ROWS: usize = 5000;
const MAX_SAMPLED_ROWS: usize = 2000;

fn first<T>(rows: &[T], most: usize) -> &[T] {
    &rows[..rows.len().min(most)]
}

#[derive(Serialize)]
pub struct Answers<'a> {
    state: RunState,
    exit_code: Option<i32>,
    signal: Option<i32>,
    calls: u64,
    verdict: &'a Option<String>,
    /// What there is to say of its frames, and of the worst stutters.
    frames: Vec<&'a str>,
    findings: &'a [Finding],
    efficiency: Option<Efficiency>,
    waits: &'a [WaitRow],
    path_ns: u64,
    path: &'a [PathSite],
    stuck: &'a [StuckGroup],
    deadlock: &'a [DeadlockLink],
    warnings: &'a [String],
}

pub fn of(report: &Report) -> Answers<'_> {
    let (path, stuck) = (report.critical_path.as_ref(), report.stuck.as_ref());
    Answers {
        state: report.state,
        exit_code: report.exit_code,
        signal: report.signal,
        calls: report.calls,
        verdict: &report.verdict,
        frames: report
            .frames
            .iter()
            .flat_map(|it| {
                it.sentences.iter().chain(it.stutters.iter().take(3).map(|it| &it.sentence))
            })
            .map(String::as_str)
            .collect(),
        findings: &report.findings,
        efficiency: report.efficiency,
        waits: first(&report.waits, MAX_WAITS),
        path_ns: path.map_or(0, |path| path.length_ns),
        path: path.map_or(&[], |path| first(&path.sites, MAX_GROUPS)),
        stuck: stuck.map_or(&[], |stuck| first(&stuck.groups, MAX_GROUPS)),
        deadlock: stuck.map_or(&[], |stuck| first(&stuck.deadlock, MAX_GROUPS)),
        warnings: first(&report.warnings, MAX_GROUPS),
    }
}

#[derive(Serialize)]
pub struct Profile<'a> {
    functions: &'a [FunctionRow],
    kernels: &'a [FunctionRow],
    sites: &'a [SiteRow],
    /// The smallest rows of all three that are not listed.
    left_out: usize,
}

pub fn profile(excerpt: &Excerpt) -> Profile<'_> {
    let Excerpt { functions, kernels, sites, .. } = excerpt;
    let lengths = [functions.len(), kernels.len(), sites.len()];
    Profile {
        functions: first(functions, MAX_ROWS),
        kernels: first(kernels, MAX_ROWS),
        sites: first(sites, MAX_ROWS),
        left_out: lengths.iter().map(|length| length.saturating_sub(MAX_ROWS)).sum(),
    }
}

#[derive(Serialize)]
pub struct Flames<'a> {
    callers_first: &'a [Frame],
    callees_first: &'a [Frame],
    /// The same two, of CPU samples.
    sampled: &'a [Vec<Frame>; 2],
}

pub fn flames(excerpt: &Excerpt) -> Flames<'_> {
    let Excerpt { callers_first, callees_first, cpu_flames: sampled, .. } = excerpt;
    Flames { callers_first, callees_first, sampled }
}

#[derive(Serialize)]
pub struct Cpu<'a> {
    rate_hz: u32,
    has_kernel: bool,
    total_ns: u64,
    functions: &'a [CpuFunction],
    lines: &'a [CpuLine],
    threads: &'a [CpuThread],
}

pub fn cpu(excerpt: &Excerpt) -> Option<Cpu<'_>> {
    excerpt.cpu.as_ref().map(|cpu| Cpu {
        rate_hz: cpu.rate_hz,
        has_kernel: cpu.has_kernel,
        total_ns: cpu.total_ns,
        functions: first(&cpu.functions, MAX_SAMPLED_ROWS),
        lines: first(&cpu.lines, MAX_SAMPLED_ROWS),
        threads: first(&cpu.threads, MAX_SAMPLED_ROWS),
    })
}

#[derive(Serialize)]
pub struct Power<'a> {
    /// Whole, since the page adds them up.
    energy: &'a [EnergyRow],
    sensors: &'a [SensorRow],
}

pub fn power(excerpt: &Excerpt) -> Power<'_> {
    Power { energy: &excerpt.energy, sensors: first(&excerpt.sensors, MAX_ROWS) }
}

#[derive(Serialize)]
pub struct Devices<'a> {
    devices: Vec<TitledDevice<'a>>,
    losses: Vec<DeviceLossRow>,
    kernels: Vec<KernelRow>,
    transfers: &'a [TransferRow],
    failures: &'a [FailedCallRow],
    leaks: &'a [LeakRow],
}

#[derive(Serialize)]
struct TitledDevice<'a> {
    title: String,
    #[serde(flatten)]
    row: &'a DeviceRow,
}

/// Kernels go by their short names, as in the layout.
pub fn devices(report: &Report) -> Devices<'_> {
    let titled = |row| TitledDevice { title: words::device(row), row };
    let loss = |row: &DeviceLossRow| DeviceLossRow {
        name: words::kernel(&row.name),
        during: row.during.as_deref().map(words::kernel),
        ..row.clone()
    };
    let kernel = |row: &KernelRow| KernelRow { name: words::kernel(&row.name), ..row.clone() };
    Devices {
        devices: first(&report.devices, MAX_GROUPS).iter().map(titled).collect(),
        losses: first(&report.device_losses, MAX_WAITS).iter().map(loss).collect(),
        kernels: first(&report.kernels, MAX_SAMPLED_ROWS).iter().map(kernel).collect(),
        transfers: first(&report.transfers, MAX_WAITS),
        failures: first(&report.failed_calls, MAX_WAITS),
        leaks: first(&report.leaked_objects, MAX_WAITS),
    }
}

pub fn diff(before: &Report, after: &Report) -> hetscope_analysis::diff::Diff {
    let mut diff =
        hetscope_analysis::diff::compare(std::slice::from_ref(before), std::slice::from_ref(after));
    for rows in [&mut diff.functions, &mut diff.sites, &mut diff.kernels, &mut diff.cpu] {
        rows.truncate(MAX_WAITS);
    }
    diff
}
