use proptest::collection::vec;
use proptest::prelude::*;

use crate::tables::{described, fixed};
use crate::tree::{Tree, problem, read, seeded};

const DEVICE: &str = "class/drm/card0/device";
const HWMON: &str = "class/drm/card0/device/hwmon/hwmon2";
const TABLE: &str = "class/drm/card0/device/gpu_metrics";

fn card(table: &[u8]) -> Tree {
    let tree = Tree::new();
    tree.set(DEVICE, "vendor=0x1002");
    tree.write(TABLE, table);
    tree
}

/// The readings on one line, without the card's name.
fn decoded(table: &[u8]) -> String {
    read(&mut card(table).find()).join(", ").replace("card0 ", "")
}

#[test]
fn versions_1_0_to_1_3() {
    let names = ["edge", "hotspot", "mem", "vrgfx", "vrsoc", "vrmem", "load", "umc", "power"];
    let mut values: Vec<_> = names.into_iter().zip(41..).collect();
    values.extend([("average_sclk", 1900), ("sclk", 2000), ("mclk", 1000)]);
    for content in 0..=3 {
        assert_eq!(
            decoded(&fixed(1, content, &values)),
            "power: 49 W, edge: 41 °C, junction: 42 °C, mem: 43 °C, vrgfx: 44 °C, vrsoc: 45 °C, \
             vrmem: 46 °C, sclk: 1900 MHz, mclk: 1000 MHz, load: 47 %, mem load: 48 %"
        );
    }
}

const INSTINCT: &str = "power: 550 W, junction: 41 °C, mem: 42 °C, vrsoc: 43 °C, sclk: 2050 MHz, \
                        mclk: 1300 MHz, load: 44 %, mem load: 45 %";

#[test]
fn versions_1_4_to_1_8() {
    let mut values: Vec<_> =
        ["hotspot", "mem", "vrsoc", "load", "umc"].into_iter().zip(41..).collect();
    values.extend([("power", 550), ("sclk", 2000), ("sclk", 2100), ("mclk", 1300), ("energy", 7)]);
    for content in 4..=8 {
        assert_eq!(decoded(&fixed(1, content, &values)), INSTINCT, "1.{content}");
    }
}

#[test]
fn version_1_9() {
    let table = described(&[
        (2, 2, 0, &[41]),
        (0, 0, 900, &[1, 2, 3]),
        (2, 3, 1, &[42]),
        (2, 0, 2, &[43]),
        (3, 4, 3, &[550]),
        (10, 2, 4, &[44]),
        (10, 2, 5, &[45]),
        (0, 6, 7, &[7]),
        (1, 2, 33, &[2000, 2100, -1]),
        (1, 2, 37, &[1300]),
    ]);
    assert_eq!(decoded(&table), INSTINCT);
    assert_eq!(decoded(&described(&[(2, 3, 0, &[-5]), (99, 2, 3, &[550])])), "junction: -5 °C");
}

const APU: [(&str, u64); 10] = [
    ("edge", 4150),
    ("soc", 4200),
    ("power", 18500),
    ("socket_power", 90000),
    ("cpu_power", 9000),
    ("soc_power", 1000),
    ("gfx_power", 6000),
    ("npu_power", 500),
    ("sclk", 1040),
    ("mclk", 687),
];

#[test]
fn versions_2_0_to_2_4() {
    let values = [&APU[..], &[("average_sclk", 0), ("load", 2550)]].concat();
    for content in 0..=4 {
        let load = if matches!(content, 2 | 3) { "" } else { ", load: 25.5 %" };
        assert_eq!(
            decoded(&fixed(2, content, &values)),
            format!(
                "power: 18.5 W, cpu power: 9 W in power, soc power: 1 W in power, gfx power: 6 W \
                 in power, edge: 41.5 °C, soc: 42 °C, sclk: 1040 MHz, mclk: 687 MHz{load}"
            )
        );
    }
    let averages = fixed(2, 1, &[("average_sclk", 800), ("average_mclk", 400)]);
    assert_eq!(decoded(&averages), "sclk: 800 MHz, mclk: 400 MHz");
}

