//! `hetscope sim`

mod program;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hetscope_isa::Target;
use hetscope_launch::{LaunchFile, Prepared};
use hetscope_sim::Options;
use hetscope_sim_report::report::Report;
use hetscope_viewer::Extras;

pub use self::program::install_shim;
use crate::presentation::Presentation;
use crate::{input, kernel, output, text, values, view};

const USUAL_TARGET: &str = "gfx90a";
const USUAL_LIMIT: u64 = 1_000_000_000;

/// Run, check and profile an AMD GPU kernel, or a whole HIP or HSA program, with no GPU.
///
/// It exits with status 1 if a kernel has an error, and otherwise as the program does. All figures are counts, and none is a time.
#[derive(clap::Args)]
#[command(
    override_usage = "hetscope sim [OPTIONS] FILE --launch TOML [-o FOLDER] [-- COMPILER_FLAGS]\n       hetscope sim [OPTIONS] -- PROGRAM [ARGUMENTS]"
)]
pub struct Arguments {
    /// A code object, a HIP program or bundle, or a source in OpenCL C or HIP
    #[arg(required_unless_present_any = ["opcodes", "rest"], requires = "launch")]
    file: Option<PathBuf>,

    /// The kernel's name, sizes and arguments
    #[arg(long, value_name = "TOML", requires = "file")]
    launch: Option<PathBuf>,

    /// Write each buffer there afterwards, as NAME.bin, or a program's profile as profile.json
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,

    /// gfx90a, gfx942, gfx1030, gfx1100 or a close relative [default: the file's, or gfx90a]
    #[arg(long, value_name = "TARGET", value_parser = target)]
    gpu: Option<&'static Target>,

    /// Find accesses out of bounds or after a free, uninitialised reads, LDS races and divergent barriers
    #[arg(long)]
    check: bool,

    /// With --check, let the work-items of one wave share the LDS without barriers
    #[arg(long, requires = "check")]
    lockstep: bool,

    /// Stop after so many instructions of one launch, such as 5e9, or with 0 never [default: 1e9]
    #[arg(long, value_name = "COUNT", value_parser = values::count)]
    max_instructions: Option<u64>,

    /// List which of the target's opcodes are simulated
    #[arg(long, conflicts_with_all = ["file", "rest"])]
    opcodes: bool,

    /// Print the profile after the program has ended
    #[arg(long)]
    profile: bool,

    /// Show the profile in a browser, beside the source and the instructions
    #[arg(long)]
    view: bool,

    #[command(flatten)]
    viewer: view::Output,

    #[command(flatten)]
    presentation: Presentation,

    /// The program and its arguments, or after a source more flags for its compiler, such as -O0 -DTILE=16
    #[arg(last = true, value_name = "PROGRAM")]
    rest: Vec<OsString>,
}

pub fn target(name: &str) -> Result<&'static Target, String> {
    let simulated = || Target::all().iter().filter(|it| hetscope_sim::is_simulated(it));
    let names = || Vec::from_iter(simulated().map(|it| it.name)).join(", ");
    simulated()
        .find(|&it| Some(it) == Target::named(name))
        .ok_or_else(|| format!("give one of {}", names()))
}

impl Arguments {
    fn target(&self) -> &'static Target {
        self.gpu.or(Target::named(USUAL_TARGET)).expect("the table has the usual target")
    }

    fn options(&self, profiles: bool) -> Options {
        let max_instructions =
            Some(self.max_instructions.unwrap_or(USUAL_LIMIT)).filter(|&it| it > 0);
        Options {
            checks: self.check,
            trusts_lockstep: self.lockstep,
            profiles,
            max_instructions,
            trail_steps: 0,
        }
    }

    fn has_viewer(&self) -> bool {
        self.view || self.viewer.is_chosen()
    }
}

fn show(
    arguments: &Arguments,
    code: Vec<hetscope_kernel::Program>,
    report: Report,
) -> anyhow::Result<()> {
    if arguments.has_viewer() {
        view::show(
            &[],
            Extras { code, simulated: Some(report), ..Extras::default() },
            &arguments.viewer,
        )?;
    } else {
        arguments
            .presentation
            .print(&report, |page, report| text::simulated(page, report, arguments.check))?;
    }
    Ok(())
}

/// A source is compiled.
pub fn open_kernels(
    path: &Path,
    gpu: Option<&Target>,
    compiler_flags: Vec<OsString>,
) -> anyhow::Result<hetscope_kernel::Program> {
    let chosen =
        gpu.map(|it| it.name).or((!hetscope_kernel::is_binary(path)).then_some(USUAL_TARGET));
    let options = hetscope_kernel::Options {
        targets: Vec::from_iter(chosen.map(Into::into)),
        compiler_flags,
        ..Default::default()
    };
    kernel::open(path, &options)
}

fn launch(arguments: &Arguments, path: &Path, launch: &Path) -> anyhow::Result<ExitCode> {
    let file = LaunchFile::read(launch)?;
    let mut program = open_kernels(path, arguments.gpu, arguments.rest.clone())?;
    let kernel = file.choose(&program.kernels)?;
    let mut prepared = Prepared::new(&file, kernel, arguments.options(true))?;
    arguments.output.iter().try_for_each(|folder| prepared.claim(folder))?;
    let report = input::with_bar(|bar| {
        bar.begin("simulating", prepared.dispatch.groups_left());
        prepared.run(|groups| bar.advance(groups))
    })?;

    report.errors.iter().for_each(|error| output::error(&error.to_string()));
    if report.errors.iter().any(|it| it.position.place.is_none())
        && report.kernels.iter().all(|it| it.lines.is_empty())
    {
        output::warn("the code has no source lines; build it with -g");
    }
    if let Some(folder) =
        arguments.output.as_ref().filter(|_| !report.errors.iter().any(|it| it.is_fatal))
    {
        prepared.save(folder)?;
    }
    let status = if report.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let (symbol, target) = (kernel.symbol().to_owned(), kernel.target_name.clone());
    program.kernels.retain(|it| it.symbol() == symbol && it.target_name == target);
    show(arguments, vec![program], report)?;
    Ok(status)
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    if let Some((path, file)) = arguments.file.as_ref().zip(arguments.launch.as_ref()) {
        return launch(arguments, path, file);
    }
    if let Some(program) = arguments.rest.first() {
        return program::run(arguments, program.as_ref());
    }
    let target = arguments.target();
    arguments.presentation.print(
        &text::Opcodes { target: target.name, opcodes: hetscope_sim::opcodes(target) },
        text::opcodes,
    )?;
    Ok(ExitCode::SUCCESS)
}
