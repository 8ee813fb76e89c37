//! Words that the command processor puts among the tokens, for the decoder.

use crate::Gpu;
use crate::script::{Script, aim};
use crate::table::Named::SQ_THREAD_TRACE_USERDATA_2;

/// A marker starts with one of these, a subject from bit 8, and a value from bit 12.
const CODE_OBJECT: u32 = 4;
pub const CLOCK_READING: u32 = 5;
const FACT: u32 = 6;

pub enum Fact {
    ClockKilohertz,
    CounterInterval,
}

/// Says that the markers of the trace are of this kind.
pub fn announce(script: &mut Script) {
    /// What one of AMD's tools for graphics takes for the start of a command buffer.
    const SECOND: u32 = 0x8_0201;
    script.set(SQ_THREAD_TRACE_USERDATA_2, u32::from_le_bytes(*b"\0ROC"));
    script.set(SQ_THREAD_TRACE_USERDATA_2, SECOND);
}

pub fn state(script: &mut Script, fact: Fact, value: u32) {
    script.set(SQ_THREAD_TRACE_USERDATA_2, FACT | (fact as u32) << 8 | value << 12);
}

/// One word about a code object.
pub fn mark(gpu: &Gpu, subject: u32, value: u32, out: &mut Vec<u32>) {
    let mut script = Script::new(gpu, out);
    script.aim(aim::ALL);
    script.set(SQ_THREAD_TRACE_USERDATA_2, CODE_OBJECT | (subject & 15) << 8);
    script.set(SQ_THREAD_TRACE_USERDATA_2, value);
}

#[derive(Clone, Copy, Debug)]
pub struct CodeObject {
    pub id: u64,
    /// Its address and size, unless it is being unloaded.
    pub place: Option<(u64, u64)>,
    /// Whether it was there before the trace began.
    pub is_from_start: bool,
}

impl CodeObject {
    pub fn mark(&self, gpu: &Gpu, out: &mut Vec<u32>) {
        let mut halves = |[low, high]: [u32; 2], value: u64| {
            mark(gpu, low, value as u32, out);
            mark(gpu, high, (value >> 32) as u32, out);
        };
        if let Some((address, size)) = self.place {
            halves([2, 3], address);
            halves([1, 4], size);
        }
        // A small id goes in the last word, which makes the others count.
        let small_id = u32::try_from(self.id).ok().filter(|&id| id < 1 << 30);
        if small_id.is_none() {
            halves([5, 6], self.id);
        }
        let flags = u32::from(self.place.is_none()) | u32::from(self.is_from_start) << 1;
        mark(gpu, 0, small_id.unwrap_or(0) << 2 | flags, out);
    }
}
