//! What a profiler's results say of each kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use crate::evaluate::Evaluator;
pub use crate::evaluate::Value;
use crate::results::{self, Launches, Results};
use crate::{Catalogue, CounterError, Definitions, Machine, bottleneck};

#[derive(Default)]
pub struct Options<'a> {
    /// In place of the one that the files describe.
    pub gpu: Option<Machine>,
    pub memory_bytes_per_s: Option<f64>,
    pub definitions: Definitions,
    /// In place of the usual ones.
    pub metrics: Vec<String>,
    /// None means all.
    pub dispatches: Vec<u64>,
    pub is_wanted: Option<&'a dyn Fn(&str) -> bool>,
    /// Whether each launch is reported, and not each kernel's mean.
    pub by_dispatch: bool,
}

#[derive(Serialize)]
pub struct Metric {
    pub name: String,
    #[serde(flatten)]
    pub value: Value,
    pub unit: &'static str,
    pub description: String,
}

#[derive(Serialize)]
pub struct Peak {
    pub name: &'static str,
    pub bytes_per_s: Option<f64>,
    pub peak_bytes_per_s: Option<f64>,
    /// 1 is the peak.
    pub share: Value,
}

#[derive(Serialize)]
pub struct Roofline {
    pub unit: &'static str,
    /// Operations for each byte from or to memory.
    pub intensity: f64,
    /// Operations: as measured, the most at this intensity, and the most of this mix at any.
    pub per_s: Option<f64>,
    pub roof_per_s: f64,
    pub peak_per_s: f64,
}

/// Values are those of a mean launch.
#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub dispatch: Option<u64>,
    /// An index into the GPUs.
    pub gpu: usize,
    pub launches: u64,
    pub mean_ns: Option<u64>,
    /// A sentence that goes on from the name.
    pub bottleneck: String,
    pub peaks: Vec<Peak>,
    pub roofline: Option<Roofline>,
    pub metrics: Vec<Metric>,
    pub counters: BTreeMap<String, f64>,
    /// The counters that were asked of the simulator, which cannot count them.
    pub not_simulated: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Report {
    pub gpus: Vec<Machine>,
    /// Those that took the most time come first.
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
}

/// Those asked for, or else the usual ones. A name that the catalogue lacks may still be recorded.
fn metric_names(
    catalogue: &Catalogue,
    options: &Options,
    all: &[Launches],
) -> Result<Vec<String>, CounterError> {
    let usual = Vec::from_iter(catalogue.usual_metrics().map(|it| it.name.clone()));
    let is_recorded = |name: &str| {
        all.iter().flat_map(|it| it.counters.keys()).any(|it| it.eq_ignore_ascii_case(name))
    };
    for name in usual.iter().chain(&options.metrics) {
        match catalogue.needs(name) {
            Err(CounterError::UnknownName { .. }) if is_recorded(name) => {}
            other => drop(other?),
        }
    }
    Ok(if options.metrics.is_empty() { usual } else { options.metrics.clone() })
}

fn kernel(
    launches: Launches,
    machine: &Machine,
    catalogue: &Catalogue,
    names: &[String],
) -> Kernel {
    let Launches { name, dispatch, gpu, count, mean_ns, counters, not_simulated } = launches;
    let (values, seconds) =
        (&mut Evaluator::new(machine, catalogue, &counters), mean_ns.map(|it| it / 1e9));
    let metric = |name: &String| {
        let entry = catalogue.resolve(name).map(|(index, fold)| (&catalogue.entries[index], fold));
        Metric {
            name: entry.filter(|it| it.1.is_none()).map_or(name, |it| &it.0.name).clone(),
            value: values.name(name),
            unit: entry.map_or("", |it| it.0.unit),
            description: entry.map_or(String::new(), |it| it.0.description.clone()),
        }
    };
    let metrics = names.iter().map(metric).collect();
    let peaks = bottleneck::peaks(values, seconds, |name| catalogue.resolve(name).is_some());
    let (bottleneck, roofline) =
        (bottleneck::sentence(values, &peaks), bottleneck::roofline(values, seconds));
    let mean_ns = mean_ns.map(|it| it.round() as u64);
    Kernel {
        name,
        dispatch,
        gpu,
        launches: count,
        mean_ns,
        bottleneck,
        peaks,
        roofline,
        metrics,
        counters,
        not_simulated,
    }
}

/// Each path is a table of counters, or a folder with some.
pub fn read(paths: &[PathBuf], options: &Options) -> Result<Report, CounterError> {
    let Results { mut gpus, all, mut warnings } = results::read(paths, options)?;
    let mut catalogues = Vec::new();
    for gpu in &mut gpus {
        gpu.memory_bytes_per_s = options.memory_bytes_per_s.or(gpu.memory_bytes_per_s);
        if gpu.memory_bytes_per_s.is_none() && all.iter().any(|it| it.mean_ns.is_some()) {
            warnings.push(format!(
                "the speed of the {}'s memory is unknown; give it with --bandwidth",
                gpu.name
            ));
        }
        let catalogue = Catalogue::new(&gpu.target, &options.definitions);
        catalogues.push((metric_names(&catalogue, options, &all)?, catalogue));
    }
    let analyse = |it: Launches| {
        let (machine, (names, catalogue)) = (&gpus[it.gpu], &catalogues[it.gpu]);
        kernel(it, machine, catalogue, names)
    };
    let mut kernels = Vec::from_iter(all.into_iter().map(analyse));
    let total = |it: &Kernel| it.mean_ns.map(|ns| ns.saturating_mul(it.launches));
    kernels.sort_by(|a, b| (a.dispatch, total(b), &a.name).cmp(&(b.dispatch, total(a), &b.name)));
    Ok(Report { gpus, kernels, warnings })
}
