//! Stands in for AMD's kernel driver and for a GPU's command processor, so that the real runtime runs
//! programs on the simulator. `docs/simulator.md` describes it.
//!
//! A thread answers each of the program's connections, and for each process one more works its queues.

mod aql;
mod copies;
mod debug;
mod events;
mod findings;
mod ioctls;
mod loaded;
mod memory;
mod process;
mod profiling;
mod server;
mod topology;

pub use self::findings::{Notice, Outcome};
pub use self::server::{Debuggable, Driver, DriverError, Settings};
pub use self::topology::{USUAL_UNITS, seats};

/// The GPU's clock is the host's, in nanoseconds.
fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Why a queue cannot go on.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("a queue reaches {0:#x}, where the GPU has no memory")]
    Memory(u64),
    #[error("a queue has {0}, which is not simulated")]
    Unsupported(String),
    #[error("a kernel cannot start ({0})")]
    Start(#[from] hetscope_sim::StartError),
    /// Its error has been told.
    #[error("the kernel cannot go on")]
    Kernel,
    #[error("its debugger has given up on waves that are stopped")]
    Abandoned,
    #[error("the simulator has crashed, which is a bug of hetscope's")]
    Crash,
}

/// What came of giving a queue a turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Idle,
    /// Waves wait for the host.
    Waiting,
    Worked,
}
