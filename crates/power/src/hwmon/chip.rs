//! One `hwmonN` directory, and the reading of its inputs.

use std::path::{Path, PathBuf};

use super::drivers;
use super::input::{self, Input, Kind};
use crate::counter::{Counter, MICROJOULE};
use crate::drm::{self, Card};
use crate::nesting::Domain;
use crate::source::{Channel, Source, Unit};
use crate::sysfs;

pub struct Chip {
    /// Such as `hwmon3`.
    pub entry: String,
    pub driver: String,
    /// The card's name, if it was found through one.
    pub card: Option<String>,
    /// Holds the inputs.
    pub directory: PathBuf,
    pub device: PathBuf,
}

impl Chip {
    pub fn open(path: &Path) -> Chip {
        let entry = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let device = path.join("device");
        // Old drivers, the ACPI power meter among them, keep their files with the device.
        let is_old = !path.join("name").exists() && device.join("name").exists();
        let directory = if is_old { device.clone() } else { path.to_owned() };
        let driver = sysfs::label(&directory.join("name")).unwrap_or_else(|| entry.clone());
        Chip { entry, driver, card: None, directory, device }
    }

    pub fn of_card(card: &Card) -> Vec<Chip> {
        let parent = card.device.join("hwmon");
        let open = |entry: String| Chip {
            card: Some(card.name.clone()),
            device: card.device.clone(),
            ..Chip::open(&parent.join(entry))
        };
        sysfs::names(&parent).unwrap_or_default().into_iter().map(open).collect()
    }

    /// The names tell too, because a snapshot may hold copies in place of links.
    pub fn is_same(&self, other: &Chip) -> bool {
        let real = |chip: &Chip| chip.directory.canonicalize().ok();
        self.driver == other.driver && (self.entry == other.entry || real(self) == real(other))
    }

    /// Only AMD's APUs report the northbridge's voltage.
    pub fn is_apu(&self) -> bool {
        sysfs::says(&self.directory.join("in1_label"), "vddnb")
    }

    /// Adds the inputs that answer. Many chips have some that never do, so only a forbidden one
    /// is reported. The first other failure is returned.
    pub fn add_to(
        &self,
        source: &mut Source,
        whole: &Domain,
        is_wanted: impl Fn(Unit) -> bool,
    ) -> Option<sysfs::Error> {
        if drivers::is_left_alone(self) {
            return None;
        }
        let files = sysfs::names(&self.directory).map_err(|error| source.report(error)).ok()?;
        let mut added: Vec<Input> = Vec::new();
        let mut failure = None;
        for input in input::list(&self.directory, &files) {
            if !is_wanted(input.kind.unit())
                || !drivers::is_worth_reading(self, &input)
                || added.iter().any(|better| better.is_same(&input))
            {
                continue;
            }
            match self.add_input(source, whole, &input) {
                Ok(()) => added.push(input),
                Err(error) if error.is_forbidden() => source.report(error),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure
    }

    fn add_input(
        &self,
        source: &mut Source,
        whole: &Domain,
        input: &Input,
    ) -> Result<(), sysfs::Error> {
        let (path, kind) = (input.path.clone(), input.kind);
        let gpu = drivers::is_gpu(self).then(|| self.device.clone());
        let is_asleep = move || gpu.as_deref().is_some_and(drm::is_asleep);
        // A sleeping GPU's inputs are taken on trust: the program may wake it.
        let first: Option<i128> = if is_asleep() { None } else { Some(sysfs::number(&path)?) };
        let read = move || if is_asleep() { None } else { sysfs::number::<i128>(&path).ok() };

        let owner = self.card.as_ref().unwrap_or(&self.driver);
        let name = format!("{owner} {}", drivers::name(self, input));
        let channel = match kind.unit() {
            Unit::Watts => Channel::power(name, drivers::share(self, input, whole)),
            unit => Channel::level(name, unit),
        };
        if kind == Kind::Energy {
            let count = |raw: Option<i128>| u64::try_from(raw?).ok();
            let mut counter = Counter::new(MICROJOULE, count(first));
            source.add(channel, move |interval| counter.watts(count(read()), interval));
        } else if *whole != Domain::Machine {
            source.add(channel, move |_| kind.value(read()?));
        } else if first.is_some_and(|raw| raw > 0) {
            // Firmware with no meter behind it says 0 W, which would hide all that it holds.
            source.add(channel, move |_| kind.value(read().filter(|&raw| raw > 0)?));
        }
        Ok(())
    }
}
