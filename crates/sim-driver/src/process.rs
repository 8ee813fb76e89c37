//! A process that has the GPU open, and the thread that works its queues.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use hetscope_kfd::ioctl::{AQL_QUEUE, COPY_QUEUE, CreateQueue, LINK_COPY_QUEUE, UpdateQueue};
use hetscope_kfd::queue::Signal;
use hetscope_kfd::wire::Message;
use hetscope_sim::{Region, Usage};
use parking_lot::{Mutex, MutexGuard};
use rustix::io::Errno;
use rustix::process::Pid;
use zerocopy::{FromBytes, IntoBytes};

use crate::aql::Aql;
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
    pub is_ending: AtomicBool,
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
            registers: Registers::new(shared.settings.target).ok_or(Errno::NODEV)?,
        };
        let process = Arc::new(Process {
            shared,
            pid,
            doorbells: space.share(0, DOORBELLS, DOORBELL_BYTES, Usage::Whole)?,
            space,
            events: Events::default(),
            is_ending: AtomicBool::new(false),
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

    pub fn find_code_at(&self, loader: u64) {
        self.loader.store(loader, Ordering::Relaxed);
    }

    pub fn nudge(&self) {
        self.thread.get().inspect(|it| it.unpark());
    }

    /// Once this returns, nothing more is found in it.
    pub fn end(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
        self.nudge();
        self.queues.lock().clear();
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
            Queue { about: *about, aql: (about.kind == AQL_QUEUE).then(Aql::default) },
        );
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
        self.queues.lock().remove(&id).map(drop).ok_or(Errno::INVAL)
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

    fn turn(&self, gpu: &mut Gpu, Queue { about, aql }: &mut Queue) -> Result<Turn, Fault> {
        let rung = self.doorbells.update(8 * u64::from(about.id), 8, |it| it).unwrap_or(UNRUNG);
        match aql {
            _ if rung == UNRUNG || about.percentage == 0 => Ok(Turn::Idle),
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
