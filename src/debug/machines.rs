//! What a program is debugged on: the machine's driver, or the simulator in its place.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail, ensure};
use hetscope_dbgapi::Device;
use hetscope_debugger::{Error, Machine, Program};
use hetscope_isa::Target;
use hetscope_launch::{LaunchFile, Prepared};
use hetscope_sim::Options;
use hetscope_sim_driver::{Debuggable, Driver, Notice, Settings, USUAL_UNITS};
use tempfile::NamedTempFile;

use crate::sim;

pub const LAUNCH_COMMAND: &str = "run-launch";

/// Where the simulator's findings go.
static TELL: OnceLock<fn(&str)> = OnceLock::new();

fn tell(notice: Notice) {
    TELL.get().inspect(|tell| match notice {
        Notice::Error(error) => tell(&error.to_string()),
        Notice::Abort(why) => tell(&why),
    });
}

struct Simulated {
    calls: Debuggable,
    driver: Option<Driver>,
}

impl Device for Simulated {
    unsafe fn call(&self, number: u32, arguments: &mut [u8]) -> io::Result<u32> {
        self.calls.call(number, arguments)
    }
}

impl Drop for Simulated {
    fn drop(&mut self) {
        self.driver.take().map(Driver::finish);
    }
}

enum Gpu {
    Real(Arc<dyn Device>),
    /// With the library that leads the program to it.
    Simulated(Settings, PathBuf),
}

struct Setup {
    gpu: Gpu,
    program: PathBuf,
    /// A code object and its launch file, which `program` runs.
    launch: Option<(NamedTempFile, PathBuf)>,
}

impl Machine for Setup {
    fn code(&self) -> (&Path, Option<&str>) {
        let target = if let Gpu::Simulated(settings, _) = &self.gpu {
            Some(settings.target.name)
        } else {
            None
        };
        (self.launch.as_ref().map_or(&self.program, |it| it.0.path()), target)
    }

    fn prepare(&self, arguments: &[OsString]) -> Result<(Command, Arc<dyn Device>), Error> {
        let mut command = Command::new(&self.program);
        match (&self.launch, &self.gpu) {
            (Some((code, file)), Gpu::Simulated(settings, _)) => command
                .args([LAUNCH_COMMAND, "--"])
                .arg(code.path())
                .arg(file)
                .arg(settings.units.to_string()),
            _ => command.args(arguments),
        };
        match &self.gpu {
            Gpu::Real(device) => Ok((command, device.clone())),
            Gpu::Simulated(settings, shim) => {
                let driver = Driver::start(*settings, tell).map_err(io::Error::other)?;
                driver.equip(&mut command, shim);
                Ok((
                    command,
                    Arc::new(Simulated { calls: driver.debuggable()?, driver: Some(driver) }),
                ))
            }
        }
    }
}

fn real() -> anyhow::Result<Gpu> {
    let why = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => {
            "this machine has no driver for AMD's (there is no /dev/kfd)".into()
        }
        io::ErrorKind::PermissionDenied => {
            "you may not open /dev/kfd (that takes the group `render`)".into()
        }
        _ => format!("/dev/kfd cannot be opened ({cause})"),
    };
    Ok(Gpu::Real(hetscope_dbgapi::open_driver().map_err(|it| Error::Driver(why(it)))?))
}

/// Compiles the kernel if it has to, and checks the launch.
fn code_object(
    program: &Program,
    launch: &Path,
    chosen: Option<&'static Target>,
) -> anyhow::Result<(NamedTempFile, &'static Target)> {
    let own = ["-O0", "-g"].into_iter().filter(|_| !hetscope_kernel::is_binary(&program.path));
    let flags = own.map(Into::into).chain(program.arguments.clone());
    let (file, kernels) =
        (LaunchFile::read(launch)?, sim::open_kernels(&program.path, chosen, flags.collect())?);
    let kernel = file.choose(&kernels.kernels)?;
    Prepared::new(&file, kernel, Options::default())?;
    let code = NamedTempFile::with_suffix(".co")
        .and_then(|it| std::fs::write(&it, kernel.object()).map(|()| it));
    Ok((
        code.context("cannot write a temporary file")?,
        sim::target(&kernel.target_name).map_err(anyhow::Error::msg)?,
    ))
}

pub fn open(program: &Program, tell: fn(&str)) -> anyhow::Result<Box<dyn Machine>> {
    TELL.get_or_init(|| tell);
    let named = |name: &str| {
        sim::target(name).map_err(|it| anyhow::anyhow!("`{name}` is not simulated; {it}"))
    };
    let (chosen, units) =
        (program.gpu.as_deref().map(named).transpose()?, program.units.unwrap_or(USUAL_UNITS));
    ensure!([16, 32, 48, 64].contains(&units), "the simulated GPU has 16, 32, 48 or 64 units");
    let (path, launch, target) = match &program.launch {
        Some(launch) => {
            let (code, target) = code_object(program, launch, chosen)?;
            (
                std::env::current_exe().context("cannot find this program's own file")?,
                Some((code, launch.clone())),
                Some(target),
            )
        }
        // As GDB does, it takes a program in this folder by its bare name.
        None => match which::which(Path::new(".").join(&program.path))
            .or_else(|_| which::which(&program.path))
        {
            Ok(path) => (path, None, chosen),
            Err(_) if program.path.is_file() => bail!(
                "{} is no program; for a kernel's code or source, add --launch",
                program.path.display()
            ),
            Err(_) => bail!("there is no program {}", program.path.display()),
        },
    };
    let gpu = match target {
        Some(target) => {
            let options =
                Options { checks: program.checks, max_instructions: None, ..Options::default() };
            Gpu::Simulated(Settings { target, units, options }, sim::install_shim()?)
        }
        None if program.checks || program.units.is_some() => {
            bail!("--check and --units are for the simulator; add --gpu")
        }
        None => real()?,
    };
    Ok(Box::new(Setup { gpu, program: path, launch }))
}
