//! Decodes `gpu_metrics`: a header with the size and version, then little-endian fields in which
//! all bits set means "not supported".

use super::{attributes, layouts};
use crate::source::Unit;

/// The unit of the energy counter from version 1.4 on. Before that it has no stated unit.
pub const JOULES_PER_COUNT: f64 = 1.0 / 65536.0;

const HEADER_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    pub name: &'static str,
    pub unit: Unit,
}

impl Metric {
    /// The whole card, or an APU's whole socket. The other watts are parts of it.
    pub const POWER: Metric = Metric::new("power", Unit::Watts);
    pub const CPU_POWER: Metric = Metric::new("cpu power", Unit::Watts);
    pub const GFX_POWER: Metric = Metric::new("gfx power", Unit::Watts);
    pub const NPU_POWER: Metric = Metric::new("npu power", Unit::Watts);
    pub const SOC_POWER: Metric = Metric::new("soc power", Unit::Watts);
    // These three are named as in the card's hwmon.
    pub const EDGE: Metric = Metric::new("edge", Unit::Celsius);
    pub const JUNCTION: Metric = Metric::new("junction", Unit::Celsius);
    pub const MEM: Metric = Metric::new("mem", Unit::Celsius);
    pub const SOC: Metric = Metric::new("soc", Unit::Celsius);
    pub const VR_GFX: Metric = Metric::new("vrgfx", Unit::Celsius);
    pub const VR_MEM: Metric = Metric::new("vrmem", Unit::Celsius);
    pub const VR_SOC: Metric = Metric::new("vrsoc", Unit::Celsius);
    pub const SCLK: Metric = Metric::new("sclk", Unit::Megahertz);
    pub const MCLK: Metric = Metric::new("mclk", Unit::Megahertz);
    pub const LOAD: Metric = Metric::new("load", Unit::Percent);
    pub const MEM_LOAD: Metric = Metric::new("mem load", Unit::Percent);

    const fn new(name: &'static str, unit: Unit) -> Metric {
        Metric { name, unit }
    }

    /// Firmware also writes 0 for a thermometer that is not fitted, and for the power of an
    /// MI250's second die, which the first reports.
    fn admits(self, value: f64) -> bool {
        match self.unit {
            Unit::Celsius => value != 0.0,
            Unit::Watts if self == Metric::POWER => value > 0.0,
            Unit::Percent => (0.0..=100.0).contains(&value),
            Unit::Watts | Unit::Megahertz => value >= 0.0,
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the table is cut short: it has {has} bytes and needs {needs}")]
    Short { has: usize, needs: usize },
    #[error("version {0}.{1} of the table is not known")]
    Version(u8, u8),
    #[error("an attribute of the table has the unknown type {0}")]
    AttributeType(u64),
}

#[derive(Debug, Default)]
pub struct Table {
    pub is_apu: bool,
    /// In units of `JOULES_PER_COUNT`.
    pub energy: Option<u64>,
    values: Vec<(Metric, f64)>,
}

impl Table {
    pub fn parse(bytes: &[u8]) -> Result<Table, Error> {
        let header = slice(bytes, 0, HEADER_BYTES)?;
        let (size, format, content) = (unsigned(&header[..2]), header[2], header[3]);
        let mut table = Table { is_apu: format > 1, ..Table::default() };
        if (format, content) == (1, 9) {
            attributes::decode(slice(bytes, 0, size as usize)?, &mut table)?;
        } else {
            let layout = layouts::of(format, content).ok_or(Error::Version(format, content))?;
            layout.decode(slice(bytes, 0, size as usize)?, &mut table)?;
        }
        Ok(table)
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.values.iter().find(|(known, _)| *known == metric).map(|&(_, value)| value)
    }

    /// Those that have a value, watts first.
    pub fn metrics(&self) -> Vec<Metric> {
        let mut metrics: Vec<_> = self.values.iter().map(|&(metric, _)| metric).collect();
        metrics.sort_by_key(|metric| metric.unit);
        metrics
    }

    /// Takes the mean of a field's instances, such as the clocks of several dies. Of several
    /// fields for one metric, the first with a value counts.
    pub fn offer(&mut self, metric: Metric, instances: impl Iterator<Item = f64>) {
        let (sum, count) = instances
            .filter(|&value| metric.admits(value))
            .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        if count > 0.0 && self.get(metric).is_none() {
            self.values.push((metric, sum / count));
        }
    }
}

pub fn slice(bytes: &[u8], at: usize, length: usize) -> Result<&[u8], Error> {
    bytes.get(at..at + length).ok_or(Error::Short { has: bytes.len(), needs: at + length })
}

pub fn unsigned(field: &[u8]) -> u64 {
    field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn supported(field: &[u8]) -> Option<u64> {
    field.iter().any(|&byte| byte != 0xFF).then(|| unsigned(field))
}
