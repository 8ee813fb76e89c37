//! A process that has the GPU open, and the thread that works its queues.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use hetscope_kfd::debug;
use hetscope_kfd::ioctl::{AQL_QUEUE, COPY_QUEUE, CreateQueue, LINK_COPY_QUEUE, UpdateQueue};
use hetscope_kfd::loader::List;
use hetscope_kfd::queue::Signal;
use hetscope_kfd::wire::Message;
use hetscope_sim::{Region, Usage};
use parking_lot::{Mutex, MutexGuard};
use rustix::io::Errno;
use rustix::process::Pid;
use zerocopy::{FromBytes, IntoBytes};

use crate::aql::Aql;
use crate::debug::{HANDLER_VERSION, OLDEST_HANDLER};
use crate::events::Events;
use crate::loaded::Loaded;
use crate::memory::{DOORBELL_BYTES, DOORBELLS, Space};
use crate::profiling::Registers;
use crate::server::Shared;
use crate::{Fault, Turn, copies};

/// A doorbell is a plain store, so it is polled: after an eighth of the time since there last was work.
const NAPS: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(25)];
const UNRUNG: u64 = u64::MAX;

pub struct Queue {
    pub about: CreateQueue,
    /// Unless it is a copy engine's.
    aql: Option<Aql>,
    /// By a debugger.
    is_suspended: bool,
}

/// What only the queues' thread uses.
pub struct Gpu {
    pub loaded: Loaded,
    pub registers: Registers,
}

pub struct Process {
    pub shared: Arc<Shared>,
    pub pid: Pid,
    pub space: Space,
    pub events: Events,
    is_ending: AtomicBool,
    /// Another thread waits for the queues, so a round is to be cut short.
    pub is_wanted: AtomicBool,
    /// The address of the loader's list.
    pub loader: AtomicU64,
    doorbells: Region,
    queues: Mutex<BTreeMap<u32, Queue>>,
    thread: OnceLock<Thread>,
}

impl Process {
    pub fn start(
        shared: Arc<Shared>,
        pid: Pid,
        [device, host]: [OwnedFd; 2],
        hello: &Message,
    ) -> Result<Arc<Process>, Errno> {
        let space = Space::new(device.into(), host.into());
        let gpu = Gpu {
            loaded: Loaded::default(),
            registers: Registers::new(&shared.settings).ok_or(Errno::NODEV)?,
        };
        let process = Arc::new(Process {
            shared,
            pid,
            doorbells: space.share(0, DOORBELLS, DOORBELL_BYTES, Usage::Whole)?,
            space,
            events: Events::default(),
            is_ending: AtomicBool::new(false),
            is_wanted: AtomicBool::new(false),
            loader: u64::read_from_prefix(&hello.arguments).map_or(0, |it| it.0).into(),
            queues: Mutex::default(),
            thread: OnceLock::new(),
        });
        let own = process.clone();
        let thread = thread::Builder::new()
            .name("queues".into())
            .spawn(move || {
                if let Err(fault) =
                    catch_unwind(AssertUnwindSafe(|| own.work(gpu))).unwrap_or(Err(Fault::Crash))
                {
                    own.abort(&fault);
                }
            })
            .map_err(|_| Errno::AGAIN)?;
        process.thread.get_or_init(|| thread.thread().clone());
        Ok(process)
    }

    pub fn set_runtime(&self, loader: Option<u64>) {
        loader.inspect(|&it| self.loader.store(it, Ordering::Relaxed));
        self.shared.targets.set_runtime(self.pid, loader);
    }

    pub fn handler_version(&self) -> Option<u32> {
        self.space.host_value::<List>(self.loader.load(Ordering::Relaxed)).ok().map(|it| it.version)
    }

    /// Such a runtime does not announce itself. Its list's version is that of a trap handler that never runs here.
    pub fn stand_in_for_old_runtime(&self) {
        let loader = self.loader.load(Ordering::Relaxed);
        if self.handler_version().is_some_and(|it| it < OLDEST_HANDLER)
            && self.space.tell_host(loader, HANDLER_VERSION.as_bytes()).is_ok()
        {
            self.set_runtime(Some(loader));
        }
    }

