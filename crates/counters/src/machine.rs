//! What is known of a GPU: from a model's nominal figures, or from a profiler's description.

use hetscope_aqlprofile::{Gpu, Topology};
use serde::Serialize;

use crate::CounterError;

/// What expressions may name, in the order of [`Machine::fact`].
pub const FACTS: [&str; 10] = [
    "simd_count",
    "simd_per_cu",
    "array_count",
    "simd_arrays_per_engine",
    "wave_front_size",
    "cu_count",
    "num_xcc",
    "num_shader_banks",
    "max_engine_clk_fcompute",
    "cu_per_simd_array",
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Machine {
    pub name: String,
    pub target: String,
    pub dies: u32,
    /// Shader engines, compute units and channels of L2 are counted over all dies.
    pub engines: u32,
    pub arrays_per_engine: u32,
    pub compute_units: u32,
    pub l2_channels: u32,
    pub wave_size: u32,
    pub clock_mhz: Option<f64>,
    pub memory_bytes_per_s: Option<f64>,
}

/// The name, the target, then dies, engines, arrays, units, channels, MHz and GB/s.
/// The first of a target stands for it.
const MODELS: [(&str, &str, [u32; 7]); 14] = [
    ("MI50", "gfx906", [1, 4, 1, 60, 16, 1725, 1024]),
    ("MI100", "gfx908", [1, 8, 1, 120, 32, 1502, 1229]),
    ("MI210", "gfx90a", [1, 8, 1, 104, 32, 1700, 1638]),
    ("MI250X", "gfx90a", [1, 8, 1, 110, 32, 1700, 1638]),
    ("MI250", "gfx90a", [1, 8, 1, 104, 32, 1700, 1638]),
    ("MI300X", "gfx942", [8, 32, 1, 304, 128, 2100, 5325]),
    ("MI300A", "gfx942", [6, 24, 1, 228, 96, 2100, 5325]),
    ("MI325X", "gfx942", [8, 32, 1, 304, 128, 2100, 6000]),
    ("MI355X", "gfx950", [8, 32, 1, 256, 128, 2400, 8000]),
    ("MI350X", "gfx950", [8, 32, 1, 256, 128, 2200, 8000]),
    ("6900XT", "gfx1030", [1, 4, 2, 80, 16, 2250, 512]),
    ("7900XTX", "gfx1100", [1, 6, 2, 96, 24, 2500, 960]),
    ("8060S", "gfx1151", [1, 2, 2, 40, 8, 2900, 256]),
    ("9070XT", "gfx1201", [1, 4, 2, 64, 32, 2970, 640]),
];

fn plain(name: &str) -> String {
    name.to_uppercase().replace([' ', '-'], "")
}

impl Machine {
    pub fn models() -> impl Iterator<Item = Machine> {
        MODELS.into_iter().map(
            |(name, target, [dies, engines, arrays, units, channels, mhz, speed])| Machine {
                name: name.into(),
                target: target.into(),
                dies,
                engines,
                arrays_per_engine: arrays,
                compute_units: units,
                l2_channels: channels,
                wave_size: if target.starts_with("gfx9") { 64 } else { 32 },
                clock_mhz: Some(mhz.into()),
                memory_bytes_per_s: Some(f64::from(speed) * 1e9),
            },
        )
    }

    /// By a name that holds a model's, or by a target. Of one with no model, the peaks are unknown.
    pub fn named(name: &str) -> Result<Machine, CounterError> {
        let target = name.trim().split(':').next().unwrap_or_default().to_lowercase();
        let is_it = |it: &Machine| it.target == target || plain(name).contains(&it.name);
        let is_like = |it: &Machine| {
            let shared = it.target.len() - if it.target == "gfx1030" { 2 } else { 1 };
            it.target.len() == target.len() && target.starts_with(&it.target[..shared])
        };
        let like = |model| {
            let (name, target) = (target.clone(), target.clone());
            Machine { name, target, clock_mhz: None, memory_bytes_per_s: None, ..model }
        };
        (Machine::models().find(is_it).or_else(|| Machine::models().find(is_like).map(like)))
            .filter(|it| it.gpu().is_ok())
            .ok_or_else(|| CounterError::UnknownGpu(name.into()))
    }

    /// `number` and `text` give a field of rocprof-compute's `sysinfo.csv` or rocprofv3's `agent_info.csv`.
    pub(crate) fn described(
        text: impl Fn(&str) -> String,
        number: impl Fn(&str) -> Option<f64>,
    ) -> Result<Machine, CounterError> {
        let (name, usual) = (text("gpumodel|productname"), Machine::named(&text("gpuarch|name"))?);
        let count = |names| number(names).map(|it| it as u32).filter(|&it| it > 0);
        let model = Machine::named(&name).ok().filter(|it| it.target == usual.target);
        // Every Strix Halo has the same memory.
        let model = model.or_else(|| Some(usual.clone()).filter(|it| it.target == "gfx1151"));
        let dies = count("numxcd|numxcc").unwrap_or(1);
        // A part of a GPU with several dies gets a share of the memory's speed.
        let of_model = model
            .as_ref()
            .and_then(|it| Some(it.memory_bytes_per_s? * f64::from(dies) / f64::from(it.dies)));
        let of_channels =
            || Some(number("maxmclk")? * 32e6 * number("nummemorychannels|numhbmchannels")?);
        let stated = number("hbmbw")
            .map(|it| it * 1e9)
            .or_else(|| of_channels().filter(|_| usual.wave_size == 64));
        let model = model.unwrap_or(Machine { clock_mhz: None, ..usual.clone() });
        Ok(Machine {
            name: if name.is_empty() { usual.target.clone() } else { name },
            dies,
            engines: count("sepergpu|numshaderbanks").unwrap_or(model.engines),
            arrays_per_engine: count("saperse|simdarraysperengine")
                .unwrap_or(model.arrays_per_engine),
            compute_units: count("cupergpu|cucount").unwrap_or(model.compute_units),
            l2_channels: count("totall2chan")
                .unwrap_or((model.l2_channels / model.dies).saturating_mul(dies)),
            wave_size: count("wavesize|wavefrontsize").unwrap_or(model.wave_size),
            clock_mhz: count("maxsclk|maxengineclkfcompute").map(f64::from).or(model.clock_mhz),
            memory_bytes_per_s: stated.filter(|&it| it > 0.0).or(of_model),
            target: usual.target,
        })
    }

    pub fn gpu(&self) -> Result<Gpu, hetscope_aqlprofile::Error> {
        let Machine { dies, engines, compute_units: units, arrays_per_engine: arrays, .. } = *self;
        Gpu::new(&self.target, Topology { dies, engines, units, arrays })
    }

    pub(crate) fn is_gfx9(&self) -> bool {
        self.target.starts_with("gfx9")
    }

    pub(crate) fn simds(&self) -> f64 {
        f64::from(self.compute_units) * if self.is_gfx9() { 4.0 } else { 2.0 }
    }

    pub(crate) fn fact(&self, name: &str) -> Option<f64> {
        let [units, engines, arrays] =
            [self.compute_units, self.engines, self.arrays_per_engine].map(f64::from);
        let values = [
            self.simds(),
            self.simds() / units,
            engines * arrays,
            arrays,
            self.wave_size.into(),
            units,
            self.dies.into(),
            engines,
            self.clock_mhz.unwrap_or(f64::NAN),
            (units / engines / arrays).ceil(),
        ];
        Some(values[FACTS.iter().position(|&it| it == name)?])
    }

    /// How many values a block's sum is of, where that is certain.
    pub(crate) fn instances(&self, block: &str) -> Option<u32> {
        match block {
            "GRBM" | "CPC" | "CPF" => Some(self.dies),
            "TA" | "TD" | "TCP" => Some(self.compute_units),
            "TCC" | "GL2C" => Some(self.l2_channels),
            _ => None,
        }
    }
}
