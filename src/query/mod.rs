//! `hetscope query`

mod results;

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, bail};
use hetscope_query::{Database, MAX_SQL_BYTES, QueryError};
use hetscope_tables::{TABLES, Tables};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use self::results::Style;
use crate::{input, output};

/// Ask a trace a question in SQL.
#[derive(clap::Args)]
#[command(after_help = format!("Tables:\n{}\nFor example:\n  hetscope query 'select name, sum(self_ns) from calls group by 1 order by 2 desc'", tables(false)))]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    #[arg(allow_hyphen_values = true)]
    trace: Option<OsString>,

    /// SQLite's SELECT, or .schema [default: standard input, or a prompt]
    #[arg(allow_hyphen_values = true)]
    sql: Option<String>,

    /// How the rows are written
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Style,

    /// The same as `--format csv`
    #[arg(long, conflicts_with_all = ["json", "format"])]
    csv: bool,

    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

fn tables(with_columns: bool) -> String {
    let describe = |table: &hetscope_tables::Table| {
        let columns = Vec::from_iter(table.columns.iter().map(|it| it.name)).join(", ");
        let columns = textwrap::indent(&textwrap::fill(&columns, 64), &" ".repeat(13));
        format!(
            "  {:<10} {}\n{}",
            table.name,
            table.about,
            if with_columns { columns + "\n" } else { String::new() }
        )
    };
    TABLES.map(describe).concat()
}

struct Console {
    tables: Arc<Tables>,
    database: Database,
    style: Style,
}

impl Console {
    fn perform(&self, text: &str) -> anyhow::Result<()> {
        match text.trim().trim_end_matches(';') {
            ".tables" => return output::print_text(&tables(false)),
            ".schema" => return output::print_text(&tables(true)),
            ".help" => {
                return output::print_text(
                    "End a statement with `;`. Ctrl-C cancels it. Commands: .tables .schema .help .quit\n",
                );
            }
            other if other.starts_with('.') => {
                bail!("there is no command {other}; there are .tables, .schema, .help and .quit")
            }
            _ => {}
        }
        let mut failure = None;
        output::print(|out| match self.database.run(text, &mut *self.style.output(out)) {
            Err(QueryError::Output(cause)) => Err(cause),
            other => {
                failure = other.err();
                Ok(())
            }
        })?;
        self.tables.take_warnings().iter().for_each(|warning| output::warn(warning));
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    fn converse(&self, cancel: &Arc<AtomicBool>) -> anyhow::Result<()> {
        signal_hook::flag::register(signal_hook::consts::SIGINT, cancel.clone())?;
        let mut editor = DefaultEditor::new().context("cannot read from the terminal")?;
        // With a home that cannot be written, the history lasts as long as this run.
        let history =
            hetscope_trace::cache::history("query").inspect(|it| _ = editor.load_history(it));
        output::tell(
            "End a statement with `;`. Type .schema for the tables, and .quit to leave.\n",
        );
        let mut text = String::new();
        loop {
            match editor.readline(if text.is_empty() { "sql> " } else { "...> " }) {
                Ok(line) if text.is_empty() && line.trim().is_empty() => {}
                Ok(line)
                    if text.is_empty()
                        && [".quit", ".exit", "quit", "exit"]
                            .contains(&line.trim().trim_end_matches(';')) =>
                {
                    return Ok(());
                }
                Ok(line) => text += &(line + "\n"),
                Err(ReadlineError::Interrupted) => text.clear(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(cause) => return Err(cause).context("cannot read from the terminal"),
            }
            if text.trim_start().starts_with('.') || hetscope_query::is_complete(&text) {
                let _ = editor.add_history_entry(text.trim_end());
                history.iter().for_each(|it| _ = editor.append_history(it));
                cancel.store(false, Relaxed);
                self.perform(&std::mem::take(&mut text))
                    .unwrap_or_else(|error| output::error(&format!("{error:#}")));
            }
        }
    }
}

fn piped() -> anyhow::Result<String> {
    let mut text = String::new();
    let decoded =
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(io::stdin());
    match decoded.take(MAX_SQL_BYTES as u64 + 1).read_to_string(&mut text) {
        Err(cause) if cause.kind() == ErrorKind::InvalidData => {
            bail!("the SQL is not in UTF-8; save it as that")
        }
        read => read.map(|_| text).context("cannot read standard input"),
    }
}

pub fn run(Arguments { trace, sql, format, csv, json }: Arguments) -> anyhow::Result<ExitCode> {
    // SQL may begin with a comment, which a line's end tells from an option.
    let given = trace.iter().filter_map(|it| it.to_str()).chain(sql.as_deref());
    if let Some(option) = { given }.find(|it| it.starts_with('-') && !it.contains('\n')) {
        bail!("there is no option {option}; there are --format, --csv and --json");
    }
    let is_sql = |text: &str| {
        !Path::new(text).exists()
            && (text.contains(char::is_whitespace) || [".tables", ".schema"].contains(&text))
    };
    let (trace, sql) = match (trace.as_ref().and_then(|it| it.to_str()), sql) {
        (Some(only), None) if is_sql(only) => (None, Some(only.to_owned())),
        (_, sql) => (trace, sql),
    };
    let (trace, sites, _files) =
        input::prepare(&trace.map_or_else(input::newest, |it| Ok(it.into()))?, true)?;
    let (tables, cancel) = (Arc::new(Tables::new(trace, sites)), Arc::<AtomicBool>::default());
    let style = if csv {
        Style::Csv
    } else if json {
        Style::Json
    } else {
        format
    };
    let console = Console { database: Database::new(&tables, cancel.clone())?, tables, style };
    match sql {
        None if io::stdin().is_terminal() => console.converse(&cancel),
        sql => match sql.map_or_else(piped, Ok)? {
            text if text.trim().is_empty() => {
                bail!("there is no SQL; give some such as 'select * from calls limit 10'")
            }
            text => console.perform(&text),
        },
    }?;
    Ok(ExitCode::SUCCESS)
}
