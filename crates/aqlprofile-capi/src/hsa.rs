//! The HSA runtime that the process has loaded. The library never loads one itself.

use std::ffi::{CStr, c_void};

use crate::status::{Failure, Result, SUCCESS, Status, passed};

/// # Safety
/// `F` is the function's type.
unsafe fn function<F>(name: &CStr) -> Result<F> {
    // SAFETY: the names are C strings, and the runtime stays loaded while its agents are in use.
    unsafe {
        let mut found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        // A runtime that a plug-in has loaded is not in the global scope.
        if found.is_null() {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
            let runtime = libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags);
            if !runtime.is_null() {
                found = libc::dlsym(runtime, name.as_ptr());
                libc::dlclose(runtime);
            }
        }
        match found.is_null() {
            true => Err(Failure::NoRuntime(name.to_string_lossy().into())),
            false => Ok(std::mem::transmute_copy(&found)),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Name = 0,
    Units = 0xa002,
    Location = 0xa006,
    Engines = 0xa00c,
    Arrays = 0xa00d,
    Domain = 0xa00f,
    ClockHz = 0xa016,
    Dies = 0xa111,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Agent(u64);

impl Agent {
    /// Answers with up to 64 bytes and then zeros, or with nothing if the runtime is too old.
    pub fn attributes(self) -> Result<impl Fn(Attribute) -> Option<[u64; 9]>> {
        type Ask = unsafe extern "C" fn(Agent, u32, *mut c_void) -> Status;
        // SAFETY: hsa.h declares it so.
        let ask: Ask = unsafe { function(c"hsa_agent_get_info") }?;
        Ok(move |attribute| {
            let mut value = [0; 9];
            // SAFETY: none of these attributes is larger.
            let status = unsafe { ask(self, attribute as u32, value.as_mut_ptr().cast()) };
            (status == SUCCESS).then_some(value)
        })
    }

    fn call(self, name: &'static CStr) -> Result {
        // SAFETY: both callers name a function of hsa_ext_amd.h that takes only an agent.
        let status = unsafe { function::<unsafe extern "C" fn(Agent) -> Status>(name)?(self) };
        passed(name.to_str().unwrap_or_default(), status)
    }

    pub fn acquire_stream(self) -> Result {
        self.call(c"hsa_amd_spm_acquire")
    }

    pub fn release_stream(self) -> Result {
        self.call(c"hsa_amd_spm_release")
    }

    /// Waits until the last buffer is full or the time is up, and has the driver go on in this one.
    ///
    /// # Safety
    /// The buffer stays until the next call, or until the stream is released.
    pub unsafe fn stream_to(self, address: u64, bytes: usize, mut timeout_ms: u32) -> Result {
        type Set = unsafe extern "C" fn(Agent, usize, &mut u32, &mut u32, u64, &mut bool) -> Status;
        // SAFETY: hsa_ext_amd.h declares it so, and the caller vouches for the buffer.
        let status = unsafe {
            let set: Set = function(c"hsa_amd_spm_set_dest_buffer")?;
            set(self, bytes, &mut timeout_ms, &mut 0, address, &mut false)
        };
        passed("hsa_amd_spm_set_dest_buffer", status)
    }
}
