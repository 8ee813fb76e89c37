//! The calls that the agent makes itself. Names and values are those of `CL/cl.h` and `cl_ext.h`.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::call::{Parameters, int};
use crate::{device, loader};

pub const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
pub const INVALID_VALUE: i32 = -30;
pub const COMPLETE: i32 = 0;

pub const DEVICE_TYPE: usize = 0x1000;
pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const DEVICE_NAME: usize = 0x102B;
pub const DEVICE_PCI_BUS_INFO_KHR: usize = 0x410F;
pub const QUEUE_DEVICE: usize = 0x1091;
pub const QUEUE_PROPERTIES: usize = 0x1093;
pub const QUEUE_PROPERTIES_ARRAY: usize = 0x1098;
pub const QUEUE_PROFILING_ENABLE: usize = 1 << 1;
pub const QUEUE_ON_DEVICE: usize = 1 << 2;
pub const MIGRATE_MEM_OBJECT_HOST: usize = 1 << 0;
pub const MEM_SIZE: usize = 0x1102;
pub const IMAGE_ELEMENT_SIZE: usize = 0x1111;
pub const KERNEL_FUNCTION_NAME: usize = 0x1190;
const KERNEL_LOCAL_MEM_SIZE: usize = 0x11B2;
pub const EVENT_COMMAND_QUEUE: usize = 0x11D0;
pub const EVENT_COMMAND_EXECUTION_STATUS: usize = 0x11D3;
pub const PROFILING_COMMAND_QUEUED: usize = 0x1280;
pub const PROFILING_COMMAND_START: usize = 0x1282;
pub const PROFILING_COMMAND_END: usize = 0x1283;

/// In the order of [`NAMES`].
#[derive(Clone, Copy)]
pub enum Own {
    DeviceInfo,
    QueueInfo,
    MemoryInfo,
    ImageInfo,
    KernelInfo,
    WorkGroupInfo,
    EventInfo,
    ProfilingInfo,
    SetCallback,
    ReleaseEvent,
}

const NAMES: [&CStr; 10] = [
    c"clGetDeviceInfo",
    c"clGetCommandQueueInfo",
    c"clGetMemObjectInfo",
    c"clGetImageInfo",
    c"clGetKernelInfo",
    c"clGetKernelWorkGroupInfo",
    c"clGetEventInfo",
    c"clGetEventProfilingInfo",
    c"clSetEventCallback",
    c"clReleaseEvent",
];

static FUNCTIONS: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];

/// Says whether the library has all that the wrappers need.
pub fn prepare(scope: *mut c_void) -> bool {
    for (function, name) in FUNCTIONS.iter().zip(NAMES) {
        let Some(address) = loader::symbol(scope, name) else {
            device::notice(format_args!(
                "the program's OpenCL library has no {}, so its calls are not recorded",
                name.to_string_lossy()
            ));
            return false;
        };
        function.store(address, Relaxed);
    }
    device::note_use();
    true
}

// Each method is unsafe as its OpenCL function is: the object must be live, and of its kind.
impl Own {
    /// Returns whether it succeeded.
    #[inline]
    pub unsafe fn call(self, parameters: impl Parameters) -> bool {
        // SAFETY: see above. Wrappers are bound only once `prepare` has succeeded.
        int(unsafe { parameters.pass_to(FUNCTIONS[self as usize].load(Relaxed)) }) == 0
    }

    #[inline]
    pub unsafe fn value<T: Default>(self, object: usize, name: usize) -> Option<T> {
        let mut value = T::default();
        // SAFETY: see above. It writes no more than the size given.
        let is_known =
            unsafe { self.call([object, name, size_of::<T>(), &raw mut value as usize, 0]) };
        is_known.then_some(value)
    }

    pub unsafe fn text(self, object: usize, name: usize) -> Vec<u8> {
        let mut size = 0_usize;
        // SAFETY: as for `value`.
        let mut text = unsafe {
            self.call([object, name, 0, 0, &raw mut size as usize]);
            let mut text = vec![0_u8; size];
            self.call([object, name, size, text.as_mut_ptr() as usize, 0]);
            text
        };
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(size));
        text
    }
}

/// With the arguments that the kernel has now.
pub unsafe fn local_bytes(kernel: usize, device: usize) -> u64 {
    let mut bytes = 0_u64;
    let parameters = [kernel, device, KERNEL_LOCAL_MEM_SIZE, 8, &raw mut bytes as usize, 0];
    // SAFETY: as for `Own::value`.
    unsafe { Own::WorkGroupInfo.call(parameters) };
    bytes
}
