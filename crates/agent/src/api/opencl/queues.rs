//! Turns profiling on for every queue, and hides that from the program.

use hetscope_trace::definition::CPU_BUS;
use rustc_hash::FxHashMap;

use super::library::{self as cl, Own};
use super::objects::{creates, on_object};
use super::state;
use crate::call::{Call, Parameters, int, peek};
use crate::device::{self, lock};
use crate::system;

/// Where a queue's work is shown.
#[derive(Clone, Copy)]
pub struct Queue {
    pub number: u32,
    pub device: u32,
    pub device_handle: usize,
}

#[derive(Default)]
struct Known {
    /// From its first command on.
    place: Option<Queue>,
    /// The program's own.
    references: u32,
    /// The list of properties that the program gave, if it asked for no profiling.
    disguise: Option<Vec<usize>>,
}

#[derive(Default)]
pub struct Queues {
    /// A queue stays until another takes its address, since its events may outlive it.
    known: FxHashMap<usize, Known>,
    devices: FxHashMap<usize, u32>,
    /// Whether each number is taken. Those of released queues are used again.
    numbers: Vec<bool>,
}

/// # Safety
/// The queue is live.
#[inline]
pub unsafe fn place_of(handle: usize) -> Queue {
    let known = lock(&state().queues).known.get(&handle).and_then(|known| known.place);
    // SAFETY: up to the caller.
    known.unwrap_or_else(|| unsafe { meet(handle) })
}

#[cold]
unsafe fn meet(handle: usize) -> Queue {
    // SAFETY: the queue is live, and so is its device.
    let (device_handle, name, bus) = unsafe {
        let device = Own::QueueInfo.value(handle, cl::QUEUE_DEVICE).unwrap_or(0);
        (device, Own::DeviceInfo.text(device, cl::DEVICE_NAME), bus_of(device))
    };
    super::commands::wait_at_exit();
    let Queues { known, devices, numbers } = &mut *lock(&state().queues);
    let device = *devices.entry(device_handle).or_insert_with(|| {
        let number = device::number(0);
        device::describe(number, &name, &bus);
        number
    });
    *known.entry(handle).or_default().place.get_or_insert_with(|| {
        let number = numbers.iter().position(|taken| !taken).unwrap_or(numbers.len());
        numbers.resize(numbers.len().max(number + 1), true);
        numbers[number] = true;
        Queue { number: number as u32, device, device_handle }
    })
}

unsafe fn bus_of(device: usize) -> String {
    // SAFETY: the device is live.
    unsafe {
        let kind: u64 = Own::DeviceInfo.value(device, cl::DEVICE_TYPE).unwrap_or(0);
        if kind & cl::DEVICE_TYPE_CPU != 0 {
            return CPU_BUS.into();
        }
        match Own::DeviceInfo.value::<[u32; 4]>(device, cl::DEVICE_PCI_BUS_INFO_KHR) {
            Some([domain, bus, slot, part]) => {
                format!("{domain:04x}:{bus:02x}:{slot:02x}.{part:x}")
            }
            None => String::new(),
        }
    }
}

fn add(handle: usize, disguise: Option<Vec<usize>>) {
    if handle != 0 {
        lock(&state().queues).known.insert(handle, Known { place: None, references: 1, disguise });
    }
}

fn disguise_of(handle: usize) -> Option<Vec<usize>> {
    lock(&state().queues).known.get(&handle)?.disguise.clone()
}

// Shapes. Each is unsafe as `Call::pass` is. Every device must be able to profile a host's queue.

pub unsafe fn creates_with_flags(mut call: Call<[usize; 4]>) -> usize {
    let flags = call.parameters[2];
    call.parameters[2] |= cl::QUEUE_PROFILING_ENABLE;
    // SAFETY: see above.
    let queue = unsafe { creates(call, |_| 0) };
    system::keeping_errno(|| add(queue, (flags & cl::QUEUE_PROFILING_ENABLE == 0).then(Vec::new)));
    queue
}

