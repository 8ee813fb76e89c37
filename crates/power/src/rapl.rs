//! The processors' energy counters, in `class/powercap`. AMD's are called `intel-rapl` too.

use std::collections::HashSet;
use std::path::Path;

use crate::Problem;
use crate::counter::{Counter, MICROJOULE};
use crate::nesting::Domain;
use crate::source::{Channel, Source};
use crate::sysfs;

/// The second repeats zones of the first, read another way.
const INTERFACES: [&str; 2] = ["intel-rapl", "intel-rapl-mmio"];

pub fn find(root: &Path) -> Source {
    let mut source = Source::default();
    let class = root.join("class/powercap");
    let entries = sysfs::names(&class).map_err(|error| source.report(error)).unwrap_or_default();

    let mut seen = HashSet::new();
    for interface in INTERFACES {
        for zone in zones(&entries, interface) {
            let channel = describe(&class, zone);
            if !seen.contains(&channel.name) || interface == INTERFACES[0] {
                let name = channel.name.clone();
                if add(&mut source, &class, zone, channel) {
                    seen.insert(name);
                }
            }
        }
    }

    source.or_else(|| {
        // perf has its own driver for the same counters, which shows that they exist.
        if root.join("bus/event_source/devices/power/events/energy-pkg").exists() {
            Problem::broken("the processor has energy counters, but their driver is not loaded")
                .with_remedy("sudo modprobe intel_rapl_msr")
        } else {
            Problem::absent(format!("no RAPL zones in {}", class.display()))
        }
    })
}

/// Entries such as `intel-rapl:0` and `intel-rapl:0:1`, each package before its own subzones.
fn zones<'a>(entries: &'a [String], interface: &str) -> Vec<&'a str> {
    let numbers = |entry: &str| -> Option<Vec<u32>> {
        let numbers = entry.strip_prefix(interface)?.strip_prefix(':')?.split(':');
        numbers.map(|number| u32::from_str_radix(number, 16).ok()).collect()
    };
    let mut zones: Vec<_> =
        entries.iter().filter_map(|entry| Some((numbers(entry)?, entry.as_str()))).collect();
    zones.sort();
    zones.into_iter().map(|(_, entry)| entry).collect()
}

fn describe(class: &Path, zone: &str) -> Channel {
    let name_of = |zone: &str| sysfs::label(&class.join(zone).join("name")).unwrap_or(zone.into());
    let name = name_of(zone);
    match zone.rsplit_once(':').filter(|(parent, _)| parent.contains(':')) {
        None => Channel::power(name.clone(), domain(&name)),
        Some((parent, _)) => {
            let parent = name_of(parent);
            // Memory is listed under its package, but the package's counter leaves it out.
            let whole = if name == "dram" { Domain::Platform } else { domain(&parent) };
            Channel::power(format!("{parent} {name}"), whole.part())
        }
    }
}

/// What a top zone covers, by its name: `package-0`, `package-0-die-1`, `psys` or `psys-1`.
fn domain(name: &str) -> Domain {
    let package = |name| sysfs::index(name, "package-");
    let known = match name.split_once("-die-") {
        Some((whole, die)) => {
            package(whole).zip(die.parse().ok()).map(|(package, die)| Domain::Die { package, die })
        }
        None if name.starts_with("psys") => Some(Domain::Platform),
        None if name == "dram" => Some(Domain::Platform.part()),
        None => package(name).map(Domain::Package),
    };
    known.unwrap_or_else(|| Domain::Device(name.to_owned()))
}

/// Says whether the zone could be added.
fn add(source: &mut Source, class: &Path, zone: &str, channel: Channel) -> bool {
    let path = class.join(zone).join("energy_uj");
    let first = match sysfs::number(&path) {
        Ok(count) => Some(count),
        Err(error) if error.is_empty() => {
            source.report(error);
            None
        }
        Err(error) if error.is_forbidden() => {
            let remedy = format!("sudo chmod a+r {}/intel-rapl*/energy_uj", sysfs::quoted(class));
            source.report(Problem::from(error).with_remedy(remedy));
            return false;
        }
        Err(error) => {
            source.report(error);
            return false;
        }
    };
    let range = sysfs::number(&class.join(zone).join("max_energy_range_uj"));
    let range = range.ok().filter(|&range| range > 0);
    let mut counter = Counter::new(MICROJOULE, first).wrapping_at(range);
    source.add(channel, move |interval| counter.watts(sysfs::number(&path).ok(), interval));
    true
}
