//! `hetscope eztrace`, and this program under the names of EZTrace's.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::Context;
use clap::Parser;
use hetscope_record::{Measures, Options, Run};
use hetscope_sampler::{DEFAULT_RATE_HZ, Request};
use hetscope_trace::focus::Focus;
use hetscope_trace::layout::Api;

use crate::{export, focus, output, record, values};

/// EZTrace's name for its OTF2 archive.
const ANCHOR: &str = "eztrace_log.otf2";
/// Its modules that have no counterpart, and what to use.
const MISSING: [(&str, &str); 3] = [
    ("papi", "`hetscope record --events` counts hardware events"),
    ("iotracer", "`posixio` records the program's own I/O"),
    ("kokkos", "`openmp` and `cuda` record its back ends"),
];

/// Record with EZTrace's flags and variables, and leave OTF2 in PROGRAM_trace.
///
/// The folder is also a trace for `hetscope report`. A link to hetscope that is named `eztrace` does
/// the same.
#[derive(Parser)]
#[command(name = "eztrace", version, max_term_width = 100)]
pub struct Arguments {
    /// The modules, separated by spaces [default: $EZTRACE_TRACE, or all]
    #[arg(short = 't', value_name = "MODULES")]
    modules: Vec<String>,

    /// Where to put PROGRAM_trace [default: $EZTRACE_TRACE_DIR, or here]
    #[arg(short = 'o', value_name = "DIR")]
    output: Option<PathBuf>,

    /// Where to find MODULE.tpl for a module of your own [default: $EZTRACE_LIBRARY_PATH]
    #[arg(short = 'l', value_name = "DIR")]
    plugins: Vec<OsString>,

    /// Run the program under GDB
    #[arg(short = 'd')]
    debug: bool,

    /// These are always in effect: flushing, surviving signals, MPI and the summary
    #[arg(short = 'f', short_aliases = ['s', 'm', 'v', 'p'], action = clap::ArgAction::Count)]
    _always: u8,

    #[arg(short = '?', hide = true, action = clap::ArgAction::Help)]
    _help: (),

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Does the work of the program of EZTrace that has this name, if there is one.
pub fn run_as(name: &OsStr) -> Option<anyhow::Result<ExitCode>> {
    Some(match name.to_str()? {
        "eztrace" | "eztrace.preload" => run(Arguments::parse()),
        "eztrace.py" => {
            let mut arguments = Arguments::parse();
            arguments.command.insert(0, "python3".into());
            run(arguments)
        }
        "eztrace_avail" => list_modules(),
        // OpenMP needs no instrumentation, so the compiler runs as it was given.
        "eztrace_cc" => {
            env::args_os().nth(1).context("give the compiler's command").and_then(|compiler| {
                let failure = Command::new(&compiler).args(env::args_os().skip(2)).exec();
                Err(failure).with_context(|| format!("cannot run {}", compiler.display()))
            })
        }
        _ => return None,
    })
}

fn list_modules() -> anyhow::Result<ExitCode> {
    let names = Api::modules().map(Api::name).chain([
        "openmpi",
        "mpich",
        "ompt",
        "compiler_instrumentation",
    ]);
    let line =
        |name| Some(format!("{name}\t\"{}\"\n", record::modules_named(name)?.first()?.about()));
    output::print_text(&format!(
        "Available modules:\n{}",
        String::from_iter(names.filter_map(line))
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(format!("EZTRACE_{name}")).filter(|value| !value.is_empty())
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into())
}

impl Arguments {
    /// As in EZTrace, a module that is missing costs a warning and not the job.
    fn choose(&self, focus: &mut Focus) -> anyhow::Result<Vec<Api>> {
        let given = Some(self.modules.join(" ")).filter(|list| !list.trim().is_empty());
        let list = given.or_else(|| text("TRACE")).unwrap_or("all".into());
        let paths = Vec::from_iter(self.plugins.iter().cloned().chain(variable("LIBRARY_PATH")));
        let mut modules = Vec::new();
        for name in values::words(&list) {
            let folders = paths.iter().flat_map(env::split_paths);
            let template = folders
                .map(|folder| folder.join(format!("{name}.tpl")))
                .find(|path| path.is_file());
            match (record::modules_named(name), template) {
                // EZTrace has descriptors and streams in one module, under either name.
                (Some(known), _) if known == [Api::PosixIo] || known == [Api::Stdio] => {
                    modules.extend([Api::PosixIo, Api::Stdio]);
                }
                (Some(known), _) => modules.extend(known),
                (None, Some(path)) => focus.templates.extend(focus::read_template(&path)?),
                (None, None) if hetscope_record::is_first_rank() => {
                    let missing =
                        MISSING.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
                    let own = || {
                        format!(
                            "for a plug-in of your own, put its template {name}.tpl in the folder of -l"
                        )
                    };
                    let remedy = missing.map_or_else(own, |(_, remedy)| (*remedy).into());
                    output::warn(&format!("there is no module `{name}`; {remedy}"));
                }
                (None, None) => {}
            }
        }
        Ok(Api::modules().filter(|api| modules.contains(api)).collect())
    }
}

/// The names in `$EZTRACE_EXCLUDE_LIST`, or in the file that it names.
fn excluded() -> Vec<String> {
    let list = text("EXCLUDE_LIST").unwrap_or_default();
    let file = Path::new(&list).is_file().then(|| fs::read_to_string(&list).ok()).flatten();
    values::words(&file.unwrap_or(list)).map(Into::into).collect()
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let is_off =
        |value: String| ["0", "no", "false", "off"].contains(&value.trim().to_lowercase().as_str());
    let mut focus = Focus {
        exclude: excluded(),
        starts_paused: text("AUTOSTART").map(is_off),
        ..Focus::default()
    };
    let modules = arguments.choose(&mut focus)?;

    let mut name = hetscope_record::main_name(&arguments.command).to_owned();
    name.push("_trace");
    let folder =
        arguments.output.or(variable("TRACE_DIR").map(Into::into)).unwrap_or_default().join(name);
    // EZTrace too replaces an earlier trace.
    hetscope_export::otf2::remove(&folder.join(ANCHOR))?;

    let debugger = ["gdb", "--args"].map(OsString::from).into_iter().filter(|_| arguments.debug);
    let run = Run {
        collection: None,
        command: debugger.chain(arguments.command).collect(),
        modules,
        focus,
        agent: record::AGENT,
    };
    let sampling =
        Some(Request { rate_hz: DEFAULT_RATE_HZ, allows_timer: false, events: Vec::new() });
    let options =
        Options { output: Some(folder), force: true, measures: Measures { sampling, power: None } };
    Ok(record::conclude(hetscope_record::record(&options, &run, &output::warn), false, |folder| {
        if let Err(error) = export::otf2(folder, &folder.join(ANCHOR)) {
            output::warn(&format!("the trace is recorded, but has no OTF2: {error:#}"));
        }
    }))
}
