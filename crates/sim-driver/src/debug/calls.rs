//! Answers the operations of the debuggers' ioctl.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::Path;

use hetscope_kfd::debug::*;
use hetscope_sim::Debugging;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Pid;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Debugger, Target};
use crate::server::Shared;
use crate::topology::{self, GPU_ID};

/// As many as there are doorbells.
const MOST_QUEUES: u32 = 1024;
/// The arithmetic ones can be enabled, though no simulated instruction raises them.
const TRAPS: u32 = 0xff;

/// The debugger, to whose memory the arguments point.
pub struct Caller<'a> {
    pub pid: Pid,
    pub memory: &'a File,
}

impl Caller<'_> {
    /// Writes no more than there is room for, and returns how much there would have been.
    fn give(&self, address: u64, room: u32, bytes: &[u8]) -> Result<u32, Errno> {
        let written = self.memory.write_all_at(&bytes[..bytes.len().min(room as usize)], address);
        written.map(|()| bytes.len() as u32).map_err(|_| Errno::FAULT)
    }

    fn list<T: Immutable + IntoBytes>(
        &self,
        it: &mut Snapshot,
        entries: &[T],
    ) -> Result<u32, Errno> {
        for (index, entry) in (0..u64::from(it.count)).zip(entries) {
            self.give(
                it.entries.wrapping_add(index * u64::from(it.entry_bytes)),
                it.entry_bytes,
                entry.as_bytes(),
            )?;
        }
        (it.count, it.entry_bytes) =
            (entries.len() as u32, it.entry_bytes.min(size_of::<T>() as u32));
        Ok(0)
    }

    /// Changes each id to its answer, and returns how many went well.
    fn each_queue(
        &self,
        address: u64,
        count: u32,
        mut each: impl FnMut(u32) -> u32,
    ) -> Result<u32, Errno> {
        let mut ids =
            vec![0_u32; Some(count).filter(|&it| it <= MOST_QUEUES).ok_or(Errno::INVAL)? as usize];
        self.memory.read_exact_at(ids.as_mut_bytes(), address).map_err(|_| Errno::FAULT)?;
        ids.iter_mut().for_each(|id| *id |= each(*id));
        self.give(address, u32::MAX, ids.as_bytes())?;
        Ok(ids.iter().filter(|&id| id & (QUEUE_FAILED | QUEUE_IS_GONE) == 0).count() as u32)
    }

    fn check_that_it_traces(&self, pid: Pid) -> Result<(), Errno> {
        let status = fs::read(format!("/proc/{pid}/status")).map_err(|_| Errno::SRCH)?;
        let status = String::from_utf8_lossy(&status);
        let field =
            |name| status.lines().find_map(|it| it.strip_prefix(name)).unwrap_or_default().trim();
        match Path::new(&format!("/proc/{}/task/{}", self.pid, field("TracerPid:"))).exists() {
            _ if field("State:").starts_with(['Z', 'X']) && field("Threads:") == "1" => {
                Err(Errno::SRCH)
            }
            true => Ok(()),
            false => Err(Errno::PERM),
        }
    }

    fn notifier(&self, descriptor: u32) -> Result<File, Errno> {
        let path = format!("/proc/{}/fd/{descriptor}", self.pid);
        fs::metadata(&path).ok().filter(|it| it.file_type().is_fifo()).ok_or(Errno::BADF)?;
        OpenOptions::new()
            .write(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32)
            .open(path)
            .map_err(|_| Errno::BADF)
    }
}

fn with<T: FromBytes + Immutable + IntoBytes>(
    bytes: &mut [u8],
    call: impl FnOnce(&mut T) -> Result<u32, Errno>,
) -> Result<u32, Errno> {
    let (mut arguments, _) = T::read_from_prefix(bytes).map_err(|_| Errno::INVAL)?;
    let result = call(&mut arguments)?;
    arguments.write_to_prefix(bytes).map(|()| result).map_err(|_| Errno::INVAL)
}

fn next_event(target: &mut Target, subscribed: u64, it: &mut Exceptions) -> Result<u32, Errno> {
    let queues = target.of_queues.iter_mut().map(|(&id, raised)| (raised, GPU_ID, id));
    let mut sources =
        queues.chain([(&mut target.of_device, GPU_ID, 0), (&mut target.of_process, 0, 0)]);
    let (raised, gpu, queue) = sources.find(|it| *it.0 & subscribed != 0).ok_or(Errno::AGAIN)?;
    *it =
        Exceptions { exceptions: std::mem::replace(raised, *raised & !it.exceptions), gpu, queue };
    Ok(0)
}

