//! SQL over a trace's tables, on SQLite. A statement can read those tables and do nothing else.

mod functions;
mod plan;
mod table;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hetscope_tables::{TABLES, Tables, Value};
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode};

/// Sorts and large results in between go to temporary files long before this.
const MAX_HEAP_BYTES: i64 = 1 << 30;
const MAX_VALUE_BYTES: i32 = 64 << 20;
pub const MAX_SQL_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{0}")]
    Sql(String),
    #[error("a trace can only be read; begin with SELECT, WITH or EXPLAIN")]
    NotReading,
    #[error("the query needs over 1 GiB of memory, or a value of over 64 MiB; select less")]
    TooLarge,
    #[error("the SQL is longer than 1 MiB")]
    TooLong,
    #[error("the query was cancelled")]
    Cancelled,
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Takes the results of statements.
pub trait Output {
    fn begin(&mut self, columns: &[&str]) -> io::Result<()>;
    /// Returns whether it wants more.
    fn row(&mut self, values: &[Value]) -> io::Result<bool>;
    fn end(&mut self) -> io::Result<()>;
}

pub struct Database {
    connection: Connection,
    cancel: Arc<AtomicBool>,
}

fn authorize(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => {
            Authorization::Deny
        }
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn connect(tables: &Arc<Tables>, cancel: &Arc<AtomicBool>) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    connection.pragma_update(None, "hard_heap_limit", MAX_HEAP_BYTES)?;
    connection.pragma_update(None, "cache_size", -(64 << 10))?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    // Or a misspelt column in double quotes would pass for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    functions::add(&connection)?;
    TABLES.iter().try_for_each(|own| table::add(&connection, tables, own, cancel))?;
    // A table declares itself at its first use, which would count as a change.
    for name in TABLES.iter().map(|it| it.name).chain(["json_each", "json_tree"]) {
        connection.prepare(&format!("select * from {name}"))?;
    }
    connection.authorizer(Some(authorize))?;
    let cancel = cancel.clone();
    connection.progress_handler(10_000, Some(move || cancel.load(Relaxed)))?;
    Ok(connection)
}

fn value(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes)),
        ValueRef::Blob(bytes) => {
            Value::Text(bytes.iter().map(|byte| format!("{byte:02X}")).collect())
        }
    }
}

/// What there is, where a statement names something else.
fn hint(message: &str, sql: &str) -> String {
    let (mut hint, sql) = (String::new(), sql.to_lowercase());
    if message.starts_with("no such table") {
        hint = format!("; the tables are {}", TABLES.map(|it| it.name).join(", "));
    }
    for table in
        TABLES.iter().filter(|it| message.starts_with("no such column") && sql.contains(it.name))
    {
        hint += &format!(
            "; {} has {}",
            table.name,
            Vec::from_iter(table.columns.iter().map(|it| it.name)).join(", ")
        );
    }
    hint
}

impl Database {
    /// Setting `cancel` ends the statement that runs, and any other until it is cleared.
    pub fn new(tables: &Arc<Tables>, cancel: Arc<AtomicBool>) -> Result<Database, QueryError> {
        let connection =
            connect(tables, &cancel).map_err(|cause| QueryError::Sql(cause.to_string()))?;
        Ok(Database { connection, cancel })
    }

    /// Runs each of the statements in turn.
    pub fn run(&self, sql: &str, output: &mut dyn Output) -> Result<(), QueryError> {
        if sql.len() > MAX_SQL_BYTES {
            return Err(QueryError::TooLong);
        }
        let failed = |cause| self.explain(cause, sql);
        let mut statements = Batch::new(&self.connection, sql);
        while let Some(mut statement) = statements.next().map_err(failed)? {
            if !statement.readonly() {
                return Err(QueryError::NotReading);
            }
            let names = Vec::from_iter(statement.column_names().map(String::from));
            let mut rows = statement.query([]).map_err(failed)?;
            // Most mistakes show by the first row, and then nothing has been written.
            let mut next = rows.next().map_err(failed)?;
            output.begin(&Vec::from_iter(names.iter().map(String::as_str)))?;
            while let Some(row) = next {
                let values = Vec::from_iter(
                    (0..names.len()).map(|at| row.get_ref(at).map_or(Value::Null, value)),
                );
                next = if output.row(&values)? { rows.next().map_err(failed)? } else { None };
            }
            output.end()?;
        }
        Ok(())
    }

    fn explain(&self, error: rusqlite::Error, sql: &str) -> QueryError {
        let (code, message) = match error {
            _ if self.cancel.load(Relaxed) => return QueryError::Cancelled,
            rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        match code {
            Some(ErrorCode::AuthorizationForStatementDenied) => QueryError::NotReading,
            _ if message.ends_with("may not be modified") => QueryError::NotReading,
            Some(ErrorCode::OutOfMemory | ErrorCode::TooBig) => QueryError::TooLarge,
            _ => QueryError::Sql(format!("{message}{}", hint(&message, sql))),
        }
    }
}

/// Whether the text ends with a whole statement and its semicolon.
pub fn is_complete(sql: &str) -> bool {
    // SAFETY: it only reads the string.
    std::ffi::CString::new(sql)
        .ok()
        .is_none_or(|text| unsafe { rusqlite::ffi::sqlite3_complete(text.as_ptr()) } != 0)
}
