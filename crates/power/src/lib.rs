//! Finds a machine's sensors of power, temperature, clocks and load, and reads them.

use std::path::Path;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    /// Unique and short, such as `package-0`, `package-0 core` or `card1 edge`.
    pub name: String,
    /// `W`, `°C`, `MHz` or `%`.
    pub unit: &'static str,
    /// For watts: the index of a sensor that already includes this one's power.
    pub within: Option<usize>,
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
}

impl Sensors {
    pub fn find(_sysfs: &Path) -> Sensors {
        Sensors { list: Vec::new(), sources: Vec::new() }
    }

    pub fn list(&self) -> &[Sensor] {
        &self.list
    }

    pub fn sources(&self) -> &[SourceState] {
        &self.sources
    }

    pub fn read(&mut self, _interval: Duration) -> Vec<Option<f64>> {
        Vec::new()
    }
}
