//! `hetscope export`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use hetscope_analysis::sites::Sites;
use hetscope_analysis::{Filter, cpu};
use hetscope_import::Opened;
use hetscope_sampler::Event;
use hetscope_trace::read::Trace;

use crate::selection::Selection;
use crate::{input, output, values};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The sampled stacks, one a line, for flamegraph.pl, inferno and speedscope
    Folded,
    /// Calls, messages and counters, for Vampir and ViTE, as DIR/traces.otf2
    Otf2,
    /// The same as text, for ViTE and PajeNG
    Paje,
}

/// Write a trace in another tool's format.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    trace: Option<PathBuf>,

    #[arg(long, value_enum, ignore_case = true)]
    format: Format,

    /// The file to write [default: standard output], or for OTF2, the folder
    #[arg(short, long, value_name = "PATH", required_if_eq("format", "otf2"))]
    output: Option<PathBuf>,

    /// Folded stacks of this event of `record --events`, in place of those of CPU time
    #[arg(long, value_parser = values::event)]
    event: Option<Event>,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { trace, format, output: path, event, selection } = arguments;
    let (filter, path) = (selection.filter()?, path.filter(|path| path.as_os_str() != "-"));
    ensure!(
        format == Format::Folded || (filter.is_empty() && event.is_none()),
        "filters and --event are for folded stacks; to export less, record less, as with `record --from`"
    );
    let folder = trace.map_or_else(input::newest, Ok)?;
    match format {
        Format::Folded => folded(&folder, path.as_deref(), event, &filter),
        Format::Otf2 => match path.context("OTF2 is several files; name a folder with -o")? {
            path if path.extension().is_some_and(|end| end == "otf2") && !path.is_dir() => {
                otf2(&folder, &path)
            }
            path => otf2(&folder, &path.join("traces.otf2")),
        },
        Format::Paje => paje(&folder, path.as_deref()),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Names the trace's sites, aligns its hosts' clocks if times matter, and warns of damage.
fn prepare(folder: &Path, needs_times: bool) -> anyhow::Result<(Trace, Sites, Opened)> {
    let (mut trace, files) = input::open(folder)?;
    let sites = Sites::name(&mut trace);
    if needs_times {
        input::with_bar(|bar| hetscope_analysis::align(&mut trace, &sites, bar))?;
    }
    let warnings = trace
        .warnings
        .iter()
        .map(ToString::to_string)
        .chain(trace.loss.any().map(|it| it.to_string()));
    warnings.chain(sites.warnings.iter().cloned()).for_each(|warning| output::warn(&warning));
    Ok((trace, sites, files))
}

fn write(
    path: Option<&Path>,
    contents: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> anyhow::Result<()> {
    let Some(path) = path else { return output::print(contents).map(drop) };
    let written = File::create(path)
        .map(BufWriter::new)
        .and_then(|mut file| contents(&mut file).and_then(|()| file.flush()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn otf2(folder: &Path, anchor: &Path) -> anyhow::Result<()> {
    let is_input = |path: &Path| {
        path.canonicalize().is_ok_and(|own| folder.canonicalize().is_ok_and(|it| it == own))
    };
    ensure!(
        !is_input(anchor),
        "{} is the trace itself; name another folder with -o",
        anchor.display()
    );
    let (trace, sites, _files) = prepare(folder, true)?;
    ensure!(trace.sources().any(|it| it.has_events()), "{} holds no events", folder.display());
    let warnings =
        input::with_bar(|bar| hetscope_export::otf2::write(&trace, &sites, anchor, bar))??;
    warnings.iter().for_each(|warning| output::warn(warning));
    Ok(())
}

fn paje(folder: &Path, path: Option<&Path>) -> anyhow::Result<()> {
    let (trace, sites, _files) = prepare(folder, true)?;
    let mut warnings = Vec::new();
    input::with_bar(|bar| {
        write(path, |out| {
            hetscope_export::paje::write(&trace, &sites, out, bar).map(|all| warnings = all)
        })
    })??;
    warnings.iter().for_each(|warning| output::warn(warning));
    Ok(())
}

fn folded(
    folder: &Path,
    path: Option<&Path>,
    event: Option<Event>,
    filter: &Filter,
) -> anyhow::Result<()> {
    let (trace, sites, _files) = prepare(folder, filter.window.is_some())?;
    let event = event.map_or(Ok(cpu::CLOCK), |event| {
        let known = sites.samples.events.iter().position(|name| *name == event.to_string());
        known.with_context(|| format!("the trace lacks {event}; record with `--events {event}`"))
    })?;
    let (stacks, damage) = cpu::folded(&trace, &sites.samples, event, filter);
    damage.iter().for_each(|warning| output::warn(&warning.to_string()));
    match stacks.is_empty() {
        true if !filter.is_empty() => bail!("no sample matches the filters"),
        true if event != cpu::CLOCK => bail!("the trace has no stacks of that event"),
        true => bail!(
            "{} holds no CPU samples; record with `--sample 1000` to get some of a short run",
            folder.display()
        ),
        false => write(path, |out| {
            stacks.iter().try_for_each(|(stack, count)| writeln!(out, "{stack} {count}"))
        }),
    }
}
