//! What hwmon's files do not say: which inputs do harm when polled, and what their watts cover.

use super::Chip;
use super::input::{Input, Kind};
use crate::nesting::Domain;
use crate::source::Unit;
use crate::sysfs;

pub fn is_left_alone(chip: &Chip) -> bool {
    match chip.driver.as_str() {
        // Each read is a command to the disk, which may then never rest.
        "drivetemp" | "nvme" => true,
        // Each read runs firmware, which can stop every core.
        "acpitz" | "dell_smm" => true,
        // Each memory module is a transfer on the slow SMBus.
        "jc42" | "spd5118" => true,
        // A battery's or charger's watts may flow either way.
        _ => matches!(
            sysfs::label(&chip.device.join("type")).as_deref(),
            Some("Battery" | "Mains" | "UPS" | "USB")
        ),
    }
}

pub fn is_worth_reading(chip: &Chip, input: &Input) -> bool {
    let label = input.label.as_deref().unwrap_or_default();
    match chip.driver.as_str() {
        // Reading a core's own sensor interrupts that core.
        "coretemp" => !label.starts_with("Core "),
        "amd_energy" | "zenergy" => !label.starts_with("Ecore"),
        // The driver sleeps while it takes the average.
        "fam15h_power" => input.kind != Kind::AveragePower,
        // Van Gogh's second limit repeats the reading of the first.
        "amdgpu" => input.kind.unit() != Unit::Watts || input.index == 1,
        _ => true,
    }
}

pub fn is_gpu(chip: &Chip) -> bool {
    chip.card.is_some()
        || matches!(chip.driver.as_str(), "amdgpu" | "i915" | "nouveau" | "radeon" | "xe")
}

pub fn name(chip: &Chip, input: &Input) -> String {
    match (chip.driver.as_str(), input.kind.unit()) {
        // As when it comes from `gpu_metrics`. The label is that of a limit.
        ("amdgpu", Unit::Watts) => "power".into(),
        (driver, _) if chip.card.is_some() && driver.starts_with("i915_") => {
            format!("{} {}", &driver["i915_".len()..], input.name())
        }
        _ => input.name(),
    }
}

/// What the chip belongs to.
pub fn domain(chip: &Chip, socket: u32) -> Domain {
    match chip.driver.as_str() {
        "power_meter" => Domain::Machine,
        "amd_hsmp_hwmon" | "fam15h_power" | "zenpower" => Domain::Package(socket),
        "amdgpu" if chip.is_apu() => Domain::Package(0),
        _ => Domain::Device(chip.card.as_ref().unwrap_or(&chip.entry).clone()),
    }
}

/// What one input covers, given what its chip belongs to.
pub fn share(chip: &Chip, input: &Input, whole: &Domain) -> Domain {
    let label = input.label.as_deref().unwrap_or_default();
    match chip.driver.as_str() {
        "amd_energy" | "zenergy" => {
            sysfs::index(label, "Esocket").map_or_else(|| whole.part(), Domain::Package)
        }
        "amd_hsmp_hwmon" | "amdgpu" | "fam15h_power" | "i915" | "power_meter" => whole.clone(),
        "xe" if label != "pkg" => whole.clone(),
        // Tiles, rails, and whatever an unknown chip measures.
        _ => whole.part(),
    }
}
