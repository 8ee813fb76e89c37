//! Reads rows from an SQLite file that may lack any table or column, and never writes to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{self, Path, PathBuf};

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::Omissions;
use crate::stream::CUT;

pub const MAGIC: &[u8] = b"SQLite format 3\0";
const MAX_VALUE_BYTES: i32 = 32 << 20;
/// SQLite may take this many steps for each byte of the file. Sound files need about one, and
/// only ids that repeat can make a join need more.
const STEPS_PER_BYTE: u64 = 50;
const STEPS_PER_CHECK: u64 = 10_000;
/// For the progress bar.
const ROW_BYTES: u64 = 64;

/// A row's values, by their place in the query.
#[derive(Clone, Copy)]
pub struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    pub fn integer(self) -> Option<i64> {
        self.0.as_i64().ok()
    }

    /// 0 if there is none.
    pub fn number<T: TryFrom<i64> + Default>(self) -> T {
        self.integer().and_then(|number| number.try_into().ok()).unwrap_or_default()
    }

    pub fn text(self) -> Option<&'a [u8]> {
        self.0.as_bytes().ok()
    }
}

pub struct Database<'a> {
    connection: Connection,
    path: PathBuf,
    progress: &'a dyn Progress,
    /// Their columns, in lower case. Views are left out, since one can compute for ever.
    tables: BTreeMap<String, BTreeSet<String>>,
    /// What the names of tables end in.
    pub suffix: String,
    is_cut: bool,
    read: BTreeSet<String>,
    damaged: BTreeSet<String>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn connect(path: &Path, bytes: u64) -> rusqlite::Result<Connection> {
    // Only `immutable` keeps SQLite from making files beside one that has a write-ahead log.
    let mut uri = String::from("file://");
    for byte in path.as_os_str().as_encoded_bytes() {
        let _ = if *byte == b'/' { write!(uri, "/") } else { write!(uri, "%{byte:02x}") };
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(uri + "?immutable=1", flags)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    // The first lets a file that is shorter than its header says be read as far as it goes.
    connection.execute_batch(
        "PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON",
    )?;
    let mut checks = 100 + bytes.saturating_mul(STEPS_PER_BYTE) / STEPS_PER_CHECK;
    let is_spent = move || {
        checks = checks.saturating_sub(1);
        checks == 0
    };
    connection.progress_handler(STEPS_PER_CHECK as i32, Some(is_spent))?;
    Ok(connection)
}

fn tables(connection: &Connection) -> rusqlite::Result<BTreeMap<String, BTreeSet<String>>> {
    let mut statement = connection.prepare(
        "SELECT t.name, lower(c.name) FROM sqlite_master t, pragma_table_info(t.name) c \
         WHERE t.type = 'table' AND t.rootpage > 0",
    )?;
    let (mut rows, mut tables) = (statement.query([])?, BTreeMap::<_, BTreeSet<_>>::new());
    loop {
        match rows.next() {
            Ok(Some(row)) => drop(tables.entry(row.get(0)?).or_default().insert(row.get(1)?)),
            Err(error) if tables.is_empty() => return Err(error),
            _ => return Ok(tables),
        }
    }
}

impl<'a> Database<'a> {
    pub fn open(path: &Path, progress: &'a dyn Progress) -> Result<Database<'a>> {
        let whole = path::absolute(path).map_err(ImportError::reading(path))?;
        let bytes = path.metadata().map_err(ImportError::reading(path))?.len();
        let failed = |cause| ImportError::Database { path: path.into(), cause };
        let connection = connect(&whole, bytes).map_err(failed)?;
        let tables = tables(&connection).map_err(failed)?;
        let (suffix, read, damaged) = Default::default();
        let (is_cut, path) = (is_cut(path), path.into());
        Ok(Database { connection, path, progress, tables, suffix, is_cut, read, damaged })
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    fn has(&self, table: &str, column: &str) -> bool {
        self.tables.get(table).is_some_and(|columns| columns.contains(&column.to_lowercase()))
    }

    /// The SQL for one of [`Database::rows`]' columns, whose joins it adds.
    fn column(
        &self,
        table: &str,
        column: &str,
        joins: &mut Vec<(String, String)>,
    ) -> Option<String> {
        let mut steps = column.split('>');
        let mut value = format!("t.{}", quoted(steps.next().filter(|it| self.has(table, it))?));
        for step in steps {
            let (table, column) = step.split_once('.')?;
            let table = format!("{table}{}", self.suffix);
            if !self.has(&table, "id") || !self.has(&table, column) {
                return None;
            }
            let join = (quoted(&table), value);
            let at = joins.iter().position(|known| *known == join).unwrap_or(joins.len());
            joins.extend((at == joins.len()).then_some(join));
            value = format!("j{at}.{}", quoted(column));
        }
        Some(value)
    }

    /// Shows each row. A column `a>T.b` is `b` of the row in `T` whose id is `a`. What the file
    /// lacks is null.
    pub fn rows<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Cell; N]) -> Result<()>,
    ) -> Result<()> {
        let table = format!("{table}{}", self.suffix);
        if !self.tables.contains_key(&table) {
            return Ok(());
        }
        let mut joins = Vec::new();
        let values = columns.map(|it| self.column(&table, it, &mut joins).unwrap_or("NULL".into()));
        let mut query = format!("SELECT {} FROM {} t", values.join(", "), quoted(&table));
        for (at, (table, id)) in joins.iter().enumerate() {
            let _ = write!(query, " LEFT JOIN {table} j{at} ON j{at}.id = {id}");
        }
        let mut run = || -> rusqlite::Result<Result<()>> {
            let mut statement = self.connection.prepare(&query)?;
            let (mut rows, mut count) = (statement.query([])?, 0_u64);
            let mut follows_lost = false;
            while let Some(row) = rows.next()? {
                let cell = |at| Cell(row.get_ref(at).unwrap_or(ValueRef::Null));
                let cells: [Cell; N] = std::array::from_fn(cell);
                // The page with the cut reads as zeros from there on. Its rows lie last to first, so
                // some are all null and the next may be partly lost.
                let is_lost = self.is_cut && cells.iter().all(|cell| cell.0 == ValueRef::Null);
                if std::mem::replace(&mut follows_lost, is_lost) || is_lost {
                    continue;
                }
                if let Err(error) = visit(cells) {
                    return Ok(Err(error));
                }
                count += 1;
                if count % 1024 == 0 {
                    self.progress.advance(1024 * ROW_BYTES);
                }
            }
            Ok(Ok(()))
        };
        let result = run();
        if result.is_err() {
            self.damaged.insert(table.trim_end_matches(&self.suffix).into());
        }
        self.read.insert(table);
        result.unwrap_or(Ok(()))
    }

    /// Counts the rows of the other tables of events, unless they only repeat what was read.
    pub fn finish(self, omissions: &mut Omissions, name: impl Fn(&str) -> Option<&str>) {
        for table in self.tables().filter(|&table| !self.read.contains(table)) {
            if let Some(name) = name(table)
                && (self.has(table, "start") || self.has(table, "timestamp"))
            {
                let query = format!("SELECT count(*) FROM {}", quoted(table));
                let count = self.connection.query_row(&query, [], |row| row.get::<_, i64>(0));
                omissions.skip(&format!("in {name}"), count.unwrap_or(0) as u64);
            }
        }
        if self.is_cut {
            omissions.note(&self.path, CUT);
        } else if !self.damaged.is_empty() {
            let tables = Vec::from_iter(self.damaged).join(", ");
            omissions.note(&self.path, &format!("is damaged; rows of {tables} are left out"));
        }
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        if Path::new(&log).metadata().is_ok_and(|about| about.len() > 0) {
            omissions.note(&self.path, "is still being written; its latest rows are left out");
        }
    }
}

/// Whether it has fewer pages than its header says.
fn is_cut(path: &Path) -> bool {
    let check = || {
        let (mut file, mut header) = (std::fs::File::open(path).ok()?, [0; 32]);
        std::io::Read::read_exact(&mut file, &mut header).ok()?;
        // The largest size of a page is stored as 1.
        let page = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => u64::from(size),
        };
        let pages = u32::from_be_bytes(*header.last_chunk()?);
        Some(file.metadata().ok()?.len() < page * u64::from(pages))
    };
    check().unwrap_or(false)
}
