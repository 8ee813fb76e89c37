//! The GPUs, and what each has to share among its waves.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// Vega and CDNA.
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    pub name: &'static str,
    /// The low byte of a code object's flags.
    pub machine: u8,
    pub family: Family,
    /// The target whose instruction table serves it.
    pub decoded_as: &'static str,
    pub max_waves_per_simd: u32,
    /// A SIMD's vector registers for each lane, and how many are handed out at a time, with waves
    /// of the target's usual size.
    pub vector_registers: u32,
    pub vector_granule: u32,
    /// Of one compute unit.
    pub lds_bytes: u32,
}

/// The most waves, the vector registers, their granule, and KiB of LDS.
type Resources = [u32; 4];
const VEGA: Resources = [10, 256, 4, 64];
const CDNA2: Resources = [8, 512, 8, 64];
const CDNA4: Resources = [8, 512, 8, 160];
const RDNA1: Resources = [20, 1024, 8, 64];
const RDNA2: Resources = [16, 1024, 16, 64];
const LARGE_RDNA3: Resources = [16, 1536, 24, 64];

const fn target(
    name: &'static str,
    machine: u8,
    family: Family,
    decoded_as: &'static str,
    resources: Resources,
) -> Target {
    let [max_waves_per_simd, vector_registers, vector_granule, kib] = resources;
    Target {
        name,
        machine,
        family,
        decoded_as,
        max_waves_per_simd,
        vector_registers,
        vector_granule,
        lds_bytes: kib << 10,
    }
}

use Family::*;

static ALL: &[Target] = &[
    target("gfx900", 0x2c, Gfx9, "gfx900", VEGA),
    target("gfx902", 0x2d, Gfx9, "gfx900", VEGA),
    target("gfx904", 0x2e, Gfx9, "gfx906", VEGA),
    target("gfx906", 0x2f, Gfx9, "gfx906", VEGA),
    target("gfx908", 0x30, Gfx9, "gfx908", VEGA),
    target("gfx909", 0x31, Gfx9, "gfx900", VEGA),
    target("gfx90a", 0x3f, Gfx9, "gfx90a", CDNA2),
    target("gfx90c", 0x32, Gfx9, "gfx900", VEGA),
    target("gfx940", 0x40, Gfx9, "gfx942", CDNA2),
    target("gfx941", 0x4b, Gfx9, "gfx942", CDNA2),
    target("gfx942", 0x4c, Gfx9, "gfx942", CDNA2),
    target("gfx950", 0x4f, Gfx9, "gfx950", CDNA4),
    target("gfx1010", 0x33, Gfx10, "gfx1012", RDNA1),
    target("gfx1011", 0x34, Gfx10, "gfx1012", RDNA1),
    target("gfx1012", 0x35, Gfx10, "gfx1012", RDNA1),
    target("gfx1030", 0x36, Gfx10, "gfx1030", RDNA2),
    target("gfx1031", 0x37, Gfx10, "gfx1030", RDNA2),
    target("gfx1032", 0x38, Gfx10, "gfx1030", RDNA2),
    target("gfx1033", 0x39, Gfx10, "gfx1030", RDNA2),
    target("gfx1034", 0x3e, Gfx10, "gfx1030", RDNA2),
    target("gfx1035", 0x3d, Gfx10, "gfx1030", RDNA2),
    target("gfx1036", 0x45, Gfx10, "gfx1030", RDNA2),
    target("gfx1100", 0x41, Gfx11, "gfx1100", LARGE_RDNA3),
    target("gfx1101", 0x46, Gfx11, "gfx1100", LARGE_RDNA3),
    target("gfx1102", 0x47, Gfx11, "gfx1100", RDNA2),
    target("gfx1103", 0x44, Gfx11, "gfx1100", RDNA2),
    target("gfx1150", 0x43, Gfx11, "gfx1151", RDNA2),
    target("gfx1151", 0x4a, Gfx11, "gfx1151", LARGE_RDNA3),
    target("gfx1152", 0x55, Gfx11, "gfx1151", RDNA2),
    target("gfx1153", 0x58, Gfx11, "gfx1151", RDNA2),
    target("gfx1200", 0x48, Gfx12, "gfx1201", LARGE_RDNA3),
    target("gfx1201", 0x4e, Gfx12, "gfx1201", LARGE_RDNA3),
    target("gfx9-generic", 0x51, Gfx9, "gfx900", VEGA),
    target("gfx9-4-generic", 0x5f, Gfx9, "gfx942", CDNA2),
    target("gfx10-1-generic", 0x52, Gfx10, "gfx1012", RDNA1),
    target("gfx10-3-generic", 0x53, Gfx10, "gfx1030", RDNA2),
    target("gfx11-generic", 0x54, Gfx11, "gfx1100", RDNA2),
    target("gfx12-generic", 0x59, Gfx12, "gfx1201", RDNA2),
];

impl Target {
    pub fn all() -> &'static [Target] {
        ALL
    }

    /// Features after the name, as in `gfx90a:xnack-`, are ignored.
    pub fn named(name: &str) -> Option<&'static Target> {
        let name = name.split(':').next()?.trim();
        ALL.iter().find(|target| target.name.eq_ignore_ascii_case(name))
    }

    pub fn of_machine(machine: u8) -> Option<&'static Target> {
        ALL.iter().find(|target| target.machine == machine)
    }

    pub fn usual_wave_size(&self) -> u32 {
        if self.family == Gfx9 { 64 } else { 32 }
    }

    /// Whether accumulators come out of the same registers as other vectors.
    pub fn has_joint_registers(&self) -> bool {
        self.family == Gfx9 && self.vector_registers > 256
    }
}
