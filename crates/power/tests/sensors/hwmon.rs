use proptest::prelude::*;

use crate::tree::{SECOND, Tree, problem, read, seeded};

const CHIP: &str = "class/hwmon/hwmon0";

#[test]
fn inputs_have_their_units_and_labels() {
    let tree = Tree::new();
    tree.set(
        CHIP,
        "name=chip, power1_input=2500000, power1_average=9, power1_cap=9, power2_average=4000000,
         power2_label=rail, temp10_input=-5500, temp2_input=41000, temp2_label=inlet, temp2_max=9,
         temp3_input=n/a, freq1_input=800000000, fan1_input=9, in0_input=9",
    );
    let mut sensors = tree.find();
    assert_eq!(
        read(&mut sensors),
        [
            "chip power: 2.5 W",
            "chip rail power: 4 W",
            "chip inlet: 41 °C",
            "chip temp10: -5.5 °C",
            "chip freq1: 800 MHz",
        ]
    );
    assert_eq!(problem(&sensors, "hwmon"), None);
    tree.set(CHIP, "power1_input=-1, power2_average=, temp2_input=-274000");
    assert_eq!(sensors.read(SECOND)[..3], [None; 3]);
}

#[test]
fn an_energy_counter_replaces_the_same_power() {
    let tree = Tree::new();
    tree.set(CHIP, "name=ina238, energy1_input=1000000, power1_input=9");
    let mut sensors = tree.find();
    tree.set(CHIP, "energy1_input=4000000");
    assert_eq!(read(&mut sensors), ["ina238 power: 3 W"]);
    tree.set(CHIP, "energy1_input=5");
    assert_eq!(read(&mut sensors), ["ina238 power: ? W"]);
}

#[test]
fn names_are_unique_and_printable() {
    let tree = Tree::new();
    for chip in ["hwmon0", "hwmon1"] {
        tree.set(
            &format!("class/hwmon/{chip}"),
            "name=k10temp, temp1_input=1000, temp1_label=T\x1b",
        );
    }
    assert_eq!(read(&mut tree.find()), ["k10temp T: 1 °C", "k10temp T #2: 1 °C"]);
}

#[test]
fn files_padded_by_an_archiver_are_read() {
    let tree = Tree::new();
    tree.write(&format!("{CHIP}/name"), format!("{:\0<4096}", "chip\n"));
    tree.write(&format!("{CHIP}/temp1_input"), format!("{:\0<4096}", "7000\n"));
    assert_eq!(read(&mut tree.find()), ["chip temp1: 7 °C"]);
}

#[test]
fn a_cards_chip_is_read_once_whether_linked_or_copied() {
    let tree = Tree::new();
    let own = "class/drm/card1/device/hwmon/hwmon3";
    tree.set(
        own,
        "name=xe, energy1_input=0, energy1_label=card, energy2_input=0, energy2_label=pkg,
         temp2_input=54000, temp2_label=pkg",
    );
    tree.link("class/hwmon/hwmon3", own);
    tree.link("class/drm/card1-DP-1/device", "class/drm/card1/device");
    tree.link("class/drm/renderD128/device", "class/drm/card1/device");
    for place in ["class/drm/card2/device/hwmon/hwmon4", "class/hwmon/hwmon4"] {
        tree.set(place, "name=i915, energy1_input=0");
    }
    tree.set("class/drm/card2/device/hwmon/hwmon5", "name=i915_gt0, energy1_input=0");
    assert_eq!(
        read(&mut tree.find()),
        [
            "card1 card power: 0 W",
            "card1 pkg power: 0 W in card1 card power",
            "card1 pkg: 54 °C",
            "card2 power: 0 W",
            "card2 gt0 power: 0 W in card2 power",
        ]
    );
}