pub unsafe fn creates_with_list(mut call: Call<[usize; 4]>) -> usize {
    /// Far more than OpenCL and its extensions define.
    const MAX_PAIRS: usize = 30;

    let list = call.parameters[2];
    let word = |index: usize| match list {
        0 => 0,
        // SAFETY: the list holds pairs up to a name of 0.
        _ => unsafe { peek::<usize>(list + 8 * index) },
    };
    let pairs = (0..).take_while(|&pair| word(2 * pair) != 0).count();
    let at = (0..pairs).find(|&pair| word(2 * pair) == cl::QUEUE_PROPERTIES);
    let flags = at.map_or(0, |pair| word(2 * pair + 1));
    let changes =
        pairs <= MAX_PAIRS && flags & (cl::QUEUE_PROFILING_ENABLE | cl::QUEUE_ON_DEVICE) == 0;
    let mut own = [0; 2 * MAX_PAIRS + 3];
    if changes {
        (0..2 * pairs).for_each(|index| own[index] = word(index));
        let at = 2 * at.unwrap_or(pairs);
        (own[at], own[at + 1]) = (cl::QUEUE_PROPERTIES, flags | cl::QUEUE_PROFILING_ENABLE);
        call.parameters[2] = own.as_ptr() as usize;
    }
    // SAFETY: see above.
    let queue = unsafe { creates(call, |_| 0) };
    let words = if list == 0 { 0 } else { 2 * pairs + 1 };
    system::keeping_errno(|| add(queue, changes.then(|| (0..words).map(word).collect())));
    queue
}

/// It counts first, since after a release the address may be another thread's new queue.
pub unsafe fn counts(call: Call<[usize; 1]>, change: i32) -> usize {
    system::keeping_errno(|| {
        let Queues { known, numbers, .. } = &mut *lock(&state().queues);
        let Some(queue) = known.get_mut(&call.parameters[0]) else { return };
        queue.references = queue.references.saturating_add_signed(change);
        if let Some(place) = queue.place.take_if(|_| queue.references == 0) {
            numbers[place.number as usize] = false;
        }
    });
    // SAFETY: see above.
    unsafe { on_object(call, 0) }
}

/// Makes a call, and records and returns the status that `amend` makes of the real one.
unsafe fn amended(call: Call<impl Parameters>, amend: impl FnOnce(i32) -> i32) -> usize {
    // SAFETY: see above.
    let mut returned = unsafe { call.make([]) };
    let status = system::keeping_errno(|| amend(returned.result as i32));
    returned.result = status as u32 as usize;
    returned.record([int(status as usize)])
}

pub unsafe fn describes_queue(mut call: Call<[usize; 5]>) -> usize {
    let [queue, name, room, value, size] = call.parameters;
    let (name, disguise) = (name as u32 as usize, || disguise_of(queue));
    let is_list = name == cl::QUEUE_PROPERTIES_ARRAY && system::keeping_errno(disguise).is_some();
    if is_list {
        call.parameters = [queue, name, 0, 0, 0];
    }
    // SAFETY: see above. It writes only where the real function would.
    unsafe {
        amended(call, |status| {
            let Some(list) = disguise().filter(|_| status == 0) else { return status };
            let bytes = size_of_val(&list[..]);
            if name == cl::QUEUE_PROPERTIES && value != 0 {
                let flags = peek::<usize>(value) & !cl::QUEUE_PROFILING_ENABLE;
                (value as *mut usize).write_unaligned(flags);
            } else if is_list && value != 0 && room < bytes {
                return cl::INVALID_VALUE;
            } else if is_list && value != 0 {
                (value as *mut u8).copy_from(list.as_ptr().cast(), bytes);
            }
            if is_list && size != 0 {
                (size as *mut usize).write_unaligned(bytes);
            }
            0
        })
    }
}

pub unsafe fn gives_times(mut call: Call<[usize; 5]>) -> usize {
    let [event, name, ..] = call.parameters;
    // SAFETY: see above.
    unsafe {
        let is_hidden = system::keeping_errno(|| {
            let queue = Own::EventInfo.value(event, cl::EVENT_COMMAND_QUEUE);
            queue.and_then(disguise_of).is_some()
        });
        if is_hidden {
            call.parameters = [event, name, 0, 0, 0];
        }
        amended(call, |status| if is_hidden { cl::PROFILING_INFO_NOT_AVAILABLE } else { status })
    }
}

/// OpenCL 1.0's way to turn profiling on and off. It stays on.
pub unsafe fn sets_flags(mut call: Call<[usize; 4]>) -> usize {
    let [queue, flags, enables, old] = call.parameters;
    let enables = int(enables) != 0;
    if !enables {
        call.parameters[1] &= !cl::QUEUE_PROFILING_ENABLE;
    }
    // SAFETY: see above. On success the call has set `old`.
    unsafe {
        amended(call, |status| {
            let mut queues = lock(&state().queues);
            if let Some(known) = queues.known.get_mut(&queue).filter(|_| status == 0) {
                if known.disguise.is_some() && old != 0 {
                    *(old as *mut usize) &= !cl::QUEUE_PROFILING_ENABLE;
                }
                if flags & cl::QUEUE_PROFILING_ENABLE != 0 {
                    known.disguise = (!enables).then(Vec::new);
                }
            }
            status
        })
    }
}
