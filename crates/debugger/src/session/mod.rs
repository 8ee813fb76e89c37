//! One program under the debugger, from before its start to after its end. Both front ends drive this.

mod access;
mod gpu;
mod judge;
mod points;
mod processes;
mod result;
mod step;
mod watch;

use std::ffi::OsString;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use hetscope_dbgapi::Device;
use rustix::event::{PollFd, PollFlags, Timespec};

pub use self::gpu::{Focus, Gpu};
pub use self::judge::Cause;
pub use self::points::{Kind, Point, Points};
use self::processes::Processes;
pub use self::step::Motion;
use crate::code::{Loaded, Module, Spot};
use crate::error::{Error, Result};
use crate::value::{Look, Value};

/// How often a step looks whether it has waited for too long.
const TICK: Duration = Duration::from_millis(250);

/// What is to be debugged, and on what.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub path: PathBuf,
    /// With a launch file, they are for the compiler.
    pub arguments: Vec<OsString>,
    /// With it, `path` is a kernel's code or source.
    pub launch: Option<PathBuf>,
    /// The rest are for the simulator.
    pub gpu: Option<String>,
    pub units: Option<u32>,
    pub checks: bool,
}

/// A real GPU or the simulator, with a program for it.
pub trait Machine {
    /// The file that has the program's code, and the target that it will run on, if that is known.
    fn code(&self) -> (&Path, Option<&str>);

    /// The device is dropped after the program has ended.
    fn prepare(&self, arguments: &[OsString]) -> Result<(Command, Arc<dyn Device>)>;
}

/// What has happened without stopping the program.
pub enum News {
    Note(String),
    /// A breakpoint's code has been loaded.
    Placed(u32),
}

pub enum Halt {
    Stopped(Cause),
    Ended(ExitStatus),
}

/// A socket that becomes readable when the signal comes.
pub fn signal_socket(signal: i32) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(signal, writer)?;
    Ok(reader)
}

/// Returns whether there was anything.
pub fn empty(mut reader: impl Read) -> bool {
    std::iter::from_fn(|| reader.read(&mut [0; 256]).ok().filter(|&it| it > 0)).count() > 0
}

pub struct Session {
    pub arguments: Vec<OsString>,
    pub points: Points,
    pub history: Vec<Value>,
    pub news: Vec<News>,
    machine: Box<dyn Machine>,
    /// The code in the program's file, by which places are known before it is loaded.
    previews: Vec<Loaded>,
    processes: Option<Processes>,
    children: UnixStream,
}

impl Session {
    pub fn new(machine: Box<dyn Machine>, arguments: Vec<OsString>) -> Result<Session> {
        let (path, target) = machine.code();
        let previews = Vec::from_iter(
            Module::all_in(path, target)
                .into_iter()
                .map(|it| Loaded { module: it.into(), base: 0 }),
        );
        let lacks_lines =
            !previews.is_empty() && previews.iter().all(|it| it.module.lines.0.is_empty());
        let mut news = Vec::from_iter(lacks_lines.then(|| News::Note("the kernels have no source lines; build them with -g, and with -O0 to see every variable".into())));
        if let Some(target) = target.filter(|_| previews.is_empty())
            && let Some(other) =
                Module::all_in(path, None).first().map(|it| it.architecture.target.name)
        {
            news.push(News::Note(format!("the program has code for {other} and none for {target}; choose another GPU, or build with --offload-arch={target}")));
        }
        let children = signal_socket(libc::SIGCHLD)?;
        Ok(Session {
            arguments,
            points: Points::default(),
            history: Vec::new(),
            news,
            machine,
            previews,
            processes: None,
            children,
        })
    }

    pub fn is_alive(&self) -> bool {
        self.processes.is_some()
    }

    /// `adjust` may change its surroundings. [`Session::wait`] follows.
    pub fn start(&mut self, adjust: impl FnOnce(&mut Command)) -> Result {
        self.kill();
        let (mut command, device) = self.machine.prepare(&self.arguments)?;
        adjust(&mut command);
        self.points.all.values_mut().for_each(|it| it.hits = 0);
        self.processes = Some(Processes::start(command, device)?);
        Ok(())
    }

