//! Runs one kernel on the simulator, as a launch file describes it. `docs/simulator.md` has the format.

mod arguments;
mod error;
mod file;
mod image;
mod keys;
mod number;
mod prepared;
mod queued;
mod signature;

pub use self::error::LaunchError;
pub use self::file::LaunchFile;
pub use self::prepared::Prepared;
