//! The crate as its callers see it, on made-up sysfs trees and a test double of NVML.

mod amdgpu;
mod bad_input;
mod hwmon;
mod nvml;
mod places;
mod rapl;
mod tables;
mod tree;

#[test]
fn sensors_can_move_to_another_thread() {
    let sensors = tree::Tree::new().find();
    std::thread::spawn(move || drop(sensors)).join().unwrap();
}

#[test]
fn every_source_is_absent_from_an_empty_or_missing_tree() {
    let tree = tree::Tree::new();
    for root in [tree.path(""), tree.path("missing")] {
        let mut sensors = hetscope_power::Sensors::find(&root);
        assert!(sensors.read(tree::SECOND).is_empty());
        let names: Vec<_> = sensors.sources().iter().map(|source| source.name).collect();
        assert_eq!(names, ["RAPL", "hwmon", "amdgpu", "NVML"]);
        assert!(sensors.sources().iter().all(|source| source.problem.as_ref().unwrap().is_absent));
    }
}
