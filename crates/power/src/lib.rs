//! Finds a machine's sensors of power, temperature, clocks and load, and reads them.

mod amdgpu;
mod counter;
mod drm;
mod hwmon;
mod nesting;
mod nvml;
mod rapl;
mod source;
mod sysfs;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use nesting::Domain;
use source::{Channel, Reader};

#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    /// Unique and short, such as `package-0`, `package-0 core` or `card1 edge`.
    pub name: String,
    /// `W`, `°C`, `MHz` or `%`.
    pub unit: &'static str,
    /// For watts: the index of a sensor that already includes this one's power.
    pub within: Option<usize>,
    /// The device whose whole watts it gives, unless another sensor does that already.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// One of the host's processors.
    Processor,
    /// An address in lower case, such as `0000:65:00.0`.
    Pci(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceState {
    pub name: &'static str,
    pub sensors: usize,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The machine has no such hardware, as against forbidden or broken.
    pub is_absent: bool,
    pub cause: String,
    /// A command that enables the source.
    pub remedy: Option<String>,
}

pub struct Sensors {
    list: Vec<Sensor>,
    sources: Vec<SourceState>,
    readers: Vec<Reader>,
}

impl Sensors {
    /// Finds the sensors under `sysfs`, and takes the first reading of the energy counters.
    /// NVML is asked only if that is `/sys`, so that a snapshot is read alone.
    pub fn find(sysfs: &Path) -> Sensors {
        // Files are opened again at each reading, perhaps after a change of directory.
        let sysfs = &sysfs.canonicalize().unwrap_or_else(|_| sysfs.to_owned());
        // NVML can take seconds to start. No counter may be running by then, or the first
        // reading would hold more energy than its interval.
        let nvml = nvml::find(sysfs);
        // Of two sensors that measure the same thing the earlier holds the later, so RAPL's exact
        // counters come first.
        let found = [
            ("RAPL", rapl::find(sysfs)),
            ("hwmon", hwmon::find(sysfs)),
            ("amdgpu", amdgpu::find(sysfs)),
            ("NVML", nvml),
        ];

        let (mut sources, mut channels, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        for (name, source) in found {
            let sensors = source.channels.len();
            sources.push(SourceState { name, sensors, problem: source.problem });
            channels.extend(source.channels);
            readers.extend(source.readers);
        }

        let domains: Vec<_> = channels.iter().map(|channel| channel.domain.as_ref()).collect();
        let mut taken = HashSet::new();
        let cards = drm::cards(sysfs).unwrap_or_default();
        let list = std::iter::zip(&channels, nesting::holders(&domains))
            .map(|(channel, within)| Sensor {
                place: place(channel, within.and_then(|index| domains[index]), &cards),
                name: unique(&channel.name, &mut taken),
                unit: channel.unit.symbol(),
                within,
            })
            .collect();
        Sensors { list, sources, readers }
    }

    pub fn list(&self) -> &[Sensor] {
        &self.list
    }

    /// One row each for RAPL, hwmon, amdgpu and NVML. A source that works in part has both
    /// sensors and a problem.
    pub fn sources(&self) -> &[SourceState] {
        &self.sources
    }

    /// One value for each sensor of `list`, or `None` where it is unknown. `interval` is the time
    /// since the previous reading, or since `find`.
    ///
    /// A counter's watts are its new energy over `interval`. Energy that a `None` left out is in
    /// the next value, so the sum of watts times intervals is the counter's total.
    pub fn read(&mut self, interval: Duration) -> Vec<Option<f64>> {
        let mut values = Vec::with_capacity(self.list.len());
        for reader in &mut self.readers {
            reader(interval, &mut values);
        }
        values
    }
}

/// `holder` is the domain of the sensor that includes this one.
fn place(channel: &Channel, holder: Option<&Domain>, cards: &[drm::Card]) -> Option<Place> {
    match (channel.domain.as_ref()?, holder) {
        (_, Some(Domain::Package(_) | Domain::Die { .. } | Domain::Device(_))) => None,
        (Domain::Package(_) | Domain::Die { .. }, _) => Some(Place::Processor),
        (Domain::Device(name), _) => {
            let of_card = || cards.iter().find(|card| card.name == *name)?.address();
            channel.address.clone().or_else(of_card).map(Place::Pci)
        }
        _ => None,
    }
}

fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !taken.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name} #{number}");
    }
    candidate
}
