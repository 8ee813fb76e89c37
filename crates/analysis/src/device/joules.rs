//! A device's energy over any stretch of time, from its sensors' readings.

use std::collections::BTreeMap;

use hetscope_trace::definition::{Device, SeriesId, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::read::{Process, Trace};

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

/// One curve for each sensor.
pub struct Meter(Vec<Vec<Level>>);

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
        (!curves.is_empty()).then_some(Meter(curves))
    }

    pub fn joules(&self, start: u64, end: u64) -> f64 {
        let until = |curve: &[Level], time| {
            let before = &curve[..curve.partition_point(|level| level.time <= time)];
            before.last().map_or(0.0, |level| level.joules_at(time))
        };
        self.0.iter().map(|curve| until(curve, end.max(start)) - until(curve, start)).sum()
    }
}
