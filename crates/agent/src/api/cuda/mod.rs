//! CUDA, through CUPTI. NVIDIA's driver calls the agent when it starts, so a runtime that is linked
//! statically is seen too. Calls come by CUPTI's callbacks, on their own threads and stacks, and
//! the devices' work by its activity records.

mod activity;
mod calls;
mod cupti;
mod flusher;
mod nvtx;
mod search;

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use hetscope_trace::layout::Api;

use self::cupti::Cupti;
use crate::call::{Call, Parameters};
use crate::process::PROCESS;
use crate::{config, device, entry, system};

// CUPTI serves one client. These are the calls with which the program's own would begin.
traced! { Some(Api::Cuda);
    cuptiSubscribe(subscriber, callback, data) PLAIN => gives_way();
    cuptiSubscribe_v2(subscriber, callback, data, options) PLAIN => gives_way();
    cuptiActivityRegisterCallbacks(request, complete) PLAIN => gives_way();
}

#[derive(Default)]
pub struct State {
    /// Set once recording has begun.
    cupti: OnceLock<Cupti>,
    /// 0 when there is none.
    subscriber: AtomicUsize,
    has_been_called: AtomicBool,
    is_programs: AtomicBool,
    calls: calls::Calls,
    timeline: Mutex<activity::Timeline>,
    missing: activity::Missing,
    flusher: device::Flusher,
    /// Held while the agent flushes.
    turn: Mutex<()>,
    ranges: Mutex<nvtx::Known>,
    started: device::Started,
}

#[inline]
fn state() -> &'static State {
    PROCESS.cuda.get()
}

/// Also when the agent was not preloaded, and has only just been loaded.
fn is_wanted() -> bool {
    entry::bind_all();
    config::get().wants(Some(Api::Cuda))
}

/// The driver calls it from `cuInit`. It reports success whatever happens, to let the program run.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the driver looks for this name")]
extern "C" fn InitializeInjection() -> c_int {
    system::keeping_errno(|| {
        if is_wanted() && !state().has_been_called.swap(true, SeqCst) {
            if let Err(cause) = start() {
                device::notice(format_args!("CUDA's calls and work are not recorded: {cause}"));
            }
            system::forget_loader_error();
        }
    });
    1
}

fn start() -> Result<(), String> {
    const TAKEN: &str = "the program or another tool uses CUPTI, which serves one at a time";

    let state = state();
    if state.is_programs.load(SeqCst) {
        return Err(TAKEN.into());
    }
    // This settles which clock gives ticks.
    PROCESS.locked(|_| Ok(())).map_err(|_| "the trace cannot be written")?;
    device::note_use();
    let found = search::cupti()?;
    let cupti = state.cupti.get_or_init(|| found);
    let subscriber = cupti.subscribe(calls::CALLBACK).map_err(|failure| match failure.status {
        cupti::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => TAKEN.into(),
        _ => failure.to_string(),
    })?;
    state.subscriber.store(subscriber, SeqCst);
    device::lock(&state.timeline).note_time(cupti.now());
    if let Err(failure) = cupti.enable(subscriber, activity::lend_buffer, activity::take_buffer) {
        state.leave();
        return Err(failure.to_string());
    }
    flusher::start();
    Ok(())
}

impl State {
    /// While the agent is CUPTI's client.
    fn active(&self) -> Option<&Cupti> {
        self.cupti.get().filter(|_| self.subscriber.load(Relaxed) != 0)
    }

    /// Returns whether the agent was CUPTI's client.
    fn leave(&self) -> bool {
        let subscriber = self.subscriber.swap(0, SeqCst);
        self.cupti.get().filter(|_| subscriber != 0).map(|cupti| cupti.leave(subscriber)).is_some()
    }

    pub fn finish(&self) {
        flusher::finish(self);
        self.missing.tell();
        self.started.tell("NVTX");
    }
}

unsafe fn gives_way(call: Call<impl Parameters>) -> usize {
    system::keeping_errno(|| {
        state().is_programs.store(true, SeqCst);
        if flusher::alone(|| state().leave()) {
            device::notice(format_args!(
                "the program began to use CUPTI itself, as PyTorch's profiler does, so CUDA's \
                 calls and work are recorded only until then"
            ));
        }
    });
    // SAFETY: it is the program's own call.
    unsafe { call.pass() }
}
