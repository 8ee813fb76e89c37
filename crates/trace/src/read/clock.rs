//! Maps each process's ticks to the trace's nanoseconds, which count from the first start.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::Process;
use crate::definition::{ClockPoint, Ending};
use crate::layout::on_steady_clock;

const SCALE_BITS: u32 = 40;

/// A straight line: the steady clock that calibrates ticks is never slewed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClockMap {
    origin_ticks: u64,
    origin_ns: u64,
    /// Nanoseconds per tick, in fixed point.
    scale: u64,
}

impl Default for ClockMap {
    fn default() -> ClockMap {
        ClockMap { origin_ticks: 0, origin_ns: 0, scale: 1 << SCALE_BITS }
    }
}

impl ClockMap {
    #[inline(always)]
    pub fn time(&self, ticks: u64) -> u64 {
        self.origin_ns.wrapping_add(self.duration(ticks.saturating_sub(self.origin_ticks)))
    }

    #[inline(always)]
    pub fn duration(&self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.scale)) >> SCALE_BITS) as u64
    }
}

impl Process {
    /// Moves each of its times `t` to `t + offset_ns + drift * t`.
    pub fn correct_clock(&mut self, offset_ns: f64, drift: f64) {
        let moved =
            |time: u64| time.saturating_add_signed((offset_ns + drift * time as f64) as i64);
        self.clock.origin_ns = moved(self.clock.origin_ns);
        self.clock.scale = (self.clock.scale as f64 * (1.0 + drift)) as u64;
        (self.start, self.end) = (moved(self.start), moved(self.end));
    }
}

/// What the processes that share clocks know of them together.
#[derive(Default)]
struct Domain {
    /// The earliest and the latest calibration.
    span: Option<(ClockPoint, ClockPoint)>,
    first_ticks: Option<u64>,
    unix_offset_ns: Option<i64>,
}

impl Domain {
    fn scale(&self) -> u64 {
        match self.span {
            Some((first, last)) if last.ticks > first.ticks && last.ns > first.ns => {
                let ns = u128::from(last.ns - first.ns) << SCALE_BITS;
                (ns / u128::from(last.ticks - first.ticks)) as u64
            }
            _ => ClockMap::default().scale,
        }
    }

    fn first_unix_ns(&self) -> Option<i128> {
        let ((point, _), ticks) = (self.span?, self.first_ticks?);
        let clock = ClockMap { scale: self.scale(), ..ClockMap::default() };
        let before = clock.duration(point.ticks.saturating_sub(ticks));
        Some(i128::from(point.ns) - i128::from(before) + i128::from(self.unix_offset_ns?))
    }
}

fn first_ticks(process: &Process) -> Option<u64> {
    let chunks = process.tracks.iter().filter_map(|track| track.chunks.first());
    let started = process.definitions.info.as_ref().map(|info| info.started);
    started.or_else(|| chunks.map(|chunk| chunk.contents.start).min())
}

/// A monitor's ticks are the steady clock's nanoseconds. It lasts from its first event to its last,
/// so that it does not lengthen a run by the launcher's start.
fn monitor_span(monitor: &Process) -> Option<(u64, u64)> {
    let chunks = || monitor.tracks.iter().flat_map(|track| &track.chunks).map(|c| c.contents);
    chunks().map(|chunk| chunk.start).min().zip(chunks().map(|chunk| chunk.end).max())
}

/// Sets every process's clock, start and end. Hosts are placed by their calendar clocks.
pub(super) fn align(processes: &mut [Process], monitors: &mut [Process]) {
    let key = |process: &Process| process.definitions.info.as_ref().map(|info| info.clock_domain);
    let mut domains: BTreeMap<Option<u64>, Domain> = BTreeMap::new();
    for process in processes.iter() {
        let domain = domains.entry(key(process)).or_default();
        for &point in &process.definitions.clock {
            let (first, last) = domain.span.unwrap_or((point, point));
            domain.span = Some((first.min(point), last.max(point)));
        }
        domain.first_ticks = domain.first_ticks.into_iter().chain(first_ticks(process)).min();
        let info = process.definitions.info.as_ref();
        domain.unix_offset_ns = domain.unix_offset_ns.or(info.map(|info| info.unix_offset_ns));
    }
    // The calendar drifts, so a monitor takes the offset that its host's processes have.
    let monitor_start = |monitor: &Process| {
        let (info, (first, _)) = monitor.definitions.info.as_ref().zip(monitor_span(monitor))?;
        let beside = on_steady_clock(info.clock_domain);
        let shared = beside.iter().find_map(|&key| domains.get(&Some(key))?.unix_offset_ns);
        Some(i128::from(first) + i128::from(shared.unwrap_or(info.unix_offset_ns)))
    };
    let starts = domains.values().filter_map(Domain::first_unix_ns);
    let origin = starts.chain(monitors.iter().filter_map(monitor_start)).min().unwrap_or(0);
    let since_origin = |unix_ns: i128| u64::try_from(unix_ns - origin).unwrap_or(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128;

    for monitor in monitors {
        let (first, last) = monitor_span(monitor).unwrap_or_default();
        monitor.start = monitor_start(monitor).map_or(0, since_origin);
        monitor.clock =
            ClockMap { origin_ticks: first, origin_ns: monitor.start, ..ClockMap::default() };
        monitor.end = monitor.clock.time(last).max(monitor.start);
    }
    for process in processes {
        let domain = &domains[&key(process)];
        let clock = ClockMap {
            origin_ticks: domain.first_ticks.unwrap_or(0),
            origin_ns: domain.first_unix_ns().map_or(0, since_origin),
            scale: domain.scale(),
        };
        let end = process.definitions.end;
        let stated_end = match end.ending {
            _ if domain.first_unix_ns().is_none() => 0,
            Ending::Exited | Ending::Replaced => clock.time(end.ticks),
            Ending::Killed => since_origin(end.seen_unix_ns.into()),
            Ending::Running => since_origin(now),
        };
        let chunks = process.tracks.iter().filter_map(|track| track.chunks.last());
        let last_event = chunks.map(|chunk| clock.time(chunk.contents.end)).max().unwrap_or(0);
        process.clock = clock;
        process.start = clock.time(first_ticks(process).unwrap_or(0));
        process.end = stated_end.max(last_event).max(process.start);
    }
}
