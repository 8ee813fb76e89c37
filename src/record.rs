//! `hetscope record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use hetscope_record::{Measures, Options, RecordError, Recording, Run};
use hetscope_sampler::{DEFAULT_RATE_HZ, Event, Request};
use hetscope_trace::collection::Collection;
use hetscope_trace::focus::Focus;
use hetscope_trace::layout::Api;

use crate::{collection, focus, input, output, text, values};

pub const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhetscope-agent.so"));

/// Run a program and write a trace of it.
///
/// Put it before the launcher (`hetscope record -- mpirun -n 4 ./app`) or after it (`mpirun -n 4
/// hetscope record -- ./app`). It ends with the program's own status.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the trace [default: PROGRAM.trace, or PROGRAM-2.trace and so on]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// What to trace, of mpi, pthread, posixio, opencl, cuda, hip, hsa, vulkan, opengl, d3d12,
    /// openmp and compiler, which are the `default`, and stdio, memory, python, blas, netcdf, pnetcdf and starpu; or `all`
    #[arg(short = 't', long = "trace", value_name = "MODULES", value_parser = modules)]
    modules: Vec<Modules>,

    /// Replace an earlier trace in the folder
    #[arg(long)]
    force: bool,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// CPU samples a second for each thread, or `off`. Given a rate, a timer stands in where perf
    /// events are forbidden [default: 99]
    #[arg(long, value_name = "HZ", value_parser = values::rate)]
    sample: Option<u32>,

    /// Also count these by thread and function, such as cycles,instructions,cache-misses or
    /// page-faults
    #[arg(short, long, value_name = "EVENTS", value_parser = events)]
    events: Vec<Events>,

    /// Store power, temperatures, clocks and load
    #[arg(long)]
    power: bool,

    /// With --power, read this folder in place of /sys
    #[arg(long, value_name = "DIR", value_parser = values::folder, requires = "power")]
    sysfs: Option<PathBuf>,

    /// Sample this running process and its children, until it ends or Ctrl-C
    #[arg(short, long, conflicts_with_all = ["command", "modules"])]
    pid: Option<u32>,

    /// With --pid, stop after this time, such as 10s
    #[arg(long, value_name = "TIME", value_parser = values::time, requires = "pid", conflicts_with = "command")]
    duration: Option<u64>,

    /// The program and its arguments
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    focus: focus::Flags,

    #[command(flatten)]
    collection: collection::Flags,
}

#[derive(Clone)]
struct Events(Vec<Event>);

fn events(list: &str) -> Result<Events, String> {
    let events: Vec<_> = values::words(list).map(values::event).collect::<Result<_, _>>()?;
    Some(Events(events)).filter(|it| !it.0.is_empty()).ok_or("name at least one event".into())
}

#[derive(Clone)]
struct Modules(Vec<Api>);

/// The modules that a name stands for. EZTrace has several names for some.
pub fn modules_named(name: &str) -> Option<Vec<Api>> {
    Some(match name.to_ascii_lowercase().as_str() {
        "all" => Api::modules().collect(),
        "default" => Api::modules().filter(|api| api.is_default()).collect(),
        "openmpi" | "mpich" | "mpi_core" => vec![Api::Mpi],
        "omp" | "ompt" => vec![Api::OpenMp],
        "compiler_instrumentation" => vec![Api::Compiler],
        _ => vec![Api::named(name)?],
    })
}

fn modules(list: &str) -> Result<Modules, String> {
    let known = || Vec::from_iter(Api::modules().map(Api::name)).join(", ");
    let mut modules = Vec::new();
    for name in values::words(list) {
        let unknown =
            || format!("unknown module `{name}`; choose from {}, `default` or `all`", known());
        modules.extend(modules_named(name).ok_or_else(unknown)?);
    }
    match modules.is_empty() {
        true => Err(format!("name at least one module of {}", known())),
        false => Ok(Modules(modules)),
    }
}

impl Arguments {
    fn measures(&self) -> Result<Measures, &'static str> {
        /// Several times what a processor counts at once.
        const MAX_EVENTS: usize = 32;

        let mut events: Vec<Event> = Vec::new();
        for event in self.events.iter().flat_map(|list| &list.0) {
            events.extend(Some(event).filter(|event| !events.contains(event)));
        }
        let rate_hz = self.sample.unwrap_or(DEFAULT_RATE_HZ);
        match rate_hz {
            0 if !events.is_empty() => Err("--events takes samples; leave out `--sample off`"),
            0 if self.pid.is_some() && !self.power => {
                Err("--pid takes samples; leave out `--sample off`")
            }
            _ if events.len() > MAX_EVENTS => Err("--events takes at most 32"),
            _ => Ok(Measures {
                sampling: Some(Request { rate_hz, allows_timer: self.sample.is_some(), events })
                    .filter(|_| rate_hz > 0),
                power: self.power.then(|| self.sysfs.clone().unwrap_or("/sys".into())),
            }),
        }
    }

    fn record(
        self,
        measures: Measures,
        focus: Focus,
        collection: Option<Collection>,
    ) -> Result<Recording, RecordError> {
        let options = Options { output: self.output, force: self.force, measures };
        if let Some(pid) = self.pid {
            let duration = self.duration.map(Duration::from_nanos);
            let announce = || {
                if !self.quiet && duration.is_none() {
                    output::tell(&format!("hetscope: recording process {pid}; Ctrl-C stops\n"));
                }
            };
            return hetscope_record::attach(&options, pid, duration, announce, &output::warn);
        }
        let is_wanted = |api: &Api| match self.modules.is_empty() {
            true => api.is_default(),
            false => self.modules.iter().any(|list| list.0.contains(api)),
        };
        let modules = Api::modules()
            .filter(|api| is_wanted(api) || (*api == Api::Hsa && collection.is_some()))
            .collect();
        let run = Run { command: self.command, modules, focus, collection, agent: AGENT };
        hetscope_record::record(&options, &run, &output::warn)
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (measures, focus) =
        (arguments.measures().map_err(anyhow::Error::msg)?, arguments.focus.focus()?);
    let (is_quiet, collection) = (arguments.quiet, arguments.collection.collection()?);
    Ok(conclude(arguments.record(measures, focus, collection), is_quiet, |_| {}))
}

/// Says how it went, and ends as the program did. The last rank to end shows `then` the trace.
pub fn conclude(
    recorded: Result<Recording, RecordError>,
    is_quiet: bool,
    then: impl FnOnce(&Path),
) -> ExitCode {
    let recording = match recorded {
        Ok(recording) => recording,
        Err(error) => {
            output::error(&error.to_string());
            return error.exit_code().into();
        }
    };
    if recording.is_complete {
        then(&recording.folder);
    }
    if recording.is_complete && !is_quiet {
        match input::analyse(&recording.folder, &Default::default()) {
            Ok(report) => {
                report.warnings.iter().for_each(|warning| output::warn(warning));
                output::tell(&text::summary(&report, output::width(std::io::stderr())));
            }
            Err(error) => output::warn(&format!("cannot summarise the trace: {error:#}")),
        }
    } else {
        recording.unsaid.iter().for_each(|text| output::warn(text));
    }
    hetscope_record::exit_like(recording.status)
}
