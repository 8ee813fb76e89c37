//! The page for SQL. A query lasts as long as its request, so closing that cancels it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use hetscope_query::{Database, Output, QueryError};
use hetscope_tables::{TABLES, Tables, Value};
use serde::Serialize;

const MAX_ROWS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;

#[derive(Serialize)]
pub struct Table {
    name: &'static str,
    about: &'static str,
    columns: Vec<&'static str>,
}

pub fn schema() -> Vec<Table> {
    let columns = |all: &[hetscope_tables::Column]| all.iter().map(|it| it.name).collect();
    TABLES
        .iter()
        .map(|it| Table { name: it.name, about: it.about, columns: columns(it.columns) })
        .collect()
}

/// The last statement's.
#[derive(Default, Serialize)]
pub struct Rows {
    columns: Vec<String>,
    rows: Vec<Vec<Value<'static>>>,
    is_cut: bool,
    duration_ns: u64,
    warnings: Vec<String>,
    #[serde(skip)]
    bytes: usize,
}

impl Output for Rows {
    fn begin(&mut self, columns: &[&str]) -> io::Result<()> {
        *self =
            Rows { columns: columns.iter().map(|&name| name.into()).collect(), ..Rows::default() };
        Ok(())
    }

    fn row(&mut self, values: &[Value]) -> io::Result<bool> {
        self.bytes += values
            .iter()
            .map(|it| if let Value::Text(text) = it { text.len() + 8 } else { 8 })
            .sum::<usize>();
        self.is_cut = self.rows.len() == MAX_ROWS || self.bytes > MAX_BYTES;
        let exact = |value: &Value| match value {
            // A page's numbers are doubles, and JSON has no infinity.
            Value::Integer(number) if number.unsigned_abs() >> f64::MANTISSA_DIGITS > 0 => {
                Value::Text(number.to_string().into())
            }
            Value::Real(number) if !number.is_finite() => Value::Text(number.to_string().into()),
            other => other.clone().into_owned(),
        };
        self.rows.extend((!self.is_cut).then(|| values.iter().map(exact).collect()));
        Ok(!self.is_cut)
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Cancels a query when it is dropped.
#[derive(Default)]
pub struct Interest(pub Arc<AtomicBool>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

pub fn run(tables: &Arc<Tables>, sql: &str, cancel: Arc<AtomicBool>) -> Result<Rows, QueryError> {
    let (mut rows, begun) = (Rows::default(), Instant::now());
    Database::new(tables, cancel)?.run(sql, &mut rows)?;
    Ok(Rows {
        duration_ns: begun.elapsed().as_nanos() as u64,
        warnings: tables.take_warnings().into_iter().collect(),
        ..rows
    })
}
