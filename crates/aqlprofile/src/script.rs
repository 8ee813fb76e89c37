//! Writes commands in the form that a family's firmware takes.

use std::ops::RangeInclusive;

use crate::command::USER_REGISTERS;
use crate::table::Named::{self, *};
use crate::{Command, Family, Gpu, Place};

const PRIVILEGED: RangeInclusive<u32> = 0x2000..=0x9fff;
/// What the word count of [`Command::OnDies`] can hold.
const MAX_PREDICATED_WORDS: usize = 0x3fff;

/// Values of `GRBM_GFX_INDEX`, which says whose registers the next commands mean.
pub mod aim {
    pub const ALL_ARRAYS: u32 = 1 << 29;
    pub const ALL_INSTANCES: u32 = 1 << 30;
    pub const ALL_ENGINES: u32 = 1 << 31;
    pub const ALL: u32 = ALL_ARRAYS | ALL_INSTANCES | ALL_ENGINES;

    pub const fn at(engine: u32, array: u32, instance: u32) -> u32 {
        engine << 16 | array << 8 | instance
    }

    pub const fn instance(instance: u32) -> u32 {
        ALL_ENGINES | ALL_ARRAYS | instance
    }
}

/// Values of `CP_PERFMON_CNTL`, the switch for all counters.
pub mod switch {
    pub const RESET: u32 = 0;
    pub const START: u32 = 1;
    pub const STOP: u32 = 2;
    pub const SAMPLE: u32 = 1 << 10;
    pub const START_STREAM: u32 = START << 4;
    pub const STOP_STREAM: u32 = STOP << 4;
}

pub struct Script<'a> {
    pub gpu: &'a Gpu,
    pub family: Family,
    out: &'a mut Vec<u32>,
    index: u32,
}

impl<'a> Script<'a> {
    pub fn new(gpu: &'a Gpu, out: &'a mut Vec<u32>) -> Script<'a> {
        Script { gpu, family: gpu.family(), out, index: gpu.named(GRBM_GFX_INDEX) }
    }

    #[inline(always)]
    pub fn push(&mut self, command: Command) {
        command.encode(self.out);
    }

    #[inline]
    pub fn set(&mut self, name: Named, value: u32) {
        self.push(Command::SetUserRegister { register: self.gpu.named(name), value });
    }

    pub fn set_for_shaders(&mut self, name: Named, value: u32) {
        self.push(Command::SetShaderRegister { register: self.gpu.named(name), value });
    }

    #[inline]
    pub fn aim(&mut self, value: u32) {
        self.push(Command::SetUserRegister { register: self.index, value });
    }

    pub fn wait_idle(&mut self) {
        self.push(Command::Event(Command::IDLE));
    }

    /// gfx9's counters have a clock that is otherwise off.
    pub fn counter_clock(&mut self, is_on: bool) {
        if self.family == Family::Gfx9 {
            self.set(RLC_PERFMON_CLK_CNTL, is_on.into());
        }
    }

    #[inline]
    fn place(&self, register: u64) -> Place {
        // Firmware for several dies has no path for profiling.
        match PRIVILEGED.contains(&(register as u32)) && self.gpu.topology.dies == 1 {
            true => Place::Privileged(register),
            false => Place::Register(register),
        }
    }

    /// Writes by a copy, which reaches any register.
    pub fn store(&mut self, register: impl Into<u64>, value: u32) {
        let (from, to) = (Place::Value(value), self.place(register.into()));
        let caching = if self.family == Family::Gfx12 { 3 } else { 0 };
        self.push(Command::Copy { from, to, caching, wide: false, confirm: false });
    }

    /// Writes by the shorter command, if that reaches the register.
    #[inline]
    pub fn write(&mut self, register: u32, value: u32) {
        let is_direct = match self.family {
            Family::Gfx9 => (USER_REGISTERS..=0xffff).contains(&register),
            _ => !PRIVILEGED.contains(&register),
        };
        match is_direct {
            true => self.push(Command::SetUserRegister { register, value }),
            false => self.store(register, value),
        }
    }

    #[inline(always)]
    pub fn save(&mut self, register: impl Into<u64>, address: u64, confirm: bool) {
        let (to, caching) = match self.family {
            Family::Gfx9 => (Place::Memory(address), 1),
            Family::Gfx12 => (Place::Cached(address), 3),
            _ => (Place::Cached(address), 0),
        };
        let from = self.place(register.into());
        self.push(Command::Copy { from, to, caching, wide: false, confirm });
    }

    /// Makes what the GPU wrote there visible to the host.
    pub fn flush(&mut self, address: u64, bytes: u64) {
        /// Write back L2, and drop L1 and the scalar caches.
        const GFX9_ACTIONS: u32 = 0x28c4_0000;
        /// Write back L2, after the caches above it.
        const CONTROL: u32 = 0x1_8000;
        let lines = (address % 256 + bytes) / 256 + u64::from(!bytes.is_multiple_of(256));
        let (actions, control) =
            if self.family == Family::Gfx9 { (GFX9_ACTIONS, None) } else { (0, Some(CONTROL)) };
        let first_line = address >> 8 & ((1 << 40) - 1);
        self.push(Command::Flush { first_line, lines, actions, control });
    }

    /// What `write` adds runs on this die alone.
    pub fn on_die(&mut self, die: u32, write: impl FnOnce(&mut Self)) {
        if self.gpu.topology.dies == 1 {
            return write(self);
        }
        let (mask, start) = (1 << die, self.out.len());
        self.push(Command::OnDies { mask, words: 0 });
        write(self);
        let words = self.out.len() - start - 2;
        if words <= MAX_PREDICATED_WORDS {
            self.out[start + 1] |= words as u32;
        } else {
            self.split_predicate(mask, start);
        }
    }

    #[cold]
    fn split_predicate(&mut self, mask: u8, start: usize) {
        let body = self.out.split_off(start);
        let mut rest = &body[2..];
        while !rest.is_empty() {
            let mut words = 0;
            while let Some((_, after)) = Command::decode(&rest[words..])
                && rest.len() - after.len() <= MAX_PREDICATED_WORDS
            {
                words = rest.len() - after.len();
            }
            self.push(Command::OnDies { mask, words: words as u32 });
            self.out.extend(&rest[..words]);
            rest = &rest[words..];
        }
    }
}
