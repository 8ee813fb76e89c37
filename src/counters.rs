//! `hetscope counters`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use hetscope_analysis::{Pattern, words};
use hetscope_counters::report::{self, Options};
use hetscope_counters::{Catalogue, Definitions, Machine, plan};
use hetscope_viewer::Extras;

use crate::presentation::Presentation;
use crate::{output, text, values, view};

/// List AMD GPUs' counters, plan their passes, and say what a profiler's results mean.
///
/// `hetscope counters RESULTS` is short for `hetscope counters report RESULTS`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    report: Report,
}

#[derive(clap::Subcommand)]
enum Command {
    List(List),
    Plan(Plan),
    Report(Box<Report>),
}

#[derive(clap::Args)]
struct Files {
    /// ROCm's counters and metrics or your own, as in $ROCM_PATH/share/rocprofiler-sdk/config.yaml
    #[arg(long, value_name = "FILE")]
    definitions: Vec<PathBuf>,
}

/// Show the GPUs, or one GPU's counters and metrics.
#[derive(clap::Args)]
struct List {
    /// Only those with these names, such as 'TCC_*'
    #[arg(value_name = "PATTERNS", value_parser = values::pattern, requires = "gpu")]
    names: Vec<Pattern>,

    /// A model or a target, such as MI300X or gfx942
    #[arg(long, value_parser = Machine::named)]
    gpu: Option<Machine>,

    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    presentation: Presentation,
}

/// Split counters and metrics into the fewest passes.
#[derive(clap::Args)]
struct Plan {
    /// Counters and metrics [default: all that a report uses]
    #[arg(value_name = "NAMES")]
    names: Vec<String>,

    /// A model or a target, such as MI300X or gfx942
    #[arg(long, value_parser = Machine::named)]
    gpu: Machine,

    /// Show the commands that start, read and stop each pass, by register name
    #[arg(long)]
    packets: bool,

    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    presentation: Presentation,
}

/// Say what limits each kernel, from the results of rocprofv3 or rocprof-compute.
#[derive(clap::Args)]
struct Report {
    /// counter_collection.csv or pmc_perf.csv files, or folders with them
    #[arg(value_name = "RESULTS", required = true)]
    paths: Vec<PathBuf>,

    /// The counters and metrics to show [default: the common ones]
    #[arg(short, long, value_name = "NAMES")]
    metrics: Vec<String>,

    /// Only kernels with these names, such as 'gemm*'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    name: Vec<Pattern>,

    /// Show these launches, or without numbers each one, and not each kernel's mean
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', num_args = 0..=1)]
    dispatch: Option<Vec<u64>>,

    /// A model or a target [default: from sysinfo.csv or agent_info.csv]
    #[arg(long, value_parser = Machine::named)]
    gpu: Option<Machine>,

    /// The peak of the GPU's memory in GB/s, such as one that you have measured
    #[arg(long, value_name = "GB/S", value_parser = clap::value_parser!(u32).range(1..))]
    bandwidth: Option<u32>,

    #[command(flatten)]
    files: Files,

    /// Show it in a browser, with the roofline
    #[arg(long)]
    view: bool,

    #[command(flatten)]
    viewer: view::Output,

    #[command(flatten)]
    presentation: Presentation,
}

impl Files {
    fn read(&self) -> anyhow::Result<Definitions> {
        let mut definitions = Definitions::default();
        self.definitions.iter().try_for_each(|path| definitions.read(path))?;
        Ok(definitions)
    }
}

fn names(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| values::words(list)).map(String::from).collect()
}

fn list(arguments: &List) -> anyhow::Result<()> {
    let Some(gpu) = &arguments.gpu else {
        let gpus = text::Gpus { gpus: Machine::models().collect() };
        return arguments.presentation.print(&gpus, text::gpus);
    };
    let mut entries = Catalogue::new(&gpu.target, &arguments.files.read()?).entries;
    entries.retain(|it| {
        arguments.names.is_empty() || arguments.names.iter().any(|name| name.matches(&it.name))
    });
    ensure!(
        !entries.is_empty(),
        "{} has no such counter or metric; --definitions adds ROCm's",
        gpu.target
    );
    arguments.presentation.print(&text::Listing { gpu: gpu.clone(), entries }, text::catalogue)
}

fn plan(arguments: &Plan) -> anyhow::Result<()> {
    let catalogue = Catalogue::new(&arguments.gpu.target, &arguments.files.read()?);
    let mut names = names(&arguments.names);
    if names.is_empty() {
        // rocprofv3 collects an accumulated level only under a metric's name.
        names = catalogue
            .usual_metrics()
            .filter(|it| !it.accumulates())
            .map(|it| it.name.clone())
            .collect();
    }
    arguments
        .presentation
        .print(&plan::plan(&arguments.gpu, &catalogue, &names, arguments.packets)?, text::plan)
}

fn report(arguments: &Report) -> anyhow::Result<ExitCode> {
    let is_wanted = |name: &str| {
        let is_it =
            |pattern: &Pattern| pattern.matches(name) || pattern.matches(&words::kernel(name));
        arguments.name.is_empty() || arguments.name.iter().any(is_it)
    };
    let options = Options {
        gpu: arguments.gpu.clone(),
        memory_bytes_per_s: arguments.bandwidth.map(|it| f64::from(it) * 1e9),
        definitions: arguments.files.read()?,
        metrics: names(&arguments.metrics),
        dispatches: arguments.dispatch.clone().unwrap_or_default(),
        is_wanted: Some(&is_wanted),
        by_dispatch: arguments.dispatch.is_some(),
    };
    let report = report::read(&arguments.paths, &options)?;
    report.warnings.iter().for_each(|warning| output::warn(warning));
    if arguments.view || arguments.viewer.is_chosen() {
        return view::show(
            &[],
            Extras { counters: Some(report), ..Extras::default() },
            &arguments.viewer,
        );
    }
    arguments.presentation.print(&report, text::counters).map(|()| ExitCode::SUCCESS)
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    match &arguments.command {
        Some(Command::List(arguments)) => list(arguments).map(|()| ExitCode::SUCCESS),
        Some(Command::Plan(arguments)) => plan(arguments).map(|()| ExitCode::SUCCESS),
        Some(Command::Report(arguments)) => report(arguments),
        None => report(&arguments.report),
    }
}
