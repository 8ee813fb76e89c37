//! The generations whose waves are saved differently.

use super::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Vega,
    Cdna1,
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna4,
}

use Generation::*;

/// How a queue's scratch memory is divided, on one die.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScratchRing {
    pub slots_per_engine: u32,
    pub slot_bytes: u32,
}

impl Generation {
    /// By a target's name, such as `gfx90a` or `gfx11-generic`.
    pub fn of(target: &str) -> Option<Generation> {
        const STARTS: [(&str, Generation); 12] = [
            ("gfx908", Cdna1),
            ("gfx90a", Cdna2),
            ("gfx94", Cdna3),
            ("gfx9-4", Cdna3),
            ("gfx95", Cdna4),
            ("gfx9", Vega),
            ("gfx101", Rdna1),
            ("gfx10-1", Rdna1),
            ("gfx10", Rdna2),
            ("gfx11", Rdna3),
            ("gfx120", Rdna4),
            ("gfx12-", Rdna4),
        ];
        STARTS.iter().find(|it| target.starts_with(it.0)).map(|it| it.1)
    }

    pub fn is_rdna(self) -> bool {
        self >= Rdna1
    }

    /// Whether a stopped wave waits at another instruction than its own, with this version of the trap handler.
    /// The hardware loses a wave that is halted just before its end, or before it frees its registers.
    pub fn parks(self, handler: u32) -> bool {
        matches!(self, Vega | Cdna1 | Cdna2 | Rdna1 | Rdna4) || (self == Rdna3 && handler > 8)
    }

    /// Whether the hardware gives a wave the address of its scratch, and a function's stack pointer counts a lane's bytes.
    pub fn has_flat_scratch(self) -> bool {
        matches!(self, Cdna3 | Cdna4 | Rdna3 | Rdna4)
    }

    /// How many scalar registers have a number.
    pub fn scalars(self) -> u32 {
        if self.is_rdna() { 106 } else { 102 }
    }

    /// From the queue's `compute_tmpring_size`.
    pub fn scratch_ring(self, register: u32, engines: u32) -> ScratchRing {
        let slots = Field(0, 12).get(register);
        let (slots_per_engine, slot_bytes) = match self {
            Rdna4 => (slots, Field(12, 18).get(register) * 256),
            Rdna3 => (slots, Field(12, 15).get(register) * 256),
            _ => (slots / engines.max(1), Field(12, 13).get(register) * 1024),
        };
        ScratchRing { slots_per_engine, slot_bytes }
    }

    /// The other way round.
    pub fn scratch_register(self, ring: ScratchRing, engines: u32) -> u32 {
        match self {
            Rdna3 | Rdna4 => ring.slots_per_engine | (ring.slot_bytes / 256) << 12,
            _ => (ring.slots_per_engine * engines) | (ring.slot_bytes / 1024) << 12,
        }
    }
}
