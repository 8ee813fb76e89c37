//! `hetscope record`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use hetscope_record::Options;
use hetscope_trace::layout::Api;

use crate::{input, output, text};

const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhetscope-agent.so"));

/// Run a program and write a trace of it.
///
/// Put it before the launcher (`hetscope record -- mpirun -n 4 ./app`) or after it (`mpirun -n 4
/// hetscope record -- ./app`). It ends with the program's own status.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the trace [default: PROGRAM.trace, or PROGRAM-2.trace and so on]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// What to trace, of mpi, pthread, posixio, stdio and memory, or `all`
    /// [default: mpi,pthread,posixio]
    #[arg(short = 't', long = "trace", value_name = "MODULES", value_parser = modules)]
    modules: Vec<Modules>,

    /// Replace an earlier trace in the folder
    #[arg(long)]
    force: bool,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// CPU sampling, which this version does not do
    #[arg(long, value_name = "RATE", value_parser = ["off"], ignore_case = true)]
    sample: Option<String>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone)]
struct Modules(Vec<Api>);

/// EZTrace separates modules by spaces, and names MPI's after the library.
fn modules(list: &str) -> Result<Modules, String> {
    let known = || Api::ALL.map(Api::name).join(", ");
    let names = list.split(|letter: char| ",;".contains(letter) || letter.is_whitespace());
    let mut modules = Vec::new();
    for name in names.filter(|name| !name.is_empty()) {
        match name.to_ascii_lowercase().as_str() {
            "all" => modules.extend(Api::ALL),
            "openmpi" | "mpich" => modules.push(Api::Mpi),
            _ => modules.push(Api::named(name).ok_or_else(|| {
                format!("unknown module `{name}`; choose from {}, or `all`", known())
            })?),
        }
    }
    match modules.is_empty() {
        true => Err(format!("name at least one module of {}", known())),
        false => Ok(Modules(modules)),
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    let is_wanted = |api: &Api| match arguments.modules.is_empty() {
        true => api.is_cheap(),
        false => arguments.modules.iter().any(|list| list.0.contains(api)),
    };
    let options = Options {
        modules: Api::ALL.into_iter().filter(is_wanted).collect(),
        command: arguments.command,
        output: arguments.output,
        force: arguments.force,
        agent: AGENT,
    };
    let recording = match hetscope_record::record(&options, &output::warn) {
        Ok(recording) => recording,
        Err(error) => {
            output::error(&error.to_string());
            return error.exit_code().into();
        }
    };
    if recording.is_complete && !arguments.quiet {
        match input::analyse(&recording.folder, &Default::default()) {
            Ok(report) => {
                report.warnings.iter().for_each(|warning| output::warn(warning));
                output::tell(&text::summary(&report, output::width(std::io::stderr())));
            }
            Err(error) => output::warn(&format!("cannot summarise the trace: {error:#}")),
        }
    } else if let Some(loss) = recording.loss {
        output::warn(&loss.to_string());
    }
    hetscope_record::exit_like(recording.status)
}