#[test]
fn a_sleeping_gpu_is_not_read_and_loses_no_energy() {
    let tree = Tree::new();
    let device = "class/drm/card0/device";
    tree.set(device, "hwmon/hwmon0/name=i915, hwmon/hwmon0/energy1_input=0");
    let mut sensors = tree.find();
    tree.set(device, "power/runtime_status=suspended, hwmon/hwmon0/energy1_input=2000000");
    assert_eq!(read(&mut sensors), ["card0 power: ? W"]);
    tree.set(device, "power/runtime_status=active");
    assert_eq!(read(&mut sensors), ["card0 power: 2 W"]);
}

#[test]
fn inputs_that_do_harm_are_left_alone() {
    let tree = Tree::new();
    let chips = [
        "name=nvme, temp1_input=1",
        "name=drivetemp, temp1_input=1",
        "name=BAT0, device/type=Battery, power1_input=1",
        "name=fam15h_power, power1_average=1",
        "name=coretemp, temp1_input=60000, temp1_label=Package id 0, temp2_input=1,
         temp2_label=Core 0",
    ];
    for (index, files) in chips.iter().enumerate() {
        tree.set(&format!("class/hwmon/hwmon{index}"), files);
    }
    assert_eq!(read(&mut tree.find()), ["coretemp Package id 0: 60 °C"]);
}

#[test]
fn a_socket_that_rapl_also_measures_is_within_it() {
    let tree = Tree::new();
    tree.zone(":0", "package-0");
    tree.zone(":1", "package-1");
    tree.set(
        CHIP,
        "name=amd_energy, energy1_input=0, energy1_label=Ecore000, energy2_input=0,
         energy2_label=Esocket1",
    );
    tree.set("class/hwmon/hwmon1", "name=amd_hsmp_hwmon, power1_input=1000000");
    tree.set("class/hwmon/hwmon2", "name=amd_hsmp_hwmon, power1_input=2000000");
    assert_eq!(
        read(&mut tree.find())[2..],
        [
            "amd_energy Esocket1 power: 0 W in package-1",
            "amd_hsmp_hwmon power: 1 W in package-0",
            "amd_hsmp_hwmon power #2: 2 W in package-1",
        ]
    );
}

#[test]
fn the_machines_meter_holds_the_rest_unless_it_says_zero() {
    let tree = Tree::new();
    tree.zone(":0", "package-0");
    tree.zone(":0:0", "core");
    tree.zone(":0:1", "dram");
    tree.set(CHIP, "device/name=power_meter, device/power1_average=300000000");
    tree.set("class/drm/card0/device/hwmon/hwmon1", "name=nouveau, power1_input=9000000");
    let mut sensors = tree.find();
    assert_eq!(
        read(&mut sensors),
        [
            "package-0: 0 W in power_meter power",
            "package-0 core: 0 W in package-0",
            "package-0 dram: 0 W in power_meter power",
            "card0 power: 9 W in power_meter power",
            "power_meter power: 300 W",
        ]
    );
    tree.set(CHIP, "device/power1_average=0");
    assert_eq!(read(&mut sensors)[4], "power_meter power: ? W");
    assert_eq!(read(&mut tree.find())[3..], ["card0 power: 9 W"]);
}

#[test]
fn a_forbidden_input_is_a_problem_and_the_rest_are_read() {
    let tree = Tree::new();
    tree.set(CHIP, "name=chip, energy1_input=0, temp1_input=1000");
    let mut sensors = tree.find_without(&["class/hwmon/hwmon0/energy1_input"]);
    assert_eq!(read(&mut sensors), ["chip temp1: 1 °C"]);
    let remedy = problem(&sensors, "hwmon").unwrap().remedy.unwrap();
    assert!(remedy.starts_with("sudo chmod a+r /") && remedy.ends_with("energy1_input"));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_number_is_scaled(microwatts: u32, millidegrees in -273_000..500_000i32, index in 1..999u32) {
        let tree = Tree::new();
        tree.set(CHIP, &format!("power{index}_input={microwatts}, temp{index}_input={millidegrees}"));
        let expected = [Some(f64::from(microwatts) / 1e6), Some(f64::from(millidegrees) / 1e3)];
        prop_assert_eq!(tree.find().read(SECOND), expected);
    }
}
