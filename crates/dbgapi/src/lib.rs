//! Stops, inspects and steps the waves of AMD GPUs. `docs/dbgapi.md` describes the C library over it.
//!
//! Nothing is read from running hardware. The driver suspends a queue, which saves its waves in the process's
//! memory; they are read and changed there, and go on when the queue is resumed.

mod address;
mod architecture;
mod core_file;
mod driver;
mod error;
mod id;
mod instruction;
mod memory;
mod process;
mod registers;

pub use hetscope_kfd::context::Generation;
pub use hetscope_kfd::debug::exception;

pub use self::address::{AddressClass, Scope, Space};
pub use self::architecture::Architecture;
pub use self::driver::{Device, open_driver};
pub use self::error::{Error, Result};
pub use self::id::*;
pub use self::instruction::{Condition, Effect};
pub use self::memory::{Client, Transfer};
pub use self::process::*;
pub use self::registers::{Register, RegisterClass};
