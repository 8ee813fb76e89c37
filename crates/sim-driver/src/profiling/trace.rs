//! A thread trace that is being taken. All waves run on the unit that is traced.

use std::ops::Range;

use hetscope_aqlprofile::Gpu;
use hetscope_isa::{Family, Target};
use hetscope_sim::Dispatch;
use hetscope_sqtt::Encoder;

use crate::Fault;
use crate::memory::Space;

pub struct Trace {
    encoder: Encoder,
    buffer: Range<u64>,
    next: u64,
}

/// Whether this write turns the trace on or off. `is` tells which register it is.
pub fn switch(target: &Target, is: impl Fn(&'static str) -> bool, value: u32) -> Option<bool> {
    match target.family {
        Family::Gfx9 => is("SQ_THREAD_TRACE_MODE").then_some(value >> 21 & 3 == 1),
        _ => is("SQ_THREAD_TRACE_CTRL").then_some(value & 3 == 1),
    }
}

impl Trace {
    pub fn new(target: &'static Target, register: impl Fn(&str) -> u32) -> Trace {
        let [mask, size] = ["SQ_THREAD_TRACE_MASK", "SQ_THREAD_TRACE_BUF0_SIZE"].map(&register);
        let (encoder, [low, high, pages]) = match target.family {
            Family::Gfx9 => (
                Encoder::new(target, mask, 0),
                ["SQ_THREAD_TRACE_BASE", "SQ_THREAD_TRACE_BASE2", "SQ_THREAD_TRACE_SIZE"]
                    .map(register),
            ),
            _ => (
                Encoder::new(target, mask >> 4, mask),
                [register("SQ_THREAD_TRACE_BUF0_BASE"), size, size >> 8],
            ),
        };
        let start = (u64::from(high & 15) << 32 | u64::from(low)) << 12;
        Trace { encoder, buffer: start..start + (u64::from(pages) << 12), next: start }
    }

    pub fn mark(&mut self, word: u32) {
        self.encoder.mark(word);
    }

    pub fn forget_code(&mut self) {
        self.encoder.forget_code();
    }

    /// A token takes more than a byte.
    pub fn room_for_steps(&self) -> u64 {
        self.buffer.end - self.next
    }

    fn write(&mut self, space: &Space, is_end: bool) -> Result<(), Fault> {
        let mut bytes = self.encoder.take(is_end);
        bytes.truncate((self.buffer.end - self.next) as usize);
        space.put(self.next, &bytes[..])?;
        self.next += bytes.len() as u64;
        Ok(())
    }

    pub fn follow(&mut self, space: &Space, dispatch: &mut Dispatch) -> Result<(), Fault> {
        let Some(trails) = dispatch.take_trails() else {
            // The rest stays zeros, which are padding, and the buffer counts as full.
            self.write(space, true)?;
            self.next = self.buffer.end;
            return Ok(());
        };
        for trail in trails {
            self.encoder.wave(dispatch.kernel().wave_size, &trail, |address, bytes| {
                _ = space.gpu.read(address, bytes)
            });
            self.write(space, false)?;
        }
        Ok(())
    }

    /// Returns the write pointer.
    pub fn finish(mut self, space: &Space, gpu: &Gpu) -> Result<u32, Fault> {
        self.write(space, true)?;
        let origin = if gpu.has_absolute_pointer() { 0 } else { self.buffer.start };
        Ok(((self.next - origin) / 32) as u32 & ((1 << 29) - 1))
    }
}
