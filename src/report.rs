//! `hetscope report`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::presentation::Presentation;
use crate::selection::Selection;
use crate::{input, output, text};

/// Say who waited for whom, what a fix would save, and where the time went.
///
/// It also reads the trace of a program that is still running, is hung or was killed, and those
/// of PyTorch, Chrome, Nsight Systems and rocprofv3.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    trace: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    presentation: Presentation,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let filter = arguments.selection.filter()?;
    let report = input::analyse(&arguments.trace.map_or_else(input::newest, Ok)?, &filter)?;
    report.warnings.iter().for_each(|warning| output::warn(warning));
    if report.calls == 0
        && report.kernels.is_empty()
        && report.cpu.as_ref().is_none_or(|cpu| cpu.functions.is_empty())
        && !filter.is_empty()
    {
        output::warn(
            "no call matches the filters; a report without them lists the ranks, threads and functions",
        );
    }
    arguments
        .presentation
        .print(&report, |page, report| text::report(page, report, !filter.is_empty()))?;
    Ok(ExitCode::SUCCESS)
}
