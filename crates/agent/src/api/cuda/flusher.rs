//! The thread that has CUPTI hand its records over, which by itself does so only for full buffers.
//!
//! A process's end asks it for the last flush, and waits only so long. That is safe in a signal
//! handler, and with a driver that hangs.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use rustix::thread::{Timespec, futex};

use super::{search, state};
use crate::call::{Parameters, int};
use crate::device::{self, lock};
use crate::process::PROCESS;
use crate::{lane, system};

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const PATIENCE_MS: u32 = 5000;

#[derive(Default)]
pub struct Flusher {
    /// How many last flushes have been asked for, and done. Destructors may launch more work.
    asked: AtomicU32,
    done: AtomicU32,
    has_new_work: AtomicBool,
    /// Held while the agent flushes.
    turn: Mutex<()>,
}

/// The count of the driver's devices, and their names and places, once it has started.
struct Devices(Option<[usize; 4]>);

impl Devices {
    /// Here, since a look-up at exit could wait for the loader's lock.
    fn find() -> Devices {
        let names =
            [c"cuDeviceGetCount", c"cuDeviceGet", c"cuDeviceGetName", c"cuDeviceGetPCIBusId"];
        let functions = names.map(|name| search::in_driver(name).unwrap_or(0));
        Devices((!functions.contains(&0)).then_some(functions))
    }

    /// CUPTI forbids such calls in its callbacks.
    fn describe_once(&mut self) {
        let Some([get_count, get, get_name, get_bus]) = self.0 else { return };
        let mut count = 0_u32;
        // SAFETY: the parameters are those of `cuda.h`, and each text has the room that is stated.
        unsafe {
            if int([&raw mut count as usize].pass_to(get_count)) != 0 {
                return;
            }
            for ordinal in 0..count {
                let (mut handle, mut name, mut bus) = (0_u32, [0_u8; 256], [0_u8; 32]);
                [&raw mut handle as usize, ordinal as usize].pass_to(get);
                [name.as_mut_ptr() as usize, name.len() - 1, handle as usize].pass_to(get_name);
                [bus.as_mut_ptr() as usize, bus.len() - 1, handle as usize].pass_to(get_bus);
                let [name, bus] = [&name[..], &bus].map(CStr::from_bytes_until_nul);
                let bus = bus.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
                let number = lock(&state().timeline).number_of(ordinal);
                device::describe(number, name.unwrap_or_default().to_bytes(), &bus);
            }
        }
        self.0 = None;
    }
}

/// Runs `work` between two flushes.
pub fn alone<T>(work: impl FnOnce() -> T) -> T {
    let _turn = lock(&state().flusher.turn);
    work()
}

pub fn start() {
    extern "C" fn at_exit() {
        PROCESS.cuda.made().inspect(|state| state.flusher.finish());
    }
    let (mut thread, devices) = (0, Box::into_raw(Box::new(Devices::find())));
    // SAFETY: the thread takes the box, and both functions stay loaded for good. The thread is born
    // with signals blocked. The handler runs before any that the driver has registered so far.
    let error = lane::muted(|| unsafe {
        libc::atexit(at_exit);
        libc::pthread_create(&mut thread, std::ptr::null(), run, devices.cast())
    });
    if error != 0 {
        device::notice(format_args!(
            "no thread could be started, so CUDA's work is mostly missing"
        ));
    }
}

extern "C" fn run(devices: *mut c_void) -> *mut c_void {
    lane::mute();
    // SAFETY: `start` made the box. This mask lets in the signal that `setuid` waits on.
    let mut devices = unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, null_mut());
        libc::pthread_setname_np(libc::pthread_self(), c"hetscope".as_ptr());
        libc::pthread_detach(libc::pthread_self());
        Box::from_raw(devices.cast::<Devices>())
    };
    let (state, Flusher { asked, done, .. }) = (state(), &state().flusher);
    loop {
        // After a last flush the driver may be gone, so only a request leads to another.
        let last = done.load(Relaxed);
        let _ = futex::wait(asked, futex::Flags::PRIVATE, last, (last == 0).then_some(&PAUSE));
        let request = asked.load(Acquire);
        if request == 0 || request != last {
            devices.describe_once();
            alone(|| {
                let Some(cupti) = state.active() else { return };
                let now = cupti.now();
                lock(&state.timeline).note_time(now);
                cupti.flush(request != last);
                state.missing.count_dropped(cupti.dropped());
            });
            done.store(request, Release);
        }
    }
}

impl Flusher {
    #[inline]
    pub fn note_launch(&self) {
        // Reading first keeps the cache line shared between launching threads.
        if !self.has_new_work.load(Relaxed) {
            self.has_new_work.store(true, Relaxed);
        }
    }

    pub fn finish(&self) {
        let is_running = || state().active().is_some() && self.asked.load(Relaxed) == 0;
        if !self.has_new_work.swap(false, Relaxed) && !is_running() {
            return;
        }
        let request = self.asked.fetch_add(1, Release) + 1;
        let _ = futex::wake(&self.asked, futex::Flags::PRIVATE, 1);
        let is_done = || self.done.load(Acquire) >= request;
        system::wait_until(PATIENCE_MS, is_done);
        if !is_done() {
            device::notice(format_args!(
                "CUPTI did not answer as a process ended, so its last CUDA work may be missing"
            ));
        }
    }
}
