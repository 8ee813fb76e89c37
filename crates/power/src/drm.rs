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
