//! Answers the driver's calls.

use std::time::{Duration, Instant};

use hetscope_kfd::ioctl::*;
use hetscope_kfd::wire::{self, Message};
use rustix::io::Errno;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::debug::{self, Caller};
use crate::process::Process;
use crate::topology::APERTURES;

/// From 1.14 on, the runtime would count on the events' ages.
pub const VERSION: Version = Version { major: 1, minor: 13 };

fn with<T: FromBytes + Immutable + IntoBytes>(
    message: &mut Message,
    call: impl FnOnce(&mut T) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let (mut arguments, _) = T::read_from_prefix(&message.arguments).map_err(|_| Errno::INVAL)?;
    call(&mut arguments)?;
    arguments.write_to_prefix(&mut message.arguments).map_err(|_| Errno::INVAL)
}

/// For a call that cannot fail.
fn fill<T: FromBytes + Immutable + IntoBytes>(
    message: &mut Message,
    change: impl FnOnce(&mut T),
) -> Result<(), Errno> {
    with(message, |arguments| {
        change(arguments);
        Ok(())
    })
}

fn wait(process: &Process, it: &mut WaitEvents) -> Result<(), Errno> {
    if it.count > 2 * EVENT_SLOTS {
        return Err(Errno::INVAL);
    }
    let mut list = vec![AwaitedEvent::new_zeroed(); it.count as usize];
    process.space.host_bytes(it.list, list.as_mut_bytes())?;
    // Who waits has likely rung a doorbell.
    process.nudge();
    let deadline = (it.milliseconds != u32::MAX)
        .then(|| Instant::now() + Duration::from_millis(it.milliseconds.into()));
    let has_come = process.events.wait(
        &Vec::from_iter(list.iter().map(|it| it.id)),
        it.wants_all != 0,
        deadline,
    )?;
    it.result = if has_come { WAIT_COMPLETE } else { WAIT_TIMEOUT };
    Ok(())
}

pub fn answer(process: &Process, message: &mut Message) -> Result<(), Errno> {
    let Process { space, events, .. } = process;
    match message.number {
        GET_VERSION => fill(message, |it| *it = VERSION),
        GET_PROCESS_APERTURES => {
            with(message, |it: &mut GetApertures| match std::mem::replace(&mut it.count, 1) {
                0 => Ok(()),
                _ => space.tell_host(it.list, APERTURES.as_bytes()),
            })
        }
        GET_CLOCK_COUNTERS => {
            let now = crate::now();
            fill(message, |it| {
                *it = Clocks { gpu: now, cpu: now, system: now, system_hertz: 1_000_000_000 }
            })
        }
        GET_TILE_CONFIG => fill(message, |it: &mut TileConfig| it.counts = [0; 2]),
        // Waves cannot retry after a page fault.
        SET_XNACK_MODE => {
            with(
                message,
                |mode: &mut i32| if std::mem::take(mode) > 0 { Err(Errno::PERM) } else { Ok(()) },
            )
        }
        RUNTIME_ENABLE => fill(message, |it: &mut RuntimeEnable| {
            process.set_runtime((it.mode & ENABLES != 0).then_some(it.loader));
            it.capabilities = 0;
        }),
        DEBUG => {
            let caller = Caller { pid: process.pid, memory: space.host() };
            debug::answer(&process.shared, &caller, &mut message.arguments)
                .map(|it| message.result = it)
        }
        // There are no caches to have a policy, and the simulator is its own trap handler.
        ACQUIRE_VM
        | SET_MEMORY_POLICY
        | SET_SCRATCH_BACKING_VA
        | SET_TRAP_HANDLER
        | SET_CU_MASK => Ok(()),

        ALLOCATE_MEMORY => with(message, |it| space.allocate(it)),
        FREE_MEMORY => with(message, |handle: &mut u64| space.free(*handle)),
        MAP_MEMORY => fill(message, |it: &mut wire::Mapped| {
            (it.call.done, it.hidden_bytes) = (it.call.count, space.hidden_bytes(it.call.handle));
            it.is_debugged = process.shared.targets.is_debugged(process.pid).into();
        }),
        UNMAP_MEMORY => fill(message, |it: &mut MapMemory| it.done = it.count),
        AVAILABLE_MEMORY => fill(message, |bytes| *bytes = space.available()),
        wire::ALLOCATED => {
            with(message, |&mut [address, bytes]: &mut [u64; 2]| space.narrow(address, bytes))
        }
        wire::FREED => fill(message, |address: &mut u64| space.gpu.free(*address)),

        CREATE_EVENT => with(message, |it: &mut CreateEvent| {
            let has_slot = [SIGNAL_EVENT, DEBUG_EVENT].contains(&it.kind);
            it.id = events.create(has_slot, it.resets_itself != 0)?;
            // The runtime has its own page for the slots, and only looks whether this is zero.
            (it.trigger, it.slot, it.page_offset) = (it.id, it.id, has_slot.into());
            Ok(())
        }),
        DESTROY_EVENT => with(message, |id: &mut u32| events.destroy(*id)),
        SET_EVENT => with(message, |id: &mut u32| events.set(*id)).inspect(|()| process.nudge()),
        RESET_EVENT => with(message, |id: &mut u32| events.reset(*id)),
        WAIT_EVENTS => with(message, |it| wait(process, it)),

        CREATE_QUEUE => with(message, |it| process.create_queue(it)),
        UPDATE_QUEUE => with(message, |it| process.update_queue(it)),
        DESTROY_QUEUE => with(message, |id: &mut u32| process.destroy_queue(*id)),
        _ => Err(Errno::NOTTY),
    }
}