    fn queues_at_once(&self) -> MutexGuard<'_, BTreeMap<u32, Queue>> {
        self.is_wanted.store(true, Ordering::Relaxed);
        let queues = self.queues.lock();
        self.is_wanted.store(false, Ordering::Relaxed);
        queues
    }

    pub fn describe_queues(&self) -> Vec<debug::Queue> {
        let describe = |&Queue { about: it, .. }: &Queue| debug::Queue {
            exceptions: 0,
            ring: it.ring,
            write_pointer: it.write_pointer,
            read_pointer: it.read_pointer,
            save_area: it.save_area,
            id: it.id,
            gpu: it.gpu,
            ring_bytes: it.ring_bytes,
            kind: it.kind,
            save_bytes: it.save_bytes,
            pad: 0,
        };
        self.queues_at_once().values().map(describe).collect()
    }

    /// Returns the flags for its id, here and below. `then` is called once it raises nothing more.
    pub fn suspend(&self, id: u32, then: impl FnOnce()) -> u32 {
        let mut queues = self.queues_at_once();
        let Some(Queue { about, aql, is_suspended }) = queues.get_mut(&id) else {
            return debug::QUEUE_IS_GONE;
        };
        then();
        let saving = aql.as_mut().filter(|_| !std::mem::replace(is_suspended, true));
        saving.map_or(Ok(()), |it| it.save(self, about)).map_or(debug::QUEUE_FAILED, |()| 0)
    }

    pub fn resume(&self, id: u32) -> u32 {
        let mut queues = self.queues_at_once();
        let Some(Queue { aql, is_suspended, .. }) = queues.get_mut(&id) else {
            return debug::QUEUE_IS_GONE;
        };
        self.nudge();
        let restoring = aql.as_mut().filter(|_| std::mem::take(is_suspended));
        restoring.map_or(Ok(()), |it| it.restore(self)).map_or(debug::QUEUE_FAILED, |()| 0)
    }

    pub fn resume_all(&self) {
        self.describe_queues().iter().for_each(|it| _ = self.resume(it.id));
    }

    pub fn nudge(&self) {
        self.thread.get().inspect(|it| it.unpark());
    }

    /// Once this returns, nothing more is found in it.
    pub fn end(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
        self.nudge();
        self.queues_at_once().clear();
        self.events.destroy_all();
    }

    pub fn create_queue(&self, about: &mut CreateQueue) -> Result<(), Errno> {
        if ![AQL_QUEUE, COPY_QUEUE, LINK_COPY_QUEUE].contains(&about.kind)
            || !about.ring_bytes.is_power_of_two()
            || about.ring_bytes < 64
        {
            return Err(Errno::INVAL);
        }
        let mut queues = self.queues.lock();
        about.id = (0..DOORBELL_BYTES as u32 / 8)
            .find(|id| !queues.contains_key(id))
            .ok_or(Errno::NOMEM)?;
        about.doorbell_offset = DOORBELLS + 8 * u64::from(about.id);
        self.doorbells.write(8 * u64::from(about.id), UNRUNG.as_bytes());
        queues.insert(
            about.id,
            Queue {
                about: *about,
                aql: (about.kind == AQL_QUEUE).then(Aql::default),
                is_suspended: false,
            },
        );
        self.shared.targets.add_queue(self.pid, about.id);
        self.nudge();
        Ok(())
    }

    /// A share of zero percent suspends it.
    pub fn update_queue(&self, change: &UpdateQueue) -> Result<(), Errno> {
        self.queues
            .lock()
            .get_mut(&change.id)
            .map(|it| it.about.percentage = change.percentage)
            .ok_or(Errno::INVAL)
    }

    pub fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        let mut queues = self.queues.lock();
        self.shared.targets.remove_queue(self.pid, id);
        queues.remove(&id).map(drop).ok_or(Errno::INVAL)
    }

    /// Changes a signal's value, and wakes whoever sleeps on it.
    pub fn signal(&self, handle: u64, change: impl Fn(u64) -> u64) -> Result<(), Fault> {
        // It may be destroyed as soon as its value changes.
        let signal: Signal = self.space.get(handle)?;
        self.space.update(handle + offset_of!(Signal, value) as u64, change)?;
        if signal.mailbox != 0 {
            _ = self.events.set(signal.event);
        }
        Ok(())
    }

    fn turn(
        &self,
        gpu: &mut Gpu,
        Queue { about, aql, is_suspended }: &mut Queue,
    ) -> Result<Turn, Fault> {
        let rung = self.doorbells.update(8 * u64::from(about.id), 8, |it| it).unwrap_or(UNRUNG);
        match aql {
            _ if rung == UNRUNG || about.percentage == 0 || *is_suspended => Ok(Turn::Idle),
            Some(aql) => aql.turn(self, gpu, about),
            None => copies::turn(self, about, rung),
        }
    }

    fn work(&self, mut gpu: Gpu) -> Result<(), Fault> {
        let mut last_work = Instant::now();
        while !self.is_ending.load(Ordering::Relaxed) {
            let mut queues = self.queues.lock();
            let turns = queues.values_mut().try_fold(Turn::Idle, |most, queue| {
                self.turn(&mut gpu, queue).map(|it| most.max(it))
            });
            MutexGuard::unlock_fair(queues);
            match turns? {
                Turn::Worked => last_work = Instant::now(),
                Turn::Waiting => {
                    thread::park_timeout((last_work.elapsed() / 8).clamp(NAPS[0], NAPS[1] / 8))
                }
                _ => thread::park_timeout((last_work.elapsed() / 8).clamp(NAPS[0], NAPS[1])),
            }
        }
        Ok(())
    }

    /// The runtime would do the same, with less to say.
    fn abort(&self, fault: &Fault) {
        // The memory of a process that is ending goes before its connection does.
        if !self.space.is_gone() && !self.is_ending.load(Ordering::Relaxed) {
            self.shared.findings.abort(self.pid, fault);
            _ = rustix::process::kill_process(self.pid, rustix::process::Signal::ABORT);
            // One that ignores it would wait for the GPU for ever.
            let deadline = Instant::now() + Duration::from_secs(10);
            while !self.is_ending.load(Ordering::Relaxed) {
                match deadline.checked_duration_since(Instant::now()) {
                    Some(left) => thread::park_timeout(left),
                    None => {
                        _ = rustix::process::kill_process(self.pid, rustix::process::Signal::KILL);
                        return;
                    }
                }
            }
        }
    }
}
