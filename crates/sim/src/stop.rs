//! Why a wave does not go on.

use std::sync::Arc;

use serde::Serialize;

use crate::Allocation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Global,
    Lds,
    /// A lane's own part of the scratch.
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    Read,
    Write,
    Atomic,
}

/// An access to where the kernel has no business.
#[derive(Clone, Debug, PartialEq)]
pub struct Stray {
    pub space: Space,
    pub intent: Intent,
    pub address: u64,
    pub bytes: u32,
    /// The size of the LDS or of the private memory.
    pub limit: u32,
    /// Of global memory, the allocation that it is in or nearest to.
    pub near: Option<Arc<Allocation>>,
    /// The memory is there, but for reading only.
    pub is_protected: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// `s_trap`, with its number.
    Trap(u8),
    /// After a single step, or an access that is watched. Its `pc` is past that instruction.
    Debugger,
    Fault {
        lane: usize,
        stray: Stray,
    },
    /// An atomic operation's address is no multiple of its size.
    Misaligned {
        lane: usize,
        address: u64,
    },
    /// There is no memory at the `pc`.
    NoCode,
    /// These bits are no instruction.
    Illegal(u32),
    /// The instruction's text, and the circumstance, unless it is never simulated.
    Unsupported {
        text: String,
        when: Option<&'static str>,
    },
    /// The instruction names a vector register that the kernel's descriptor does not ask for.
    NoRegister {
        text: String,
    },
}

/// What an instruction asks of the scheduler.
pub enum Pause {
    Barrier,
    End,
    /// It waits for another wave or for the host.
    Sleep,
    /// Other groups could tell when it runs. It has done nothing, and runs again in its group's turn.
    Turn,
    /// Becomes [`Cause::Unsupported`].
    Refuse(&'static str),
    Stop(Box<Cause>),
}

impl From<Cause> for Pause {
    #[cold]
    fn from(cause: Cause) -> Pause {
        Pause::Stop(Box::new(cause))
    }
}
