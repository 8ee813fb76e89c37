//! Finds the trace that a command is about, and analyses it with a progress bar.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hetscope_analysis::report::Report;
use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::Trace;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::output;

/// The trace in the current folder that was started last.
pub fn newest() -> anyhow::Result<PathBuf> {
    let entries = fs::read_dir(".").context("cannot list the current folder")?.flatten();
    let traces = entries.filter_map(|entry| {
        let path = PathBuf::from(entry.file_name());
        Some((Manifest::read(&path).ok()?.started_unix_ns, path))
    });
    let newest = traces.max().map(|(_, path)| path);
    newest
        .context("there is no trace here; name one, or make one with `hetscope record -- PROGRAM`")
}

/// Also prints the trace's warnings.
pub fn analyse(folder: &Path) -> anyhow::Result<Report> {
    /// Quicker work shows no bar.
    const PATIENCE: Duration = Duration::from_millis(300);

    allow_many_files();
    let mut trace = Trace::open(folder)?;
    let work = hetscope_analysis::work(&trace);
    let style = ProgressStyle::with_template("reading {wide_bar} {percent:>3}%, {eta} left")?;
    let bar =
        ProgressBar::with_draw_target(Some(work), ProgressDrawTarget::hidden()).with_style(style);
    let show = std::sync::Once::new();
    let report = hetscope_analysis::analyse(&mut trace, &|done| {
        if bar.elapsed() > PATIENCE {
            show.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        bar.inc(done);
    });
    bar.finish_and_clear();
    report.warnings.iter().for_each(|warning| output::warn(warning));
    Ok(report)
}

/// Reading a job that is still running takes a descriptor for each of its processes.
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
