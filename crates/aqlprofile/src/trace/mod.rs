//! Thread traces: a token for each instruction that one compute unit of each engine runs.

mod gfx9;
mod marker;
mod rdna;

use std::ops::Range;

pub use self::marker::{CodeObject, mark};
use crate::script::{Script, aim};
use crate::table::Named::*;
use crate::{Error, Family, Gpu};

/// The GPU leaves a record of this size for each engine in the control buffer.
pub const RECORD_BYTES: usize = 40;
/// Where its fields lie.
mod record {
    pub const STATUS: u64 = 0;
    pub const DROPPED: u64 = 4;
    pub const POINTER: u64 = 8;
    pub const SECOND_STATUS: u64 = 12;
    pub const CLOCK_AT_START: u64 = 16;
    pub const CLOCK_AT_STOP: u64 = 24;
    pub const POLLED_STATUS: u64 = 32;
}

const PAGE_BITS: u32 = 12;
const PAGE: u64 = 1 << PAGE_BITS;
const LEAST_BYTES: u64 = 128 << 10;

/// Counters whose values go into a gfx9 trace.
#[derive(Clone, Debug, Default)]
pub struct Sampled {
    /// Values for the sequencer's select registers.
    pub selects: Vec<u32>,
    /// The compute units that count.
    pub units: u32,
    /// The value for its control register, and the period that the trace states.
    pub control: u32,
    pub period: u32,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// A bit for each shader engine.
    pub engines: u64,
    /// The compute unit, or after gfx9 the pair, whose instructions are traced.
    pub unit: u32,
    /// On gfx9 a bit for each SIMD, and later the number of one.
    pub simds: u32,
    pub address_spaces: u32,
    /// Only the starts and ends of waves.
    pub only_occupancy: bool,
    /// The frequency of the real-time clock, if the trace is to have its readings.
    pub clock_hz: Option<u64>,
    /// Whether to start without waiting for earlier work.
    pub is_concurrent: bool,
    pub counters: Sampled,
    /// On gfx9, values for the mask and the two masks of tokens, in place of the above.
    pub raw_masks: Option<[u32; 3]>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engines: 1,
            unit: 0,
            simds: 0xf,
            address_spaces: 0,
            only_occupancy: false,
            clock_hz: None,
            is_concurrent: false,
            counters: Sampled { units: u32::MAX, ..Sampled::default() },
            raw_masks: None,
        }
    }
}

impl Options {
    pub fn check(&self) -> Result<(), Error> {
        match (self.unit, self.counters.selects.len()) {
            (16.., _) => Err(Error::TracedUnit(self.unit)),
            (_, 9..) => Err(Error::TooManyTraceCounters),
            _ => Ok(()),
        }
    }
}

/// Addresses that the GPU can write to. The data's are multiples of 4 KiB.
#[derive(Clone, Debug, Default)]
pub struct Buffers {
    pub control: u64,
    pub data: u64,
    pub data_bytes: u64,
    /// More of that size, to be swapped in while the trace runs.
    pub spares: Vec<u64>,
}

/// What one engine has left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub data: Range<u64>,
    pub is_full: bool,
    pub has_faulted: bool,
}

#[derive(Clone, Debug)]
pub struct ThreadTrace<'a> {
    gpu: &'a Gpu,
    options: Options,
    buffers: Buffers,
    /// The bytes for each engine that is traced.
    capacity: u64,
    /// The buffers in the order in which they are swapped in. It ends with the first to be filled.
    ring: Vec<u64>,
}

