//! The names and units of a chip's files, as in the kernel's `hwmon/sysfs-interface.rst`.

use std::path::{Path, PathBuf};

use crate::source::Unit;
use crate::sysfs;

/// Of the ways to learn the power, the best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Energy,
    Power,
    AveragePower,
    Temperature,
    Frequency,
}

const FILES: [(Kind, &str, &str); 5] = [
    (Kind::Energy, "energy", "input"),
    (Kind::Power, "power", "input"),
    (Kind::AveragePower, "power", "average"),
    (Kind::Temperature, "temp", "input"),
    (Kind::Frequency, "freq", "input"),
];

impl Kind {
    pub fn unit(self) -> Unit {
        match self {
            Kind::Energy | Kind::Power | Kind::AveragePower => Unit::Watts,
            Kind::Temperature => Unit::Celsius,
            Kind::Frequency => Unit::Megahertz,
        }
    }

    /// From microwatts, millidegrees or hertz. What cannot be is a driver's way to say "unknown".
    pub fn value(self, raw: i128) -> Option<f64> {
        let (divisor, least) = if self == Kind::Temperature { (1e3, -273.0) } else { (1e6, 0.0) };
        Some(raw as f64 / divisor).filter(|&value| value >= least)
    }
}

pub struct Input {
    pub kind: Kind,
    pub index: u32,
    pub label: Option<String>,
    pub path: PathBuf,
}

impl Input {
    /// Such as `energy1_input`, `power1_input` and `power1_average`, unless their labels differ.
    pub fn is_same(&self, other: &Input) -> bool {
        self.kind.unit() == other.kind.unit()
            && match (&self.label, &other.label) {
                (Some(own), Some(others)) if self.kind != other.kind => own == others,
                _ => self.index == other.index,
            }
    }

    /// Says "power" too, as a chip may give a temperature the same label.
    pub fn name(&self) -> String {
        let index = self.index;
        match (self.kind.unit(), &self.label) {
            (Unit::Watts, Some(label)) if !label.to_lowercase().contains("power") => {
                format!("{label} power")
            }
            (_, Some(label)) => label.clone(),
            (Unit::Watts, None) if index == 1 => "power".into(),
            (Unit::Watts, None) => format!("power{index}"),
            (Unit::Celsius, None) => format!("temp{index}"),
            (_, None) => format!("freq{index}"),
        }
    }
}

/// The inputs among a directory's files, in the order of their kinds. None of them is read.
pub fn list(directory: &Path, files: &[String]) -> Vec<Input> {
    let input = |file: &String| {
        let (stem, item) = file.split_once('_')?;
        let (kind, index) = FILES.iter().find_map(|&(kind, prefix, suffix)| {
            Some((kind, sysfs::index(stem, prefix).filter(|_| item == suffix)?))
        })?;
        let label = sysfs::label(&directory.join(format!("{stem}_label")));
        Some(Input { kind, index, label, path: directory.join(file) })
    };
    let mut inputs: Vec<_> = files.iter().filter_map(input).collect();
    inputs.sort_by_key(|input| (input.kind, input.index));
    inputs
}
