//! Adds up the rows of all passes, kernel by kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use csv::ByteRecord;
use hetscope_sheet::{field, number};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Launches;
use super::table::{Kind, Table};
use crate::CounterError;
use crate::expression::Fold;
use crate::report::Options;

const MAX_KERNELS: usize = 100_000;
const MAX_VALUES: usize = 20_000_000;

/// How the names of hardware counters start.
const BLOCKS: [&str; 17] = [
    "CH", "CPC", "CPF", "GCEA", "GDS", "GL1", "GL2", "GRBM", "SPI_", "SQ", "SX_", "TA_", "TCA_",
    "TCC_", "TCP_", "TD_", "UTCL",
];

fn is_hardware(name: &str) -> bool {
    BLOCKS
        .iter()
        .any(|block| name.get(..block.len()).is_some_and(|it| it.eq_ignore_ascii_case(block)))
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    launches: u64,
    /// Rows of one launch that follow each other are its instances, and add up.
    last_launch: u64,
}

#[derive(Default)]
struct Kernel {
    /// By the index of the counter's name.
    means: FxHashMap<usize, Mean>,
    /// Of each launch in each pass.
    durations: FxHashMap<u64, Option<u64>>,
    not_simulated: BTreeSet<String>,
}

/// The GPU, the name and the dispatch.
type Key = (usize, String, Option<u64>);

#[derive(Default)]
pub struct Sums {
    /// With whether it counts the GPU's cycles.
    names: Vec<(String, bool)>,
    name_indices: FxHashMap<Vec<u8>, usize>,
    kernels: Vec<Kernel>,
    kernel_indices: FxHashMap<Key, usize>,
    values: usize,
    pub has_rows: bool,
    pub has_rounded_times: bool,
    pub stopped_clocks: u64,
}

/// With `gap` for each run of spaces of any kind.
fn words(cell: &[u8], gap: &str) -> String {
    Vec::from_iter(String::from_utf8_lossy(cell).split_whitespace()).join(gap)
}

/// Without the mark of its descriptor, and demangled.
fn kernel_name(cell: &[u8]) -> String {
    let name = words(cell, " ");
    let bare = [" (.kd)", " [clone .kd]", ".kd"].iter().find_map(|end| name.strip_suffix(end));
    hetscope_names::demangle(bare.unwrap_or(&name))
}

