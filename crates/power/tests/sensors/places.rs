use hetscope_power::{Place, Sensor, Sensors};

use crate::tree::Tree;

pub fn of(sensors: &Sensors) -> Vec<String> {
    let line = |sensor: &Sensor| match sensor.place.as_ref()? {
        Place::Processor => Some(format!("{}: processor", sensor.name)),
        Place::Pci(address) => Some(format!("{}: {address}", sensor.name)),
    };
    sensors.list().iter().filter_map(line).collect()
}

#[test]
fn each_device_has_one_sensor_with_its_place() {
    let tree = Tree::new();
    for (zone, name) in [
        (":0", "package-0"),
        (":0:0", "core"),
        (":0:1", "dram"),
        (":1", "package-1"),
        (":2", "psys"),
    ] {
        tree.zone(zone, name);
    }
    tree.set("class/hwmon/hwmon0", "name=amd_hsmp_hwmon, power1_input=90000000");
    tree.set("devices/0000:65:00.0", "vendor=0x1002");
    tree.set("devices/0000:65:00.0/hwmon/hwmon1", "name=amdgpu, power1_average=30000000");
    tree.link("class/drm/card0/device", "devices/0000:65:00.0");
    tree.set("class/drm/card1/device", "vendor=0x1002, uevent=PCI_SLOT_NAME=0000:C3:00.0");
    tree.set("class/drm/card1/device/hwmon/hwmon2", "name=amdgpu, power1_average=30000000");
    assert_eq!(
        of(&tree.find()),
        [
            "package-0: processor",
            "package-1: processor",
            "card0 power: 0000:65:00.0",
            "card1 power: 0000:c3:00.0"
        ]
    );
}
