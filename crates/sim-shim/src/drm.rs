//! The few functions of `libdrm_amdgpu` that the runtime needs to have answered.

use std::ffi::{c_char, c_int, c_void};

use rustix::fd::{BorrowedFd, IntoRawFd};

/// In `amdgpu_gpu_info`.
const FAMILY_WORD: usize = 3;
const CLOCK_WORD: usize = 18;
const INFO_WORDS: usize = 104;
/// HIP needs some family, and takes the architecture from elsewhere.
const VEGA: u32 = 141;
/// The simulated clock counts nanoseconds.
const CLOCK_KILOHERTZ: u32 = 1_000_000;

/// A device is its own duplicate of the descriptor, plus one.
#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    file: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut usize,
) -> c_int {
    // SAFETY: the caller has an open descriptor, and room for the answers.
    unsafe {
        let Some(Ok(own)) =
            (file >= 0).then(|| rustix::io::fcntl_dupfd_cloexec(BorrowedFd::borrow_raw(file), 0))
        else {
            return -libc::EBADF;
        };
        (*major, *minor, *device) = (3, 49, own.into_raw_fd() as usize + 1);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_deinitialize(device: usize) -> c_int {
    // SAFETY: the device owns it.
    unsafe { rustix::io::close(amdgpu_device_get_fd(device)) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: usize) -> c_int {
    device as c_int - 1
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: usize) -> *const c_char {
    c"hetscope simulator".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_device: usize, info: *mut c_void) -> c_int {
    let mut words = [0; INFO_WORDS];
    (words[FAMILY_WORD], words[CLOCK_WORD]) = (VEGA, CLOCK_KILOHERTZ);
    // SAFETY: the caller has room for the whole structure.
    unsafe { info.cast::<[u32; INFO_WORDS]>().write(words) };
    0
}
