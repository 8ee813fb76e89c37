//! All that a wave is. A copy of it, of its group's LDS and of its scratch can go on later.

use std::ops::{Deref, DerefMut};

use crate::Cause;
use crate::check::Undefined;

pub const LANES: usize = 64;

/// Places among the scalars, after the numbered ones. They are the same on every target.
pub const VCC: u8 = 106;
pub const TRAP_TEMPORARIES: u8 = 108;
pub const M0: u8 = 124;
pub const EXEC: u8 = 126;
pub const FLAT_SCRATCH: u8 = 128;
pub const SCC: u8 = 130;
/// Takes what is written to `null`.
pub const SINK: u8 = 132;

/// Bits of the mode register, beside its two fields for rounding and two for denormals.
pub const CLAMPS_NAN: u32 = 1 << 8;
pub const IEEE: u32 = 1 << 9;
pub const STEPS: u32 = 1 << 11;
pub const TRAPS_WATCHES: u32 = 1 << 19;
pub const SATURATES_HALVES: u32 = 1 << 23;
pub const INDEXES_VECTORS: u32 = 1 << 27;

/// A vector register. A wave of 32 uses the first half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Row = Row([0; LANES]);

    #[inline(always)]
    pub(crate) fn each(&mut self, change: impl Fn(u32) -> u32) {
        for lane in &mut self.0 {
            *lane = change(*lane);
        }
    }

    #[inline(always)]
    pub(crate) fn counting(first: u32, step: u32) -> Row {
        let mut row = Row::ZERO;
        for (lane, word) in row.iter_mut().enumerate() {
            *word = first.wrapping_add(lane as u32 * step);
        }
        row
    }

    #[inline(always)]
    pub(crate) fn sum(&mut self, row: &Row, addend: u32) {
        for (sum, word) in self.0.iter_mut().zip(&row.0) {
            *sum = word.wrapping_add(addend);
        }
    }

    /// Ones in the lanes of `mask`.
    #[inline(always)]
    pub(crate) fn spread(mask: u64) -> Row {
        let mut row = Row::ZERO;
        for (half, lanes) in row.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            for (lane, word) in lanes.iter_mut().enumerate() {
                *word = ((mask >> (32 * half)) as u32 >> lane & 1).wrapping_neg();
            }
        }
        row
    }

    /// A bit for each lane that is 1, where the others are 0.
    #[inline(always)]
    pub(crate) fn gather(&self) -> u64 {
        let mut halves = [0_u32; 2];
        for (half, lanes) in halves.iter_mut().zip(self.as_chunks::<32>().0) {
            for (lane, flag) in lanes.iter().enumerate() {
                *half |= flag << lane;
            }
        }
        u64::from(halves[0]) | u64::from(halves[1]) << 32
    }

    /// Replaces `bits` in the lanes of `mask`.
    #[inline(always)]
    pub(crate) fn merge(&mut self, new: &Row, mask: u64, bits: u32) {
        for (half, (old, new)) in
            self.as_chunks_mut::<32>().0.iter_mut().zip(new.as_chunks::<32>().0).enumerate()
        {
            match (mask >> (32 * half)) as u32 {
                0 => {}
                u32::MAX if bits == u32::MAX => *old = *new,
                mask => {
                    for (lane, (old, new)) in old.iter_mut().zip(new).enumerate() {
                        *old ^= (*old ^ new) & bits & (mask >> lane & 1).wrapping_neg();
                    }
                }
            }
        }
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &[u32; LANES] {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u32; LANES] {
        &mut self.0
    }
}

/// The numbers of the lanes in a mask.
#[inline(always)]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Ones in the lowest `count` bits.
#[inline(always)]
pub fn ones(count: u32) -> u64 {
    1_u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Running,
    /// Its `pc` is past the barrier.
    AtBarrier,
    /// Its `pc` is at the instruction that stopped it, which has not been counted.
    Stopped(Box<Cause>),
    Ended,
}

#[derive(Clone)]
pub struct Wave {
    pub pc: u64,
    pub state: State,
    /// Whatever its state, it does not run.
    pub is_halted: bool,
    /// It has made its single step or met a watch, and stops before its next instruction.
    pub(crate) owes_trap: bool,
    /// A bit for each watch that it has met.
    pub watch_hits: u8,
    pub scalars: [u32; 256],
    /// The accumulators follow the others.
    pub vectors: Vec<Row>,
    pub mode: u32,
    /// 32 or 64.
    pub size: u32,
    /// Within its group.
    pub index: u32,
    /// The lanes that are work-items.
    pub items: u64,
    pub executed: u64,
    /// The addresses of the calls that it is in, the outermost first.
    pub calls: Vec<u64>,
    /// The address of each instruction that it has run, if that is asked for.
    pub(crate) trail: Vec<u64>,
    pub scratch_address: u64,
    /// For each lane, how many bytes of its scratch may not be 0.
    pub(crate) scratch_used: u32,
    pub(crate) undefined: Undefined,
}

impl Wave {
    pub(crate) fn new(size: u32, vectors: usize, scratch_address: u64) -> Wave {
        Wave {
            pc: 0,
            state: State::Ended,
            is_halted: false,
            owes_trap: false,
            watch_hits: 0,
            scalars: [0; 256],
            vectors: vec![Row::ZERO; vectors],
            mode: 0,
            size,
            index: 0,
            items: 0,
            executed: 0,
            calls: Vec::new(),
            trail: Vec::new(),
            scratch_address,
            scratch_used: 0,
            undefined: Undefined::default(),
        }
    }

    #[inline(always)]
    pub fn scalar(&self, first: u8) -> u32 {
        self.scalars[usize::from(first)]
    }

    #[inline(always)]
    pub fn pair(&self, first: u8) -> u64 {
        u64::from(self.scalar(first)) | u64::from(self.scalar(first.wrapping_add(1))) << 32
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, first: u8, value: u32) {
        self.scalars[usize::from(first)] = value;
    }

    /// Writes one register, or two.
    #[inline(always)]
    pub fn set(&mut self, first: u8, value: u64, is_wide: bool) {
        self.set_scalar(first, value as u32);
        if is_wide {
            self.set_scalar(first.wrapping_add(1), (value >> 32) as u32);
        }
    }

    /// A bit for each lane.
    #[inline(always)]
    pub fn mask(&self, first: u8) -> u64 {
        self.pair(first) & u64::MAX >> (64 - self.size)
    }

    #[inline(always)]
    pub fn set_mask(&mut self, first: u8, mask: u64) {
        self.set(first, mask, self.size == 64);
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.scalar(SCC) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, scc: bool) {
        self.set_scalar(SCC, scc.into());
    }

    /// A lane's number among the work-items of the group.
    pub fn item(&self, lane: usize) -> u32 {
        self.index * self.size + lane as u32
    }
}
