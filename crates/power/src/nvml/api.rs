//! Safe calls into NVML. The signatures and constants are those of `nvml.h`.

use std::error::Error as _;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use libloading::Library;

use super::LIBRARY;

/// Far more than a machine holds: a broken library's count must not keep us busy.
const MAX_GPUS: u32 = 256;
const TEMPERATURE_OF_DIE: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(u32);

impl Status {
    const SUCCESS: Status = Status(0);
    const NOT_SUPPORTED: Status = Status(3);
    pub const NO_PERMISSION: Status = Status(4);
    pub const NO_DRIVER: Status = Status(9);
    pub const NO_LIBRARY: Status = Status(12);
    const GPU_IS_LOST: Status = Status(15);
    const VERSION_MISMATCH: Status = Status(18);

    fn check(self, function: &'static str) -> Result<(), Error> {
        if self == Status::SUCCESS { Ok(()) } else { Err(Error::Call(function, self)) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Status::NOT_SUPPORTED => "not supported",
            Status::NO_PERMISSION => "permission denied",
            Status::NO_DRIVER => "the driver is not loaded",
            Status::NO_LIBRARY => "the driver's library is missing",
            Status::GPU_IS_LOST => "the GPU does not answer",
            Status::VERSION_MISMATCH => "the library and the loaded driver differ in version",
            Status(code) => return write!(f, "error {code}"),
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Load(String),
    #[error("{LIBRARY} has no {0}")]
    Missing(&'static str),
    #[error("{0}: {1}")]
    Call(&'static str, Status),
}

/// `nvmlDevice_t`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Handle(*mut c_void);

// SAFETY: only NVML looks behind a handle, and NVML is thread-safe.
unsafe impl Send for Handle {}

#[derive(Clone, Copy)]
pub enum Clock {
    Sm = 1,
    Memory = 2,
}

/// `nvmlUtilization_t`, in percent.
#[derive(Default)]
#[repr(C)]
pub struct Load {
    pub gpu: u32,
    pub memory: u32,
}

/// `nvmlPciInfo_t`.
#[derive(Default)]
#[repr(C)]
struct PciInfo {
    _old_text: [u8; 16],
    domain: u32,
    bus: u32,
    device: u32,
    _ids: [u32; 2],
    _text: [u8; 32],
}

/// A started NVML, which is shut down when its last GPU is dropped.
pub struct Nvml(&'static Library);

/// Calls a function by name, with arguments of the types given. Those must be as in `nvml.h`.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        // SAFETY: the use of this macro states the signature, and references outlive the call.
        match unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> Status>($name) } {
            // SAFETY: as above.
            Ok(function) => unsafe { function($($argument),*) }.check($name),
            Err(_) => Err(Error::Missing($name)),
        }
    };
}

impl Nvml {
    pub fn start() -> Result<Arc<Nvml>, Error> {
        // SAFETY: the driver's library is made to be loaded at run time.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|error| Error::Load(error.source().unwrap_or(&error).to_string()))?;
        // Never unloaded: a thread of its own might still be running its code.
        let library = Box::leak(Box::new(library));
        call!(library, "nvmlInit_v2")?;
        Ok(Arc::new(Nvml(library)))
    }

    /// In NVML's order, which is that of `nvidia-smi`.
    pub fn gpus(self: &Arc<Nvml>) -> Result<Vec<Result<Gpu, Error>>, Error> {
        let mut count = 0;
        call!(self.0, "nvmlDeviceGetCount_v2", &mut count => &mut u32)?;
        let gpu = |index| {
            let mut handle = Handle::default();
            call!(self.0, "nvmlDeviceGetHandleByIndex_v2", index => u32, &mut handle => &mut Handle)?;
            Ok(Gpu { nvml: Arc::clone(self), handle })
        };
        Ok((0..count.min(MAX_GPUS)).map(gpu).collect())
    }
}

impl Drop for Nvml {
    fn drop(&mut self) {
        let _ = call!(self.0, "nvmlShutdown");
    }
}

#[derive(Clone)]
pub struct Gpu {
    nvml: Arc<Nvml>,
    handle: Handle,
}

/// Calls a function that takes a GPU, perhaps a selector, and a place for the result.
macro_rules! query {
    ($gpu:expr, $name:literal $(, $selector:expr)? => $type:ty) => {{
        let mut result = <$type>::default();
        let (library, handle) = ($gpu.nvml.0, $gpu.handle);
        call!(library, $name, handle => Handle $(, $selector => u32)?, &mut result => &mut $type)
            .map(|()| result)
    }};
}

impl Gpu {
    /// As Linux writes it. NVML's own text has a longer domain, in upper case.
    pub fn address(&self) -> Result<String, Error> {
        let PciInfo { domain, bus, device, .. } =
            query!(self, "nvmlDeviceGetPciInfo_v3" => PciInfo)?;
        Ok(format!("{domain:04x}:{bus:02x}:{device:02x}.0"))
    }

    /// Since the driver was loaded. Volta and later have it.
    pub fn millijoules(&self) -> Result<u64, Error> {
        query!(self, "nvmlDeviceGetTotalEnergyConsumption" => u64)
    }

    pub fn milliwatts(&self) -> Result<u32, Error> {
        query!(self, "nvmlDeviceGetPowerUsage" => u32)
    }

    pub fn temperature(&self) -> Result<u32, Error> {
        query!(self, "nvmlDeviceGetTemperature", TEMPERATURE_OF_DIE => u32)
    }

    pub fn clock(&self, clock: Clock) -> Result<u32, Error> {
        query!(self, "nvmlDeviceGetClockInfo", clock as u32 => u32)
    }

    pub fn load(&self) -> Result<Load, Error> {
        query!(self, "nvmlDeviceGetUtilizationRates" => Load)
    }
}
