//! `hetscope debug`

mod machines;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use hetscope_debugger::{Program, dap, terminal};
use hetscope_launch::{LaunchFile, Prepared};

pub use self::machines::LAUNCH_COMMAND;
use crate::{kernel, output, sim};

/// Debug a program's kernels, or one kernel, on an AMD GPU or on the simulator.
///
/// The prompt takes GDB's commands, and `help` lists them. Build with -g, and with -O0 to see every variable.
#[derive(clap::Args)]
#[command(
    override_usage = "hetscope debug [OPTIONS] -- PROGRAM [ARGUMENTS]\n       hetscope debug [OPTIONS] FILE --launch TOML [-- COMPILER_FLAGS]\n       hetscope debug --dap"
)]
pub struct Arguments {
    /// A HIP, OpenCL or HSA program and its arguments, or with --launch a code object or a kernel's source
    #[arg(value_name = "PROGRAM", required_unless_present = "dap")]
    words: Vec<OsString>,

    /// Debug on a simulated gfx90a, gfx942, gfx1030 or gfx1100 [default: the machine's own GPUs]
    #[arg(long, value_name = "TARGET")]
    gpu: Option<String>,

    /// Run one kernel on the simulator, with the name, sizes and arguments that this file gives
    #[arg(long, value_name = "TOML")]
    launch: Option<PathBuf>,

    /// On the simulator, stop at the first byte outside an allocation, and not only outside its pages
    #[arg(long)]
    check: bool,

    /// The simulated GPU's compute units, each of which holds up to 32 waves: 16, 32, 48 or 64 [default: 16]
    #[arg(long, value_name = "COUNT")]
    units: Option<u32>,

    /// Carry out this command first. As in GDB it may be written -ex, and -x FILE reads a file of them
    #[arg(long, value_name = "COMMAND")]
    ex: Vec<String>,

    /// Leave after those commands, with status 1 if one of them has failed
    #[arg(long)]
    batch: bool,

    /// Speak the Debug Adapter Protocol on standard input and output, for an editor
    #[arg(long, exclusive = true)]
    dap: bool,
}

/// GDB's long options have one dash, which clap would take for several short ones.
pub fn respell(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut all = Vec::from_iter(words.by_ref().take(2));
    while all.get(1).is_some_and(|it| it == "debug")
        && all.last().is_some_and(|it| it != "--")
        && let Some(word) = words.next()
    {
        let mut with =
            |start: &str| OsString::from_iter([start.into(), words.next().unwrap_or_default()]);
        all.push(match word.to_str() {
            Some("-ex" | "--ex") => with("--ex="),
            Some("-x") => with("--ex=source "),
            Some("-batch") => "--batch".into(),
            Some("--args") => "--".into(),
            _ => word,
        });
    }
    all.into_iter().chain(words).collect()
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { words, gpu, launch, check, units, ex, batch, .. } = arguments;
    let Some((path, rest)) = words.split_first() else {
        dap::serve(&|program| machines::open(program, dap::tell).map_err(|it| format!("{it:#}")))?;
        return Ok(ExitCode::SUCCESS);
    };
    let program =
        Program { path: path.into(), arguments: rest.into(), launch, gpu, units, checks: check };
    let has_worked =
        terminal::run(machines::open(&program, output::error)?, program.arguments, &ex, batch)?;
    Ok(if has_worked { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(clap::Args)]
pub struct LaunchArguments {
    code: PathBuf,
    launch: PathBuf,
    units: u32,
}

/// This process is the program that is debugged.
pub fn run_launch(
    LaunchArguments { code, launch, units }: &LaunchArguments,
) -> anyhow::Result<ExitCode> {
    let (file, program) = (LaunchFile::read(launch)?, kernel::open(code, &Default::default())?);
    let kernel = file.choose(&program.kernels)?;
    let target = sim::target(&kernel.target_name).map_err(anyhow::Error::msg)?;
    let seats = hetscope_sim_driver::seats(target, *units);
    Prepared::new(&file, kernel, Default::default())?.run_through_driver(
        kernel.object(),
        target,
        seats,
    )?;
    Ok(ExitCode::SUCCESS)
}