fn explain(caller: &Caller, target: &mut Target, it: &mut Explain) -> Result<u32, Errno> {
    let mask = 1_u64.checked_shl(it.code.wrapping_sub(1)).ok_or(Errno::INVAL)?;
    let (runtime, address) = (target.runtime(), target.fault_address.unwrap_or(0));
    let fault = MemoryFault { why: [1, 0, 0, 0], address, gpu: GPU_ID, kind: 0 };
    let (raised, answer) = match mask {
        exception::RUNTIME => (&mut target.of_process, runtime.as_bytes()),
        exception::DEVICE_MEMORY => (&mut target.of_device, fault.as_bytes()),
        exception::DELETED_QUEUE.. => (&mut target.of_device, &[][..]),
        _ => (target.of_queues.get_mut(&it.source).ok_or(Errno::INVAL)?, &[][..]),
    };
    if *raised & mask == 0 {
        return Err(Errno::NODATA);
    }
    it.bytes = caller.give(it.answer, it.bytes, answer)?;
    *raised &= if it.clears != 0 { !mask } else { u64::MAX };
    target.fault_address.take_if(|_| target.of_device & exception::DEVICE_MEMORY == 0);
    Ok(0)
}

fn set_watch(settings: &mut Debugging, it: &mut Watch) -> Result<u32, Errno> {
    let bytes = u64::from(!it.mask) + 1;
    if it.gpu != GPU_ID || it.mode > WATCH_ALL || !bytes.is_power_of_two() {
        return Err(Errno::INVAL);
    }
    it.id = settings.watches.iter().position(Option::is_none).ok_or(Errno::NOMEM)? as u32;
    settings.watches[it.id as usize] = Some(hetscope_sim::Watch {
        address: it.address & !(bytes - 1),
        bytes,
        reads: [WATCH_READS, WATCH_ALL].contains(&it.mode),
        writes: [WATCH_WRITES, WATCH_ALL].contains(&it.mode),
        atomics: it.mode != WATCH_READS,
    });
    Ok(0)
}

/// The operations that change how waves run.
fn set(debugger: &mut Debugger, operation: u32, arguments: &mut [u8]) -> Result<u32, Errno> {
    let Debugger { subscribed, traps, flags, settings, .. } = debugger;
    match operation {
        SUBSCRIBE => with(arguments, |exceptions: &mut u64| {
            *subscribed = *exceptions;
            Ok(0)
        }),
        OVERRIDE_TRAPS => with(arguments, |it: &mut Override| {
            if it.asked & !TRAPS != 0 {
                return Err(Errno::ACCESS);
            }
            (*traps, it.enabled, it.asked) =
                (*traps & !it.asked | it.enabled & it.asked, *traps, TRAPS);
            settings.traps_watches = *traps & WATCH_TRAP != 0;
            Ok(0)
        }),
        SET_LAUNCH_MODE => with(arguments, |mode: &mut u32| {
            [LAUNCH_NORMALLY, LAUNCH_HALTED].contains(mode).then_some(()).ok_or(Errno::INVAL)?;
            settings.halts_new_waves = *mode == LAUNCH_HALTED;
            Ok(0)
        }),
        SET_WATCH => with(arguments, |it| set_watch(settings, it)),
        CLEAR_WATCH => with(arguments, |it: &mut ClearWatch| {
            settings
                .watches
                .get_mut(it.id as usize)
                .and_then(Option::take)
                .map(|_| 0)
                .ok_or(Errno::INVAL)
        }),
        // Accesses are always precise.
        SET_FLAGS => with(arguments, |wanted: &mut u32| {
            (*wanted & !PRECISE_MEMORY == 0)
                .then(|| std::mem::swap(flags, wanted))
                .map(|()| 0)
                .ok_or(Errno::ACCESS)
        }),
        _ => Err(Errno::INVAL),
    }
}

