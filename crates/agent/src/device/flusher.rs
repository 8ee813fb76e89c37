//! A thread that gathers a device's records every so often.
//!
//! A process's end asks it for the last flush, and waits only so long. That is safe in a signal
//! handler, and with a driver that hangs.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use rustix::thread::{Timespec, futex};

use crate::{lane, system};

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const PATIENCE_MS: u32 = 5000;

/// It is told whether this is a last flush.
type Flush = Box<dyn FnMut(bool) + Send>;

#[derive(Default)]
pub struct Flusher {
    /// How many last flushes have been asked for, and done. Destructors may launch more work.
    asked: AtomicU32,
    done: AtomicU32,
    has_new_work: AtomicBool,
}

extern "C" fn run(task: *mut c_void) -> *mut c_void {
    lane::mute();
    // SAFETY: `start` made the box. This mask lets in the signal that `setuid` waits on.
    let (Flusher { asked, done, .. }, mut flush) = unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, null_mut());
        libc::pthread_setname_np(libc::pthread_self(), c"hetscope".as_ptr());
        libc::pthread_detach(libc::pthread_self());
        *Box::from_raw(task.cast::<(&Flusher, Flush)>())
    };
    loop {
        // After a last flush the driver may be gone, so only a request leads to another.
        let last = done.load(Relaxed);
        let _ = futex::wait(asked, futex::Flags::PRIVATE, last, (last == 0).then_some(&PAUSE));
        let request = asked.load(Acquire);
        if request == 0 || request != last {
            flush(request != last);
            done.store(request, Release);
        }
    }
}

impl Flusher {
    /// Returns whether the thread runs. `at_exit` runs before any handler that the driver has registered so far.
    pub fn start(&'static self, at_exit: extern "C" fn(), flush: Flush) -> bool {
        let (mut thread, task) = (0, Box::into_raw(Box::new((self, flush))));
        // SAFETY: the thread takes the box, and both functions stay loaded for good. The thread is born
        // with signals blocked.
        lane::muted(|| unsafe {
            libc::atexit(at_exit);
            libc::pthread_create(&mut thread, std::ptr::null(), run, task.cast()) == 0
        })
    }

    #[inline]
    pub fn note_launch(&self) {
        // Reading first keeps the cache line shared between launching threads.
        if !self.has_new_work.load(Relaxed) {
            self.has_new_work.store(true, Relaxed);
        }
    }

    /// Returns false if the flush did not end in time.
    pub fn finish(&self, is_active: bool) -> bool {
        let is_first = is_active && self.asked.load(Relaxed) == 0;
        if !self.has_new_work.swap(false, Relaxed) && !is_first {
            return true;
        }
        let request = self.asked.fetch_add(1, Release) + 1;
        let _ = futex::wake(&self.asked, futex::Flags::PRIVATE, 1);
        let is_done = || self.done.load(Acquire) >= request;
        system::wait_until(PATIENCE_MS, is_done);
        is_done()
    }
}
