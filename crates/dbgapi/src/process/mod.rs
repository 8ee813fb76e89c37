//! A process with its GPUs, live or in a core file.

mod access;
mod agents;
mod events;
mod queues;
mod saved;
mod spaces;
mod stepping;
mod watches;
mod waves;

use std::collections::{BTreeMap, VecDeque};
use std::io::{PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;

use hetscope_kfd::debug::{self, Runtime, can};
use hetscope_kfd::ioctl::Version;
use zerocopy::FromZeros;

pub use self::agents::Agent;
pub use self::events::{CodeObject, Event, RuntimeState};
pub use self::queues::{Packets, Queue};
pub use self::saved::{Dispatch, Workgroup};
pub use self::watches::{WatchKind, Watchpoint};
pub use self::waves::{Wave, WaveState, reason};
use crate::core_file::Note;
use crate::driver::Driver;
use crate::error::require;
use crate::memory::Memory;
use crate::*;

/// Of the driver's interface.
const VERSIONS: std::ops::Range<(u32, u32)> = (1, 13)..(2, 0);

pub enum Origin<'a> {
    /// The calling thread must be its tracer. With no driver, it has no GPUs.
    Live(i32, Option<Arc<dyn Device>>),
    /// The note that [`Process::core_note`] gave. Its memory comes from the client.
    Core(&'a [u8]),
    Nothing,
}

/// Dropping it detaches.
pub struct Process {
    pub id: ProcessId,
    pub pid: Option<i32>,
    driver: Option<Driver>,
    core: Option<Note>,
    memory: Memory,
    notifier: (PipeReader, PipeWriter),

    runtime: Runtime,
    state: RuntimeState,
    /// The version of the runtime's trap handler.
    handler: u32,
    loader_breakpoint: Option<(BreakpointId, u64)>,
    /// Waves that are found now may be older than the debugger.
    is_attaching: bool,

    needs_progress: bool,
    halts_new_waves: bool,
    is_frozen: bool,
    flags: u32,

    code_objects: BTreeMap<CodeObjectId, CodeObject>,
    agents: BTreeMap<AgentId, Agent>,
    queues: BTreeMap<QueueId, Queue>,
    dispatches: BTreeMap<DispatchId, Dispatch>,
    workgroups: BTreeMap<WorkgroupId, Workgroup>,
    waves: BTreeMap<WaveId, Wave>,
    steppings: BTreeMap<SteppingId, stepping::Displaced>,
    watchpoints: BTreeMap<WatchpointId, Watchpoint>,
    events: BTreeMap<EventId, events::Entry>,
    pending: VecDeque<EventId>,
}

fn notifier() -> Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = std::io::pipe().map_err(|_| Error::Failed)?;
    // SAFETY: both are open, and this only sets a flag.
    let statuses = [reader.as_raw_fd(), writer.as_raw_fd()]
        .map(|it| unsafe { libc::fcntl(it, libc::F_SETFL, libc::O_NONBLOCK) });
    require(statuses == [0; 2], Error::Failed).map(|()| (reader, writer))
}

/// What is asked of a process that has ended is as good as done.
fn unless_gone(result: Result) -> Result {
    if result == Err(Error::Exited) { Ok(()) } else { result }
}

impl Process {
    pub fn attach(origin: Origin, client: Box<dyn Client>) -> Result<Process> {
        let (pid, driver, core) = match origin {
            Origin::Live(pid, device) => {
                (Some(pid), device.map(|device| Driver { device, pid }), None)
            }
            Origin::Core(note) => (None, None, Some(Note::parse(note).ok_or(Error::Restricted)?)),
            Origin::Nothing => (None, None, None),
        };
        let version = driver
            .as_ref()
            .map(Driver::version)
            .transpose()?
            .or(core.as_ref().map(|it| it.version));
        if let Some(Version { major, minor }) =
            version.filter(|it| !VERSIONS.contains(&(it.major, it.minor)))
        {
            client.warn(&format!("the driver's interface is of version {major}.{minor}, and debugging needs 1.13, as in Linux 6.5"));
            return Err(Error::Restricted);
        }
        let notifier = notifier()?;
        let (driver, runtime) = match driver.as_ref().map(|it| it.enable(notifier.1.as_fd())) {
            Some(Ok(runtime)) => (driver, Some(runtime)),
            None | Some(Err(Error::Exited)) => (None, core.as_ref().map(|it| it.runtime)),
            Some(Err(error)) => return Err(error),
        };
        let mut process = Process {
            id: ProcessId::new(),
            pid,
            driver,
            core,
            memory: Memory::new(pid, client),
            notifier,
            runtime: Runtime::new_zeroed(),
            state: RuntimeState::Unloaded,
            handler: 0,
            loader_breakpoint: None,
            is_attaching: true,
            needs_progress: true,
            halts_new_waves: false,
            is_frozen: false,
            flags: 0,
            code_objects: BTreeMap::new(),
            agents: BTreeMap::new(),
            queues: BTreeMap::new(),
            dispatches: BTreeMap::new(),
            workgroups: BTreeMap::new(),
            waves: BTreeMap::new(),
            steppings: BTreeMap::new(),
            watchpoints: BTreeMap::new(),
            events: BTreeMap::new(),
            pending: VecDeque::new(),
        };
        unless_gone(process.find_agents())?;
        if let Some(runtime) = runtime.filter(|it| it.state != debug::RUNTIME_DISABLED) {
            unless_gone(process.holding(|it| it.change_runtime(runtime)))?;
        }
        process.is_attaching = false;
        Ok(process)
    }

