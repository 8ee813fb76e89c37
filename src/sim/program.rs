//! `hetscope sim -- PROGRAM`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Context;
use hetscope_record::Signals;
use hetscope_sim_driver::{Driver, Notice, Outcome, Settings, USUAL_UNITS};
use rustix::process::Signal;

use super::Arguments;
use crate::{kernel, output, text};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhetscope-sim.so"));

pub fn install_shim() -> anyhow::Result<PathBuf> {
    Ok(hetscope_record::install("libhetscope-sim", SHIM)?)
}

fn tell(notice: Notice) {
    match notice {
        Notice::Error(error) => output::error(&error.to_string()),
        Notice::Abort(why) => output::error(&why),
    }
}

/// The kernels that ran, with their code.
fn analysed(outcome: &Outcome) -> anyhow::Result<Vec<hetscope_kernel::Program>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let open = |(number, object): (usize, &[u8])| {
        let path = folder.path().join(format!("module-{number}.co"));
        fs::write(&path, object).context("cannot write a temporary file")?;
        let mut program = kernel::open(&path, &Default::default())?;
        program
            .kernels
            .retain(|kernel| outcome.report.kernels.iter().any(|it| it.symbol == kernel.symbol()));
        Ok(program)
    };
    outcome.modules.iter().map(|it| it.object()).enumerate().map(open).collect()
}

fn conclude(arguments: &Arguments, outcome: Outcome, is_shown: bool) -> anyhow::Result<()> {
    if outcome.report.errors.iter().any(|it| it.position.place.is_none()) {
        output::warn("the code has no source lines; build it with -g");
    }
    if let Some(path) = arguments.output.as_deref().map(|folder| folder.join("profile.json")) {
        fs::write(&path, serde_json::to_vec(&outcome.report)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if outcome.launches == 0 && outcome.report.errors.is_empty() && (is_shown || arguments.check) {
        output::warn("no kernel of the program's own ran to its end");
    } else if arguments.check
        && outcome.report.errors.is_empty()
        && !outcome.has_aborted
        && !is_shown
    {
        output::tell(&format!(
            "hetscope: the checks found no error in {}\n",
            text::counted(outcome.launches as usize, "launch", "launches")
        ));
    }
    let code = if arguments.has_viewer() { analysed(&outcome)? } else { Vec::new() };
    if is_shown { super::show(arguments, code, outcome.report) } else { Ok(()) }
}

pub fn run(arguments: &Arguments, program: &Path) -> anyhow::Result<ExitCode> {
    let is_shown =
        arguments.profile || arguments.has_viewer() || arguments.presentation.is_chosen();
    if let Some(folder) = &arguments.output {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let shim = install_shim()?;
    // Before any thread starts, so that all have the signals blocked.
    let signals = Signals::take_over();
    let options = arguments.options(is_shown || arguments.output.is_some());
    let driver =
        Driver::start(Settings { target: arguments.target(), units: USUAL_UNITS, options }, tell)?;
    let mut command = Command::new(program);
    driver.equip(command.args(&arguments.rest[1..]), &shim);
    let child = match signals.spawn(&mut command) {
        Ok(child) => child,
        Err(cause) => {
            output::error(&format!("cannot run {}: {cause}", program.display()));
            return Ok(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }.into());
        }
    };
    let (status, outcome) = (signals.wait(child), driver.finish());
    hetscope_record::allow_interrupt();
    let (has_errors, has_aborted) = (!outcome.report.errors.is_empty(), outcome.has_aborted);
    if let Some(signal) =
        std::os::unix::process::ExitStatusExt::signal(&status).filter(|_| !has_aborted)
    {
        output::error(&format!(
            "{} was ended by signal {signal}, so the simulator ends too",
            program.display()
        ));
        if outcome.launches == 0
            && [Signal::ABORT, Signal::SEGV].iter().any(|it| it.as_raw() == signal)
        {
            let target = arguments.target().name;
            output::warn(&format!(
                "it ran no kernel; if HIP failed, build with --offload-arch={target} and a ROCm that knows {target}, or choose another --gpu"
            ));
        }
    }
    conclude(arguments, outcome, is_shown)?;
    if has_aborted || (has_errors && status.success()) {
        Ok(ExitCode::FAILURE)
    } else {
        hetscope_record::exit_like(status)
    }
}
