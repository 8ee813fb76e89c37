//! One shader engine's stream, and what its waves share while it is decoded.

use std::collections::BTreeSet;
use std::ops::Range;

use memmap2::{Mmap, UncheckedAdvice};

use crate::code::{Code, Find, Index, Node};
use crate::loads::Loads;
use crate::report::Cause;
use crate::timeline::{Occupancy, Span};
use crate::{gfx9, rdna};

/// Damaged times stop here, where sums of them cannot overflow.
pub const LAST_CYCLE: i64 = 1 << 52;

/// A wave for the timeline.
pub struct Shown {
    pub place: [u8; 2],
    pub time: Range<i64>,
    pub first: Index,
    pub steps: usize,
    pub spans: Vec<Span>,
}

#[derive(Default)]
pub struct Outcome {
    pub cycles: [u64; Cause::ALL.len()],
    pub waves: u64,
    /// Those still running at its end.
    pub unfinished: u64,
    /// Steps that no instruction was found for.
    pub unplaced: u64,
    pub has_lost_tokens: bool,
    /// The GPU writes 32 bytes at a time. A whole stream may still end inside a token.
    pub is_cut: bool,
    pub shown: Vec<Shown>,
    pub occupancy: Occupancy,
}

pub struct Stream<'a, 'f> {
    file: &'f Mmap,
    /// The bytes before this take no memory any more.
    released: usize,
    pub is_gfx9: bool,
    pub omits_barrier_waits: bool,
    pub waves_to_show: usize,
    pub code: Code<'a, 'f>,
    pub loads: Loads,
    pub outcome: Outcome,
}

impl Stream<'_, '_> {
    /// Says how far the tokens have been read.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        const STRIDE: usize = 4 << 20;
        if bytes > self.released + STRIDE {
            // SAFETY: the pages are a file's and unchanged, so they come back if they are read again.
            let _ = unsafe {
                self.file.unchecked_advise_range(UncheckedAdvice::DontNeed, self.released, STRIDE)
            };
            self.released += STRIDE;
        }
    }
}

pub struct Decoded<'a> {
    pub nodes: Vec<Node<'a>>,
    pub warnings: BTreeSet<String>,
    pub outcome: Outcome,
}

/// The bits from `low` to before `high`.
#[inline(always)]
pub fn bits(word: u64, low: u32, high: u32) -> u64 {
    word >> low & ((1 << (high - low)) - 1)
}

/// The eight bytes from there on, with zeros past the end.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// `None` if its header is unknown.
pub fn decode<'a>(file: &Mmap, find: Find<'a, '_>, waves_to_show: usize) -> Option<Decoded<'a>> {
    let (bytes, (header, tokens)) = (&file[..], file.split_first_chunk()?);
    let header = u64::from_le_bytes(*header);
    let is_gfx9 = matches!((bits(header, 0, 13), bits(header, 13, 16)), (0 | 0x11, 4..=6));
    let written = if is_gfx9 { tokens } else { bytes };
    let mut stream = Stream {
        file,
        released: 0,
        is_gfx9,
        omits_barrier_waits: false,
        waves_to_show,
        code: Code::new(find),
        loads: Loads::default(),
        outcome: Outcome { is_cut: !written.len().is_multiple_of(32), ..Outcome::default() },
    };
    match (is_gfx9, bits(header, 0, 7), bits(header, 7, 13)) {
        (true, ..) => gfx9::decode(&mut stream, tokens, bits(header, 20, 25)),
        (_, 0x11, 1 | 2) => rdna::decode::<10>(&mut stream, bytes),
        (_, 0x11, 3) => rdna::decode::<11>(&mut stream, bytes),
        (_, 0x11, 4) => rdna::decode::<12>(&mut stream, bytes),
        _ => return None,
    }
    let Stream { code: Code { nodes, mut warnings, .. }, outcome, loads, .. } = stream;
    if loads.is_simulated {
        warnings.insert(
            "this trace is the simulator's: its hits are exact, and its cycles are no GPU's".into(),
        );
    }
    Some(Decoded { nodes, warnings, outcome })
}