#[test]
fn renoir_may_give_whole_watts() {
    assert_eq!(decoded(&fixed(2, 2, &[("power", 14)])), "power: 14 W");
}

#[test]
fn version_3_0() {
    assert_eq!(
        decoded(&fixed(3, 0, &[&APU[..], &[("load", 25)]].concat())),
        "power: 18.5 W, cpu power: 9 W in power, gfx power: 6 W in power, npu power: 0.5 W in \
         power, edge: 41.5 °C, soc: 42 °C, sclk: 1040 MHz, mclk: 687 MHz, load: 25 %"
    );
    assert_eq!(decoded(&fixed(3, 0, &[("socket_power", 90000)])), "power: 90 W");
}

#[test]
fn an_apus_load_is_the_drivers() {
    let tree = card(&fixed(2, 1, &[("load", 100)]));
    tree.set(DEVICE, "gpu_busy_percent=100");
    assert_eq!(read(&mut tree.find()), ["card0 load: 100 %"]);
}

#[test]
fn a_running_energy_counter_gives_the_watts() {
    let tables: [fn(u64) -> Vec<u8>; 5] = [
        |count| fixed(1, 4, &[("power", 550), ("energy", count)]),
        |count| fixed(1, 5, &[("power", 550), ("energy", count)]),
        |count| fixed(1, 6, &[("power", 550), ("energy", count)]),
        |count| fixed(1, 8, &[("power", 550), ("energy", count)]),
        |count| described(&[(3, 2, 3, &[550]), (0, 6, 7, &[count as i64])]),
    ];
    for table in tables {
        let tree = card(&table(100 << 16));
        let mut sensors = tree.find();
        for (bytes, watts) in [
            (table(600 << 16), "500"),
            (table(600 << 16), "?"),
            (Vec::new(), "?"),
            (table(2100 << 16), "1500"),
        ] {
            tree.write(TABLE, bytes);
            assert_eq!(read(&mut sensors), [format!("card0 power: {watts} W")]);
        }
    }
}

#[test]
fn zero_is_no_reading_of_power_or_temperature() {
    let second_die = fixed(1, 3, &[("power", 0), ("vrgfx", 0), ("edge", 40), ("load", 0)]);
    assert_eq!(decoded(&second_die), "edge: 40 °C, load: 0 %");
}

#[test]
fn hwmon_only_fills_the_tables_gaps() {
    let tree = card(&fixed(1, 3, &[("power", 36), ("edge", 56)]));
    tree.set(
        HWMON,
        "name=amdgpu, power1_average=9, temp1_input=9, freq1_input=500000000, freq1_label=sclk",
    );
    tree.link("class/hwmon/hwmon2", HWMON);
    assert_eq!(
        read(&mut tree.find()),
        ["card0 sclk: 500 MHz", "card0 power: 36 W", "card0 edge: 56 °C"]
    );
}

#[test]
fn a_bad_table_is_a_problem_and_hwmon_stands_in() {
    let sound = fixed(1, 3, &[("power", 36)]);
    let tables = [
        (Vec::new(), "has 0 bytes and needs 4"),
        (sound[..30].to_vec(), "has 30 bytes and needs 68"),
        ([&[8, 0], &sound[2..]].concat(), "has 8 bytes"),
        (vec![0; 120], "version 0.0"),
        (vec![4, 0, 1, 10], "version 1.10"),
        (vec![8, 0, 1, 9, 0xFF, 0xFF, 0xFF, 0xFF], "cut short"),
        (described(&[(3, 9, 3, &[1])]), "unknown type 9"),
    ];
    for (table, cause) in tables {
        let tree = card(&table);
        tree.set(HWMON, "name=amdgpu, power1_average=8000000");
        let mut sensors = tree.find();
        assert_eq!(read(&mut sensors), ["card0 power: 8 W"]);
        let problem = problem(&sensors, "amdgpu").unwrap();
        assert!(!problem.is_absent && problem.cause.contains("gpu_metrics"), "{problem:?}");
        assert!(problem.cause.contains(cause), "{problem:?}");
    }
}

