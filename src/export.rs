//! `hetscope export`

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use hetscope_analysis::{Filter, Meter, cpu};
use hetscope_export::{chrome, paje, parquet, perfetto, pprof, rows};
use hetscope_sampler::Event;
use hetscope_tables::{TABLES, Table, Tables};

use hetscope_trace::read::Trace;

use crate::selection::Selection;
use crate::{input, output};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Calls, device work, arrows and counters, for ui.perfetto.dev
    Perfetto,
    /// The same as Chrome's JSON
    #[value(alias = "json")]
    Chrome,
    /// Calls, messages and counters, for Vampir and ViTE, as DIR/traces.otf2
    Otf2,
    /// The same as text, for ViTE and PajeNG
    Paje,
    /// The samples, for pprof
    Pprof,
    /// The sampled stacks, one a line, for flamegraph.pl, inferno and speedscope
    Folded,
    /// One of the tables of `query`
    Csv,
    /// All those tables, as DIR/TABLE/process=N/*.parquet, for Spark and DuckDB
    Parquet,
}

/// Write a trace in another tool's format.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder, or another tool's trace [default: the newest one here]
    trace: Option<PathBuf>,

    #[arg(long, value_enum, ignore_case = true)]
    format: Format,

    /// The file to write [default: standard output], or for OTF2 and Parquet, the folder
    #[arg(short, long, value_name = "PATH", required_if_eq_any([("format", "otf2"), ("format", "parquet")]))]
    output: Option<PathBuf>,

    /// The table for CSV [default: calls], or the only one for Parquet
    #[arg(long, ignore_case = true,
        value_parser = PossibleValuesParser::new(TABLES.map(|it| PossibleValue::new(it.name))))]
    table: Option<String>,

    /// Folded stacks of this event of `record --events`, in place of those of CPU time
    #[arg(long)]
    event: Option<String>,

    #[command(flatten)]
    selection: Selection,
}

