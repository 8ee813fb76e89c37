//! The client's callbacks, and answers in its memory.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock};

use hetscope_dbgapi::{Client, Error, Result, Transfer};
use zerocopy::{Immutable, IntoBytes};

use crate::library::Status;

pub const WARNING: u32 = 2;
pub const TRACE: u32 = 4;

pub static LOG_LEVEL: AtomicU32 = AtomicU32::new(0);
static CALLBACKS: RwLock<Option<Callbacks>> = RwLock::new(None);

/// A client's process is a pointer that is only handed back.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callbacks {
    allocate: unsafe extern "C" fn(usize) -> *mut u8,
    pub free: unsafe extern "C" fn(*mut c_void),
    pub ask: unsafe extern "C" fn(usize, u32, usize, *mut c_void) -> Status,
    pub insert_breakpoint: unsafe extern "C" fn(usize, u64, u64) -> Status,
    pub remove_breakpoint: unsafe extern "C" fn(usize, u64) -> Status,
    transfer: unsafe extern "C" fn(usize, u64, &mut usize, *mut u8, *const u8) -> Status,
    log: unsafe extern "C" fn(u32, *const c_char),
}

pub fn callbacks() -> Result<Callbacks> {
    CALLBACKS.read().unwrap_or_else(PoisonError::into_inner).ok_or(Error::NotInitialised)
}

pub fn set_callbacks(callbacks: Option<Callbacks>) {
    *CALLBACKS.write().unwrap_or_else(PoisonError::into_inner) = callbacks;
}

pub fn log(level: u32, text: impl FnOnce() -> String) {
    if level <= LOG_LEVEL.load(Ordering::Relaxed)
        && let (Ok(callbacks), Ok(text)) = (callbacks(), CString::new(text()))
    {
        // SAFETY: it is a string.
        unsafe { (callbacks.log)(level, text.as_ptr()) };
    }
}

pub struct ClientProcess(pub usize);

impl Client for ClientProcess {
    fn transfer(&self, address: u64, transfer: Transfer) -> Result<usize> {
        let mut size = transfer.size();
        let (into, from) = match transfer {
            Transfer::Read(bytes) => (bytes.as_mut_ptr(), ptr::null()),
            Transfer::Write(bytes) => (ptr::null_mut(), bytes.as_ptr()),
        };
        // SAFETY: one of them has so many bytes.
        match unsafe { (callbacks()?.transfer)(self.0, address, &mut size, into, from) } {
            0 => Ok(size),
            status => Err(Error::of_status(status)
                .filter(|&it| it == Error::Exited)
                .unwrap_or(Error::Memory)),
        }
    }

    fn warn(&self, text: &str) {
        log(WARNING, || text.into());
    }
}

/// A pointer to a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn given<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(Error::Argument)
}

pub fn put<T>(out: Out<T>, value: T) -> Result {
    given(out).map(|it| _ = it.write(value))
}

/// One of an enumeration of two.
pub fn flag(value: u32) -> Result<bool> {
    given((value < 2).then_some(value == 1))
}

/// The address of a copy that is the client's to free.
pub fn copy<T: Immutable + IntoBytes + ?Sized>(value: &T) -> Result<usize> {
    let bytes = value.as_bytes();
    // SAFETY: what is not null has room for so many.
    unsafe {
        let copy = (callbacks()?.allocate)(bytes.len());
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        (bytes.is_empty() || !copy.is_null())
            .then(|| copy.expose_provenance())
            .ok_or(Error::Callback)
    }
}

pub fn copy_text(text: &str) -> Result<usize> {
    copy(&[text.as_bytes(), &[0]].concat()[..])
}

pub fn put_list(
    count: Out<usize>,
    list: Out<usize>,
    handles: impl IntoIterator<Item = u64>,
) -> Result {
    let (count, list, handles) = (given(count)?, given(list)?, Vec::from_iter(handles));
    list.write(copy(&handles[..])?);
    count.write(handles.len());
    Ok(())
}

/// The last two arguments of a query.
pub struct Answer {
    size: usize,
    value: *mut u8,
}

impl Answer {
    /// # Safety
    /// `value` is null, or has room for `size` bytes.
    pub unsafe fn new(size: usize, value: *mut u8) -> Answer {
        Answer { size, value }
    }

    /// `make` is called only if there is a place for its result, so what it allocates is not lost.
    pub fn with<T: Immutable + IntoBytes>(self, make: impl FnOnce() -> Result<T>) -> Result {
        match self.size {
            _ if self.value.is_null() => Err(Error::Argument),
            size if size == size_of::<T>() => {
                // SAFETY: there is room for it.
                make().map(|it| unsafe { self.value.cast::<T>().write_unaligned(it) })
            }
            _ => Err(Error::Incompatible),
        }
    }

    pub fn is<T: Immutable + IntoBytes>(self, value: T) -> Result {
        self.with(|| Ok(value))
    }

    /// As the interface has sizes and counts.
    pub fn wide(self, value: impl Into<u64>) -> Result {
        self.is(value.into())
    }

    pub fn text(self, text: &str) -> Result {
        self.with(|| copy_text(text))
    }
}

/// Exports functions that answer a query about a handle. The numbers of the queries are the header's.
macro_rules! queries {
    ($(fn $name:ident($handle:ident, $query:ident, $answer:ident) $body:block)*) => {$crate::exports! {$(
        fn $name($handle: u64, $query: u32, size: usize, value: *mut u8) {
            // SAFETY: as the header demands.
            let $answer = unsafe { $crate::client::Answer::new(size, value) };
            $body
        }
    )*}};
}
pub(crate) use queries;
