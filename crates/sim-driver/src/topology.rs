//! The files in which the driver describes the machine: a CPU, and one small GPU.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use hetscope_aqlprofile::Topology;
use hetscope_isa::{Family, Target};
use hetscope_kfd::debug::{self, Device, can};
use hetscope_kfd::ioctl::Apertures;
pub use hetscope_kfd::wire::GPU_ID;

use crate::Settings;

pub const GPU_BYTES: u64 = 16 << 30;
/// Programs size their grids and the runtime its scratch by this, so small is fast.
pub const USUAL_UNITS: u32 = 16;
pub const WAVES_PER_UNIT: u32 = 32;

pub const APERTURES: Apertures = Apertures {
    lds: [1 << 48, (1 << 48) + u32::MAX as u64],
    scratch: [2 << 48, (2 << 48) + u32::MAX as u64],
    memory: [1 << 24, (1 << 47) - 1],
    gpu: GPU_ID,
    pad: 0,
};

pub fn shape(&Settings { target, units, .. }: &Settings) -> Topology {
    Topology {
        dies: 1,
        engines: units.div_ceil(USUAL_UNITS),
        units,
        arrays: if target.family == Family::Gfx9 { 1 } else { 2 },
    }
}

/// How many shader engines it has, and how many waves they hold.
pub fn seats(target: &'static Target, units: u32) -> [u32; 2] {
    [
        shape(&Settings { target, units, options: Default::default() }).engines,
        units * WAVES_PER_UNIT,
    ]
}

/// gfx90a is 9.0.10, which is written 90010.
fn version(target: &Target) -> u32 {
    let digits = u32::from_str_radix(&target.name["gfx".len()..], 16).unwrap_or(0);
    ((digits >> 12) * 10 + (digits >> 8 & 15)) * 10_000 + (digits >> 4 & 15) * 100 + (digits & 15)
}

/// As a debugger is told of it.
pub fn device(settings: &Settings) -> Device {
    /// Rung with a store of 64 bits.
    const DOORBELL: u32 = 2 << 12;
    const ERROR_CORRECTION: u32 = 1 << 26;
    const DEBUGGING: u32 = can::DEBUG
        | can::DEBUG_IN_FIRMWARE
        | can::OVERRIDE_TRAPS
        | can::SET_LAUNCH_MODE
        | can::PRECISE_MEMORY;
    const FOUR_WATCHES: u32 = can::WATCH | 2 << can::WATCH_COUNT_SHIFT;
    /// From a single byte up to 1 GiB.
    const WATCH_MASK: u32 = 29 << 4;
    /// From 1000 on, the runtime gives gfx942 a second kind of scratch.
    const FIRMWARE: u32 = 999;

    let (is_cdna, shape) = (settings.target.family == Family::Gfx9, shape(settings));
    let simds_per_unit = if is_cdna { 4 } else { 2 };
    Device {
        exceptions: 0,
        lds: APERTURES.lds,
        scratch: APERTURES.scratch,
        memory: APERTURES.memory,
        gpu: GPU_ID,
        location: 0x100,
        vendor: 0x1002,
        device: 0xffff,
        revision: 0,
        subsystem: [0; 2],
        firmware: FIRMWARE,
        version: version(settings.target),
        simds: shape.units * simds_per_unit,
        waves_per_simd: WAVES_PER_UNIT / simds_per_unit,
        arrays: shape.engines * shape.arrays,
        arrays_per_engine: shape.arrays,
        dies: 1,
        capability: DOORBELL
            | DEBUGGING
            | FOUR_WATCHES
            | if is_cdna { ERROR_CORRECTION } else { 0 },
        properties: debug::ALWAYS_IDENTIFIES | debug::OWNS_WATCHES | WATCH_MASK,
    }
}

fn gpu(settings: &Settings) -> Vec<(&'static str, u64)> {
    let (it, units) = (device(settings), settings.units);
    let values = [
        ("cpu_cores_count", 0),
        ("simd_count", it.simds),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("io_links_count", 1),
        ("simd_id_base", 1 << 31),
        ("max_waves_per_simd", it.waves_per_simd),
        ("lds_size_in_kb", 64),
        ("wave_front_size", settings.target.usual_wave_size()),
        ("array_count", it.arrays),
        ("simd_arrays_per_engine", it.arrays_per_engine),
        ("cu_per_simd_array", units / it.arrays),
        ("simd_per_cu", it.simds / units),
        ("max_slots_scratch_cu", WAVES_PER_UNIT),
        ("gfx_target_version", it.version),
        ("vendor_id", it.vendor),
        ("device_id", it.device),
        ("location_id", it.location),
        ("drm_render_minor", 128),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", 1000),
        ("fw_version", it.firmware),
        ("sdma_fw_version", 1000),
        ("num_xcc", it.dies),
        ("capability", it.capability),
        ("debug_prop", it.properties),
        ("unique_id", GPU_ID),
    ];
    values.map(|(name, value)| (name, value.into())).into()
}

pub fn write(folder: &Path, settings: &Settings) -> io::Result<()> {
    let file = |name: &str, text: &str| {
        let path = folder.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
    };
    let properties = |name: &str, values: &[(&str, u64)]| {
        let text = values.iter().fold(String::new(), |mut text, (name, value)| {
            _ = writeln!(text, "{name} {value}");
            text
        });
        file(&format!("topology/{name}properties"), &text)
    };
    let host = rustix::system::sysinfo();
    let cores = std::thread::available_parallelism().map_or(1, |it| it.get() as u64);
    file("topology/generation_id", "1\n")?;
    properties("system_", &[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)])?;
    properties(
        "nodes/0/",
        &[("cpu_cores_count", cores), ("mem_banks_count", 1), ("io_links_count", 0)],
    )?;
    properties("nodes/1/", &gpu(settings))?;
    // The GPU's heap is of the type that the host cannot reach, so the checks see all that is written to it.
    for (node, id, heap, bytes) in
        [(0, 0, 0, host.totalram * u64::from(host.mem_unit)), (1, GPU_ID, 2, GPU_BYTES)]
    {
        file(&format!("topology/nodes/{node}/gpu_id"), &format!("{id}\n"))?;
        properties(
            &format!("nodes/{node}/mem_banks/0/"),
            &[("heap_type", heap), ("size_in_bytes", bytes), ("width", 64), ("mem_clk_max", 1000)],
        )?;
    }
    // With a link back, HIP would take it that the host can reach that heap after all.
    const PCIE: u64 = 2;
    properties(
        "nodes/1/io_links/0/",
        &[("type", PCIE), ("node_from", 1), ("node_to", 0), ("weight", 20), ("flags", 1)],
    )?;
    for (index, kilobytes) in [(0, 16), (1, 4096)] {
        const GPU_DATA: u64 = 9;
        let values = [
            ("processor_id_low", 1 << 31),
            ("level", index + 1),
            ("size", kilobytes),
            ("cache_line_size", 64),
            ("type", GPU_DATA),
        ];
        properties(&format!("nodes/1/caches/{index}/"), &values)?;
    }
    file("initstate", "live\n")?;
    file("bin/lsmod", "#!/bin/sh\necho 'amdgpu 0 0'\n")?;
    fs::set_permissions(folder.join("bin/lsmod"), fs::Permissions::from_mode(0o755))
}
