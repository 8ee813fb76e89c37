//! `hetscope export`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use hetscope_analysis::cpu;
use hetscope_sampler::Event;

use crate::selection::Selection;
use crate::{input, output, values};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The sampled stacks, one a line, for flamegraph.pl, inferno and speedscope
    Folded,
}

/// Write a trace in another tool's format.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    trace: Option<PathBuf>,

    #[arg(long, value_enum, ignore_case = true)]
    format: Format,

    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The stacks of this event of `record --events`, in place of those of CPU time
    #[arg(long, value_parser = values::event)]
    event: Option<Event>,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { trace, format: Format::Folded, output: path, event, selection } = arguments;
    let (filter, folder) = (selection.filter()?, trace.map_or_else(input::newest, Ok)?);
    let (mut trace, _files) = input::open(&folder)?;
    let sites = input::with_bar(|bar| hetscope_analysis::prepare(&mut trace, &filter, bar))?;
    let event = event.map_or(Ok(cpu::CLOCK), |event| {
        let known = sites.samples.events.iter().position(|name| *name == event.to_string());
        known.with_context(|| format!("the trace lacks {event}; record with `--events {event}`"))
    })?;
    let (stacks, damage) = cpu::folded(&trace, &sites.samples, event, &filter);
    trace.warnings.iter().chain(&damage).for_each(|warning| output::warn(&warning.to_string()));
    sites.warnings.iter().for_each(|warning| output::warn(warning));
    match stacks.is_empty() {
        true if !filter.is_empty() => bail!("no sample matches the filters"),
        true if event != cpu::CLOCK => bail!("the trace has no stacks of that event"),
        true => bail!(
            "{} holds no CPU samples; record with `--sample 1000` to get some of a short run",
            folder.display()
        ),
        false => {}
    }
    let text: String = stacks.iter().map(|(stack, count)| format!("{stack} {count}\n")).collect();
    match path.filter(|path| path.as_os_str() != "-") {
        Some(path) => std::fs::write(&path, text)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => output::print_text(&text)?,
    }
    Ok(ExitCode::SUCCESS)
}
