//! Whatever stands in place of a file, finding and reading end, and keep their promises.

use std::collections::HashSet;
use std::fs::{self, File};
use std::iter::successors;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use hetscope_power::Sensors;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::tree::{SECOND, Tree, problem, seeded};

const FILES: [&str; 19] = [
    "class/powercap/intel-rapl:0/energy_uj",
    "class/hwmon/hwmon0/power1_input",
    "class/drm/card0/device/gpu_metrics",
    "class/powercap/intel-rapl:0/name",
    "class/powercap/intel-rapl:0/max_energy_range_uj",
    "class/powercap/intel-rapl:0:0/name",
    "class/powercap/intel-rapl:0:0/energy_uj",
    "class/powercap/intel-rapl:1/name",
    "class/powercap/intel-rapl:1/energy_uj",
    "class/hwmon/hwmon0/name",
    "class/hwmon/hwmon0/power1_label",
    "class/hwmon/hwmon0/energy2_input",
    "class/hwmon/hwmon0/temp1_input",
    "class/hwmon/hwmon1/name",
    "class/hwmon/hwmon1/power1_average",
    "class/drm/card0/device/gpu_busy_percent",
    "class/drm/card0/device/power/runtime_status",
    "class/drm/card0/device/hwmon/hwmon2/name",
    "class/drm/card0/device/hwmon/hwmon2/power1_input",
];

const ODDITIES: [fn(&Path); 5] = [
    |path| assert!(Command::new("mkfifo").arg(path).status().expect("mkfifo").success()),
    |path| fs::create_dir(path).expect("a folder"),
    |path| File::create(path).and_then(|file| file.set_len(1 << 36)).expect("a sparse file"),
    |path| symlink("/dev/zero", path).expect("a link"),
    |path| symlink(path, path).expect("a loop"),
];

fn check_promises(sensors: &mut Sensors) {
    let values = sensors.read(SECOND);
    let list = sensors.list();
    assert_eq!(values.len(), list.len());
    assert!(values.iter().flatten().all(|value| value.is_finite()));
    assert_eq!(sensors.sources().iter().map(|source| source.sensors).sum::<usize>(), list.len());
    assert!(sensors.sources().iter().all(|source| source.sensors > 0 || source.problem.is_some()));
    assert_eq!(list.iter().map(|sensor| &sensor.name).collect::<HashSet<_>>().len(), list.len());
    for sensor in list {
        assert!(!sensor.name.contains(char::is_control));
        assert!(sensor.within.is_none_or(|index| sensor.unit == "W" && list[index].unit == "W"));
        let mut holders = successors(sensor.within, |&index| list[index].within);
        assert_eq!(holders.nth(list.len()), None, "{} is within itself", sensor.name);
    }
}

#[test]
fn oddities_in_place_of_files_are_problems() {
    for make in ODDITIES {
        let tree = Tree::new();
        tree.set("class/drm/card0/device", "vendor=0x1002");
        FILES.iter().for_each(|file| make(&tree.place(file)));
        let mut sensors = tree.find();
        check_promises(&mut sensors);
        assert!(sensors.list().is_empty());
        for source in ["RAPL", "hwmon", "amdgpu"] {
            assert!(!problem(&sensors, source).unwrap().is_absent, "{source}");
        }
    }
}

#[test]
fn oddities_that_come_later_are_unknown_values() {
    for make in ODDITIES {
        let tree = Tree::new();
        tree.write(FILES[0], "1\n");
        tree.write(FILES[1], "1\n");
        tree.write(FILES[2], crate::tables::fixed(1, 3, &[("power", 1)]));
        let mut sensors = tree.find();
        for file in &FILES[..3] {
            fs::remove_file(tree.path(file)).unwrap();
            make(&tree.path(file));
        }
        assert_eq!(sensors.read(SECOND), [None; 3]);
    }
}

#[test]
fn oddities_in_place_of_folders_are_survived() {
    for make in ODDITIES {
        for folder in ["class", "class/hwmon/hwmon0", "class/drm/card0/device", "class/powercap"] {
            let tree = Tree::new();
            make(&tree.place(folder));
            check_promises(&mut tree.find());
        }
    }
}

fn contents() -> impl Strategy<Value = Vec<u8>> {
    const WORDS: &[&str] = &[
        "package-0",
        "package-0-die-0",
        "psys",
        "dram",
        "power_meter",
        "amd_hsmp_hwmon",
        "amdgpu",
        "i915_",
        "suspended",
        "NaN",
    ];
    prop_oneof![
        vec(any::<u8>(), 0..40),
        select(WORDS).prop_map(Vec::from),
        "-?[0-9]{1,40}\n".prop_map(Vec::from),
        any::<u32>().prop_map(|number| number.to_string().into_bytes()),
    ]
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_contents_keep_the_promises(
        before in vec(contents(), FILES.len()),
        after in vec(contents(), FILES.len()),
    ) {
        let tree = Tree::new();
        FILES.iter().zip(before).for_each(|(file, bytes)| tree.write(file, bytes));
        let mut sensors = tree.find();
        check_promises(&mut sensors);
        FILES.iter().zip(after).for_each(|(file, bytes)| tree.write(file, bytes));
        check_promises(&mut sensors);
    }
}
