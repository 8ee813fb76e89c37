//! The file that a running process maps: a header, then one slot for each live track.
//!
//! It must decode after `SIGKILL` at any instruction. So each slot has a single state word, and a
//! writer prepares everything else first and commits with one store to it.

use std::sync::atomic::AtomicU64;

use zerocopy::{FromBytes, KnownLayout};

use crate::chunk::Preamble;
use crate::record::{MAX_ARGUMENTS, MAX_DEPTH};

pub const HEADER_BYTES: usize = 32 << 10;
pub const SLOT_BYTES: usize = 256 << 10;
/// The first bytes of the header, before the definitions not yet handed on.
pub const STATUS_BYTES: usize = 128;
pub const DEFINITION_BYTES: usize = HEADER_BYTES - STATUS_BYTES;
/// The first bytes of a slot, before its records.
pub const CONTROL_BYTES: usize = 512;
pub const SLOT_WORDS: usize = (SLOT_BYTES - CONTROL_BYTES) / 8;
/// How many sites can poll in turn and still fold.
pub const POLL_RUNS: usize = 8;

const _: () = assert!(size_of::<Status>() <= STATUS_BYTES && size_of::<Control>() <= CONTROL_BYTES);
// A chunk restates every open call, and must leave room for more.
const _: () = assert!(2 * MAX_DEPTH <= SLOT_WORDS / 2 && MAX_DEPTH < 1 << State::DEPTH_BITS);

#[derive(FromBytes, KnownLayout)]
#[repr(C)]
pub struct Status {
    pub preamble: Preamble,
    /// Where the next chunk goes in the log.
    pub log_end: AtomicU64,
    /// Calls lost by threads that have no slot.
    pub lost: AtomicU64,
    /// The `errno` that stopped recording.
    pub error: AtomicU64,
    /// 0, [`Status::EXITED`] or [`Status::REPLACED`].
    pub ending: AtomicU64,
    pub ended_ticks: AtomicU64,
    /// The one field that the recorder writes.
    pub seen_unix_ns: AtomicU64,
    /// The number of the next chunk of definitions.
    pub definitions_sequence: AtomicU64,
    /// The CRC-32 of the waiting definitions in the high half, and their size in the low half.
    pub definitions_state: AtomicU64,
    /// How many chunks are being written, or failed to be. Each may leave a hole in the log.
    pub unwritten_chunks: AtomicU64,
}

impl Status {
    pub const EXITED: u64 = 1;
    pub const REPLACED: u64 = 2;
}

#[derive(FromBytes, KnownLayout)]
#[repr(C)]
pub struct Control {
    /// A [`State`].
    pub state: AtomicU64,
    /// The innermost call while it has no record: its site, start and arguments.
    pub site: AtomicU64,
    pub start: AtomicU64,
    /// How many of `arguments` are set.
    pub argument_count: AtomicU64,
    pub arguments: [AtomicU64; MAX_ARGUMENTS],
    /// 0 while the slot is unused.
    pub track: AtomicU64,
    /// The number of the chunk that is being filled.
    pub sequence: AtomicU64,
    /// Set once the slot could not hand on its chunk. Later calls are only counted, in `lost`.
    pub stopped: AtomicU64,
    pub lost: AtomicU64,
    /// A recent clock point: ticks, nanoseconds, and their exclusive or against a torn write.
    pub clock: [AtomicU64; 3],
    pub polls: [PollRun; POLL_RUNS],
}

/// Failed polls from one site that have no record yet.
#[derive(FromBytes, KnownLayout)]
#[repr(C)]
pub struct PollRun {
    pub site: AtomicU64,
    pub start: AtomicU64,
    pub end: AtomicU64,
    /// The ticks spent in them above [`PollRun::COUNT_BITS`], and their number below.
    pub tally: AtomicU64,
}

impl PollRun {
    pub const COUNT_BITS: u32 = 26;
    pub const MAX_COUNT: u64 = (1 << Self::COUNT_BITS) - 1;

    /// The number of polls and the ticks spent in them.
    pub const fn split(tally: u64) -> (u64, u64) {
        (tally & Self::MAX_COUNT, tally >> Self::COUNT_BITS)
    }
}

/// `| check: 29 | depth: 14 | poll runs: 4 | pending: 1 | words: 16 |`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State(pub u64);

impl State {
    const DEPTH_BITS: u32 = 14;
    const WORDS: u64 = 0xffff;
    const CHECK: u64 = !0 << 35;
    /// Set while the innermost call has no record.
    pub const PENDING: u64 = 1 << 16;
    pub const ONE_POLL_RUN: u64 = 1 << 17;
    pub const POLL_RUNS: u64 = 0xf * Self::ONE_POLL_RUN;
    /// Counts the calls that have a begin record and no end.
    pub const ONE_LEVEL: u64 = 1 << 21;
    pub const DEPTH: u64 = ((1 << Self::DEPTH_BITS) - 1) * Self::ONE_LEVEL;

    #[inline(always)]
    pub const fn words(self) -> usize {
        (self.0 & Self::WORDS) as usize
    }

    #[inline(always)]
    pub const fn is_pending(self) -> bool {
        self.0 & Self::PENDING != 0
    }

    #[inline(always)]
    pub const fn poll_runs(self) -> usize {
        ((self.0 & Self::POLL_RUNS) / Self::ONE_POLL_RUN) as usize
    }

    #[inline(always)]
    pub const fn depth(self) -> usize {
        ((self.0 & Self::DEPTH) / Self::ONE_LEVEL) as usize
    }

    /// The state after one more record, of `words` words that add up to `sum`.
    #[inline(always)]
    pub const fn with_record(self, words: usize, sum: u64) -> State {
        let check = sum.wrapping_mul(0x9e37_79b9_7f4a_7c15) & Self::CHECK;
        State((self.0 + words as u64).wrapping_add(check))
    }

    /// The same calls under way, and no records.
    pub const fn emptied(self) -> State {
        State(self.0 & !(Self::WORDS | Self::CHECK))
    }
}
