//! Functions that end calls, code, rights or the process behind the agent's back.

use std::sync::atomic::Ordering::Relaxed;

use hetscope_trace::ring::Status;

use crate::call::{Call, Parameters};
use crate::process::{self, PROCESS};
use crate::{arch, lane, site};

traced! { None;
    _exit(status) PLAIN => before(|| process::note_ending(Status::EXITED));
    _Exit(status) PLAIN => before(|| process::note_ending(Status::EXITED));
    quick_exit "@@" "GLIBC_2.24" (status) PLAIN => before(|| process::note_ending(Status::EXITED));
    longjmp(place, value) PLAIN => before(|| lane::note_jump(arch::jump_target(place)));
    _longjmp(place, value) PLAIN => before(|| lane::note_jump(arch::jump_target(place)));
    siglongjmp(place, value) PLAIN => before(|| lane::note_jump(arch::jump_target(place)));
    __longjmp_chk(place, value) PLAIN => before(|| lane::note_jump(arch::jump_target(place)));
    pthread_cancel(thread) PLAIN => before(|| PROCESS.has_cancelled.store(true, Relaxed));
    // It runs no fork handlers, and is the one that signal handlers may call.
    _Fork() PLAIN => after(|| process::after_fork());
    dlclose(library) PLAIN => after(site::forget_unloaded);

    setuid(user) PLAIN => before(process::prepare_to_lose_rights);
    seteuid(user) PLAIN => before(process::prepare_to_lose_rights);
    setreuid(real, effective) PLAIN => before(process::prepare_to_lose_rights);
    setresuid(real, effective, saved) PLAIN => before(process::prepare_to_lose_rights);
    chroot(path) PLAIN => before(process::prepare_to_lose_rights);
}

/// AddressSanitizer refuses to start behind any other library, though it works behind this one.
/// The recorder says so in `ASAN_OPTIONS` too, but scripts replace that.
#[cfg(not(test))]
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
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
