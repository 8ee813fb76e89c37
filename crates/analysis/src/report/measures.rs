//! The results of CPU samples and sensors' readings.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Location, Who};

#[derive(Clone, Debug, Serialize)]
pub struct CpuReport {
    pub rate_hz: u32,
    pub is_by_timer: bool,
    /// False if time in the kernel is left out.
    pub has_kernel: bool,
    pub total_ns: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// By falling self time, as are `lines`.
    pub functions: Vec<CpuFunction>,
    pub lines: Vec<CpuLine>,
    /// By falling time.
    pub threads: Vec<CpuThread>,
}

/// An event that was not measured has no entry.
#[derive(Clone, Debug, Serialize)]
pub struct Counts {
    pub counts: BTreeMap<String, u64>,
    /// Such as `instructions/cycles`, or `page-faults/s` of CPU time.
    pub ratios: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CpuFunction {
    pub name: String,
    /// Its hottest line.
    #[serde(flatten)]
    pub location: Location,
    pub self_ns: u64,
    /// With all that it calls.
    pub total_ns: u64,
    /// Without what it calls.
    #[serde(flatten)]
    pub counts: Counts,
}

/// A line of the user's own code.
#[derive(Clone, Debug, Serialize)]
pub struct CpuLine {
    /// Its function.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    /// With the kernel, runtime libraries and standard templates that it calls.
    pub self_ns: u64,
    pub total_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct CpuThread {
    #[serde(flatten)]
    pub who: Who,
    pub name: String,
    pub program: String,
    pub samples: u64,
    pub cpu_ns: u64,
    /// The one with the most self time, and that time.
    pub function: Option<String>,
    pub function_ns: u64,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct EnergyRow {
    pub host: String,
    pub sensor: String,
    pub joules: f64,
    pub mean_watts: f64,
    /// The sensors whose joules are included in these.
    pub parts: Vec<EnergyRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SensorRow {
    pub host: String,
    pub name: String,
    pub unit: String,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// A counter that the program sets, over all processes. The mean is that of its values.
#[derive(Clone, Debug, Serialize)]
pub struct CounterRow {
    pub name: String,
    pub values: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}
