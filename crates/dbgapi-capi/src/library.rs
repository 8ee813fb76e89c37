//! The library as a whole, and the processes that it has attached.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};

use hetscope_dbgapi::{BreakpointId, Error, Process, Result};

use crate::client::{self, Callbacks, Out, given, log, put};

pub type Status = i32;

const VERSION: [u32; 3] = [0, 77, 4];

pub struct Attached {
    pub process: Process,
    pub client: usize,
    /// The one that the client has been asked to insert.
    pub breakpoint: Option<BreakpointId>,
    /// Of each kind of list, the one that the client was last given.
    pub lists: [Vec<u64>; 6],
}

static ATTACHED: Mutex<Vec<Attached>> = Mutex::new(Vec::new());

/// No panic crosses into C.
pub fn guard(name: &str, body: impl FnOnce() -> Result) -> Status {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Corrupt));
    log(client::TRACE, || {
        format!("{name}: {}", result.map_or_else(|it| it.to_string(), |()| "done".into()))
    });
    result.map_or_else(|it| it as Status, |()| 0)
}

/// A callback that asks about a process gets an error, where it would otherwise wait for itself.
pub fn with_all<T>(body: impl FnOnce(&mut Vec<Attached>) -> Result<T>) -> Result<T> {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

    if IS_INSIDE.replace(true) {
        return Err(Error::Failed);
    }
    let result = catch_unwind(AssertUnwindSafe(|| {
        body(&mut ATTACHED.lock().unwrap_or_else(PoisonError::into_inner))
    }));
    IS_INSIDE.set(false);
    result.unwrap_or(Err(Error::Corrupt))
}

/// For the process that has something, or else with `missing`.
pub fn with_owner<T>(
    missing: Error,
    has: impl Fn(&Process) -> bool,
    body: impl FnOnce(&mut Process) -> Result<T>,
) -> Result<T> {
    with_all(|all| body(&mut all.iter_mut().find(|it| has(&it.process)).ok_or(missing)?.process))
}

pub fn with_process<T>(id: u64, body: impl FnOnce(&mut Process) -> Result<T>) -> Result<T> {
    with_owner(Error::NoProcess, |it| it.id.0 == id, body)
}

/// For one process, or with a handle of zero for all.
pub fn with_some<T>(id: u64, body: impl FnOnce(Vec<&mut Attached>) -> Result<T>) -> Result<T> {
    with_all(|all| {
        match Vec::from_iter(all.iter_mut().filter(|it| id == 0 || it.process.id.0 == id)) {
            found if found.is_empty() && id != 0 => Err(Error::NoProcess),
            found => body(found),
        }
    })
}

fn change_breakpoint(
    client: usize,
    old: Option<BreakpointId>,
    new: Option<(BreakpointId, u64)>,
) -> Result {
    let callbacks = client::callbacks()?;
    // SAFETY: they take plain numbers.
    let statuses = unsafe {
        [
            old.map(|it| (callbacks.remove_breakpoint)(client, it.0)),
            new.map(|(it, address)| (callbacks.insert_breakpoint)(client, address, it.0)),
        ]
    };
    if statuses.iter().flatten().any(|&it| it != 0) {
        log(client::WARNING, || {
            "the breakpoint in the runtime's loader could not be changed, so code objects may go unnoticed".into()
        });
    }
    Ok(())
}

/// Outside the lock, since a debugger does much when it sets a breakpoint.
pub fn update_breakpoints() -> Result {
    let changes = with_all(|all| {
        let change = |it: &mut Attached| {
            let new = it.process.loader_breakpoint();
            let old = std::mem::replace(&mut it.breakpoint, new.map(|it| it.0));
            (old != it.breakpoint).then_some((it.client, old, new))
        };
        Ok(Vec::from_iter(all.iter_mut().filter_map(change)))
    })?;
    changes.into_iter().try_for_each(|(client, old, new)| change_breakpoint(client, old, new))
}

pub fn detach(Attached { process, client, breakpoint, .. }: Attached) -> Result {
    drop(process);
    change_breakpoint(client, breakpoint, None)
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_initialize(callbacks: Option<&[usize; 7]>) -> Status {
    guard("amd_dbgapi_initialize", || {
        client::callbacks().err().ok_or(Error::AlreadyInitialised)?;
        let callbacks = given(callbacks.filter(|it| !it.contains(&0)))?;
        // SAFETY: they are the header's seven functions, and none is null.
        client::set_callbacks(Some(unsafe { *std::ptr::from_ref(callbacks).cast::<Callbacks>() }));
        Ok(())
    })
}

crate::exports! {
    fn amd_dbgapi_finalize() {
        with_all(|all| Ok(std::mem::take(all)))?.into_iter().try_for_each(detach)?;
        client::set_callbacks(None);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_version(major: Out<u32>, minor: Out<u32>, patch: Out<u32>) {
    [major, minor, patch].into_iter().zip(VERSION).for_each(|(out, number)| _ = put(out, number));
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_build_name() -> *const c_char {
    concat!("hetscope ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_status_string(status: Status, text: Out<*const c_char>) -> Status {
    let found = if status == 0 {
        Some(c"the call succeeded")
    } else {
        Error::of_status(status).map(Error::text)
    };
    guard("amd_dbgapi_get_status_string", || put(text, given(found).map(CStr::as_ptr)?))
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_set_log_level(level: u32) {
    client::LOG_LEVEL.store(level, Ordering::Relaxed);
}
