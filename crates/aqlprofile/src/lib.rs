//! Builds the commands that start, stop and read an AMD GPU's counters and thread traces.
//!
//! It touches no GPU and no memory of one: it is given addresses, and gives words.
//! `docs/aqlprofile.md` describes it.

#![forbid(unsafe_code)]

mod command;
mod counters;
mod error;
mod gpu;
mod script;
pub mod streaming;
mod table;
pub mod trace;

pub use self::command::{Command, Place};
pub use self::counters::{Accumulate, Counters, Event, Sample};
pub use self::error::Error;
pub use self::gpu::{Axis, Gpu, Topology};
pub use self::table::{Block, Family};

/// What the simulator leaves in each half of a counter that it cannot count.
pub const NOT_SIMULATED: u64 = u64::MAX;
