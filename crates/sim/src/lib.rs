//! Runs the waves of AMD GPUs on the CPU. `docs/simulator.md` describes what is modelled.
//!
//! A [`Dispatch`] takes what the hardware takes: a packet, a kernel's descriptor and code, all in a
//! [`Memory`]. It goes on a round at a time, and between rounds its waves are plain data.

mod arch;
mod check;
mod code;
mod context;
mod coverage;
mod debugging;
mod dispatch;
mod group;
mod kernel;
mod memory;
mod ops;
mod profile;
mod stop;
mod wave;

pub use self::check::{Barrier, Finding, Problem, Witness};
pub use self::coverage::{Opcode, opcodes};
pub use self::debugging::{Debugging, Watch};
pub use self::dispatch::{Dispatch, Launch, Options, Packet, Progress, Scratch, queue_header};
pub use self::group::Group;
pub use self::kernel::{Kernel, StartError, is_simulated};
pub use self::memory::{Allocation, Life, Memory, Region, Usage};
pub use self::profile::{Counted, Counts};
pub use self::stop::{Cause, Intent, Space, Stray};
pub use self::wave::{EXEC, FLAT_SCRATCH, M0, Row, STEPS, State, TRAP_TEMPORARIES, VCC, Wave};
