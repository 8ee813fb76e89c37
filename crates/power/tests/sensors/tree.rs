//! Builds sysfs trees, and prints readings in a form that is easy to compare.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::Duration;

use hetscope_power::{Problem, Sensors};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub const SECOND: Duration = Duration::from_secs(1);

pub struct Tree(TempDir);

impl Tree {
    pub fn new() -> Tree {
        // The property tests rewrite thousands of files, which is slow on a disk.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        Tree(folder.expect("a temporary folder"))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// The path, with its folders made.
    pub fn place(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("folders");
        path
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.place(path), bytes).expect("a file");
    }

    /// Writes `files`, such as `name=k10temp, temp1_input=50000`, into a folder.
    pub fn set(&self, folder: &str, files: &str) {
        for (name, text) in files.split(',').filter_map(|file| file.trim().split_once('=')) {
            self.write(&format!("{folder}/{name}"), format!("{text}\n"));
        }
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(self.path(target), self.place(path)).expect("a link");
    }

    pub fn zone(&self, zone: &str, name: &str) {
        let files = format!("name={name}, energy_uj=0, max_energy_range_uj=100000000");
        self.set(&format!("class/powercap/intel-rapl{zone}"), &files);
    }

    pub fn find(&self) -> Sensors {
        Sensors::find(self.0.path())
    }

    /// Finds the sensors as a user who may not read these files, even if the test runs as root.
    pub fn find_without(&self, files: &[&str]) -> Sensors {
        fs::set_permissions(self.0.path(), Permissions::from_mode(0o755)).expect("a mode");
        for file in files {
            fs::set_permissions(self.path(file), Permissions::from_mode(0o000)).expect("a mode");
        }
        let find = || {
            // SAFETY: it takes no pointer, and affects this thread alone.
            unsafe { libc::setfsuid(65534) };
            self.find()
        };
        std::thread::scope(|scope| scope.spawn(find).join().expect("no panic"))
    }
}

/// A second's readings, such as `package-0 core: 2 W in package-0`.
pub fn read(sensors: &mut Sensors) -> Vec<String> {
    let values = sensors.read(SECOND);
    let list = sensors.list();
    assert_eq!(values.len(), list.len());
    let line = |(sensor, value): (&hetscope_power::Sensor, Option<f64>)| {
        let value = value.map_or("?".into(), |value| ((value * 1e6).round() / 1e6).to_string());
        let within = sensor.within.map(|index| format!(" in {}", list[index].name));
        format!("{}: {value} {}{}", sensor.name, sensor.unit, within.unwrap_or_default())
    };
    list.iter().zip(values).map(line).collect()
}

pub fn problem(sensors: &Sensors, source: &str) -> Option<Problem> {
    sensors.sources().iter().find(|row| row.name == source).expect("a source").problem.clone()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