type Timeline = fn(&Tables, &mut dyn Write, &dyn Meter) -> io::Result<Vec<String>>;

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { trace, format, output: path, table, event, selection } = arguments;
    let (filter, path) = (selection.filter()?, path.filter(|path| path.as_os_str() != "-"));
    ensure!(
        matches!(format, Format::Folded | Format::Pprof) || filter.is_empty(),
        "filters are for folded stacks and pprof; `hetscope query --csv` selects rows, and `record --from` records less"
    );
    ensure!(format == Format::Folded || event.is_none(), "--event is for folded stacks");
    ensure!(
        matches!(format, Format::Csv | Format::Parquet) || table.is_none(),
        "--table is for CSV and Parquet"
    );
    let table =
        table.and_then(|name| TABLES.into_iter().find(|it| it.name.eq_ignore_ascii_case(&name)));
    let (trace, path) = (&trace.map_or_else(input::newest, Ok)?, path.as_deref());
    path.map(|path| refuse_input(trace, path)).transpose()?;
    let folder = || path.context("that format is several files; name a folder with -o");
    match format {
        Format::Perfetto | Format::Pprof
            if path.is_none() && io::IsTerminal::is_terminal(&io::stdout()) =>
        {
            bail!("that format is binary; name a file with -o")
        }
        Format::Perfetto => timeline(trace, path, perfetto::write),
        Format::Chrome => timeline(trace, path, chrome::write),
        Format::Paje => {
            timeline(trace, path, |all, out, bar| paje::write(&all.trace, &all.sites, out, bar))
        }
        Format::Otf2 => match folder()? {
            path if path.extension().is_some_and(|end| end == "otf2") && !path.is_dir() => {
                otf2(trace, path)
            }
            path => otf2(trace, &path.join("traces.otf2")),
        },
        Format::Pprof => profile(trace, path, &filter),
        Format::Folded => folded(trace, path, event, &filter),
        Format::Csv => with_tables(trace, |all, bar| {
            write(path, |out| rows::csv(all, table.unwrap_or(TABLES[0]), out, bar))
        }),
        Format::Parquet => columns(trace, folder()?, table),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Refuses to write over the trace, or among its files.
fn refuse_input(trace: &Path, path: &Path) -> anyhow::Result<()> {
    let (input, output) =
        (trace.canonicalize().ok(), path.canonicalize().ok().filter(|it| it.is_file()));
    let is_input = input.zip(output).is_some_and(|(input, output)| {
        let is_ours = |end| output.extension().is_some_and(|it| it == end);
        output == input
            || (output.parent() == Some(&input)
                && (output.ends_with("trace.json")
                    || ["pack", "log", "ring", "monitor"].into_iter().any(is_ours)))
    });
    ensure!(!is_input, "{} is the trace itself; name another place with -o", path.display());
    Ok(())
}

fn refuse_empty(trace: &Trace) -> anyhow::Result<()> {
    let instead = match trace.sources().any(|it| it.has_events()) {
        true => " but samples, which `--format pprof` or `--format csv --table samples` writes",
        false => "",
    };
    ensure!(
        hetscope_export::has_timeline(trace),
        "{} holds no events{instead}",
        trace.folder.display()
    );
    Ok(())
}

fn write(
    path: Option<&Path>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let Some(path) = path else { return output::print(contents).map(drop) };
    let written = File::create(path)
        .map(BufWriter::new)
        .and_then(|mut file| contents(&mut file).and_then(|()| file.flush()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn with_tables(
    trace: &Path,
    work: impl FnOnce(&Tables, &dyn Meter) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (trace, sites, _files) = input::prepare(trace, true)?;
    let tables = Tables::new(trace, sites);
    let result = input::with_bar(|bar| work(&tables, bar))?;
    tables.take_warnings().iter().for_each(|warning| output::warn(warning));
    result
}

pub fn otf2(folder: &Path, anchor: &Path) -> anyhow::Result<()> {
    refuse_input(folder, anchor)?;
    let (trace, sites, _files) = input::prepare(folder, true)?;
    refuse_empty(&trace)?;
    let warnings =
        input::with_bar(|bar| hetscope_export::otf2::write(&trace, &sites, anchor, bar))??;
    warnings.iter().for_each(|warning| output::warn(warning));
    Ok(())
}

fn timeline(trace: &Path, path: Option<&Path>, format: Timeline) -> anyhow::Result<()> {
    let mut warnings = Vec::new();
    with_tables(trace, |tables, bar| {
        refuse_empty(&tables.trace)?;
        write(path, |out| format(tables, out, bar).map(|all| warnings = all))
    })?;
    warnings.iter().for_each(|warning| output::warn(warning));
    Ok(())
}

fn columns(trace: &Path, folder: &Path, only: Option<&'static Table>) -> anyhow::Result<()> {
    with_tables(trace, |tables, bar| {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let mut chosen =
            TABLES.into_iter().filter(|it| only.is_none_or(|only| only.name == it.name));
        Ok(chosen.try_for_each(|table| parquet::write(tables, table, folder, bar))?)
    })
}

fn lack_of_samples(trace: &Path, filter: &Filter) -> anyhow::Error {
    match filter.is_empty() {
        true => anyhow::anyhow!(
            "{} holds no CPU samples; record with `--sample 1000` to get some of a short run",
            trace.display()
        ),
        false => anyhow::anyhow!("no sample matches the filters"),
    }
}

fn profile(folder: &Path, path: Option<&Path>, filter: &Filter) -> anyhow::Result<()> {
    let (trace, sites, _files) = input::prepare(folder, filter.window.is_some())?;
    let profile = pprof::Profile::read(&trace, &sites.samples, filter);
    profile.damage.iter().for_each(|warning| output::warn(&warning.to_string()));
    ensure!(!profile.is_empty(), lack_of_samples(folder, filter));
    write(path, |out| profile.write(out))
}

fn folded(
    folder: &Path,
    path: Option<&Path>,
    event: Option<String>,
    filter: &Filter,
) -> anyhow::Result<()> {
    let (trace, sites, _files) = input::prepare(folder, filter.window.is_some())?;
    let event = event.map_or(Ok(cpu::CLOCK), |event| {
        let (events, usual) =
            (&sites.samples.events, Event::named(&event).map(|it| it.to_string()));
        let known = events
            .iter()
            .position(|name| name.eq_ignore_ascii_case(&event) || Some(name) == usual.as_ref());
        known.with_context(|| match usual {
            Some(event) => format!("the trace lacks {event}; record with `--events {event}`"),
            None => format!("the trace lacks {event}, and has {}", events.join(", ")),
        })
    })?;
    let (stacks, damage) = cpu::folded(&trace, &sites.samples, event, filter);
    damage.iter().for_each(|warning| output::warn(&warning.to_string()));
    match stacks.is_empty() {
        true if event != cpu::CLOCK && filter.is_empty() => {
            bail!("the trace has no stacks of that event")
        }
        true if filter.is_empty() && sites.samples.events.len() > 1 => bail!(
            "the trace has no samples of CPU time; give --event with one of {}",
            sites.samples.events[1..].join(", ")
        ),
        true => Err(lack_of_samples(folder, filter)),
        false => write(path, |out| {
            stacks.iter().try_for_each(|(stack, count)| writeln!(out, "{stack} {count}"))
        }),
    }
}
