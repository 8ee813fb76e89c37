//! The GPUs in `class/drm`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::sysfs;

pub struct Card {
    /// Such as `card1`.
    pub name: String,
    pub device: PathBuf,
}

impl Card {
    /// On the PCI bus. A snapshot may hold a copy in place of the link, but has the `uevent` file.
    pub fn address(&self) -> Option<String> {
        let events = std::fs::read_to_string(self.device.join("uevent")).unwrap_or_default();
        let folder = self.device.canonicalize().ok()?;
        let stated = events.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME="));
        let address = stated.or(folder.file_name()?.to_str())?;
        let parts = || address.split([':', '.']);
        (parts().count() == 4 && parts().all(|part| u32::from_str_radix(part, 16).is_ok()))
            .then(|| address.to_ascii_lowercase())
    }

    pub fn is_amd(&self) -> bool {
        sysfs::says(&self.device.join("vendor"), "0x1002")
            || self.device.join("gpu_metrics").exists()
    }
}

/// Each device once, without its connectors (`card1-DP-1`) and render nodes.
pub fn cards(root: &Path) -> Result<Vec<Card>, sysfs::Error> {
    let class = root.join("class/drm");
    let mut seen = HashSet::new();
    let card = |name: String| {
        sysfs::index(&name, "card")?;
        let device = class.join(&name).join("device");
        seen.insert(device.canonicalize().ok()?).then_some(Card { name, device })
    };
    Ok(sysfs::names(&class)?.into_iter().filter_map(card).collect())
}

/// Reading a sensor of a GPU that is powered down would power it up. Asking this does not.
pub fn is_asleep(device: &Path) -> bool {
    let status = sysfs::label(&device.join("power/runtime_status"));
    matches!(status.as_deref(), Some("suspended" | "suspending"))
}