    pub fn kill(&mut self) {
        self.processes = None;
        self.points.forget_process();
    }

    pub fn gpu(&mut self) -> Result<&mut Gpu> {
        self.processes.as_mut().ok_or(Error::NotRunning)?.gpu.as_mut().ok_or(Error::NoWave)
    }

    pub fn focus(&mut self) -> Result<Focus> {
        self.gpu()?.focus.ok_or(Error::NoWave)
    }

    /// What is loaded, and then what is in the program's file.
    pub fn code(&self) -> impl Iterator<Item = &Loaded> {
        self.processes.iter().flat_map(|it| &it.gpu).flat_map(|it| &it.code).chain(&self.previews)
    }

    pub fn look_at(&mut self, focus: Focus) -> Result<Look<'_>> {
        let gpu =
            self.processes.as_mut().and_then(|it| it.gpu.as_mut()).ok_or(Error::NotRunning)?;
        Ok(Look { history: &self.history, ..gpu.look(focus, usize::MAX)? })
    }

    /// At the focus, if there is one.
    pub fn look(&mut self) -> Result<Look<'_>> {
        match self.focus() {
            Ok(focus) => self.look_at(focus),
            Err(_) => Ok(Look {
                wave: None,
                frame: 0,
                lane: 0,
                number: 0,
                code: &self.previews,
                history: &self.history,
            }),
        }
    }

    /// Makes the GPU follow the breakpoints and watchpoints as they now are.
    pub fn apply_points(&mut self) -> Result {
        self.processes
            .iter_mut()
            .flat_map(|it| &mut it.gpu)
            .try_for_each(|it| it.apply(&self.points))
    }

    pub fn add_breakpoint(&mut self, spot: Spot, condition: Option<&str>) -> Result<u32> {
        let loaded =
            self.processes.as_ref().and_then(|it| it.gpu.as_ref()).map_or(&[][..], |it| &it.code);
        let number = self.points.add_breakpoint(spot, condition, loaded, &self.previews)?;
        self.apply_points().map(|()| number)
    }

    /// [`Session::wait`] follows.
    pub fn resume(&mut self, motion: Option<Motion>) -> Result {
        match (&mut self.processes.as_mut().ok_or(Error::NotRunning)?.gpu, motion) {
            (Some(gpu), Some(motion)) => gpu.begin_step(motion, &self.points),
            (Some(gpu), None) => gpu.resume_all(),
            (None, Some(_)) => Err(Error::NoWave),
            (None, None) => Ok(()),
        }
    }

    /// Stops all waves and threads.
    pub fn interrupt(&mut self) -> Result<Halt> {
        if let Some(Processes { host, gpu: Some(gpu), .. }) = &mut self.processes {
            gpu.interrupt(&mut gpu::Around {
                host,
                points: &mut self.points,
                news: &mut self.news,
            })?;
        }
        self.processes.iter().for_each(|it| it.host.pause());
        Ok(Halt::Stopped(Cause::Interrupt))
    }

    /// Runs until it halts, until there is news, or until `other` can be read.
    pub fn wait(&mut self, other: BorrowedFd) -> Result<Option<Halt>> {
        loop {
            empty(&self.children);
            let processes = self.processes.as_mut().ok_or(Error::NotRunning)?;
            let halt = processes.attend(&mut self.points, &mut self.news)?;
            if let Some(Halt::Ended(_)) = halt {
                self.kill();
                return Ok(halt);
            }
            halt.iter().for_each(|_| processes.host.pause());
            if halt.is_some() || !self.news.is_empty() {
                return Ok(halt);
            }
            let files = [other, self.children.as_fd()].into_iter().chain(processes.notifiers());
            let mut files =
                Vec::from_iter(files.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)));
            _ = rustix::event::poll(&mut files, Timespec::try_from(TICK).ok().as_ref());
            if !files[0].revents().is_empty() {
                return Ok(None);
            }
        }
    }
}
