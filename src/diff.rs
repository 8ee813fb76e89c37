//! `hetscope diff`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use hetscope_analysis::Filter;
use hetscope_analysis::report::{Report, RunState};

use crate::presentation::Presentation;
use crate::{input, kernel, output, text, values};

/// Say what grew and shrank between two runs, by function, site, kernel and frame time.
///
/// With several runs a side (`hetscope diff old-*.trace --vs new-*.trace`) it also says which
/// differences are within their noise. Two builds of GPU code are compared as by `kernel diff`.
#[derive(clap::Args)]
#[command(
    override_usage = "hetscope diff [OPTIONS] BEFORE AFTER\n       hetscope diff [OPTIONS] BEFORE... --vs AFTER..."
)]
pub struct Arguments {
    /// The earlier trace and the later one, or with --vs, the earlier ones
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,

    /// The later traces
    #[arg(long, num_args = 1.., value_name = "TRACE")]
    vs: Vec<PathBuf>,

    /// Exit with status 1 if the run, or its mean frame, got slower by more than this, such as 15%, and its noise
    #[arg(long, value_name = "PERCENT", value_parser = values::percentage)]
    fail_over: Option<f64>,

    #[command(flatten)]
    presentation: Presentation,
}

fn analyse(traces: &[PathBuf]) -> anyhow::Result<Vec<Report>> {
    let one = |trace: &PathBuf| {
        let report = input::analyse(trace, &Filter::default())?;
        ensure!(
            report.duration_ns > 0,
            "{} holds no calls or timed samples, so it has no time to compare",
            trace.display()
        );
        // Other tools do not note the status.
        let has_ended_well = report.imported_from.is_some()
            || (report.state == RunState::Finished && report.exit_code == Some(0));
        let doubt = (!has_ended_well)
            .then_some("the run did not end with status 0, so its time may mislead");
        for warning in report.warnings.iter().map(String::as_str).chain(doubt) {
            output::warn(&format!("{}: {warning}", trace.display()));
        }
        Ok(report)
    };
    traces.iter().map(one).collect()
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (before, after) = match arguments.vs.is_empty() {
        true => arguments.traces.split_at(1),
        false => (&arguments.traces[..], &arguments.vs[..]),
    };
    ensure!(
        after.len() == 1 || !arguments.vs.is_empty(),
        "give two traces, or several a side with `--vs` between the sides"
    );
    if let ([before], [after]) = (before, after)
        && hetscope_kernel::is_binary(before)
    {
        ensure!(
            arguments.fail_over.is_none(),
            "builds have no run time; gate them with `hetscope kernel diff --require`"
        );
        return kernel::compare(before, after, &arguments.presentation);
    }
    let (before, after) = (analyse(before)?, analyse(after)?);
    if before.iter().chain(&after).any(|report| report.modules != before[0].modules) {
        output::warn(
            "the traces were recorded with different modules, which alone changes calls and times",
        );
    }
    let diff = hetscope_analysis::diff::compare(&before, &after);
    arguments.presentation.print(&diff, text::diff)?;

    // A program that draws often runs for a fixed time.
    let (what, change) =
        diff.frames.as_ref().map_or(("the run", diff.duration), |it| ("the mean frame", it.mean));
    let slower = change.relative();
    match arguments.fail_over.filter(|&limit| slower > limit) {
        Some(_) if change.within_noise == Some(true) => {
            output::warn(
                "the runs are slower than the limit allows, but within their noise; more runs would settle it",
            );
            Ok(ExitCode::SUCCESS)
        }
        Some(limit) => {
            output::error(&format!(
                "{what} got {:.1}% slower, which is over the limit of {:.1}%",
                100.0 * slower,
                100.0 * limit
            ));
            Ok(ExitCode::FAILURE)
        }
        None => Ok(ExitCode::SUCCESS),
    }
}
