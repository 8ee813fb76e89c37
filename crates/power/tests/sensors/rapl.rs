use std::fs;
use std::time::Duration;

use crate::tree::{Tree, problem, read};

const ENERGY: &str = "class/powercap/intel-rapl:0/energy_uj";

fn one_package(microjoules: &str) -> Tree {
    let tree = Tree::new();
    tree.zone(":0", "package-0");
    tree.write(ENERGY, microjoules);
    tree
}

#[test]
fn a_counter_that_wraps_loses_nothing() {
    let tree = one_package("98000000\n");
    let mut sensors = tree.find();
    tree.write(ENERGY, "000003000000\n");
    assert_eq!(sensors.read(Duration::from_millis(500)), [Some(10.0)]);
    assert_eq!(problem(&sensors, "RAPL"), None);
}

#[test]
fn the_energy_of_failed_readings_is_in_the_next() {
    let tree = one_package("1000000\n");
    let mut sensors = tree.find();
    for text in ["", "n/a\n", "-1\n", "100000001\n"] {
        tree.write(ENERGY, text);
        assert_eq!(read(&mut sensors), ["package-0: ? W"]);
    }
    fs::remove_file(tree.path(ENERGY)).unwrap();
    assert_eq!(read(&mut sensors), ["package-0: ? W"]);
    tree.write(ENERGY, "8000000\n");
    assert_eq!(sensors.read(Duration::ZERO), [None]);
    assert_eq!(read(&mut sensors), ["package-0: 7 W"]);
}

#[test]
fn a_counter_that_is_empty_at_first_starts_later() {
    let tree = one_package("");
    let mut sensors = tree.find();
    tree.write(ENERGY, "5000000\n");
    assert_eq!(read(&mut sensors), ["package-0: ? W"]);
    tree.write(ENERGY, "6000000\n");
    assert_eq!(read(&mut sensors), ["package-0: 1 W"]);
}

#[test]
fn memory_is_beside_its_package() {
    let tree = Tree::new();
    tree.set("class/powercap/intel-rapl", "enabled=1");
    tree.zone(":a", "package-10");
    tree.zone(":0", "package-0");
    tree.zone(":0:0", "core");
    tree.zone(":0:1", "uncore");
    tree.zone(":0:2", "dram");
    tree.zone(":a:0", "core");
    assert_eq!(
        read(&mut tree.find()),
        [
            "package-0: 0 W",
            "package-0 core: 0 W in package-0",
            "package-0 uncore: 0 W in package-0",
            "package-0 dram: 0 W",
            "package-10: 0 W",
            "package-10 core: 0 W in package-10",
        ]
    );
}

#[test]
fn psys_holds_dies_and_memory() {
    let tree = Tree::new();
    tree.zone(":0", "package-0-die-0");
    tree.zone(":0:0", "dram");
    tree.zone(":1", "package-0-die-1");
    tree.zone(":1:0", "core");
    tree.zone(":2", "psys");
    assert_eq!(
        read(&mut tree.find()),
        [
            "package-0-die-0: 0 W in psys",
            "package-0-die-0 dram: 0 W in psys",
            "package-0-die-1: 0 W in psys",
            "package-0-die-1 core: 0 W in package-0-die-1",
            "psys: 0 W",
        ]
    );
}

#[test]
fn mmio_adds_only_what_is_new() {
    let tree = one_package("0\n");
    tree.zone("-mmio:0", "package-0");
    tree.zone("-mmio:0:0", "dram");
    assert_eq!(read(&mut tree.find()), ["package-0: 0 W", "package-0 dram: 0 W"]);
}

#[test]
fn a_forbidden_counter_has_a_remedy_and_no_sensor() {
    let tree = one_package("0\n");
    tree.set("class/hwmon/hwmon0", "name=k10temp, temp1_input=50000");
    let mut sensors = tree.find_without(&[ENERGY]);
    assert_eq!(read(&mut sensors), ["k10temp temp1: 50 °C"]);
    let problem = problem(&sensors, "RAPL").unwrap();
    assert!(!problem.is_absent && problem.cause.contains("Permission denied"), "{problem:?}");
    let class = tree.path("class/powercap").canonicalize().unwrap();
    let remedy = format!("sudo chmod a+r {}/intel-rapl*/energy_uj", class.display());
    assert_eq!(problem.remedy, Some(remedy));
}

#[test]
fn counters_with_no_driver_are_not_absent() {
    let tree = Tree::new();
    tree.set("bus/event_source/devices/power/events", "energy-pkg=event=0x02");
    let problem = problem(&tree.find(), "RAPL").unwrap();
    assert!(!problem.is_absent);
    assert_eq!(problem.remedy.unwrap(), "sudo modprobe intel_rapl_msr");
}
