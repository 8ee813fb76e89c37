//! Finds the trace that a command is about, and analyses it with a progress bar.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use anyhow::Context;
use hetscope_analysis::report::Report;
use hetscope_analysis::sites::Sites;
use hetscope_analysis::{Filter, Meter};
use hetscope_import::{Cache, Opened, Progress};
use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::Trace;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// The trace in the current folder that was started last, or failing that perf's.
pub fn newest() -> anyhow::Result<PathBuf> {
    let entries = fs::read_dir(".").context("cannot list the current folder")?.flatten();
    let traces = entries.filter_map(|entry| {
        let path = PathBuf::from(entry.file_name());
        Some((Manifest::read(&path).ok()?.started_unix_ns, path))
    });
    let newest = traces
        .max()
        .map(|(_, path)| path)
        .or(Some("perf.data".into()).filter(|it: &PathBuf| it.is_file()));
    newest
        .context("there is no trace here; name one, or make one with `hetscope record -- PROGRAM`")
}

/// A progress bar that appears only if the work takes a while.
struct Bar {
    bar: ProgressBar,
    begun: Instant,
    shown: Once,
}

impl Meter for Bar {
    fn begin(&self, stage: &'static str, work: u64) {
        self.bar.reset();
        self.bar.set_length(work);
        self.bar.set_message(stage);
    }

    fn advance(&self, work: u64) {
        const PATIENCE: Duration = Duration::from_millis(300);
        if self.begun.elapsed() > PATIENCE {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(work);
    }
}

struct Importing<'a>(&'a dyn Meter);

impl Progress for Importing<'_> {
    fn begin(&self, stage: &'static str, work: u64) {
        self.0.begin(stage, work);
    }

    fn advance(&self, work: u64) {
        self.0.advance(work);
    }
}

/// Converts the trace if it is another tool's.
pub fn locate(path: &Path) -> anyhow::Result<Opened> {
    hetscope_record::allow_many_files();
    Ok(with_bar(|bar| hetscope_import::open(path, &Cache::of_user(), &Importing(bar)))??)
}

/// The trace goes by the user's path. Its files last as long as the second value.
pub fn open(path: &Path) -> anyhow::Result<(Trace, Opened)> {
    let opened = locate(path)?;
    Ok((Trace { folder: path.into(), ..Trace::open(&opened.folder)? }, opened))
}

/// Names the trace's sites, aligns its hosts' clocks if times matter, and warns of damage.
pub fn prepare(folder: &Path, needs_times: bool) -> anyhow::Result<(Trace, Sites, Opened)> {
    let (mut trace, files) = open(folder)?;
    let sites = Sites::name(&mut trace);
    if needs_times {
        with_bar(|bar| hetscope_analysis::align(&mut trace, &sites, bar))?;
    }
    let warnings = trace
        .warnings
        .iter()
        .map(ToString::to_string)
        .chain(trace.loss.any().map(|it| it.to_string()));
    warnings
        .chain(sites.warnings.iter().cloned())
        .for_each(|warning| crate::output::warn(&warning));
    Ok((trace, sites, files))
}

pub fn analyse(path: &Path, filter: &Filter) -> anyhow::Result<Report> {
    let (mut trace, _files) = open(path)?;
    with_bar(|bar| hetscope_analysis::analyse(&mut trace, filter, bar))
}

pub fn with_bar<T>(work: impl FnOnce(&dyn Meter) -> T) -> anyhow::Result<T> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left")?;
    let meter = Bar {
        bar: ProgressBar::hidden().with_style(style),
        begun: Instant::now(),
        shown: Once::new(),
    };
    let result = work(&meter);
    meter.bar.finish_and_clear();
    Ok(result)
}