/// The operations that need the queues, whose thread takes the targets' lock while it has theirs.
fn of_queues(
    shared: &Shared,
    caller: &Caller,
    pid: Pid,
    operation: u32,
    arguments: &mut [u8],
) -> Result<u32, Errno> {
    let process = shared.process(pid);
    // What a queue has raised, of which some is then cleared.
    let take = |id: u32, cleared: u64| {
        let mut all = shared.targets.all.lock();
        all.get_mut(&pid)?.of_queues.get_mut(&id).map(|it| std::mem::replace(it, *it & !cleared))
    };
    match (operation, &process) {
        (LIST_QUEUES, _) => with(arguments, |it: &mut Snapshot| {
            let mut queues = process.as_ref().map(|it| it.describe_queues()).unwrap_or_default();
            for queue in queues.iter_mut().take(it.count as usize) {
                queue.exceptions = take(queue.id, it.cleared).unwrap_or(0);
            }
            caller.list(it, &queues)
        }),
        (SUSPEND, Some(process)) => with(arguments, |it: &mut Suspend| {
            caller.each_queue(it.ids, it.count, |id| match take(id, 0) {
                // The debugger means an earlier queue with that id.
                Some(raised) if raised & exception::NEW_QUEUE == 0 => {
                    process.suspend(id, || _ = take(id, it.cleared))
                }
                _ => QUEUE_IS_GONE,
            })
        }),
        (_, Some(process)) => with(arguments, |it: &mut Resume| {
            caller.each_queue(it.ids, it.count, |id| process.resume(id))
        }),
        _ => Err(Errno::SRCH),
    }
}

pub fn answer(shared: &Shared, caller: &Caller, arguments: &mut [u8]) -> Result<u32, Errno> {
    let (Call { pid, operation }, _) =
        Call::read_from_prefix(arguments).map_err(|_| Errno::INVAL)?;
    let pid = Pid::from_raw(i32::try_from(pid).map_err(|_| Errno::SRCH)?).ok_or(Errno::SRCH)?;
    let arguments = &mut arguments[size_of::<Call>()..];
    if operation != DISABLE {
        caller.check_that_it_traces(pid)?;
    }
    let mut all = shared.targets.all.lock();
    if operation == ENABLE {
        let target = all.entry(pid).or_default();
        return with(arguments, |it: &mut Enable| {
            target.debugger.is_none().then_some(()).ok_or(Errno::ALREADY)?;
            let notifier = caller.notifier(it.notifier)?;
            it.runtime_bytes =
                caller.give(it.runtime, it.runtime_bytes, target.runtime().as_bytes())?;
            let settings = Debugging { stops_at_strays: true, ..Debugging::default() };
            target.debugger = Some(Debugger {
                pid: caller.pid,
                notifier,
                subscribed: it.exceptions,
                traps: 0,
                flags: 0,
                settings,
            });
            (target.of_process, target.of_device) = (0, exception::NEW_DEVICE);
            Ok(0)
        });
    }
    let target = all.get_mut(&pid).ok_or(Errno::INVAL)?;
    let debugger =
        target.debugger.as_mut().filter(|it| it.pid == caller.pid).ok_or(Errno::INVAL)?;
    let subscribed = debugger.subscribed;
    match operation {
        DISABLE => {
            target.detach();
            shared.targets.noted.notify_all();
            all.retain(|_, it| {
                it.debugger.is_some() || it.runtime.is_some() || !it.of_queues.is_empty()
            });
            drop(all);
            shared.process(pid).inspect(|it| it.resume_all());
            Ok(0)
        }
        TELL_RUNTIME => with(arguments, |it: &mut Exceptions| {
            target.is_awaited &= it.exceptions & exception::RUNTIME == 0;
            target.doomed =
                target.doomed.or((it.exceptions & exception::OF_WAVES != 0).then_some(it.queue));
            shared.targets.noted.notify_all();
            Ok(0)
        }),
        NEXT_EVENT => with(arguments, |it| next_event(target, subscribed, it)).inspect(|_| {
            target.fault_address.take_if(|_| target.of_device & exception::DEVICE_MEMORY == 0);
        }),
        EXPLAIN => with(arguments, |it| explain(caller, target, it)),
        LIST_DEVICES => with(arguments, |it: &mut Snapshot| {
            let exceptions = target.of_device;
            target.of_device &= if it.count > 0 { !it.cleared } else { u64::MAX };
            caller.list(it, &[Device { exceptions, ..topology::device(&shared.settings) }])
        }),
        LIST_QUEUES | SUSPEND | RESUME => {
            drop(all);
            of_queues(shared, caller, pid, operation, arguments)
        }
        _ => set(debugger, operation, arguments),
    }
}