#[test]
fn an_apu_is_within_the_package() {
    let tree = card(&fixed(2, 1, &[("power", 3400)]));
    tree.zone(":0", "package-0");
    tree.write("class/drm/card1/device/gpu_metrics", fixed(1, 3, &[("power", 36)]));
    assert_eq!(
        read(&mut tree.find())[1..],
        ["card0 power: 3.4 W in package-0", "card1 power: 36 W"]
    );
}

#[test]
fn an_apu_with_no_table_is_known_by_its_hwmon() {
    let tree = Tree::new();
    tree.zone(":0", "package-0");
    tree.set(DEVICE, "vendor=0x1002");
    tree.set(HWMON, "name=amdgpu, in1_label=vddnb, power1_average=3000000, power2_average=9");
    let mut sensors = tree.find();
    assert_eq!(read(&mut sensors)[1..], ["card0 power: 3 W in package-0"]);
    assert_eq!(problem(&sensors, "amdgpu"), None);
}

#[test]
fn an_mi300a_holds_its_package() {
    let tree = Tree::new();
    for (socket, card) in ["card8", "card16"].into_iter().enumerate() {
        tree.zone(&format!(":{socket}"), &format!("package-{socket}"));
        tree.set(&format!("class/drm/{card}/device"), "device=0x74a0");
        tree.write(&format!("class/drm/{card}/device/gpu_metrics"), fixed(1, 5, &[("power", 500)]));
    }
    assert_eq!(
        read(&mut tree.find())[..2],
        ["package-0: 0 W in card8 power", "package-1: 0 W in card16 power"]
    );
}

#[test]
fn a_sleeping_card_is_listed_but_not_read() {
    // Reading any of these would be a problem, or leave the sensor out.
    let tree = card(b"");
    tree.set(DEVICE, "power/runtime_status=suspended, gpu_busy_percent=");
    tree.set(HWMON, "name=amdgpu, power1_average=");
    let mut sensors = tree.find();
    assert_eq!(problem(&sensors, "amdgpu"), None);
    tree.set(DEVICE, "gpu_busy_percent=7, hwmon/hwmon2/power1_average=8000000");
    assert_eq!(read(&mut sensors), ["card0 power: ? W", "card0 load: ? %"]);
    tree.set(DEVICE, "power/runtime_status=active");
    assert_eq!(read(&mut sensors), ["card0 power: 8 W", "card0 load: 7 %"]);
}

#[test]
fn a_card_that_falls_asleep_is_left_so() {
    let tree = card(&fixed(1, 3, &[("power", 36)]));
    let mut sensors = tree.find();
    tree.set(DEVICE, "power/runtime_status=suspended");
    assert_eq!(read(&mut sensors), ["card0 power: ? W"]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_table_gives_sensors_or_a_problem(
        version in (0..4u8, 0..11u8),
        body in vec(prop_oneof![any::<u8>(), Just(0), Just(0xFF)], 0..400),
        missing in prop_oneof![Just(0), 0..9usize],
    ) {
        let size = (4 + body.len() + missing) as u16;
        let mut sensors = card(&[&size.to_le_bytes(), &[version.0, version.1], &body[..]].concat()).find();
        prop_assert!(read(&mut sensors).is_empty() == problem(&sensors, "amdgpu").is_some());
    }

    #[test]
    fn unknown_attributes_are_stepped_over(
        others in vec((0..256u64, 0..8u64, 38..1024u64, vec(any::<i64>(), 0..20)), 0..12),
        watts in 1..2000i64,
        damage: (prop::sample::Index, u8),
    ) {
        let power = [watts];
        let mut attributes: Vec<_> =
            others.iter().map(|(unit, kind, id, values)| (*unit, *kind, *id, &values[..])).collect();
        attributes.push((3, 2, 3, &power));
        let mut table = described(&attributes);
        prop_assert_eq!(decoded(&table), format!("power: {watts} W"));
        *damage.0.get_mut(&mut table) = damage.1;
        decoded(&table);
    }
}
