//! AMD's GPUs: the `gpu_metrics` table, and the card's other files for what that lacks.

mod attributes;
mod layouts;
mod table;

use std::path::Path;

use table::{Metric, Table};

use crate::counter::Counter;
use crate::drm::{self, Card};
use crate::hwmon::Chip;
use crate::nesting::Domain;
use crate::source::{Channel, Source, Unit};
use crate::{Problem, sysfs};

/// An APU, though its table is that of a card.
const MI300A: &str = "0x74a0";

pub fn find(root: &Path) -> Source {
    let mut source = Source::default();
    let cards = drm::cards(root).map_err(|error| source.report(error)).unwrap_or_default();
    let mut modules = 0;
    for card in cards.iter().filter(|card| card.is_amd()) {
        let table = first_table(card).unwrap_or_else(|problem| {
            source.report(problem);
            Table::default()
        });
        let chips = Chip::of_card(card);
        let whole = if sysfs::says(&card.device.join("device"), MI300A) {
            // PCI addresses, and so cards, are in the order of the sockets.
            modules += 1;
            Domain::Module(modules - 1)
        } else if table.is_apu || chips.iter().any(Chip::is_apu) {
            Domain::Package(0)
        } else {
            Domain::Device(card.name.clone())
        };
        add_card(&mut source, card, table, &chips, &whole);
    }
    source.or_else(|| match cards.iter().find(|card| card.is_amd()) {
        Some(card) => Problem::broken(format!("{}: no sensor answers", card.device.display())),
        None => Problem::absent(format!("no AMD GPU in {}", root.join("class/drm").display())),
    })
}

/// Empty for a card that sleeps, or is too old to have a table.
fn first_table(card: &Card) -> Result<Table, Problem> {
    if drm::is_asleep(&card.device) {
        return Ok(Table::default());
    }
    let path = card.device.join("gpu_metrics");
    match sysfs::bytes(&path) {
        Ok(bytes) => Table::parse(&bytes)
            .map_err(|error| Problem::broken(format!("{}: {error}", path.display()))),
        Err(error) if error.is_missing() => Ok(Table::default()),
        Err(error) => Err(error.into()),
    }
}

fn add_card(source: &mut Source, card: &Card, table: Table, chips: &[Chip], whole: &Domain) {
    let busy = card.device.join("gpu_busy_percent");
    // An APU's table gives the load in a unit that depends on the firmware. The driver knows it.
    let uses_busy = (table.is_apu || table.get(Metric::LOAD).is_none())
        && busy.is_file()
        && (drm::is_asleep(&card.device) || sysfs::number::<u8>(&busy).is_ok());
    let mut metrics = table.metrics();
    metrics.retain(|&metric| !(uses_busy && metric == Metric::LOAD));

    let has_power = metrics.contains(&Metric::POWER);
    let lacks = |unit| match unit {
        Unit::Watts => !has_power,
        _ => metrics.iter().all(|metric| metric.unit != unit),
    };
    for chip in chips {
        // The second die of an MI250 has a power input that never answers.
        chip.add_to(source, whole, lacks);
    }
    if !metrics.is_empty() {
        add_table(source, card, &table, metrics, whole);
    }
    if uses_busy {
        let channel = Channel::level(format!("{} {}", card.name, Metric::LOAD.name), Unit::Percent);
        let device = card.device.clone();
        source.add(channel, move |_| {
            if drm::is_asleep(&device) {
                return None;
            }
            sysfs::number::<u8>(&busy).ok().filter(|&load| load <= 100).map(f64::from)
        });
    }
}

fn add_table(
    source: &mut Source,
    card: &Card,
    first: &Table,
    metrics: Vec<Metric>,
    whole: &Domain,
) {
    let channel = |metric: &Metric| {
        let name = format!("{} {}", card.name, metric.name);
        match metric.unit {
            Unit::Watts if *metric == Metric::POWER => Channel::power(name, whole.clone()),
            Unit::Watts => Channel::power(name, whole.part()),
            unit => Channel::level(name, unit),
        }
    };
    let channels = metrics.iter().map(channel).collect();

    let device = card.device.clone();
    let mut counter = Counter::new(table::JOULES_PER_COUNT, first.energy).lagging();
    let mut counter_runs = false;
    let read = move |interval, values: &mut Vec<Option<f64>>| {
        let table = read_table(&device).unwrap_or_default();
        // The counter misses nothing between readings, but in a snapshot it stands still.
        let counted = counter.watts(table.energy, interval);
        counter_runs |= counted.is_some();
        values.extend(metrics.iter().map(|&metric| {
            if metric == Metric::POWER && counter_runs { counted } else { table.get(metric) }
        }));
    };
    source.add_group(channels, Box::new(read));
}

fn read_table(device: &Path) -> Option<Table> {
    if drm::is_asleep(device) {
        return None;
    }
    Table::parse(&sysfs::bytes(&device.join("gpu_metrics")).ok()?).ok()
}
