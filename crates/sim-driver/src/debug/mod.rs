//! The driver's side of debugging: who debugs whom, and the exceptions that wait for them.

mod calls;
mod saving;
mod traps;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;

use hetscope_kfd::debug::{self, Runtime, exception};
use hetscope_sim::Debugging;
use parking_lot::{Condvar, Mutex};
use rustix::process::Pid;
use zerocopy::FromZeros;

pub use self::calls::{Caller, answer};
pub use self::saving::{SaveArea, Saved};

/// The version of the trap handler whose work the simulator does, where the runtime's own is too old.
pub const HANDLER_VERSION: u32 = 10;
pub const OLDEST_HANDLER: u32 = 8;

struct Debugger {
    pid: Pid,
    notifier: File,
    subscribed: u64,
    traps: u32,
    flags: u32,
    settings: Debugging,
}

/// A process, which may be debugged before it opens the driver.
#[derive(Default)]
struct Target {
    debugger: Option<Debugger>,
    runtime: Option<Runtime>,
    /// The runtime waits for the debugger to take note of it.
    is_awaited: bool,
    /// What has been raised and not cleared.
    of_process: u64,
    of_device: u64,
    of_queues: BTreeMap<u32, u64>,
    /// The first since the debugger last asked.
    fault_address: Option<u64>,
    /// A queue whose exceptions the debugger has passed on.
    doomed: Option<u32>,
}

impl Target {
    fn runtime(&self) -> Runtime {
        self.runtime.unwrap_or(Runtime::new_zeroed())
    }

    /// Returns whether a debugger wants to hear of them.
    fn notify(&self, exceptions: u64) -> bool {
        let debugger = self.debugger.as_ref().filter(|it| it.subscribed & exceptions != 0);
        // A full pipe is as good as one more byte.
        debugger.inspect(|it| _ = (&it.notifier).write(b".")).is_some()
    }

    fn detach(&mut self) {
        (self.debugger, self.is_awaited) = (None, false);
    }
}

#[derive(Default)]
pub struct Targets {
    all: Mutex<HashMap<Pid, Target>>,
    noted: Condvar,
}

impl Targets {
    /// With no list, the runtime is going away. A debugger gets to see either before this returns.
    pub fn set_runtime(&self, pid: Pid, loader: Option<u64>) {
        let mut all = self.all.lock();
        let target = all.entry(pid).or_default();
        let new =
            loader.map(|loader| Runtime { loader, state: debug::RUNTIME_ENABLED, identifies: 1 });
        if std::mem::replace(&mut target.runtime, new).is_some() != new.is_some()
            && target.notify(exception::RUNTIME)
        {
            target.of_process |= exception::RUNTIME;
            target.is_awaited = true;
            self.noted.wait_while(&mut all, |all| all.get(&pid).is_some_and(|it| it.is_awaited));
        }
    }

    pub fn add_queue(&self, pid: Pid, id: u32) {
        let mut all = self.all.lock();
        let target = all.entry(pid).or_default();
        target.of_queues.insert(id, exception::NEW_QUEUE);
        target.notify(exception::NEW_QUEUE);
    }

    pub fn remove_queue(&self, pid: Pid, id: u32) {
        self.all.lock().entry(pid).and_modify(|target| {
            target.of_queues.remove(&id);
            target.of_device |= exception::DELETED_QUEUE;
            target.notify(exception::DELETED_QUEUE);
        });
    }

    /// How its waves are to run, if a debugger takes their traps.
    pub fn settings(&self, pid: Pid) -> Option<Debugging> {
        let all = self.all.lock();
        Some(
            all.get(&pid)?
                .debugger
                .as_ref()
                .filter(|it| it.subscribed & exception::WAVE_TRAP != 0)?
                .settings,
        )
    }

    pub fn is_debugged(&self, pid: Pid) -> bool {
        self.all.lock().get(&pid).is_some_and(|it| it.debugger.is_some())
    }

    pub fn is_doomed(&self, pid: Pid, queue: u32) -> bool {
        self.all.lock().get(&pid).is_some_and(|it| it.doomed == Some(queue))
    }

    pub fn raise(&self, pid: Pid, queue: u32, exceptions: u64, fault_address: Option<u64>) {
        self.all.lock().entry(pid).and_modify(|target| {
            target.of_queues.entry(queue).and_modify(|it| *it |= exceptions);
            target.of_device |= fault_address.map_or(0, |_| exception::DEVICE_MEMORY);
            target.fault_address = target.fault_address.or(fault_address);
            target.notify(exceptions);
        });
    }

    /// A process has closed the driver. Returns those that it debugged.
    pub fn leave(&self, pid: Pid) -> Vec<Pid> {
        let (mut all, mut orphans) = (self.all.lock(), Vec::new());
        if let Some(debugger) = all.remove(&pid).and_then(|it| it.debugger) {
            // After an `exec` it is still debugged.
            all.insert(pid, Target { debugger: Some(debugger), ..Target::default() });
        }
        for (&other, target) in
            all.iter_mut().filter(|it| it.1.debugger.as_ref().is_some_and(|it| it.pid == pid))
        {
            target.detach();
            orphans.push(other);
        }
        self.noted.notify_all();
        orphans
    }
}
