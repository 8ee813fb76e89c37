//! AMD's GPUs. HIP's, HSA's and ROCTx's calls are wrapped as any others. The devices' work is seen
//! from inside HSA's runtime, which loads the agent as a tool and shows it each packet.

mod code;
mod collect;
mod copies;
mod hip;
mod hsa;
mod queues;
mod results;
mod roctx;
mod runtime;
mod timeline;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, RwLock};

use hetscope_trace::layout::Api;

use self::runtime::Runtime;
use crate::device::{self, Flusher, Started, lock};
use crate::process::PROCESS;
use crate::{config, entry, lane, system};

#[derive(Default)]
pub struct State {
    /// Held to read while the agent's thread calls the runtime.
    is_running: RwLock<bool>,
    has_thread: AtomicBool,
    times_copies: AtomicBool,
    last_launch: AtomicU64,
    flusher: Flusher,
    gpus: Mutex<runtime::Gpus>,
    kernels: Mutex<code::Kernels>,
    queues: queues::Queues,
    timeline: Mutex<timeline::Timeline>,
    missing: timeline::Missing,
    collector: Mutex<collect::Collector>,
    ranges: roctx::Ranges,
    started: Started,
}

#[inline]
fn state() -> &'static State {
    PROCESS.rocm.get()
}

/// The call that this thread is in, to which the work that it submits belongs.
#[derive(Clone, Copy, Default)]
struct Launch {
    /// Or 0.
    id: u64,
    /// What it copies or fills, as far as it says.
    transfer: Option<&'static str>,
    bytes: u64,
}

thread_local! {
    static LAUNCH: Cell<Launch> = const { Cell::new(Launch { id: 0, transfer: None, bytes: 0 }) };
}

/// `call` is given its launch, which is that of any call that it is inside.
#[inline]
fn launching<T>(transfer: Option<&'static str>, bytes: u64, call: impl FnOnce(u64) -> T) -> T {
    let outer = LAUNCH.get();
    if outer.id != 0 {
        return call(outer.id);
    }
    let id = state().last_launch.fetch_add(1, Relaxed) + 1;
    LAUNCH.set(Launch { id, transfer, bytes });
    let result = call(id);
    LAUNCH.set(outer);
    result
}

/// For the agent's own work in one of the runtime's calls.
fn unseen<T>(work: impl FnOnce() -> T) -> T {
    system::keeping_errno(|| lane::muted(work))
}

fn harvest() {
    if let Some(runtime) = Runtime::get() {
        timeline::harvest(runtime);
    }
}

fn set_running(is_running: bool) {
    state().is_running.write().into_iter().for_each(|mut it| *it = is_running);
}

fn start(runtime: &'static Runtime) {
    extern "C" fn at_exit() {
        PROCESS.rocm.made().inspect(|state| state.flush());
    }
    device::note_use();
    timeline::note_time(runtime);
    code::watch(runtime);
    queues::watch(runtime);
    copies::watch(runtime);
    timeline::watch(runtime);
    set_running(true);
    let flush =
        |_| state().is_running.read().into_iter().filter(|it| **it).for_each(|_held| harvest());
    if !state().has_thread.swap(true, Relaxed) && !state().flusher.start(at_exit, Box::new(flush)) {
        device::notice(format_args!(
            "no thread could be started, so the AMD GPUs' work is mostly missing"
        ));
    }
}

/// The runtime calls it from `hsa_init`, with its table of functions.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the runtime looks for this name")]
unsafe extern "C" fn OnLoad(table: usize) -> bool {
    entry::bind_all();
    let is_wanted = [Api::Hip, Api::Hsa].into_iter().any(|api| config::get().wants(Some(api)));
    // This settles which clock gives ticks.
    if is_wanted && PROCESS.locked(|_| Ok(())).is_ok() {
        // SAFETY: it is the runtime's table.
        unseen(|| match unsafe { Runtime::open(table) } {
            Some(runtime) => start(runtime),
            None => device::notice(format_args!(
                "this ROCm's table of functions is of an unknown version, so its GPUs' work is not recorded"
            )),
        });
    }
    true
}

/// From the last `hsa_shut_down`, after which no handle is valid.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the runtime looks for this name")]
extern "C" fn OnUnload() {
    let Some((state, runtime)) = PROCESS.rocm.made().zip(Runtime::get()) else { return };
    unseen(|| {
        set_running(false);
        harvest();
        let in_use = lock(&state.collector).forget_memory();
        lock(&state.timeline).destroy_signals(runtime, in_use);
        lock(&state.gpus).known.clear();
        state.times_copies.store(false, Relaxed);
    });
}

impl State {
    fn flush(&self) {
        if !self.flusher.finish(self.has_thread.load(Relaxed)) {
            device::notice(format_args!(
                "AMD's runtime did not answer as a process ended, so its GPUs' last work may be missing"
            ));
        }
    }

    pub fn finish(&self) {
        self.flush();
        self.missing.tell();
        self.started.tell("ROCTx");
    }
}
