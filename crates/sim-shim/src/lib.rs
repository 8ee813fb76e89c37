//! Preloaded into a program under `hetscope sim`, it leads the runtime's driver calls to the simulator.
//!
//! It does as little as it can: the simulator is another process, which a debugger does not stop and
//! the agent does not trace. It makes system calls itself, so the agent sees none of them either.

mod allocations;
mod drm;
mod files;
mod link;

use std::ffi::{CStr, c_void};

/// The definition that this library hides. `library` has it where a plug-in has loaded that privately.
fn hidden(name: &CStr, library: &CStr) -> *mut c_void {
    // SAFETY: both are strings, and a library that is not loaded stays so.
    unsafe {
        let found = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if !found.is_null() {
            return found;
        }
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) }
    }
}

const RUNTIME: &CStr = c"libhsa-runtime64.so.1";

/// Calls the hidden definition, which the caller vouches has this type.
macro_rules! next {
    ($name:literal as $kind:ty, $($argument:expr),*) => {{
        static FOUND: std::sync::atomic::AtomicPtr<std::ffi::c_void> = std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let mut found = FOUND.load(std::sync::atomic::Ordering::Relaxed);
        if found.is_null() {
            found = $crate::hidden($name, $crate::RUNTIME);
            FOUND.store(found, std::sync::atomic::Ordering::Relaxed);
        }
        match std::mem::transmute::<*mut std::ffi::c_void, Option<$kind>>(found) {
            Some(function) => function($($argument),*),
            None => $crate::link::die("AMD's runtime is called and is not loaded"),
        }
    }};
}
pub(crate) use next;