    /// It is readable when there may be events, and is for the caller to empty.
    pub fn notifier(&self) -> BorrowedFd<'_> {
        self.notifier.0.as_fd()
    }

    /// The driver takes settings only while the runtime is there. They are given to it when it comes.
    fn tell(&self, call: impl FnOnce(&Driver) -> Result) -> Result {
        unless_gone(
            self.driver
                .as_ref()
                .filter(|_| self.state == RuntimeState::Loaded)
                .map_or(Ok(()), call),
        )
    }

    fn corrupt(&self, why: &str) -> Error {
        self.memory.client.warn(why);
        Error::Corrupt
    }

    fn check_thawed(&self) -> Result {
        require(!self.is_frozen, Error::Frozen)
    }

    /// Without it, a queue that has had to be suspended stays so, which saves most of the cost of a call.
    pub fn set_progress(&mut self, is_needed: bool) -> Result {
        self.check_thawed()?;
        self.needs_progress = is_needed;
        self.holding(|_| Ok(()))
    }

    /// Waves that start meanwhile are halted, and not listed.
    pub fn halt_new_waves(&mut self, halts: bool) -> Result {
        self.check_thawed()?;
        if self.halts_new_waves == halts {
            return Ok(());
        }
        self.tell(|it| it.halt_new_waves(halts))?;
        self.holding(|it| {
            if !halts {
                it.suspend_all()?;
                it.start_unborn_waves();
            }
            it.halts_new_waves = halts;
            Ok(())
        })
    }

    fn set_flag(&mut self, flag: u32, capability: u32, is_on: bool) -> Result {
        let flags = self.flags & !flag | (flag * u32::from(is_on));
        if flags != self.flags {
            require(!is_on || self.all_can(capability), Error::NotSupported)?;
            self.tell(|it| it.set_flags(flags))?;
            self.flags = flags;
        }
        Ok(())
    }

    pub fn has_precise_memory(&self) -> bool {
        self.all_can(can::PRECISE_MEMORY)
    }

    pub fn has_precise_arithmetic(&self) -> bool {
        self.all_can(can::PRECISE_ALU)
    }

    /// A wave then stops at the access that is at fault, and runs more slowly.
    pub fn set_precise_memory(&mut self, is_on: bool) -> Result {
        self.set_flag(debug::PRECISE_MEMORY, can::PRECISE_MEMORY, is_on)
    }

    pub fn set_precise_arithmetic(&mut self, is_on: bool) -> Result {
        self.set_flag(debug::PRECISE_ALU, can::PRECISE_ALU, is_on)
    }

    /// Puts all waves into memory, and refuses changes from then on.
    pub fn freeze(&mut self) -> Result {
        require(!self.needs_progress && self.halts_new_waves, Error::ProcessState)?;
        require(!self.is_frozen, Error::AlreadyFrozen)?;
        self.suspend_all()?;
        unless_gone(
            Vec::from_iter(self.queues.keys().copied())
                .into_iter()
                .try_for_each(|it| self.write_back(it)),
        )?;
        self.is_frozen = true;
        Ok(())
    }

    pub fn unfreeze(&mut self) -> Result {
        require(std::mem::take(&mut self.is_frozen), Error::NotFrozen)
    }

    /// With a frozen process's memory, it makes a core file.
    pub fn core_note(&self) -> Result<Vec<u8>> {
        require(self.pid.is_some(), Error::NotAvailable)?;
        require(self.is_frozen, Error::NotFrozen)?;
        let version = self.driver.as_ref().ok_or(Error::NotAvailable)?.version()?;
        // Waves that do not know themselves have been marked.
        let runtime = Runtime { identifies: 1, ..self.runtime };
        let (devices, queues) = (
            self.agents.values().map(|it| it.device).collect(),
            self.queues.values().map(|it| it.about).collect(),
        );
        Ok(Note { version, runtime, devices, queues }.bytes())
    }

    fn detach(&mut self) -> Result {
        (self.is_frozen, self.needs_progress) = (false, false);
        self.halt_new_waves(false)?;
        self.suspend_all()?;
        Vec::from_iter(self.watchpoints.keys().copied())
            .into_iter()
            .try_for_each(|it| self.remove_watchpoint(it))?;
        self.set_waves_free();
        self.set_progress(true)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.driver.is_some() {
            if let Err(error) = unless_gone(self.detach()) {
                self.memory
                    .client
                    .warn(&format!("waves may stay stopped, since detaching failed: {error}"));
            }
            _ = self.driver.as_ref().map(Driver::disable);
        }
    }
}
