//! `hetscope report`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use hetscope_analysis::Filter;
use hetscope_analysis::sites::Sites;

use crate::presentation::Presentation;
use crate::selection::Selection;
use crate::{input, output, text};

/// Say who waited for whom, what a fix would save, and where the time went.
///
/// It also reads the trace of a program that is still running, is hung or was killed, and those
/// of PyTorch, Chrome, Nsight Systems, rocprofv3 and PresentMon.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    trace: Option<PathBuf>,

    /// List every frame instead, with its times, draws and changes of state
    #[arg(long)]
    frames: bool,

    /// Show this frame's calls and its work on the GPU instead
    #[arg(long, value_name = "N", conflicts_with = "frames")]
    frame: Option<u64>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    presentation: Presentation,
}

fn frames(
    path: &Path,
    filter: &Filter,
    number: Option<u64>,
    presentation: &Presentation,
) -> anyhow::Result<()> {
    let (mut trace, files) = input::open(path)?;
    let sites = Sites::name(&mut trace);
    trace.warnings.iter().for_each(|warning| output::warn(&warning.to_string()));
    let why = if filter.is_empty() {
        "has no frames: nothing was presented with Vulkan or OpenGL while recording was on"
    } else {
        "has no frames that match the filters"
    };
    let report = hetscope_analysis::frames::read(&trace, &sites, filter)
        .with_context(|| format!("{} {why}", path.display()))?;
    let Some(number) = number else {
        return presentation.print(&serde_json::json!({"frames": report.rows}), |page, _| {
            text::frames::list(page, &report.rows)
        });
    };
    let [first, last] =
        [report.rows.first(), report.rows.last()].map(|it| it.map_or(0, |it| it.frame));
    let frame = hetscope_analysis::frames::detail(&trace, &sites, &report, number, &files.folder);
    let frame = frame.with_context(|| {
        let why = if filter.is_empty() { "was not recorded" } else { "does not match the filters" };
        format!("frame {number} {why}; there are frames from {first} to {last}")
    })?;
    presentation
        .print(&frame, |page, frame| text::frames::one(page, frame, &path.to_string_lossy()))
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (filter, path) =
        (arguments.selection.filter()?, arguments.trace.map_or_else(input::newest, Ok)?);
    if arguments.frames || arguments.frame.is_some() {
        return frames(&path, &filter, arguments.frame, &arguments.presentation)
            .map(|()| ExitCode::SUCCESS);
    }
    let report = input::analyse(&path, &filter)?;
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
