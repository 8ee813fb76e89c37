//! What changed between two runs, or two sets of runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::report::{FramesReport, Location, Report};
use crate::sites::bare_name;
use crate::words::file_name;

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub duration: Change,
    /// By self time, summed over processes; the largest changes first.
    pub functions: Vec<Row>,
    pub sites: Vec<Row>,
    pub kernels: Vec<Row>,
    /// By sampled self time, if every run has samples. They have no calls.
    pub cpu: Vec<Row>,
    /// Absent unless every run has some.
    pub frames: Option<FrameChanges>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FrameChanges {
    pub mean: Change,
    pub p50: Change,
    pub p95: Change,
    pub p99: Change,
    /// The mean of the slowest hundredth.
    pub slowest: Change,
    /// Their medians.
    pub cpu: Option<Change>,
    pub gpu: Option<Change>,
    pub before_stutters: f64,
    pub after_stutters: f64,
}

/// Means over each side's runs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub before_ns: u64,
    pub after_ns: u64,
    pub change_ns: i64,
    /// Half the change's 95% confidence interval, by Welch's test. It takes two runs a side.
    pub noise_ns: Option<u64>,
    pub within_noise: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    /// For a site: where it is in the later runs, if they have it.
    #[serde(flatten)]
    pub location: Option<Location>,
    pub before_calls: u64,
    pub after_calls: u64,
    #[serde(flatten)]
    pub change: Change,
}

impl Change {
    /// As a part of the time before.
    pub fn relative(&self) -> f64 {
        self.change_ns as f64 / self.before_ns.max(1) as f64
    }

    fn between(before: &[f64], after: &[f64]) -> Change {
        let (before_mean, after_mean) = (mean(before), mean(after));
        // The variance of a side's mean.
        let spread = |values: &[f64], mean: f64| {
            let count = values.len() as f64;
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count
        };
        let noise = (before.len() > 1 && after.len() > 1).then(|| {
            let (a, b) = (spread(before, before_mean), spread(after, after_mean));
            let freedom = (a + b).powi(2)
                / (a * a / (before.len() - 1) as f64 + b * b / (after.len() - 1) as f64);
            student_t(freedom) * (a + b).sqrt()
        });
        Change {
            before_ns: before_mean as u64,
            after_ns: after_mean as u64,
            change_ns: (after_mean - before_mean) as i64,
            noise_ns: noise.map(|noise| noise as u64),
            within_noise: noise.map(|noise| (after_mean - before_mean).abs() <= noise),
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The 97.5th percentile of Student's t, with the degrees of freedom rounded down.
fn student_t(freedom: f64) -> f64 {
    const FEW: [f64; 9] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
    FEW.get((freedom as usize).saturating_sub(1)).copied().unwrap_or(1.96 + 2.6 / freedom)
}

/// A row's name, place, calls and time in one run.
type Entry<'a> = (&'a str, Option<&'a Location>, u64, u64);

fn rows<'a, K: Ord>(
    runs: &[&'a Report],
    before: usize,
    entries: impl Fn(usize, &'a Report) -> Vec<(K, Entry<'a>)>,
) -> Vec<Row> {
    let mut table = BTreeMap::new();
    for (run, &report) in runs.iter().enumerate() {
        for (key, (name, location, calls, ns)) in entries(run, report) {
            let (label, values) = table.entry(key).or_insert_with(|| {
                ((name, location), [vec![0.0; runs.len()], vec![0.0; runs.len()]])
            });
            *label = (name, location);
            values[0][run] += calls as f64;
            values[1][run] += ns as f64;
        }
    }
    let row =
        |((name, location), [calls, times]): ((&str, Option<&Location>), [Vec<f64>; 2])| Row {
            name: name.into(),
            location: location.cloned(),
            before_calls: mean(&calls[..before]).round() as u64,
            after_calls: mean(&calls[before..]).round() as u64,
            change: Change::between(&times[..before], &times[before..]),
        };
    let mut rows: Vec<_> = table.into_values().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.change.change_ns.unsigned_abs()));
    rows
}

/// What stays the same about a site when its file is edited or moved: all but the line.
fn family<'a>(
    name: &'a str,
    location: &'a Location,
) -> (&'a str, Option<&'a str>, Option<&'a str>) {
    let place = location.file.as_deref().map(file_name).or(location.site.as_deref());
    (name, place, location.caller.as_deref().map(bare_name))
}

