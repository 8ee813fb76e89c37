//! Shares a device's energy, from its sensors' readings, among the kernels that run.

use std::collections::BTreeMap;
use std::ops::Range;

use hetscope_trace::definition::{Device, SeriesId, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::read::{Process, Trace};

use super::sums::WorkKey;
use crate::points;

/// From `time` on, with the joules before it.
#[derive(Clone, Copy)]
struct Level {
    time: u64,
    watts: f64,
    joules: f64,
}

impl Level {
    fn joules_at(&self, time: u64) -> f64 {
        self.joules + self.watts * time.saturating_sub(self.time) as f64 / 1e9
    }
}

#[derive(Default)]
pub struct Meter {
    /// One for each sensor.
    curves: Vec<Vec<Level>>,
    now: u64,
    /// What a kernel would have got by now, had it always run.
    share: f64,
    /// By their ends and numbers, each with the share at its start.
    running: BTreeMap<(u64, u64), (WorkKey, f64)>,
    count: u64,
    sums: BTreeMap<WorkKey, f64>,
}

impl Meter {
    pub fn of(trace: &Trace, process: &Process, device: Option<&Device>) -> Option<Meter> {
        let bus = &device.filter(|device| !device.bus.is_empty())?.bus;
        let mut curves = Vec::new();
        for monitor in trace.monitors.iter().filter(|monitor| monitor.host() == process.host()) {
            let definitions = &monitor.definitions;
            let meters = definitions.meters.values().filter(|it| it.bus.eq_ignore_ascii_case(bus));
            let mut own: BTreeMap<SeriesId, Vec<Level>> =
                meters.map(|it| (it.series, Vec::new())).collect();
            let is_wanted =
                |id| definitions.tracks.get(&id).is_some_and(|it| it.kind == TrackKind::Other);
            points::visit(monitor, is_wanted, &(0..u64::MAX), |time, point| {
                if let Point::Counter { series, value } = point
                    && let Some(curve) = own.get_mut(&series)
                {
                    let joules = curve.last().map_or(0.0, |last| last.joules_at(time));
                    curve.push(Level {
                        time,
                        watts: if value.is_finite() { value } else { 0.0 },
                        joules,
                    });
                }
            });
            curves.extend(own.into_values().filter(|curve| !curve.is_empty()));
        }
        (!curves.is_empty()).then_some(Meter { curves, ..Meter::default() })
    }

    fn joules(&self, start: u64, end: u64) -> f64 {
        let until = |curve: &[Level], time| {
            let before = &curve[..curve.partition_point(|level| level.time <= time)];
            before.last().map_or(0.0, |level| level.joules_at(time))
        };
        self.curves.iter().map(|curve| until(curve, end.max(start)) - until(curve, start)).sum()
    }

    fn go_on(&mut self, time: u64) {
        while let Some((&(end, number), &(key, before))) = self.running.first_key_value() {
            self.share += self.joules(self.now, end.min(time)) / self.running.len() as f64;
            self.now = self.now.max(end.min(time));
            if end > time {
                break;
            }
            self.running.remove(&(end, number));
            *self.sums.entry(key).or_default() += self.share - before;
        }
        self.now = self.now.max(time);
    }

    /// Kernels come in the order of their starts.
    pub fn add(&mut self, key: WorkKey, time: &Range<u64>) {
        self.go_on(time.start);
        self.count += 1;
        self.running.insert((time.end, self.count), (key, self.share));
    }

    pub fn finish(mut self) -> BTreeMap<WorkKey, f64> {
        self.go_on(u64::MAX);
        self.sums
    }
}
