//! Joules and other sums from sensors' readings.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hetscope_trace::Warning;
use hetscope_trace::definition::{Series, SeriesId, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::read::{Process, Trace};

use crate::report::{EnergyRow, SensorRow};
use crate::{Filter, points};

const WATTS: &str = "W";
/// A counter moves in steps, so a mean over a shorter time is no true peak.
const SHORTEST_PEAK_NS: u64 = 50_000_000;
/// Readings are far closer together than this.
const NEAR_NS: u64 = 10_000_000_000;
/// No machine's sensors nest deeper.
const MAX_DEPTH: usize = 8;
/// No sensor reads more, and sums of such values stay finite.
const MAX_VALUE: f64 = 1e30;

#[derive(Default)]
struct Sums<'a> {
    whole: Option<&'a str>,
    /// In the sensor's unit times seconds.
    integral: f64,
    known_ns: u64,
    /// From its first reading to its last.
    time: Option<(u64, u64)>,
    /// Over all readings, and over those that lasted.
    extremes: [Option<(f64, f64)>; 2],
}

impl Sums<'_> {
    fn add(&mut self, value: f64, held: Range<u64>, window: &Range<u64>) {
        let (start, end) = (held.start.max(window.start), held.end.min(window.end));
        if !(-MAX_VALUE..=MAX_VALUE).contains(&value) || start >= end {
            return;
        }
        self.integral += value * (end - start) as f64 / 1e9;
        self.known_ns = self.known_ns.saturating_add(end - start);
        self.time = Some(self.time.map_or((start, end), |(a, b)| (a.min(start), b.max(end))));
        let has_lasted = held.end - held.start >= SHORTEST_PEAK_NS;
        for seen in &mut self.extremes[..=usize::from(has_lasted)] {
            *seen =
                Some(seen.map_or((value, value), |(low, high)| (low.min(value), high.max(value))));
        }
    }
}

/// One host's sensors, by their names and units, in the order in which they were found.
#[derive(Default)]
struct Host<'a> {
    order: Vec<(&'a str, &'a str)>,
    sums: BTreeMap<(&'a str, &'a str), Sums<'a>>,
}

#[derive(Default)]
pub struct Energy {
    pub rows: Vec<EnergyRow>,
    pub sensors: Vec<SensorRow>,
    pub damage: Vec<Warning>,
}

impl<'a> Host<'a> {
    fn read(&mut self, monitor: &'a Process, window: &Range<u64>) -> Vec<Warning> {
        let definitions = &monitor.definitions;
        let key = |series: &'a Series| (&*series.name, &*series.unit);
        for (id, series) in &definitions.series {
            let whole = definitions.wholes.get(id).and_then(|whole| definitions.series.get(whole));
            self.sums.entry(key(series)).or_insert_with(|| {
                self.order.push(key(series));
                Sums { whole: whole.map(|whole| &*whole.name), ..Sums::default() }
            });
        }
        let mut last: BTreeMap<SeriesId, (u64, f64)> = BTreeMap::new();
        let is_wanted =
            |id| definitions.tracks.get(&id).is_some_and(|it| it.kind == TrackKind::Other);
        // The readings that hold at the window's ends are in chunks before and after it.
        let near = window.start.saturating_sub(NEAR_NS)..window.end.saturating_add(NEAR_NS);
        points::visit(monitor, is_wanted, &near, |time, point| {
            if let Point::Counter { series: id, value } = point
                && let Some((since, value)) = last.insert(id, (time, value))
                && let Some(sums) =
                    definitions.series.get(&id).and_then(|it| self.sums.get_mut(&key(it)))
            {
                sums.add(value, since..time, window);
            }
        })
    }

    fn mean(&self, key: (&str, &str)) -> Option<f64> {
        let sums = self.sums.get(&key)?;
        let (first, last) = sums.time?;
        // The energy of a gap comes with the next reading.
        Some(sums.integral * 1e9 / if key.1 == WATTS { last - first } else { sums.known_ns } as f64)
    }

    /// The nearest sensor that holds this one and has readings.
    fn whole(&self, name: &'a str) -> Option<&'a str> {
        let wholes =
            std::iter::successors(Some(name), |&name| self.sums.get(&(name, WATTS))?.whole);
        wholes.skip(1).take(MAX_DEPTH).find(|&name| self.mean((name, WATTS)).is_some())
    }

    fn rows(
        &self,
        host: &str,
        parts: &BTreeMap<Option<&str>, Vec<&'a str>>,
        whole: Option<&str>,
        depth: usize,
    ) -> Vec<EnergyRow> {
        let row = |&name: &&'a str| {
            Some(EnergyRow {
                host: host.into(),
                sensor: name.into(),
                joules: self.sums.get(&(name, WATTS))?.integral,
                mean_watts: self.mean((name, WATTS))?,
                parts: self.rows(host, parts, Some(name), depth + 1),
            })
        };
        parts
            .get(&whole)
            .filter(|_| depth <= MAX_DEPTH)
            .into_iter()
            .flatten()
            .filter_map(row)
            .collect()
    }

    fn add_to(&self, energy: &mut Energy, host: &str) {
        let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(name, unit) in &self.order {
            let [any, lasting] = self.sums[&(name, unit)].extremes;
            if let Some(((min, max), mean)) = lasting.or(any).zip(self.mean((name, unit))) {
                let (host, name, unit) = (host.into(), name.into(), unit.into());
                energy.sensors.push(SensorRow { host, name, unit, mean, min, max });
            }
            if unit == WATTS {
                parts.entry(self.whole(name)).or_default().push(name);
            }
        }
        energy.rows.extend(self.rows(host, &parts, None, 0));
    }
}

/// A filter of ranks chooses their hosts.
pub fn read(trace: &Trace, filter: &Filter) -> Energy {
    let has_rank = |process: &&Process| filter.has_rank(process.definitions.rank.map(|it| it.rank));
    let chosen: BTreeSet<_> = trace.processes.iter().filter(has_rank).map(Process::host).collect();
    let (mut hosts, mut energy) = (BTreeMap::<_, Host>::new(), Energy::default());
    for monitor in
        trace.monitors.iter().filter(|it| filter.ranks.is_empty() || chosen.contains(it.host()))
    {
        energy
            .damage
            .extend(hosts.entry(monitor.host()).or_default().read(monitor, &filter.time()));
    }
    for (name, host) in hosts {
        host.add_to(&mut energy, &String::from_utf8_lossy(name));
    }
    energy
}
