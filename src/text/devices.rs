//! The tables of devices, their work and their APIs' calls.

use hetscope_analysis::report::{DeviceLoss, DeviceRow, Report};
use hetscope_analysis::words::{self, amount, bytes, duration, percent, shape};

use super::page::Column::{Extra, Name, Number};
use super::page::Page;
use super::{count, place};

/// Rows with less than this part of the devices' time are shown only with `--all`.
const SLIGHT: u64 = 200;

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or("-".into())
}

pub fn usage(page: &mut Page, report: &Report) {
    if report.devices.is_empty() {
        return;
    }
    page.heading("Devices, from their first work to their last");
    let row = |row: &DeviceRow| {
        let alone = |cause| row.lost_ns.get(&cause).copied().unwrap_or(0);
        let with_overlap = |ns: u64, cause| match ns {
            0 => "-".into(),
            _ => format!(
                "{} ({} hidden)",
                duration(ns),
                percent(ns.saturating_sub(alone(cause)), ns)
            ),
        };
        vec![
            words::device(row),
            row.name.clone().unwrap_or_default(),
            duration(row.span_ns),
            percent(row.span_ns.saturating_sub(row.busy_ns), row.span_ns),
            duration(row.kernel_ns),
            with_overlap(row.transfer_ns, DeviceLoss::Transfer),
            with_overlap(row.communication_ns, DeviceLoss::Communication),
        ]
    };
    let columns = [
        Name("device"),
        Name("name"),
        Number("time"),
        Number("idle"),
        Number("kernels"),
        Number("transfers"),
        Extra("communication"),
    ];
    page.table(&columns, report.devices.iter().map(row));

    let all_ns = report.devices.iter().fold(0, |sum, row| row.span_ns.saturating_add(sum));
    let losses =
        report.device_losses.iter().filter(|row| page.shows_all() || row.ns >= all_ns / SLIGHT);
    let rows = losses.map(|row| {
        let (cause, relation) = match row.cause {
            DeviceLoss::Host => ("host works", "before"),
            DeviceLoss::Launch => ("slow launches", "before"),
            DeviceLoss::Sync => ("host waited", "in"),
            DeviceLoss::RoundTrip => ("round trip", "in"),
            DeviceLoss::Transfer => ("transfer alone", "from"),
            DeviceLoss::Communication => ("communication alone", "from"),
            DeviceLoss::Other => ("held up, or unknown", "for"),
        };
        let (call, during) =
            (format!("{relation} {}", words::kernel(&row.name)), row.during.as_deref());
        let times = [duration(row.ns), percent(row.ns, all_ns)];
        [cause.into(), call, place(&row.location), during.map(words::kernel).unwrap_or_default()]
            .into_iter()
            .chain(times)
            .collect()
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        page.heading("Devices' time with no kernel running");
        let columns =
            [Name("why"), Name("call"), Name("site"), Name("in"), Number("time"), Number("share")];
        page.table(&columns, rows.into_iter());
    }
}

pub fn kernels(page: &mut Page, report: &Report, most: usize) {
    let has_joules = report.kernels.iter().any(|row| row.joules.is_some());
    let rows = report.kernels.iter().take(most).map(|row| {
        let mut cells = vec![
            words::kernel(&row.name),
            place(&row.location),
            count(row.launches),
            duration(row.total_ns),
        ];
        cells.extend(has_joules.then(|| or_dash(row.joules.map(|joules| amount(joules) + " J"))));
        cells.push(duration(row.total_ns / row.launches.max(1)));
        let details = [
            row.delay_ns.map(duration),
            row.grid.map(shape),
            row.block.map(shape),
            row.registers.map(count),
            row.shared_bytes.map(bytes),
        ];
        cells.extend(details.map(or_dash));
        cells
    });
    let mut columns =
        vec![Name("kernel"), Name("launched at"), Number("launches"), Number("total")];
    columns.extend(has_joules.then_some(Number("energy")));
    columns.extend(["mean", "queued", "grid", "block", "registers", "shared"].map(Extra));
    page.table(&columns, rows);
}

pub fn work(page: &mut Page, report: &Report) {
    if !report.kernels.is_empty() {
        page.heading(if report.kernels.iter().any(|it| it.simulated) {
            "Kernels, with the simulator's times"
        } else {
            "Kernels"
        });
        kernels(page, report, usize::MAX);
    }
    if !report.transfers.is_empty() {
        page.heading("Transfers");
        let rows = report.transfers.iter().map(|row| {
            let rate = or_dash(row.bytes_per_second.map(|rate| bytes(rate as u64) + "/s"));
            let (size, queued) = (
                or_dash((row.bytes > 0).then(|| bytes(row.bytes))),
                or_dash(row.delay_ns.map(duration)),
            );
            vec![
                row.name.clone(),
                place(&row.location),
                count(row.count),
                size,
                duration(row.total_ns),
                rate,
                queued,
            ]
        });
        let columns = [
            Name("transfer"),
            Name("launched at"),
            Number("count"),
            Number("bytes"),
            Number("total"),
            Number("bandwidth"),
            Extra("queued"),
        ];
        page.table(&columns, rows);
    }
}

pub fn mistakes(page: &mut Page, report: &Report) {
    if !report.failed_calls.is_empty() {
        page.heading("Failed calls");
        let rows = report.failed_calls.iter().map(|row| {
            let error = row
                .error
                .as_ref()
                .map_or(row.code.to_string(), |name| format!("{name} ({})", row.code));
            vec![row.name.clone(), place(&row.location), error, count(row.count)]
        });
        page.table(&[Name("function"), Name("site"), Name("error"), Number("times")], rows);
    }
    if !report.leaked_objects.is_empty() {
        page.heading("Devices' objects that were never released");
        let rows = report.leaked_objects.iter().map(|row| {
            vec![
                row.name.clone(),
                place(&row.location),
                count(row.objects),
                or_dash((row.bytes > 0).then(|| bytes(row.bytes))),
            ]
        });
        page.table(&[Name("made by"), Name("site"), Number("objects"), Number("bytes")], rows);
    }
}
