//! Has the runtime show each packet before the GPU gets it, and gives each dispatch a signal for its times.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_kfd::queue::{Barrier, Dispatch, packet};
use hetscope_trace::layout::Api;
use hetscope_trace::role::{Role, pack_block, transfer};
use rustc_hash::FxHashSet;
use zerocopy::transmute;

use super::runtime::{
    Gpu, INTERCEPT_CREATE, INTERCEPT_REGISTER, QUEUE_CREATE, QUEUE_DESTROY, Runtime, TIME_QUEUE,
};
use super::timeline::{self, Work};
use super::{LAUNCH, Launch, collect, state, unseen};
use crate::call::peek;
use crate::device::{self, lock};
use crate::{gate, site};

pub type Packet = [u64; 8];

#[derive(Default)]
pub struct Queues {
    made: AtomicU64,
    doorbells: Mutex<FxHashSet<usize>>,
}

struct Queue {
    gpu: &'static Gpu,
    number: u64,
}

/// In `hsa_queue_t`.
const DOORBELL: usize = 16;

impl Queues {
    pub fn is_doorbell(&self, signal: usize) -> bool {
        lock(&self.doorbells).contains(&signal)
    }
}

/// It waits for all packets before it and for `after`, and then counts `done` down. Either may be 0.
pub fn barrier(after: usize, done: usize) -> Packet {
    let header = u16::from(packet::BARRIER_AND) | packet::IN_ORDER;
    transmute!(Barrier {
        header,
        pad: [0; 3],
        signals: [after as u64, 0, 0, 0, 0],
        unused: 0,
        completion_signal: done as u64
    })
}

/// Adds the packets that take this dispatch's place.
fn dispatch(runtime: &'static Runtime, queue: &Queue, mut packet: Dispatch, out: &mut Vec<Packet>) {
    let (launch, mut kernels) = (LAUNCH.get(), lock(&state().kernels));
    let (kernel, site) = kernels.launch(packet.descriptor);
    let mut work = Work::new(queue.gpu, Some(queue.number));
    if let Some(site) = site {
        let ([x, y, z], block) =
            (packet.groups().map(u64::from), pack_block(packet.group.map(u64::from)));
        let registers = kernel.as_ref().map_or(0, |it| it.registers(&queue.gpu.target));
        (work.site, work.arguments) =
            (site, [launch.id, x, y, z, block, registers, packet.lds_bytes.into()]);
    } else {
        let is_fill = kernel.as_ref().is_some_and(|it| it.name.contains("fill"));
        let name =
            launch.transfer.unwrap_or(if is_fill { transfer::FILL } else { transfer::OTHER });
        // One call may take several kernels.
        LAUNCH.set(Launch { bytes: 0, ..launch });
        (work.site, work.arguments) = (
            kernels.names.site(Api::Hip, Role::TRANSFER, name.as_bytes()),
            [launch.id, launch.bytes, 0, 0, 0, 0, 0],
        );
    }
    drop(kernels);
    if work.site == site::EXCLUDED {
        return out.push(transmute!(packet));
    }
    let theirs = packet.completion_signal as usize;
    let around = kernel
        .filter(|_| site.is_some())
        .and_then(|kernel| collect::around(runtime, queue.gpu, kernel));
    let after = around.map(|around| {
        out.extend(around.before);
        work.collected = Some(around.collected);
        around.after
    });
    let signal = timeline::submit(runtime, work, theirs).unwrap_or(theirs);
    packet.completion_signal = signal as u64;
    out.push(transmute!(packet));
    out.extend(after);
    out.extend((signal != theirs && theirs != 0).then(|| barrier(0, theirs)));
}

unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: usize,
    _index: u64,
    queue: &Queue,
    write: unsafe extern "C" fn(*const Packet, usize),
) {
    // SAFETY: the runtime passes so many packets, and takes any number back.
    unsafe {
        let given = std::slice::from_raw_parts(packets, count);
        let is_dispatch = |it: &Packet| it[0] as u8 == packet::DISPATCH;
        if !given.iter().any(is_dispatch) || !gate::is_open() {
            return write(packets, count);
        }
        unseen(|| {
            let mut out = Vec::new();
            for it in given {
                if is_dispatch(it) {
                    dispatch(Runtime::loaded(), queue, transmute!(*it), &mut out)
                } else {
                    out.push(*it)
                }
            }
            write(out.as_ptr(), out.len());
        });
    }
}

unsafe extern "C" fn create(
    agent: usize,
    packets: usize,
    kind: usize,
    callback: usize,
    data: usize,
    private: usize,
    group: usize,
    result: usize,
) -> usize {
    let (runtime, parameters) =
        (Runtime::loaded(), [agent, packets, kind, callback, data, private, group, result]);
    // SAFETY: they are the caller's, and on success the result is a queue.
    unsafe {
        let gpu = unseen(|| runtime.gpu(agent));
        let Some(gpu) = gpu.filter(|_| runtime.ask(INTERCEPT_CREATE, parameters).is_some()) else {
            let status = runtime.call(QUEUE_CREATE, parameters);
            if status as u32 == 0 && gpu.is_some() {
                device::notice(format_args!(
                    "the runtime would not show a queue's packets, so its kernels are missing"
                ));
            }
            return status;
        };
        unseen(|| {
            let (queue, own) = (
                peek::<usize>(result),
                Box::new(Queue { gpu, number: state().queues.made.fetch_add(1, Relaxed) + 1 }),
            );
            lock(&state().queues.doorbells).insert(peek(queue + DOORBELL));
            runtime.call(TIME_QUEUE, [queue, 1]);
            runtime.call(
                INTERCEPT_REGISTER,
                [queue, intercept as *const () as usize, Box::into_raw(own) as usize],
            )
        })
    }
}

unsafe extern "C" fn destroy(queue: usize) -> usize {
    // SAFETY: it is the caller's, and null or a queue.
    unsafe {
        unseen(|| {
            (queue != 0).then(|| lock(&state().queues.doorbells).remove(&peek(queue + DOORBELL)))
        });
        Runtime::loaded().call(QUEUE_DESTROY, [queue])
    }
}

/// The program may not turn the times off.
unsafe extern "C" fn keep_times(queue: usize, _is_on: usize) -> usize {
    // SAFETY: it is the caller's.
    unsafe { Runtime::loaded().call(TIME_QUEUE, [queue, 1]) }
}

pub fn watch(runtime: &Runtime) {
    // SAFETY: they have those functions' parameters.
    unsafe {
        runtime.replace(QUEUE_CREATE, create as *const ());
        runtime.replace(QUEUE_DESTROY, destroy as *const ());
        runtime.replace(TIME_QUEUE, keep_times as *const ());
    }
}
