//! Where the versions with a fixed layout keep their values. The offsets are those of the
//! `gpu_metrics_v*` structures in the kernel's `kgd_pp_interface.h`.

use super::table::{Error, Metric, Table, slice, supported};

pub struct Layout {
    fields: Vec<Field>,
    energy_at: Option<usize>,
}

struct Field {
    metric: Metric,
    at: usize,
    bytes: usize,
    instances: usize,
    scale: Scale,
}

#[derive(Clone, Copy)]
enum Scale {
    Whole,
    Centi,
    Milli,
    /// Renoir's firmware gives watts or milliwatts, by its version. No running APU draws as much
    /// as 256 W or as little as 256 mW, so the value tells which.
    WholeOrMilli,
}

impl Scale {
    fn apply(self, raw: u64) -> f64 {
        let divisor = match self {
            Scale::Whole => 1.0,
            Scale::WholeOrMilli if raw < 256 => 1.0,
            Scale::Centi => 100.0,
            Scale::Milli | Scale::WholeOrMilli => 1000.0,
        };
        raw as f64 / divisor
    }
}

impl Layout {
    pub fn decode(&self, bytes: &[u8], table: &mut Table) -> Result<(), Error> {
        for field in &self.fields {
            let instances = slice(bytes, field.at, field.bytes * field.instances)?;
            let raw = instances.chunks(field.bytes).filter_map(supported);
            table.offer(field.metric, raw.map(|raw| field.scale.apply(raw)));
        }
        if let Some(at) = self.energy_at {
            table.energy = supported(slice(bytes, at, 8)?);
        }
        Ok(())
    }
}

/// A later version is not guessed at: several have moved fields.
pub fn of(format: u8, content: u8) -> Option<Layout> {
    Some(match (format, content) {
        (1, 0) => card(16),
        (1, 1..=3) => card(4),
        (1, 4) => instinct(24, 240),
        (1, 5) => instinct(88, 312),
        (1, 6) => instinct(16, 264),
        (1, 7 | 8) => instinct(24, 296),
        (2, 0) => apu(16, 44, Scale::WholeOrMilli, Some(40)),
        (2, 1) => apu(4, 40, Scale::WholeOrMilli, Some(28)),
        // The load is in hundredths on Renoir and in percent on Van Gogh, and nothing says which.
        (2, 2) => apu(4, 40, Scale::WholeOrMilli, None),
        (2, 3) => apu(4, 40, Scale::Milli, None),
        (2, 4) => apu(4, 40, Scale::Milli, Some(28)),
        (3, 0) => apu_with_npu(),
        _ => return None,
    })
}

fn short(metric: Metric, at: usize, scale: Scale) -> Field {
    Field { metric, at, bytes: 2, instances: 1, scale }
}

fn whole(metric: Metric, at: usize) -> Field {
    short(metric, at, Scale::Whole)
}

fn card(temperatures: usize) -> Layout {
    let fields = vec![
        whole(Metric::EDGE, temperatures),
        whole(Metric::JUNCTION, temperatures + 2),
        whole(Metric::MEM, temperatures + 4),
        whole(Metric::VR_GFX, temperatures + 6),
        whole(Metric::VR_SOC, temperatures + 8),
        whole(Metric::VR_MEM, temperatures + 10),
        whole(Metric::LOAD, temperatures + 12),
        whole(Metric::MEM_LOAD, temperatures + 14),
        whole(Metric::POWER, temperatures + 18),
        // The average graphics clock, then the current one, which takes no account of sleep.
        whole(Metric::SCLK, 40),
        whole(Metric::SCLK, 54),
        // The current memory clock: on some cards the average is twice the real one.
        whole(Metric::MCLK, 58),
    ];
    Layout { fields, energy_at: None }
}

fn instinct(energy_at: usize, clocks: usize) -> Layout {
    let fields = vec![
        whole(Metric::JUNCTION, 4),
        whole(Metric::MEM, 6),
        whole(Metric::VR_SOC, 8),
        whole(Metric::POWER, 10),
        whole(Metric::LOAD, 12),
        whole(Metric::MEM_LOAD, 14),
        Field { instances: 8, ..whole(Metric::SCLK, clocks) },
        whole(Metric::MCLK, clocks + 40),
    ];
    Layout { fields, energy_at: Some(energy_at) }
}

fn apu(temperatures: usize, power: usize, power_scale: Scale, load: Option<usize>) -> Layout {
    let mut fields = vec![
        short(Metric::EDGE, temperatures, Scale::Centi),
        short(Metric::SOC, temperatures + 2, Scale::Centi),
        short(Metric::POWER, power, power_scale),
        short(Metric::CPU_POWER, power + 2, Scale::Milli),
        short(Metric::SOC_POWER, power + 4, Scale::Milli),
        short(Metric::GFX_POWER, power + 6, Scale::Milli),
        // The current clocks, then the averages, which some firmware leaves at 0.
        whole(Metric::SCLK, power + 36),
        whole(Metric::SCLK, power + 24),
        whole(Metric::MCLK, power + 40),
        whole(Metric::MCLK, power + 28),
    ];
    fields.extend(load.map(|at| short(Metric::LOAD, at, Scale::Centi)));
    Layout { fields, energy_at: None }
}

fn apu_with_npu() -> Layout {
    let milliwatts = |metric, at| Field { bytes: 4, ..short(metric, at, Scale::Milli) };
    let fields = vec![
        short(Metric::EDGE, 4, Scale::Centi),
        short(Metric::SOC, 6, Scale::Centi),
        whole(Metric::LOAD, 42),
        // The APU alone, then the "socket", which includes a laptop's discrete GPU.
        milliwatts(Metric::POWER, 120),
        milliwatts(Metric::POWER, 112),
        milliwatts(Metric::CPU_POWER, 132),
        milliwatts(Metric::GFX_POWER, 124),
        short(Metric::NPU_POWER, 116, Scale::Milli),
        whole(Metric::SCLK, 174),
        whole(Metric::MCLK, 186),
    ];
    Layout { fields, energy_at: None }
}
