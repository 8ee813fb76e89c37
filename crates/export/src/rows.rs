//! Tables as CSV, and what that shares with Parquet.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use hetscope_analysis::Meter;
use hetscope_tables::{CsvWriter, Row, Selection, Table, Tables, Value};

/// Scans until `take` fails.
pub(crate) fn each(
    tables: &Tables,
    selection: &Selection,
    mut take: impl FnMut(&Row) -> io::Result<()>,
) -> io::Result<()> {
    let mut result = Ok(());
    let scanned = tables.scan(selection, &mut |row| {
        if result.is_ok() {
            result = take(row).inspect_err(|_| selection.stop.store(true, Relaxed));
        }
    });
    result.and(scanned.map_err(io::Error::other))
}

pub fn csv(
    tables: &Tables,
    table: &'static Table,
    out: &mut dyn Write,
    meter: &dyn Meter,
) -> io::Result<()> {
    let (mut writer, mut selection) = (CsvWriter::new(out), Selection::new(table));
    let sources = tables.trace.sources().count();
    meter.begin(table.name, sources as u64);
    writer.row(table.columns.iter().map(|it| Value::from(it.name)))?;
    for source in 0..sources {
        selection.sources = source..source + 1;
        each(tables, &selection, |row| {
            writer.row(table.columns.iter().map(|it| (it.get)(tables, row)))
        })?;
        meter.advance(1);
    }
    writer.flush()
}