impl<'a> ThreadTrace<'a> {
    pub fn new(gpu: &'a Gpu, options: Options, buffers: Buffers) -> Result<Self, Error> {
        options.check()?;
        let mut trace = ThreadTrace { gpu, options, buffers, capacity: 0, ring: Vec::new() };
        let traced = u64::from(trace.options.engines.count_ones().max(1));
        let usable = trace.buffers.data_bytes.saturating_sub((64 - traced) * trace.idle_capacity());
        trace.capacity = usable / traced / PAGE * PAGE;
        let limit = if gpu.family() == Family::Gfx11 { 1 << 29 } else { 1 << 34 };
        if !(LEAST_BYTES..limit).contains(&trace.capacity) {
            return Err(Error::BufferSize(limit >> 20));
        }
        if !trace.buffers.spares.is_empty() {
            if trace.options.engines.count_ones() != 1 {
                return Err(Error::SeveralEngines);
            }
            if trace.idle_capacity() > 0 {
                return Err(Error::NoSwapping);
            }
            trace.ring = [&trace.buffers.spares[..], &[trace.buffers.data]].concat();
            // The hardware has two places for an address, and each turn's commands name one.
            if trace.ring.len() % 2 == 1 && !gpu.chip.any_ring {
                trace.ring.extend_from_within(..);
            }
        }
        Ok(trace)
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// gfx10 and gfx11 need every engine to have a buffer.
    fn idle_capacity(&self) -> u64 {
        if matches!(self.gpu.family(), Family::Gfx10 | Family::Gfx11) { PAGE } else { 0 }
    }

    fn is_traced(&self, engine: u32) -> bool {
        self.options.engines >> engine & 1 == 1
    }

    pub fn engines(&self) -> impl Iterator<Item = u32> {
        (0..self.gpu.topology.engines).filter(|&engine| self.is_traced(engine))
    }

    fn buffer(&self, engine: u32) -> Range<u64> {
        let size = |it| if self.is_traced(it) { self.capacity } else { self.idle_capacity() };
        let start = self.buffers.data + (0..engine).map(size).sum::<u64>();
        start..start + size(engine)
    }

    pub fn record_address(&self, engine: u32) -> u64 {
        self.buffers.control + u64::from(engine) * RECORD_BYTES as u64
    }

    fn flush_records(&self, script: &mut Script) {
        let end = self.record_address(self.gpu.topology.engines);
        script.flush(self.buffers.control, end - self.buffers.control);
    }

    /// What `write` adds goes to this engine alone.
    fn on_engine(&self, script: &mut Script, engine: u32, write: impl FnOnce(&mut Script)) {
        let per_die = self.gpu.engines_per_die();
        script.on_die(engine / per_die, |script| {
            script.aim(aim::ALL_INSTANCES | aim::at(engine % per_die, 0, 0));
            write(script);
        });
    }

    pub fn start(&self, out: &mut Vec<u32>) {
        let script = &mut Script::new(self.gpu, out);
        script.aim(aim::ALL);
        match script.family {
            Family::Gfx9 => gfx9::start(self, script),
            _ => rdna::start(self, script),
        }
    }

    pub fn stop(&self, out: &mut Vec<u32>) {
        let script = &mut Script::new(self.gpu, out);
        script.aim(aim::ALL);
        script.wait_idle();
        match script.family {
            Family::Gfx9 => gfx9::stop(self, script),
            _ => rdna::stop(self, script),
        }
        if script.family != Family::Gfx10 {
            self.flush_records(script);
        }
        script.wait_idle();
    }

    fn save_record(&self, script: &mut Script, engine: u32) {
        let is_gfx9 = script.family == Family::Gfx9;
        let dropped = if is_gfx9 { SQ_THREAD_TRACE_CNTR } else { SQ_THREAD_TRACE_DROPPED_CNTR };
        let fields = [
            (SQ_THREAD_TRACE_STATUS, record::STATUS),
            (dropped, record::DROPPED),
            (SQ_THREAD_TRACE_WPTR, record::POINTER),
            (SQ_THREAD_TRACE_STATUS2, record::SECOND_STATUS),
        ];
        for (name, at) in &fields[..if script.family == Family::Gfx12 { 4 } else { 3 }] {
            script.save(self.gpu.named(*name), self.record_address(engine) + at, true);
        }
    }

    fn says_full(&self, status: u32) -> bool {
        match self.gpu.family() {
            Family::Gfx9 => status >> 31 == 1,
            Family::Gfx12 => status & 3 != 0,
            _ => false,
        }
    }

    /// Once the commands of [`ThreadTrace::stop`] have run.
    pub fn outcome(&self, engine: u32, record: &[u8; RECORD_BYTES]) -> Outcome {
        let (family, buffer) = (self.gpu.family(), self.buffer(engine));
        let (fault_bit, pointer_bits) = if family == Family::Gfx9 { (28, 30) } else { (24, 29) };
        let mut bytes = u64::from(field(record, record::POINTER) & ((1 << pointer_bits) - 1)) * 32;
        if self.gpu.chip.absolute_pointer {
            bytes = bytes.wrapping_sub(buffer.start) & ((1 << 29) - 1);
        }
        let fullness = if family == Family::Gfx12 { record::SECOND_STATUS } else { record::STATUS };
        Outcome {
            data: buffer.start..buffer.start + bytes.min(self.capacity),
            is_full: bytes >= self.capacity || self.says_full(field(record, fullness)),
            has_faulted: field(record, record::STATUS) >> fault_bit & 1 == 1,
        }
    }

    /// What a decoder needs before the data of a gfx9 trace. Later hardware writes its own.
    pub fn header(&self, engine: u32, is_swapped: bool) -> Option<u64> {
        const MAGIC: u64 = 0x11;
        const ALL_SIMDS: u64 = 0xf << 16;
        let place = u64::from(self.options.unit) << 20 | u64::from(engine) << 26;
        let swaps = u64::from(is_swapped) << 32;
        let header = MAGIC | self.gpu.chip.header << 13 | ALL_SIMDS | place | swaps;
        (self.gpu.family() == Family::Gfx9).then_some(header)
    }

    /// After how many swaps their commands repeat.
    pub fn turns(&self, engine: u32) -> Result<usize, Error> {
        let is_swapped = !self.ring.is_empty() && self.engines().eq([engine]);
        is_swapped.then_some(self.ring.len()).ok_or(Error::NotSwapped(engine))
    }

    /// The buffer that is being filled after so many swaps, if there are spares.
    pub fn filled_after(&self, swaps: u64) -> Option<u64> {
        let turn = swaps.checked_rem(self.ring.len() as u64)? as usize;
        Some(self.ring[(turn + self.ring.len() - 1) % self.ring.len()])
    }

    /// Copies the engine's status to its record, for [`ThreadTrace::needs_swap`].
    pub fn poll(&self, engine: u32, out: &mut Vec<u32>) {
        self.on_engine(&mut Script::new(self.gpu, out), engine, |script| {
            let is_second = script.family == Family::Gfx12;
            let status = if is_second { SQ_THREAD_TRACE_STATUS2 } else { SQ_THREAD_TRACE_STATUS };
            let address = self.record_address(engine);
            script.save(self.gpu.named(status), address + record::POLLED_STATUS, false);
            script.wait_idle();
            script.flush(address, RECORD_BYTES as u64);
            script.aim(aim::ALL);
        });
    }

    /// If a buffer is full, whether tokens have been lost since.
    pub fn needs_swap(&self, record: &[u8; RECORD_BYTES]) -> Option<bool> {
        let status = field(record, record::POLLED_STATUS);
        self.says_full(status).then(|| self.gpu.family() == Family::Gfx12 && status >> 4 & 1 == 1)
    }

    /// Gives the hardware the buffer after next. `turn` is below [`ThreadTrace::turns`].
    pub fn swap(&self, engine: u32, turn: usize, out: &mut Vec<u32>) {
        let next = self.ring[(turn + 1) % self.ring.len()];
        self.on_engine(&mut Script::new(self.gpu, out), engine, |script| {
            match script.family {
                Family::Gfx9 => gfx9::set_base(script, next),
                _ => rdna::set_base(script, turn % 2 == 1, next),
            }
            script.flush(self.ring[turn], self.buffers.data_bytes);
            script.aim(aim::ALL);
        });
    }
}

fn field(record: &[u8; RECORD_BYTES], at: u64) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| record[at as usize + byte]))
}

/// An address in pages, as two words.
fn pages(address: u64) -> (u32, u32) {
    ((address >> PAGE_BITS) as u32, (address >> (PAGE_BITS + 32)) as u32)
}
