//! The copies that the runtime does itself, whose times it leaves in their signals.

use std::sync::atomic::Ordering::{Acquire, Release};

use hetscope_trace::layout::Api;
use hetscope_trace::role::{Role, transfer};

use super::runtime::{COPY, COPY_BOX, COPY_ON_ENGINE, Function, Runtime, TIME_COPIES};
use super::timeline::{self, Work};
use super::{LAUNCH, state, unseen};
use crate::call::{Parameters, peek};
use crate::device::lock;
use crate::gate;

/// `agents` are where it goes and where it comes from.
unsafe fn record(
    function: Function,
    parameters: impl Parameters,
    agents: [usize; 2],
    name: Option<&'static str>,
    bytes: u64,
    signal: usize,
) -> usize {
    let (runtime, launch) = (Runtime::loaded(), LAUNCH.get());
    let work = unseen(|| {
        let [to, from] = agents.map(|it| runtime.gpu(it));
        let by_agents = match (to, from) {
            (Some(_), None) => transfer::TO_DEVICE,
            (None, _) => transfer::TO_HOST,
            _ if agents[0] == agents[1] => transfer::ON_DEVICE,
            _ => transfer::TO_PEER,
        };
        let mut work = Work::new(from.or(to).filter(|_| gate::is_open() && signal != 0)?, None);
        if !state().times_copies.load(Acquire) {
            // SAFETY: it takes a flag.
            unsafe { runtime.call(TIME_COPIES, [1]) };
            state().times_copies.store(true, Release);
        }
        // HIP names a GPU on both sides of a copy that a kernel is to do.
        let name = launch
            .transfer
            .filter(|_| by_agents == transfer::ON_DEVICE)
            .or(name)
            .unwrap_or(by_agents);
        work.site = lock(&state().kernels).names.site(Api::Hip, Role::TRANSFER, name.as_bytes());
        work.arguments[..2].copy_from_slice(&[launch.id, bytes]);
        timeline::submit(runtime, work, signal)
    });
    // SAFETY: they are the caller's.
    let status = unsafe { runtime.call(function, parameters) };
    if status as u32 != 0 && work.is_some() {
        unseen(|| timeline::withdraw(signal));
    }
    status
}

unsafe extern "C" fn copy(
    to: usize,
    to_agent: usize,
    from: usize,
    from_agent: usize,
    bytes: usize,
    count: usize,
    signals: usize,
    done: usize,
) -> usize {
    // SAFETY: they are the caller's.
    unsafe {
        record(
            COPY,
            [to, to_agent, from, from_agent, bytes, count, signals, done],
            [to_agent, from_agent],
            None,
            bytes as u64,
            done,
        )
    }
}

unsafe extern "C" fn copy_on_engine(
    to: usize,
    to_agent: usize,
    from: usize,
    from_agent: usize,
    bytes: usize,
    count: usize,
    signals: usize,
    done: usize,
    engine: usize,
    forces: usize,
) -> usize {
    let parameters = [to, to_agent, from, from_agent, bytes, count, signals, done, engine, forces];
    // SAFETY: they are the caller's.
    unsafe { record(COPY_ON_ENGINE, parameters, [to_agent, from_agent], None, bytes as u64, done) }
}

unsafe extern "C" fn copy_box(
    to: usize,
    to_offset: usize,
    from: usize,
    from_offset: usize,
    range: usize,
    agent: usize,
    direction: usize,
    count: usize,
    signals: usize,
    done: usize,
) -> usize {
    let name = [transfer::ON_HOST, transfer::TO_DEVICE, transfer::TO_HOST]
        .get(direction as u32 as usize)
        .copied();
    let parameters =
        [to, to_offset, from, from_offset, range, agent, direction, count, signals, done];
    // SAFETY: they are the caller's, and the range is null or three sizes.
    unsafe {
        let bytes = if range == 0 {
            0
        } else {
            peek::<[u32; 3]>(range).iter().fold(1_u64, |all, &it| all.saturating_mul(it.into()))
        };
        record(COPY_BOX, parameters, [agent; 2], name, bytes, done)
    }
}

/// The program may not turn the times off.
unsafe extern "C" fn keep_times(_is_on: usize) -> usize {
    // SAFETY: it takes a flag.
    unsafe { Runtime::loaded().call(TIME_COPIES, [1]) }
}

pub fn watch(runtime: &Runtime) {
    // SAFETY: they have those functions' parameters.
    unsafe {
        runtime.replace(COPY, copy as *const ());
        runtime.replace(COPY_BOX, copy_box as *const ());
        runtime.replace(TIME_COPIES, keep_times as *const ());
        if runtime.has_engine_copies {
            runtime.replace(COPY_ON_ENGINE, copy_on_engine as *const ());
        }
    }
}
