//! A table as SQLite sees it. Another thread scans the trace, and hands over the rows in batches.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use hetscope_tables::{Row, ScanError, Selection, Table, Tables, Value};
use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, Filters, IndexInfo, Module, VTab, VTabConnection, VTabCursor, sqlite3_vtab,
    sqlite3_vtab_cursor,
};
use rusqlite::{Connection, Error, Result};

use crate::plan;

const BATCH_ROWS: usize = 4096;
/// How soon a cancellation is noticed while no rows come.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Source {
    tables: Arc<Tables>,
    table: &'static Table,
    cancel: Arc<AtomicBool>,
}

pub fn add(
    connection: &Connection,
    tables: &Arc<Tables>,
    table: &'static Table,
    cancel: &Arc<AtomicBool>,
) -> Result<()> {
    const MODULE: Module<Virtual> = Module::eponymous_only_module();
    let source = Source { tables: tables.clone(), table, cancel: cancel.clone() };
    connection.create_module(table.name, &MODULE, Some(AssertUnwindSafe(source)))
}

#[repr(C)]
struct Virtual {
    base: sqlite3_vtab,
    source: Source,
}

// SAFETY: the pointers in the base are SQLite's, and only the connection's thread follows them.
unsafe impl Send for Virtual {}

// SAFETY: it starts with its base.
unsafe impl VTab for Virtual {
    type Aux = AssertUnwindSafe<Source>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        source: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Virtual)> {
        let source = source.ok_or(Error::InvalidQuery)?.0.clone();
        let columns = Vec::from_iter(
            source.table.columns.iter().map(|it| format!("\"{}\" {:?}", it.name, it.kind)),
        );
        let declaration = CString::new(format!("create table x({})", columns.join(", ")))?;
        Ok((declaration.into(), Virtual { base: sqlite3_vtab::default(), source }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        plan::choose(self.source.table, info).map(|()| true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        let (base, scan, batch, row) = Default::default();
        Ok(Cursor { base, source: &self.source, scan, batch, next: 0, row })
    }
}

/// Only the fields that are read, row after row.
#[derive(Default)]
struct Batch {
    rows: usize,
    words: Vec<u64>,
    is_last: bool,
}

struct Scan {
    fields: Vec<usize>,
    batches: Receiver<Result<Batch, ScanError>>,
    stop: Arc<AtomicBool>,
}

impl Scan {
    fn start(tables: Arc<Tables>, selection: Selection) -> std::io::Result<Scan> {
        let (sender, batches) = mpsc::sync_channel(4);
        let scan = Scan { fields: selection.fields(), batches, stop: selection.stop.clone() };
        thread::Builder::new().name("scan".into()).spawn(move || {
            let (fields, mut batch) = (selection.fields(), Batch::default());
            let result = tables.scan(&selection, &mut |row| {
                batch.words.extend(fields.iter().map(|&at| row[at]));
                batch.rows += 1;
                if batch.rows == BATCH_ROWS {
                    let empty =
                        Batch { words: Vec::with_capacity(batch.words.len()), ..Batch::default() };
                    let _ = sender.send(Ok(std::mem::replace(&mut batch, empty)));
                }
            });
            let _ = sender.send(result.map(|()| Batch { is_last: true, ..batch }));
        })?;
        Ok(scan)
    }

    fn next(&self, cancel: &AtomicBool) -> Result<Batch> {
        loop {
            match self.batches.recv_timeout(PATIENCE) {
                Ok(batch) => return batch.map_err(|cause| Error::ModuleError(cause.to_string())),
                Err(RecvTimeoutError::Timeout) if !cancel.load(Relaxed) => {}
                Err(_) => {
                    return Err(Error::ModuleError("the scan of a table has ended early".into()));
                }
            }
        }
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

#[repr(C)]
pub struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    source: &'a Source,
    /// Absent after the last row.
    scan: Option<Scan>,
    batch: Batch,
    next: usize,
    row: Row,
}

// SAFETY: it starts with its base.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, columns: i32, steps: Option<&CStr>, values: &Filters) -> Result<()> {
        let Source { tables, table, .. } = self.source;
        let selection =
            plan::selection(tables, table, (columns, steps.unwrap_or_default().to_str()?), values)?;
        let scan = Scan::start(tables.clone(), selection)
            .map_err(|cause| Error::ModuleError(format!("cannot start a thread: {cause}")))?;
        (self.scan, self.batch, self.next) = (Some(scan), Batch::default(), 0);
        self.next()
    }

    #[inline]
    fn next(&mut self) -> Result<()> {
        while let Some(scan) = &self.scan {
            if self.next < self.batch.rows {
                let words = &self.batch.words[self.next * scan.fields.len()..];
                scan.fields.iter().zip(words).for_each(|(&at, &word)| self.row[at] = word);
                self.next += 1;
                break;
            }
            match self.batch.is_last {
                true => self.scan = None,
                false => (self.batch, self.next) = (scan.next(&self.source.cancel)?, 0),
            }
        }
        Ok(())
    }

    fn eof(&self) -> bool {
        self.scan.is_none()
    }

    #[inline]
    fn column(&self, context: &mut Context, index: i32) -> Result<()> {
        match (self.source.table.columns[index as usize].get)(&self.source.tables, &self.row) {
            Value::Null => Ok(()),
            Value::Integer(number) => context.set_result(number),
            Value::Real(number) => context.set_result(number),
            Value::Text(text) => context.set_result(ValueRef::Text(text.as_bytes())),
        }
    }

    /// A row's place depends on the filters, and a wrong id would give a wrong answer.
    fn rowid(&self) -> Result<i64> {
        let name = self.source.table.name;
        Err(Error::ModuleError(format!(
            "{name} has no row ids, which a RIGHT or FULL JOIN needs; put `with t as materialized (select … from {name})` first, and use t"
        )))
    }
}
