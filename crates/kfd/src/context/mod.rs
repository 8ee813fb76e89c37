//! Where a suspended queue's waves are saved, and what the runtime's trap handler leaves in them.
//!
//! A save area has a [`Header`], then a stack of words that describe the waves, then the waves, of which
//! the first is at the top. The simulator writes what the debugger's library reads, from the same tables.

mod block;
mod generation;
mod stack;

pub use self::block::{Block, Identity, Raised};
pub use self::generation::{Generation, ScratchRing};
pub use self::stack::{Record, Seat, Shape, describe, records};

crate::layouts! {
    /// Offsets count from the area's start. The debugger may keep instructions in its part.
    Header {
        stack: u32, stack_bytes: u32, waves_end: u32, waves_bytes: u32, debugger: u32, debugger_bytes: u32,
    }
}

/// Some bits of a word: the first, and how many.
#[derive(Clone, Copy, Debug)]
struct Field(u32, u32);

impl Field {
    const NONE: Field = Field(0, 0);

    fn mask(self) -> u32 {
        (((1_u64 << self.1) - 1) << self.0) as u32
    }

    fn get(self, word: u32) -> u32 {
        (word & self.mask()) >> self.0
    }

    fn with(self, value: u32) -> u32 {
        value << self.0 & self.mask()
    }

    fn set(self, word: &mut u32, value: u32) {
        *word = *word & !self.mask() | self.with(value);
    }
}
