//! CUPTI's functions and structures. The tests hold them against NVIDIA's headers.
//!
//! Each record has grown only at its end, so one layout serves CUDA 12 and 13.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;

use hetscope_trace::definition::ClockPoint;

use crate::call::Parameters;
use crate::{clock, loader};

pub const MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: u32 = 39;
pub const DOMAIN_DRIVER_API: u32 = 1;
pub const DOMAIN_RUNTIME_API: u32 = 2;
pub const API_ENTER: u32 = 0;
pub const KIND_MEMCPY: u32 = 1;
pub const KIND_MEMSET: u32 = 2;
pub const KIND_CONCURRENT_KERNEL: u32 = 10;
pub const KIND_MEMCPY2: u32 = 22;
const KINDS: [u32; 4] = [KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMSET, KIND_MEMCPY2];

/// `CUpti_CallbackData`
#[repr(C)]
pub struct CallbackData {
    pub site: u32,
    pub function_name: *const c_char,
    _parameters: usize,
    pub result: *const u32,
    _symbol_name_and_context: [usize; 2],
    _context_id: u32,
    _own_data: usize,
    pub correlation: u32,
}

/// The start of `CUpti_ActivityKernel9` and its successors.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kernel {
    _kind: u32,
    _configurations: [u8; 2],
    pub registers: u16,
    _cache: [u32; 2],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Static and dynamic.
    pub shared_bytes: [u32; 2],
    _local_bytes: [u32; 2],
    pub correlation: u32,
    _grid_id: u64,
    pub name: *const c_char,
}

/// The start of the records of copies and memsets.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transfer {
    _kind: u32,
    /// Of a copy: a `CUpti_ActivityMemcpyKind`.
    pub direction: u8,
    _flags: [u8; 3],
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    pub correlation: u32,
}

/// The start of `CUpti_ActivityMemcpyPtoP4`, in which `common.correlation` is something else.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PeerCopy {
    pub common: Transfer,
    _ends: [u32; 3],
    pub correlation: u32,
}

pub type LendBuffer = unsafe extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type TakeBuffer = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);

#[derive(Clone, Copy)]
struct Function(&'static CStr, usize);

pub struct Failure {
    function: &'static CStr,
    pub status: u32,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (function, status) = (self.function.to_string_lossy(), self.status);
        write!(out, "{function} failed with error {status}; CUPTI may be too old for the GPU, ")?;
        write!(out, "or too new for the driver, and HETSCOPE_CUPTI can name another")
    }
}

impl Function {
    fn call(self, parameters: impl Parameters) -> Result<(), Failure> {
        // SAFETY: each use in this file gives the parameters that the header declares.
        match unsafe { parameters.pass_to(self.1) } as u32 {
            0 => Ok(()),
            status => Err(Failure { function: self.0, status }),
        }
    }
}

macro_rules! functions {
    ($($field:ident = $name:literal,)*) => {
        pub struct Cupti {
            $($field: Function,)*
        }

        impl Cupti {
            pub fn of(library: *mut c_void) -> Result<Cupti, String> {
                let find = |name: &'static CStr| match loader::symbol(library, name) {
                    Some(address) => Ok(Function(name, address)),
                    None => Err(format!("CUPTI's library has no {}", name.to_string_lossy())),
                };
                Ok(Cupti { $($field: find($name)?,)* })
            }
        }
    };
}

functions! {
    subscribe = c"cuptiSubscribe",
    unsubscribe = c"cuptiUnsubscribe",
    enable_domain = c"cuptiEnableDomain",
    register = c"cuptiActivityRegisterCallbacks",
    enable = c"cuptiActivityEnable",
    disable = c"cuptiActivityDisable",
    flush = c"cuptiActivityFlushAll",
    next_record = c"cuptiActivityGetNextRecord",
    dropped = c"cuptiActivityGetNumDroppedRecords",
    timestamp = c"cuptiGetTimestamp",
}

impl Cupti {
    pub fn subscribe(&self, callback: unsafe extern "C" fn()) -> Result<usize, Failure> {
        let mut subscriber = 0_usize;
        self.subscribe.call([&raw mut subscriber as usize, callback as usize, 0])?;
        Ok(subscriber)
    }

    pub fn enable(
        &self,
        subscriber: usize,
        lend: LendBuffer,
        take: TakeBuffer,
    ) -> Result<(), Failure> {
        self.register.call([lend as usize, take as usize])?;
        KINDS.into_iter().try_for_each(|kind| self.enable.call([kind as usize]))?;
        let mut domains = [DOMAIN_DRIVER_API, DOMAIN_RUNTIME_API].into_iter();
        domains.try_for_each(|domain| self.enable_domain.call([1, subscriber, domain as usize]))
    }

    /// Takes all buffers back, and leaves CUPTI free for another client.
    pub fn leave(&self, subscriber: usize) {
        KINDS.into_iter().for_each(|kind| _ = self.disable.call([kind as usize]));
        self.flush(true);
        let _ = self.unsubscribe.call([subscriber]);
    }

    /// Unless it is forced, it leaves the buffers in which some work has not ended.
    pub fn flush(&self, is_forced: bool) {
        let _ = self.flush.call([usize::from(is_forced)]);
    }

    /// # Safety
    /// CUPTI has handed the buffer back with so many valid bytes, and it outlives the iterator.
    pub unsafe fn records(&self, buffer: *mut u8, bytes: usize) -> impl Iterator<Item = usize> {
        let mut record = 0_usize;
        std::iter::from_fn(move || {
            self.next_record.call([buffer as usize, bytes, &raw mut record as usize]).ok()?;
            Some(record)
        })
    }

    /// Since it was last asked.
    pub fn dropped(&self) -> u64 {
        let mut count = 0_u64;
        let _ = self.dropped.call([0, 0, &raw mut count as usize]);
        count
    }

    /// The ticks, and the time by which CUPTI stamps its records.
    pub fn now(&self) -> Option<ClockPoint> {
        let (ticks, ns) = clock::together(clock::ticks, || {
            let mut ns = 0_u64;
            self.timestamp.call([&raw mut ns as usize]).map_or(0, |()| ns)
        });
        (ns != 0).then_some(ClockPoint { ticks, ns })
    }
}
