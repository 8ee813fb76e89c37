//! The files in which the driver describes the machine: a CPU, and one small GPU.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use hetscope_aqlprofile::Topology;
use hetscope_isa::{Family, Target};

pub const GPU_ID: u32 = 0x5151;
pub const GPU_BYTES: u64 = 16 << 30;
const UNITS: u32 = 16;

/// Programs size their grids and the runtime its scratch by this, so small is fast.
pub fn shape(target: &Target) -> Topology {
    Topology {
        dies: 1,
        engines: 1,
        units: UNITS,
        arrays: if target.family == Family::Gfx9 { 1 } else { 2 },
    }
}

/// gfx90a is 9.0.10, which is written 90010.
fn version(target: &Target) -> u64 {
    let digits = u64::from_str_radix(&target.name["gfx".len()..], 16).unwrap_or(0);
    ((digits >> 12) * 10 + (digits >> 8 & 15)) * 10_000 + (digits >> 4 & 15) * 100 + (digits & 15)
}

fn gpu(target: &Target) -> Vec<(&'static str, u64)> {
    /// Rung with a store of 64 bits.
    const DOORBELL: u64 = 2 << 12;
    const ERROR_CORRECTION: u64 = 1 << 26;
    /// From 1000 on, the runtime gives gfx942 a second kind of scratch.
    const FIRMWARE: u64 = 999;

    let (is_cdna, arrays) = (target.family == Family::Gfx9, u64::from(shape(target).arrays));
    let (units, simds) = (u64::from(UNITS), if is_cdna { 4 } else { 2 });
    vec![
        ("cpu_cores_count", 0),
        ("simd_count", units * simds),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("io_links_count", 1),
        ("simd_id_base", 1 << 31),
        ("max_waves_per_simd", if is_cdna { 8 } else { 16 }),
        ("lds_size_in_kb", 64),
        ("wave_front_size", if is_cdna { 64 } else { 32 }),
        ("array_count", arrays),
        ("simd_arrays_per_engine", arrays),
        ("cu_per_simd_array", units / arrays),
        ("simd_per_cu", simds),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", version(target)),
        ("vendor_id", 0x1002),
        ("device_id", 0xffff),
        ("location_id", 0x100),
        ("drm_render_minor", 128),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", 1000),
        ("fw_version", FIRMWARE),
        ("sdma_fw_version", 1000),
        ("num_xcc", 1),
        ("capability", DOORBELL | if is_cdna { ERROR_CORRECTION } else { 0 }),
        ("unique_id", GPU_ID.into()),
    ]
}

pub fn write(folder: &Path, target: &Target) -> io::Result<()> {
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
    properties("nodes/1/", &gpu(target))?;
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
