//! The kernel's general interface for sensors: `class/hwmon`, and each GPU's own `hwmon`.

mod chip;
mod drivers;
mod input;

use std::collections::HashMap;
use std::path::Path;

pub use chip::Chip;

use crate::source::Source;
use crate::{Problem, drm, sysfs};

pub fn find(root: &Path) -> Source {
    let mut source = Source::default();
    let class = root.join("class/hwmon");
    let mut chips = Vec::new();
    let mut of_amdgpu = Vec::new();
    for card in drm::cards(root).unwrap_or_default() {
        // The amdgpu source reads these, where its table leaves a gap.
        if card.is_amd() { &mut of_amdgpu } else { &mut chips }.extend(Chip::of_card(&card));
    }
    for entry in sysfs::names(&class).map_err(|error| source.report(error)).unwrap_or_default() {
        let chip = Chip::open(&class.join(entry));
        if !chips.iter().chain(&of_amdgpu).any(|other| other.is_same(&chip)) {
            chips.push(chip);
        }
    }

    let mut counts = HashMap::new();
    let mut failure = None;
    for chip in &chips {
        // Drivers for processors make one chip for each socket, in order.
        let socket = *counts.entry(&chip.driver).and_modify(|count| *count += 1).or_insert(0);
        let whole = drivers::domain(chip, socket);
        failure = failure.or(chip.add_to(&mut source, &whole, |_| true));
    }
    source.or_else(|| match failure {
        Some(error) => error.into(),
        None => Problem::absent(format!("no sensors to read in {}", class.display())),
    })
}
