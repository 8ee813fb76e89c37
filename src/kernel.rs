//! `hetscope kernel`

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use hetscope_analysis::Pattern;
use hetscope_isa::Target;
use hetscope_kernel::report::Report;
use hetscope_kernel::require::Condition;
use hetscope_kernel::{KernelError, Options, Program, Stage};
use hetscope_viewer::Extras;

use crate::presentation::Presentation;
use crate::{output, text, values, view};

/// Say what limits each AMD GPU kernel or shader, and what to change. It needs no GPU and no ROCm.
///
/// `hetscope kernel diff BEFORE AFTER` compares two builds.
#[derive(clap::Args)]
#[command(
    override_usage = "hetscope kernel [OPTIONS] FILE [-- COMPILER_FLAGS]\n       hetscope kernel diff [OPTIONS] BEFORE AFTER"
)]
pub struct Arguments {
    /// A code object, a HIP program, library or bundle, OpenCL C, HIP, GLSL, HLSL or SPIR-V
    #[arg(required = true, value_name = "FILE", num_args = 1..=3)]
    files: Vec<PathBuf>,

    /// The GPUs to compile for, or to show of a binary's, such as gfx90a,gfx1100
    #[arg(short, long, value_name = "TARGETS", value_parser = targets)]
    target: Vec<Targets>,

    /// Only kernels with these names, such as 'gemm*'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    name: Vec<Pattern>,

    /// Show the instructions, with their source lines and live registers
    #[arg(long)]
    isa: bool,

    /// Exit with status 1 unless every kernel meets these, such as 'waves>=4,spills=0'
    #[arg(long, value_name = "CONDITIONS", value_delimiter = ',')]
    require: Vec<Condition>,

    /// The work-items in a group, for kernels that do not fix it [default: the best that each allows]
    #[arg(long, value_name = "SIZE", value_parser = clap::value_parser!(u32).range(1..=1024))]
    group: Option<u32>,

    /// The bytes of LDS that a launch adds for each group
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,

    /// Show it in a browser, with occupancy curves, register pressure and the control-flow graph
    #[arg(long)]
    view: bool,

    #[command(flatten)]
    viewer: view::Output,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    presentation: Presentation,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Source files")]
struct Sources {
    /// The clang or glslangValidator to run [default: ROCm's clang, or the newest on the path]
    #[arg(long, value_name = "PATH")]
    compiler: Option<PathBuf>,

    /// A shader's stage: vert, tesc, tese, geom, frag or comp [default: from the file's name]
    #[arg(long, value_parser = |name: &str| Stage::named(name).ok_or("give vert, tesc, tese, geom, frag or comp"))]
    stage: Option<Stage>,

    /// The entry point of HLSL or SPIR-V [default: main, or all]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,

    /// More flags for the compiler, such as -DTILE=16 -ffast-math
    #[arg(last = true, value_name = "COMPILER_FLAGS")]
    flags: Vec<OsString>,
}

#[derive(Clone)]
struct Targets(Vec<String>);

/// One that is unknown may still be known to the compiler.
fn targets(list: &str) -> Result<Targets, String> {
    let names = Vec::from_iter(values::words(list).map(str::to_lowercase));
    let known = || Vec::from_iter(Target::all().iter().map(|it| it.name)).join(", ");
    match !names.is_empty() && names.iter().all(|name| name.starts_with("gfx")) {
        true => Ok(Targets(names)),
        false => Err(format!("give names such as those of rocminfo: {}", known())),
    }
}

/// Passes on what the compiler has said.
pub fn open(path: &Path, options: &Options) -> anyhow::Result<Program> {
    let tell = |text: &str| {
        text.lines()
            .for_each(|line| output::tell(&(text::printable(&line.replace('\t', " ")) + "\n")))
    };
    let helper = std::env::current_exe().context("cannot find this program's own file")?;
    let opened = Program::open(path, &Options { helper, ..options.clone() });
    match &opened {
        Ok(Program { diagnostics: said, .. }) | Err(KernelError::Compile { output: said, .. }) => {
            tell(said)
        }
        Err(_) => {}
    }
    Ok(opened?)
}

pub fn compare(
    before: &Path,
    after: &Path,
    presentation: &Presentation,
) -> anyhow::Result<ExitCode> {
    let analyse = |path| open(path, &Options::default()).map(|program| program.report(false));
    let (before, after) = (analyse(before)?, analyse(after)?);
    before.warnings.iter().chain(&after.warnings).for_each(|warning| output::warn(warning));
    presentation.print(&hetscope_kernel::diff::compare(&before, &after), text::kernel_changes)?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn open(&self, path: &Path) -> anyhow::Result<Program> {
        let options = Options {
            targets: self.target.iter().flat_map(|it| it.0.clone()).collect(),
            names: self.name.iter().map(ToString::to_string).collect(),
            group_size: self.group,
            dynamic_lds_bytes: self.lds,
            compiler: self.sources.compiler.clone(),
            compiler_flags: self.sources.flags.clone(),
            stage: self.sources.stage,
            entry: self.sources.entry.clone(),
            ..Options::default()
        };
        open(path, &options)
    }

    fn analyse(&self, path: &Path) -> anyhow::Result<Report> {
        let program = self.open(path)?;
        let report = match self.isa && !self.presentation.is_json() {
            true => list(&program, self.presentation.is_markdown())?,
            false => program.report(self.isa),
        };
        report.warnings.iter().for_each(|warning| output::warn(warning));
        Ok(report)
    }
}

/// The instructions stream out first, since the summary needs them all.
fn list(program: &Program, is_markdown: bool) -> anyhow::Result<Report> {
    let (mut out, mut failure) = (std::io::stdout(), None);
    let report = program.list(|text| {
        // Indented lines are code, whatever they hold.
        let indented = is_markdown.then(|| text.replace('\n', "\n    "));
        failure = out.write_all(indented.as_deref().unwrap_or(text).as_bytes()).err();
        failure.is_none()
    });
    match failure {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(program.report(false)),
        Some(cause) => Err(cause).context("cannot write to standard output"),
        None => output::print_text("\n").map(|()| report),
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let is_viewed = arguments.view || arguments.viewer.is_chosen();
    let report = match &arguments.files[..] {
        [file] if is_viewed => {
            ensure!(
                arguments.require.is_empty(),
                "--require is for a report; leave out --view and --html"
            );
            let extras = Extras { code: vec![arguments.open(file)?], ..Extras::default() };
            return view::show(&[], extras, &arguments.viewer);
        }
        [file] => {
            let report = arguments.analyse(file)?;
            arguments.presentation.print(&report, text::kernels)?;
            report
        }
        [word, before, after] if word.as_os_str() == "diff" => {
            ensure!(
                !is_viewed && !arguments.isa,
                "`kernel diff` compares figures; leave out --isa, --view and --html"
            );
            let (before, after) = (arguments.analyse(before)?, arguments.analyse(after)?);
            arguments
                .presentation
                .print(&hetscope_kernel::diff::compare(&before, &after), text::kernel_changes)?;
            after
        }
        _ => {
            anyhow::bail!("give one file, or compare two with `hetscope kernel diff BEFORE AFTER`")
        }
    };
    let breaches = report
        .kernels
        .iter()
        .flat_map(|kernel| arguments.require.iter().filter_map(|it| it.breach(kernel)));
    Ok(if breaches.inspect(|text| output::error(text)).count() > 0 {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