impl Sums {
    fn name(&mut self, cell: &[u8]) -> usize {
        self.name_indices.get(cell).copied().unwrap_or_else(|| {
            let name = words(cell, "_");
            let is_clock = ["GRBM_GUI_ACTIVE", "GRBM_COUNT"]
                .iter()
                .any(|it| name.to_uppercase().starts_with(it));
            self.names.push((name, is_clock));
            self.name_indices.insert(cell.into(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    fn kernel(&mut self, key: Key) -> Result<usize, CounterError> {
        let index = *self.kernel_indices.entry(key).or_insert(self.kernels.len());
        self.kernels.resize_with(self.kernels.len().max(index + 1), Kernel::default);
        (index < MAX_KERNELS).then_some(index).ok_or(CounterError::TooLarge("100,000 kernels"))
    }

    fn add(
        &mut self,
        kernel: usize,
        launch: u64,
        name: usize,
        value: f64,
    ) -> Result<(), CounterError> {
        if value == 0.0 && self.names[name].1 {
            self.stopped_clocks += 1;
            return Ok(());
        }
        let mean = self.kernels[kernel].means.entry(name).or_default();
        self.values += usize::from(mean.launches == 0);
        let launches = mean.launches + u64::from(mean.launches == 0 || mean.last_launch != launch);
        *mean = Mean { sum: mean.sum + value, launches, last_launch: launch };
        (self.values <= MAX_VALUES).then_some(()).ok_or(CounterError::TooLarge("20 million values"))
    }

    /// `gpu` gives the index of an agent's GPU, and `is_metric` knows the other columns that count.
    pub fn read(
        &mut self,
        table: &mut Table,
        options: &Options,
        mut gpu: impl FnMut(u32) -> Result<usize, CounterError>,
        is_metric: impl Fn(&str) -> bool,
    ) -> Result<(), CounterError> {
        let [kernel, agent, dispatch, pass, process, start, end, counter, value] = [
            "kernelname",
            "agentid|gpuid",
            "dispatchid|index",
            "guid",
            "processid|pid",
            "starttimestamp|beginns",
            "endtimestamp|endns",
            "countername",
            "countervalue",
        ]
        .map(|names| table.header.column(names));
        let mut columns = Vec::new();
        if table.header.kind == Kind::Wide {
            for place in 0..table.titles.len() {
                let title = field(&table.titles, Some(place));
                let name = words(title, "_");
                if is_hardware(&name) || is_metric(&name) {
                    columns.push((Some(place), self.name(title)));
                }
            }
            if columns.is_empty() {
                return Ok(());
            }
        }
        let (mut row, mut last) = (ByteRecord::new(), None);
        while table.next(&mut row)? {
            if field(&row, kernel).is_empty() {
                continue;
            }
            // Without ids, only a wide table's rows and a long one's times tell launches apart.
            let own = (dispatch.is_none() && counter.is_none()).then(|| table.header.line_of(&row));
            let cells =
                [kernel, agent, dispatch.or(start), pass, process].map(|place| field(&row, place));
            let launch = FxBuildHasher.hash_one((table.path, own, cells));
            if last.is_none_or(|(known, _)| known != launch) {
                let (name, id) = (kernel_name(cells[0]), number(field(&row, dispatch)));
                let is_wanted = (options.dispatches.is_empty() || options.dispatches.contains(&id))
                    && options.is_wanted.is_none_or(|is_wanted| is_wanted(&name));
                let key = (gpu(number(cells[1]))?, name, options.by_dispatch.then_some(id));
                let index = is_wanted.then(|| self.kernel(key)).transpose()?;
                if let Some(index) = index {
                    let duration = table.duration(&row, [start, end]);
                    self.has_rounded_times |= duration == Some(0);
                    self.kernels[index].durations.insert(launch, duration.filter(|&it| it > 0));
                }
                (last, self.has_rows) = (Some((launch, index)), true);
            }
            let Some((_, Some(index))) = last else { continue };
            if counter.is_some() {
                columns.clear();
                columns.extend(
                    Some(field(&row, counter))
                        .filter(|it| !it.is_empty())
                        .map(|it| (value, self.name(it))),
                );
            }
            for &(place, name) in &columns {
                let text = &self.names[name].0;
                let is_whole =
                    || is_hardware(text) && Fold::split(text).is_none_or(|it| it.1 != Fold::Mean);
                if field(&row, place).eq_ignore_ascii_case(b"not simulated") {
                    self.kernels[index].not_simulated.insert(text.clone());
                } else if let Some(value) = table.number(&row, place, is_whole)? {
                    self.add(index, launch, name, value)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Launches> {
        let launches = |((gpu, name, dispatch), index): (Key, usize)| {
            let Kernel { means, durations, not_simulated } = &self.kernels[index];
            let timed = Vec::from_iter(durations.values().flatten().map(|&it| it as f64));
            let mean = |(&name, it): (&usize, &Mean)| {
                (self.names[name].0.clone(), it.sum / it.launches as f64)
            };
            // A counter that several passes have counts a launch in each, and an empty cell in none.
            let mut counts = Vec::from_iter(means.values().map(|it| it.launches));
            counts.sort_unstable();
            let usual = counts.chunk_by(u64::eq).rev().max_by_key(|same| same.len());
            Launches {
                name,
                dispatch,
                gpu,
                count: usual.map_or(durations.len() as u64, |it| it[0]),
                mean_ns: (!timed.is_empty())
                    .then(|| timed.iter().sum::<f64>() / timed.len() as f64),
                // A mean over only some launches would mislead.
                counters: BTreeMap::from_iter(
                    means.iter().map(mean).filter(|it| !not_simulated.contains(&it.0)),
                ),
                not_simulated: not_simulated.clone(),
            }
        };
        self.kernel_indices.into_iter().map(launches).collect()
    }
}