fn frame_changes(before: &[Report], after: &[Report]) -> Option<FrameChanges> {
    let values = |side: &[Report], value: fn(&FramesReport) -> Option<f64>| {
        side.iter().map(|it| value(it.frames.as_ref()?)).collect::<Option<Vec<_>>>()
    };
    let change = |value| Some(Change::between(&values(before, value)?, &values(after, value)?));
    let stutters = |side| Some(mean(&values(side, |it| Some(it.stutter_count as f64))?));
    Some(FrameChanges {
        mean: change(|it| Some(it.frame_time?.mean_ns as f64))?,
        p50: change(|it| Some(it.frame_time?.p50_ns as f64))?,
        p95: change(|it| Some(it.frame_time?.p95_ns as f64))?,
        p99: change(|it| Some(it.frame_time?.p99_ns as f64))?,
        slowest: change(|it| Some(1e9 / it.low_1_percent_fps?))?,
        cpu: change(|it| Some(it.cpu_time?.p50_ns as f64)),
        gpu: change(|it| Some(it.gpu_time?.p50_ns as f64)),
        before_stutters: stutters(before)?,
        after_stutters: stutters(after)?,
    })
}

pub fn compare(before: &[Report], after: &[Report]) -> Diff {
    let runs: Vec<&Report> = before.iter().chain(after).collect();
    let mut lines: BTreeMap<_, Vec<Vec<Option<u32>>>> = BTreeMap::new();
    for (run, site) in runs
        .iter()
        .enumerate()
        .flat_map(|(run, report)| report.sites.iter().map(move |site| (run, site)))
    {
        lines
            .entry(family(&site.name, &site.location))
            .or_insert_with(|| vec![Vec::new(); runs.len()])[run]
            .push(site.location.line);
    }
    lines.values_mut().flatten().for_each(|lines| lines.sort_unstable());
    // Where a function makes as many calls in every run, they pair up in order, so that moved
    // lines still compare.
    let site_key = |run: usize, name, location| {
        let (family, line) = (family(name, location), location.line);
        let all = &lines[&family];
        let is_steady = all.iter().all(|lines| lines.len() == all[run].len());
        (
            family,
            if is_steady {
                Some(all[run].partition_point(|&other| other < line) as u32)
            } else {
                line
            },
        )
    };

    let durations =
        |side: &[Report]| side.iter().map(|report| report.duration_ns as f64).collect::<Vec<_>>();
    let names = |side: &[Report]| side.iter().map(|report| report.trace.clone()).collect();
    Diff {
        before: names(before),
        after: names(after),
        duration: Change::between(&durations(before), &durations(after)),
        frames: frame_changes(before, after),
        functions: rows(&runs, before.len(), |_, report| {
            report
                .functions
                .iter()
                .map(|row| (&row.name, (&*row.name, None, row.times.calls, row.times.self_ns)))
                .collect()
        }),
        sites: rows(&runs, before.len(), |run, report| {
            let keyed = report.sites.iter().map(|row| {
                (
                    site_key(run, &row.name, &row.location),
                    (&*row.name, Some(&row.location), row.times.calls, row.times.self_ns),
                )
            });
            keyed.collect()
        }),
        cpu: rows(&runs, before.len(), |_, report| {
            let sampled = report.cpu.iter().filter(|_| runs.iter().all(|it| it.cpu.is_some()));
            let own = sampled.flat_map(|it| &it.functions).filter(|row| row.self_ns > 0);
            own.map(|row| (&row.name, (&*row.name, None, 0, row.self_ns))).collect()
        }),
        kernels: rows(&runs, before.len(), |_, report| {
            report
                .kernels
                .iter()
                .map(|row| (&row.name, (&*row.name, None, row.launches, row.total_ns)))
                .collect()
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_welchs_interval() {
        // Each mean has a variance of 100/3, and there are 4 degrees of freedom.
        let change = Change::between(&[990.0, 1000.0, 1010.0], &[1010.0, 1020.0, 1030.0]);
        assert_eq!(
            (change.change_ns, change.noise_ns, change.within_noise),
            (20, Some(22), Some(true))
        );
        assert_eq!(
            Change::between(&[990.0, 1000.0, 1010.0], &[1020.0, 1030.0, 1040.0]).within_noise,
            Some(false)
        );
        assert_eq!(Change::between(&[5.0, 5.0], &[5.0, 5.0]).within_noise, Some(true));
        assert_eq!(Change::between(&[1000.0], &[1010.0, 1020.0]).within_noise, None);
    }
}
