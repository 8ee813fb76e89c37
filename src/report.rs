//! `hetscope report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use hetscope_analysis::{Filter, Pattern};

use crate::presentation::Presentation;
use crate::values::{self, Numbers};
use crate::{input, output, text};

/// Say who waited for whom, what a fix would save, and where the time went.
///
/// It also reads the trace of a program that is still running, is hung or was killed.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder [default: the newest one here]
    trace: Option<PathBuf>,

    /// Only these ranks, such as 0,2,5-7
    #[arg(long, value_name = "RANKS", value_parser = values::numbers, help_heading = "Filters")]
    rank: Vec<Numbers>,

    /// Only these threads, by the ids that the report gives
    #[arg(long, value_name = "IDS", value_parser = values::numbers, help_heading = "Filters")]
    thread: Vec<Numbers>,

    /// Only from this time after the start, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = values::time, help_heading = "Filters")]
    from: Option<u64>,

    /// Only until this time
    #[arg(long, value_name = "TIME", value_parser = values::time, help_heading = "Filters")]
    to: Option<u64>,

    /// Only these functions, such as 'MPI_Wait*,read'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',', help_heading = "Filters")]
    name: Vec<Pattern>,

    #[command(flatten)]
    presentation: Presentation,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let window = arguments.from.unwrap_or(0)..arguments.to.unwrap_or(u64::MAX);
    ensure!(!window.is_empty(), "the time window is empty; --to must be later than --from");
    let flatten = |lists: Vec<Numbers>| lists.into_iter().flat_map(|list| list.0).collect();
    let filter = Filter {
        ranks: flatten(arguments.rank),
        threads: flatten(arguments.thread),
        window: arguments.from.or(arguments.to).map(|_| window),
        names: arguments.name,
    };
    let report = input::analyse(&arguments.trace.map_or_else(input::newest, Ok)?, &filter)?;
    report.warnings.iter().for_each(|warning| output::warn(warning));
    if report.calls == 0 && !filter.is_empty() {
        output::warn(
            "no call matches the filters; a report without them lists the ranks, threads and functions",
        );
    }
    arguments
        .presentation
        .print(&report, |page, report| text::report(page, report, !filter.is_empty()))?;
    Ok(ExitCode::SUCCESS)
}
