//! The kernel driver's operations for one process.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use hetscope_kfd::debug::{self, *};
use hetscope_kfd::ioctl::{self, Version};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Error, Result};

/// What takes the driver's ioctls.
pub trait Device: Send + Sync {
    /// The arguments may have addresses of this process, at which there are inputs or room for answers.
    ///
    /// # Safety
    /// They are as the driver expects them for that number.
    unsafe fn call(&self, number: u32, arguments: &mut [u8]) -> io::Result<u32>;
}

struct Kfd(File);

impl Device for Kfd {
    unsafe fn call(&self, number: u32, arguments: &mut [u8]) -> io::Result<u32> {
        let direction = if number == ioctl::GET_VERSION { 2 } else { 3 };
        let request =
            direction << 30 | (arguments.len() as u32) << 16 | u32::from(ioctl::TYPE) << 8 | number;
        loop {
            // SAFETY: as the caller promises.
            let result =
                unsafe { libc::ioctl(self.0.as_raw_fd(), request.into(), arguments.as_mut_ptr()) };
            match u32::try_from(result).map_err(|_| io::Error::last_os_error()) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

pub fn open_driver() -> io::Result<Arc<dyn Device>> {
    Ok(Arc::new(Kfd(File::options().read(true).write(true).open("/dev/kfd")?)))
}

pub(crate) struct Driver {
    pub device: Arc<dyn Device>,
    pub pid: i32,
}

fn address<T: ?Sized>(value: &mut T) -> u64 {
    std::ptr::from_mut(value).expose_provenance() as u64
}

fn error(cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(libc::ESRCH) => Error::Exited,
        Some(libc::EALREADY | libc::EPERM) => Error::Restricted,
        Some(libc::EACCES) => Error::NotSupported,
        Some(libc::EAGAIN | libc::ENODATA) => Error::NotAvailable,
        _ => Error::Failed,
    }
}

impl Driver {
    fn try_call<T: FromBytes + Immutable + IntoBytes>(
        &self,
        operation: u32,
        arguments: &mut T,
    ) -> io::Result<u32> {
        let mut bytes = [0; CALL_BYTES];
        let (head, rest) = bytes.split_at_mut(size_of::<Call>());
        head.copy_from_slice(Call { pid: self.pid as u32, operation }.as_bytes());
        rest[..size_of::<T>()].copy_from_slice(arguments.as_bytes());
        // SAFETY: each function below gives its operation's own structure, with addresses that are good for the call.
        let result = unsafe { self.device.call(ioctl::DEBUG, &mut bytes) }?;
        arguments.as_mut_bytes().copy_from_slice(&bytes[size_of::<Call>()..][..size_of::<T>()]);
        Ok(result)
    }

    fn call<T: FromBytes + Immutable + IntoBytes>(
        &self,
        operation: u32,
        mut arguments: T,
    ) -> Result<T> {
        self.try_call(operation, &mut arguments).map(|_| arguments).map_err(error)
    }

    pub fn version(&self) -> Result<Version> {
        let mut version = Version::new_zeroed();
        // SAFETY: it has no addresses.
        unsafe { self.device.call(ioctl::GET_VERSION, version.as_mut_bytes()) }
            .map(|_| version)
            .map_err(error)
    }

    pub fn enable(&self, notifier: BorrowedFd) -> Result<Runtime> {
        let (mut runtime, notifier) = (Runtime::new_zeroed(), notifier.as_raw_fd() as u32);
        let runtime_bytes = size_of::<Runtime>() as u32;
        self.call(
            ENABLE,
            Enable {
                exceptions: exception::RUNTIME,
                runtime: address(&mut runtime),
                runtime_bytes,
                notifier,
            },
        )?;
        Ok(runtime)
    }

    pub fn disable(&self) -> Result {
        self.call(DISABLE, ())
    }

    pub fn subscribe(&self, exceptions: u64) -> Result {
        self.call(SUBSCRIBE, exceptions).map(drop)
    }

    pub fn tell_runtime(&self, exceptions: u64, gpu: u32, queue: u32) -> Result {
        self.call(TELL_RUNTIME, Exceptions { exceptions, gpu, queue }).map(drop)
    }

    pub fn trap_watches(&self, is_on: bool) -> Result {
        self.call(
            OVERRIDE_TRAPS,
            Override { mode: 0, enabled: WATCH_TRAP * u32::from(is_on), asked: WATCH_TRAP, pad: 0 },
        )
        .map(drop)
    }

    pub fn halt_new_waves(&self, halts: bool) -> Result {
        self.call(SET_LAUNCH_MODE, if halts { LAUNCH_HALTED } else { LAUNCH_NORMALLY }).map(drop)
    }

    pub fn set_flags(&self, flags: u32) -> Result {
        self.call(SET_FLAGS, flags).map(drop)
    }

    /// Returns the flags of its id, here and below.
    pub fn suspend(&self, mut queue: u32) -> Result<u32> {
        self.call(
            SUSPEND,
            Suspend { cleared: exception::OF_WAVES, ids: address(&mut queue), count: 1, grace: 0 },
        )?;
        Ok(queue & (QUEUE_FAILED | QUEUE_IS_GONE))
    }

    pub fn resume(&self, mut queue: u32) -> Result<u32> {
        self.call(RESUME, Resume { ids: address(&mut queue), count: 1, pad: 0 })?;
        Ok(queue & (QUEUE_FAILED | QUEUE_IS_GONE))
    }

    /// Returns its number.
    pub fn set_watch(&self, mut watch: Watch) -> Result<u32> {
        match self.try_call(SET_WATCH, &mut watch) {
            Err(cause) if cause.raw_os_error() == Some(libc::ENOMEM) => {
                Err(Error::NoWatchpointLeft)
            }
            result => result.map(|_| watch.id).map_err(error),
        }
    }

    pub fn clear_watch(&self, gpu: u32, id: u32) -> Result {
        self.call(CLEAR_WATCH, ClearWatch { gpu, id }).map(drop)
    }

    /// The waves' exceptions are cleared, and the others stay until they are explained.
    pub fn next_event(&self) -> Result<Option<Exceptions>> {
        match self
            .call(NEXT_EVENT, Exceptions { exceptions: exception::OF_WAVES, gpu: 0, queue: 0 })
        {
            Err(Error::NotAvailable) => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn explain<T: FromBytes + IntoBytes>(&self, exception: u64, source: u32) -> Result<T> {
        let (mut answer, code) = (T::new_zeroed(), exception::code(exception));
        self.call(
            EXPLAIN,
            Explain {
                answer: address(&mut answer),
                bytes: size_of::<T>() as u32,
                source,
                code,
                clears: 1,
            },
        )?;
        Ok(answer)
    }

    fn list<T: FromBytes + Clone>(
        &self,
        operation: u32,
        cleared: u64,
        room: u32,
    ) -> Result<Vec<T>> {
        let mut entries = vec![T::new_zeroed(); room as usize];
        let asked = Snapshot {
            cleared,
            entries: address(&mut entries[..]),
            count: room,
            entry_bytes: size_of::<T>() as u32,
        };
        entries.truncate(self.call(operation, asked)?.count as usize);
        Ok(entries)
    }

    pub fn devices(&self) -> Result<Vec<debug::Device>> {
        // The driver has room for no more.
        self.list(LIST_DEVICES, 0, 64)
    }

    /// A queue is marked as new only once, so none may be left out for lack of room.
    pub fn queues(&self) -> Result<Vec<Queue>> {
        self.list(LIST_QUEUES, exception::NEW_QUEUE, 1024)
    }
}
