//! Kernels and transfers. Each gets an event, whose callback records the device's times.
//!
//! The agent keeps no reference to an event, since OpenCL runs its callbacks before deleting it.
//! So every object has the count, and the life, that it would have had.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hetscope_trace::definition::{SiteId, TrackKind};
use hetscope_trace::layout::Api;
use hetscope_trace::role::{Role, pack_block, transfer};
use rustc_hash::FxHashMap;

use super::library::{self as cl, Own};
use super::objects::{provide, size_of_memory};
use super::queues::{self, Queue};
use super::state;
use crate::call::{Call, Parameters, int, peek, word};
use crate::device::{self, Activity, Names, Tracks, lock};
use crate::device::{DeviceClock, Rate, Stamps};
use crate::process::PROCESS;
use crate::{clock, system};

/// Drivers call back some time after a wait has returned.
const GRACE_MS: u32 = 100;

/// What a command does. Its addresses are read only once the call has accepted them.
#[derive(Clone, Copy)]
pub enum Work {
    /// The kernel, its dimensions, and its lists of global and local sizes.
    Kernel(usize, usize, usize, usize),
    Task(usize),
    Native,
    Bytes(&'static str, usize),
    /// A region of bytes, or with an image, of its pixels.
    Region(&'static str, usize, Option<usize>),
    /// Flags, and so many buffers of a list.
    Migration(usize, usize, usize),
    /// Flags, and so many sizes of a list that may be null.
    SharedMigration(usize, usize, usize),
}

#[derive(Default)]
pub struct Catalogue {
    pub names: Names,
    pub kernels: FxHashMap<usize, SiteId>,
}

#[derive(Default)]
pub struct Timeline {
    rate: Rate,
    clocks: FxHashMap<u32, DeviceClock>,
    /// Each queue's last end, in the device's time and in ticks.
    ends: FxHashMap<u32, (u64, u64)>,
    tracks: Tracks,
}

#[derive(Default)]
pub struct Counts {
    launches: AtomicU64,
    under_way: AtomicU64,
    untimed: AtomicU64,
}

struct Command {
    queue: Queue,
    called: u64,
    site: SiteId,
    arguments: [u64; 7],
}

// Shapes. Each is unsafe as `Call::pass` is. The queue is the first parameter.

/// For a function that returns its status, and takes a place for an event last.
#[inline(always)]
pub unsafe fn enqueues(call: Call<impl Parameters>, work: Work) -> usize {
    // SAFETY: see above.
    unsafe { launch(call, work, 1, int) }
}

/// For one that returns an address, and takes places for an event and its status last.
#[inline(always)]
pub unsafe fn maps(mut call: Call<impl Parameters>, work: Work) -> usize {
    let mut own = 0_i32;
    let status = provide(call.parameters.as_mut(), &mut own);
    // SAFETY: the call has set the status.
    unsafe { launch(call, work, 2, |_| peek::<i32>(status) as u64) }
}

#[inline(always)]
unsafe fn launch(
    mut call: Call<impl Parameters>,
    work: Work,
    event_from_end: usize,
    error: impl FnOnce(usize) -> u64,
) -> usize {
    let (mut own, parameters) = (0_usize, call.parameters.as_mut());
    let (queue, last) = (parameters[0], parameters.len() - event_from_end);
    let is_own = parameters[last] == 0;
    let place = provide(&mut parameters[..=last], &mut own);
    let id = state().counts.launches.fetch_add(1, Relaxed) + 1;
    // SAFETY: on success the call has set the event, and accepted all that `work` holds.
    unsafe {
        let (called, returned) = call.make_timed([0, id]);
        let (error, is_recorded) = (error(returned.result), returned.is_recorded());
        let event = if error == 0 { peek::<usize>(place) } else { 0 };
        let result = returned.record([error, id, if is_own { 0 } else { word(event) }]);
        system::keeping_errno(|| {
            if error == 0 && is_recorded {
                follow(queue, event, work, id, called);
            }
            if is_own && event != 0 {
                Own::ReleaseEvent.call([event]);
            }
        });
        result
    }
}

#[inline(never)]
unsafe fn follow(queue: usize, event: usize, work: Work, id: u64, called: u64) {
    // SAFETY: the objects are live. The callback takes the box, and may run at once.
    unsafe {
        let queue = queues::place_of(queue);
        let (site, mut arguments) = describe(work, queue);
        arguments[0] = id;
        state().counts.under_way.fetch_add(1, Relaxed);
        let command = Box::into_raw(Box::new(Command { queue, called, site, arguments }));
        let callback = has_ended as *const () as usize;
        if !Own::SetCallback.call([event, cl::COMPLETE as usize, callback, command as usize]) {
            has_ended(event, cl::INVALID_VALUE, command);
        }
    }
}

unsafe fn describe(work: Work, queue: Queue) -> (SiteId, [u64; 7]) {
    let names = || lock(&state().catalogue);
    let moves = |name: &str, bytes: usize| {
        let site = names().names.site(Api::OpenCl, Role::TRANSFER, name.as_bytes());
        (site, [0, word(bytes), 0, 0, 0, 0, 0])
    };
    let way = |flags: usize| match flags & cl::MIGRATE_MEM_OBJECT_HOST {
        0 => transfer::TO_DEVICE,
        _ => transfer::TO_HOST,
    };
    // SAFETY: the call has read the same lists and objects.
    unsafe {
        let list = |list: usize, count: usize| {
            let count = if list == 0 { 0 } else { count as u32 as usize };
            (0..count).map(move |index| peek::<usize>(list + 8 * index))
        };
        let runs = |kernel: usize, [x, y, z]: [u64; 3], block: [u64; 3]| {
            let known = names().kernels.get(&kernel).copied();
            let site = known.unwrap_or_else(|| {
                let name = Own::KernelInfo.text(kernel, cl::KERNEL_FUNCTION_NAME);
                let Catalogue { names, kernels } = &mut *names();
                *kernels.entry(kernel).or_insert(names.kernel(Api::OpenCl, &name))
            });
            (site, [0, x, y, z, pack_block(block), 0, cl::local_bytes(kernel, queue.device_handle)])
        };
        match work {
            // The driver then picks the groups, and does not tell.
            Work::Kernel(kernel, _, 0, _) | Work::Kernel(kernel, _, _, 0) => {
                runs(kernel, [0; 3], [0; 3])
            }
            Work::Kernel(kernel, dimensions, global, local) => {
                let (mut grid, mut block) = ([1; 3], [1; 3]);
                let sizes = list(global, dimensions).zip(list(local, dimensions));
                for (axis, (items, group)) in sizes.take(3).enumerate() {
                    (grid[axis], block[axis]) = (word(items.div_ceil(group.max(1))), word(group));
                }
                runs(kernel, grid, block)
            }
            Work::Task(kernel) => runs(kernel, [1; 3], [1; 3]),
            Work::Native => (names().names.kernel(Api::OpenCl, b"(native kernel)"), [0; 7]),
            Work::Bytes(name, bytes) => moves(name, bytes),
            Work::Region(name, region, image) => {
                let pixel =
                    |image| Own::ImageInfo.value(image, cl::IMAGE_ELEMENT_SIZE).unwrap_or(0);
                moves(name, list(region, 3).fold(image.map_or(1, pixel), usize::saturating_mul))
            }
            Work::Migration(flags, count, buffers) => {
                moves(way(flags), list(buffers, count).map(|it| size_of_memory(it)).sum())
            }
            Work::SharedMigration(flags, count, sizes) => {
                moves(way(flags), list(sizes, count).sum())
            }
        }
    }
}

unsafe extern "C" fn has_ended(event: usize, status: i32, command: *mut Command) {
    // SAFETY: `follow` made the box for this one call, and the event lives until that returns.
    let (command, stamp) =
        unsafe { (Box::from_raw(command), |name| Own::ProfilingInfo.value::<u64>(event, name)) };
    let stamps = || {
        let (start, end) = (stamp(cl::PROFILING_COMMAND_START)?, stamp(cl::PROFILING_COMMAND_END)?);
        let queued = stamp(cl::PROFILING_COMMAND_QUEUED).filter(|it| (1..=start).contains(it));
        (start != 0 && start <= end).then(|| Stamps { queued: queued.unwrap_or(start), start, end })
    };
    system::keeping_errno(|| {
        let counts = &state().counts;
        match (status == cl::COMPLETE).then(stamps).flatten() {
            Some(stamps) => lock(&state().timeline).add(&command, stamps),
            None => _ = counts.untimed.fetch_add(1, Relaxed),
        }
        counts.under_way.fetch_sub(1, Release);
    });
}

impl Timeline {
    fn add(&mut self, command: &Command, stamps: Stamps) {
        let (&Command { queue, called, site, arguments }, now) = (command, clock::ticks());
        let clock = self.clocks.entry(queue.device).or_default();
        let [mut start, end] = clock.map(stamps, called, now, self.rate.at(now));
        // The map moves a little with each command, which must not make two seem to overlap.
        let last = self.ends.entry(queue.number).or_default();
        if last.0 <= stamps.start {
            start = start.max(last.1);
        }
        *last = (stamps.end.max(last.0), end.max(start).max(last.1));
        let kind = TrackKind::Queue { device: queue.device, queue: queue.number.into() };
        let name = || format!("queue {}", queue.number);
        self.tracks.add(kind, &Activity { site, start, end, arguments }, name);
    }
}

/// Handlers run in the reverse order of their registration, so this one runs while the driver that
/// has been started by now still works.
pub fn wait_at_exit() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();

    extern "C" fn wait() {
        if let Some(state) = PROCESS.opencl.made() {
            system::wait_until(GRACE_MS, || state.counts.under_way.load(Acquire) == 0);
        }
    }
    // SAFETY: the handler stays loaded for good.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait) });
}

impl Counts {
    pub fn tell(&self) {
        // A wait that has just returned may be ahead of its callbacks.
        system::wait_until(GRACE_MS / 10, || self.under_way.load(Acquire) == 0);
        let reasons = [
            (&self.under_way, "they had not ended when their process did"),
            (&self.untimed, "they failed, or the driver gave no times for them"),
        ];
        for (count, reason) in reasons {
            if let count @ 1.. = count.load(Acquire) {
                device::notice(format_args!("{count} OpenCL commands are missing: {reason}"));
            }
        }
    }
}
