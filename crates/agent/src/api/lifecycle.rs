//! Functions that end calls, code or the process behind the agent's back.

use std::sync::atomic::Ordering::Relaxed;

use hetscope_trace::ring::Status;

use crate::call::{Call, Parameters};
use crate::process::{self, PROCESS};
use crate::{lane, site};

traced! { None;
    _exit(status) PLAIN => before(|| process::note_ending(Status::EXITED));
    _Exit(status) PLAIN => before(|| process::note_ending(Status::EXITED));
    quick_exit "@@" "GLIBC_2.24" (status) PLAIN => before(|| process::note_ending(Status::EXITED));
    longjmp(place, value) PLAIN => before(lane::note_jump);
    _longjmp(place, value) PLAIN => before(lane::note_jump);
    siglongjmp(place, value) PLAIN => before(lane::note_jump);
    __longjmp_chk(place, value) PLAIN => before(lane::note_jump);
    pthread_cancel(thread) PLAIN => before(|| PROCESS.has_cancelled.store(true, Relaxed));
    dlclose(library) PLAIN => after(site::forget_unloaded);
}

#[inline(always)]
unsafe fn before(call: Call<impl Parameters>, hook: impl FnOnce()) -> usize {
    hook();
    // SAFETY: it is the program's own call.
    unsafe { call.pass() }
}

#[inline(always)]
unsafe fn after(call: Call<impl Parameters>, hook: impl FnOnce()) -> usize {
    // SAFETY: it is the program's own call.
    let result = unsafe { call.pass() };
    hook();
    result
}
