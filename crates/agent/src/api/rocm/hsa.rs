//! The calls of a program that uses HSA itself. Those that HIP makes are part of its own.

use hetscope_trace::layout::Api;

use super::hip::{reports, transfers};
use super::{launching, state};
use crate::call::{Call, Parameters, plain};

traced! { Some(Api::Hsa);
    hsa_signal_store_relaxed(signal, value) LAUNCH => stores(signal);
    hsa_signal_store_screlease(signal, value) LAUNCH => stores(signal);
    hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes, count, signals, done) LAUNCH => transfers(None, bytes);
    hsa_amd_memory_async_copy_on_engine(to, to_agent, from, from_agent, bytes, count, signals, done, engine, forces) LAUNCH => transfers(None, bytes);
    hsa_amd_memory_async_copy_rect(to, to_offset, from, from_offset, range, agent, direction, count, signals, done) LAUNCH => transfers(None, 0);

    hsa_signal_wait_relaxed(signal, condition, value, timeout, how) DEVICE_WAIT => waits();
    hsa_signal_wait_scacquire(signal, condition, value, timeout, how) DEVICE_WAIT => waits();
    hsa_amd_signal_wait_any(count, signals, conditions, values, timeout, how, found) DEVICE_WAIT => waits();

    hsa_init() DEVICE_CALL => reports();
    hsa_shut_down() DEVICE_CALL => reports();
    hsa_queue_create(agent, packets, kind, callback, data, private, group, result) DEVICE_CALL => reports();
    hsa_queue_destroy(queue) DEVICE_CALL => reports();
    hsa_signal_create(value, count, agents, result) DEVICE_CALL => reports();
    hsa_signal_destroy(signal) DEVICE_CALL => reports();
    hsa_memory_allocate(region, bytes, result) DEVICE_CALL => reports();
    hsa_memory_free(address) DEVICE_CALL => reports();
    hsa_memory_copy(to, from, bytes) DEVICE_CALL => reports();
    hsa_amd_memory_pool_allocate(pool, bytes, flags, result) DEVICE_CALL => reports();
    hsa_amd_memory_pool_free(address) DEVICE_CALL => reports();
    hsa_amd_memory_fill(address, value, count) DEVICE_CALL => reports();
    hsa_amd_memory_lock(address, bytes, agents, count, result) DEVICE_CALL => reports();
    hsa_amd_memory_unlock(address) DEVICE_CALL => reports();
    hsa_amd_agents_allow_access(count, agents, flags, address) DEVICE_CALL => reports();
    hsa_executable_load_agent_code_object(executable, agent, reader, options, result) DEVICE_CALL => reports();
    hsa_executable_freeze(executable, options) DEVICE_CALL => reports();
    hsa_executable_destroy(executable) DEVICE_CALL => reports();
}

/// Ringing a queue's doorbell is the launch. Other stores are not recorded.
unsafe fn stores(call: Call<impl Parameters>, signal: usize) -> usize {
    // SAFETY: it is the program's own call.
    unsafe {
        match !crate::site::is_in_driver(call.caller.return_address())
            && state().queues.is_doorbell(signal)
        {
            true => launching(None, 0, |launch| plain(call, [0, launch], |_| [0, launch])),
            false => call.pass(),
        }
    }
}

/// Its result is a value, and no status.
unsafe fn waits(call: Call<impl Parameters>) -> usize {
    // SAFETY: it is the program's own call.
    unsafe { plain(call, [0], |_| [0]) }
}
