//! From errors and panics to HSA's status codes.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hetscope_aqlprofile::Error;

pub type Status = u32;
pub const SUCCESS: Status = 0;
/// A callback's way to end an iteration early.
pub const BREAK: Status = 1;
const ERROR: Status = 0x1000;
const INVALID_ARGUMENT: Status = 0x1001;
const INVALID_AGENT: Status = 0x1004;
const OUT_OF_RESOURCES: Status = 0x1008;
const NOT_INITIALIZED: Status = 0x100b;
const EXCEPTION: Status = 0x1016;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Packets(#[from] Error),
    #[error("`{0}` is null; pass a valid pointer")]
    Null(&'static str),
    #[error("{1} is not a valid {0}; see aqlprofile.h")]
    Invalid(&'static str, u64),
    #[error("the handle is deleted, or is for another kind of packet")]
    Handle,
    #[error("the stream does not exist, or has not been started")]
    NoStream,
    #[error("the stream is running already; stop it first")]
    Running,
    #[error("the agent is not registered; pass what aqlprofile_register_agent gave")]
    Agent,
    #[error("this GPU has no block named {0}")]
    BlockName(String),
    #[error("the process has no {0}; load and initialise the HSA runtime first")]
    NoRuntime(String),
    #[error("the HSA runtime cannot describe the agent; pass a GPU, after hsa_init")]
    Undescribed,
    #[error("{0} failed with status {1:#x}")]
    Passed(&'static str, Status),
    #[error("the {0} buffer is too small; it needs {1} bytes")]
    Small(&'static str, usize),
    #[error("there is room for too few {0}; it takes {1}")]
    NoRoom(&'static str, usize),
    #[error("the command buffer holds no such commands; call hsa_ven_amd_aqlprofile_start first")]
    NotStarted,
    #[error("the thread trace filled its buffer and is cut short; give it a larger one")]
    Full,
    #[error("the GPU could not write the thread trace; make its buffer accessible to the GPU")]
    Fault,
    #[error("AMD does not support streaming on {0}; AQLPROFILE_SPM_OVERRIDE_AGENT_CHECK=1 tries")]
    Unsupported(&'static str),
    #[error("{0}")]
    Other(&'static str),
}

impl Failure {
    /// As AMD's library has them, where it fails too.
    fn status(&self) -> Status {
        use Failure::*;
        match self {
            Packets(
                Error::NoAccumulation(_)
                | Error::TooManyTraceCounters
                | Error::SeveralEngines
                | Error::NotSwapped(_)
                | Error::Interval(_)
                | Error::BadStream,
            )
            | Null(_)
            | Invalid(..)
            | Handle
            | Small(..) => INVALID_ARGUMENT,
            NoStream => NOT_INITIALIZED,
            Passed(_, status) => *status,
            NoRoom(..) | Full => OUT_OF_RESOURCES,
            Fault => EXCEPTION,
            Unsupported(_) => INVALID_AGENT,
            _ => ERROR,
        }
    }
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Valid until this thread's next failure.
pub fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn guard(body: impl FnOnce() -> Result) -> Status {
    let panicked = Failure::Other("hetscope's aqlprofile has a bug; please report it");
    let Err(failure) = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(panicked)) else {
        return SUCCESS;
    };
    let text = CString::new(failure.to_string()).unwrap_or_default();
    let _ = LAST_ERROR.try_with(|last| last.replace(text));
    failure.status()
}

pub fn passed(what: &'static str, status: Status) -> Result {
    if status == SUCCESS { Ok(()) } else { Err(Failure::Passed(what, status)) }
}

/// Calls back for each item, until told to stop.
pub fn each<T>(items: impl IntoIterator<Item = T>, call: impl FnMut(T) -> Status) -> Result {
    match items.into_iter().map(call).find(|&status| status != SUCCESS) {
        None | Some(BREAK) => Ok(()),
        Some(status) => passed("the callback", status),
    }
}

pub fn given<T>(name: &'static str, argument: Option<T>) -> Result<T> {
    argument.ok_or(Failure::Null(name))
}

/// # Safety
/// Unless it is null, `first` points to `count` items that stay for `'a`.
pub unsafe fn list<'a, T>(name: &'static str, first: *const T, count: usize) -> Result<&'a [T]> {
    match (count, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Failure::Null(name)),
        // SAFETY: as the caller promises.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}
