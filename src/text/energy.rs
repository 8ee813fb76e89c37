//! The tables of energy and of other sensors.

use hetscope_analysis::report::{EnergyRow, Report};
use hetscope_analysis::words::amount;

use super::page::Column::{Extra, Name, Number};
use super::page::Page;

fn with_unit(value: f64, unit: &str) -> String {
    let number = amount(value);
    let has_prefix = number.ends_with(char::is_alphabetic) && unit.len() == 1;
    format!("{number}{}{unit}", if has_prefix { "" } else { " " })
}

pub fn total(report: &Report) -> Option<String> {
    let joules = report.energy.iter().map(|row| row.joules).reduce(|sum, it| sum + it)?;
    let watts = report.energy.iter().map(|row| row.mean_watts).sum();
    Some(format!("{} at {}", with_unit(joules, "J"), with_unit(watts, "W")))
}

fn flatten<'a>(rows: &'a [EnergyRow], whole: &'a str, out: &mut Vec<(&'a EnergyRow, &'a str)>) {
    for row in rows {
        out.push((row, whole));
        flatten(&row.parts, &row.sensor, out);
    }
}

pub fn sensors(page: &mut Page, report: &Report) {
    if let Some(total) = total(report) {
        page.heading(&format!("Energy, {total}"));
        let mut rows = Vec::new();
        flatten(&report.energy, "", &mut rows);
        let rows = rows.into_iter().map(|(row, whole)| {
            let (joules, watts) = (with_unit(row.joules, "J"), with_unit(row.mean_watts, "W"));
            vec![row.host.clone(), row.sensor.clone(), joules, watts, whole.into()]
        });
        page.table(
            &[Name("host"), Name("sensor"), Number("energy"), Number("mean"), Name("within")],
            rows,
        );
    }
    if !report.sensors.is_empty() {
        page.heading("Sensors");
        let rows = report.sensors.iter().map(|row| {
            let values = [row.mean, row.min, row.max].map(|value| with_unit(value, &row.unit));
            [row.host.clone(), row.name.clone()].into_iter().chain(values).collect()
        });
        page.table(
            &[Name("host"), Name("sensor"), Number("mean"), Extra("min"), Number("max")],
            rows,
        );
    }
}
