//! `hetscope report`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::{input, output, text};

/// Say where a run's time went: by function, call site and rank, and between ranks.
///
/// It also reads the trace of a program that is still running, is hung or was killed.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder [default: the newest one here]
    trace: Option<PathBuf>,

    /// Write everything as JSON
    #[arg(long)]
    json: bool,

    /// The most rows to show in each table
    #[arg(short = 'n', long, value_name = "ROWS", default_value_t = 15)]
    limit: usize,

    /// Show all rows, and each rank's functions
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let report = input::analyse(&arguments.trace.clone().map_or_else(input::newest, Ok)?)?;
    if arguments.json {
        output::print_json(&report)?;
    } else {
        let rows = if arguments.all { usize::MAX } else { arguments.limit };
        output::print_text(&text::report(&report, rows, output::width(std::io::stdout())))?;
    }
    Ok(ExitCode::SUCCESS)
}
