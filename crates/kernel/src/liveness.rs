//! Which registers hold a value that is still needed, at each instruction.

use std::array;

use hetscope_isa::{Access, File, Half, Operand};

use crate::flow::Flow;

/// Where each file's bits start. A vector register has one for each half.
const LOW: usize = 0;
const HIGH: usize = 256;
const ACCUMULATORS: usize = 512;
const SCALARS: usize = 768;
const WORDS: usize = 14;

/// Some bits of one word of a set, and what an instruction does to them.
#[derive(Clone, Copy)]
pub struct Touch {
    bits: u64,
    word: u8,
    access: Access,
}

impl Touch {
    pub fn add(operand: &Operand, out: &mut Vec<Touch>) {
        let Some(registers) = operand.registers() else { return };
        let starts: &[usize] = match (registers.file, registers.half) {
            (File::Vector, None) => &[LOW, HIGH],
            (File::Vector, Some(Half::Low)) => &[LOW],
            (File::Vector, Some(Half::High)) => &[HIGH],
            (File::Accumulator, _) => &[ACCUMULATORS],
            (File::Scalar, _) => &[SCALARS],
            (File::Trap, _) => &[],
        };
        let first = usize::from(registers.first);
        let bits = ((1_u128 << registers.count) - 1) << (first % 64);
        for start in starts {
            let (word, access) = (((start + first) / 64) as u8, operand.access);
            out.push(Touch { bits: bits as u64, word, access });
            if bits >> 64 != 0 {
                out.push(Touch { bits: (bits >> 64) as u64, word: word + 1, access });
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Set([u64; WORDS]);

impl Set {
    fn or(self, other: &Set) -> Set {
        Set(array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn define(&mut self, touches: &[Touch]) {
        for touch in touches.iter().filter(|touch| touch.access != Access::Read) {
            self.0[usize::from(touch.word)] |= touch.bits;
        }
    }

    /// From what is needed after an instruction to what is needed before it.
    fn step_back(&mut self, touches: &[Touch]) {
        for touch in touches.iter().filter(|touch| touch.access == Access::Write) {
            self.0[usize::from(touch.word)] &= !touch.bits;
        }
        for touch in touches.iter().filter(|touch| touch.access != Access::Write) {
            self.0[usize::from(touch.word)] |= touch.bits;
        }
    }

    /// Of the registers that are in both.
    fn count(&self, other: &Set) -> Live {
        let word = |bit: usize, index: usize| self.0[bit / 64 + index] & other.0[bit / 64 + index];
        let ones = |word: u64| if word == 0 { 0 } else { word.count_ones() as u16 };
        let vectors = (0..4).map(|index| {
            ones(word(LOW, index) | word(HIGH, index)) + ones(word(ACCUMULATORS, index))
        });
        Live { vectors: vectors.sum(), scalars: ones(word(SCALARS, 0)) + ones(word(SCALARS, 1)) }
    }
}

/// Those that are needed after an instruction, or that it writes.
#[derive(Clone, Copy, Default)]
pub struct Live {
    /// With the accumulators.
    pub vectors: u16,
    pub scalars: u16,
}

/// A register counts only once something may have written it, since code also reads undefined parts
/// of tuples. `inputs` are the vector registers that each function starts with.
pub fn find<'a>(
    flow: &Flow,
    touches: impl Fn(usize) -> &'a [Touch],
    inputs: impl Iterator<Item = u32>,
) -> Vec<Live> {
    let blocks = &flow.blocks;
    let (mut used, mut written) =
        (vec![Set::default(); blocks.len()], vec![Set::default(); blocks.len()]);
    for (index, block) in blocks.iter().enumerate() {
        for touches in block.range.clone().rev().map(&touches) {
            used[index].step_back(touches);
            written[index].define(touches);
        }
    }
    let mut defined = vec![Set::default(); blocks.len()];
    for (&entry, count) in flow.entries.iter().zip(inputs) {
        let set = &mut defined[entry].0;
        (set[LOW / 64], set[HIGH / 64], set[SCALARS / 64]) =
            ((1 << count) - 1, (1 << count) - 1, u64::MAX);
    }
    let after = |needed: &[Set], index: usize| {
        blocks[index].successors.iter().fold(Set::default(), |set, &next| set.or(&needed[next]))
    };
    let mut needed = used.clone();
    // Sound code settles in a few more rounds than its loops are deep.
    for _ in 0..64 {
        let mut has_changed = false;
        for (&late, &early) in flow.postorder.iter().zip(flow.postorder.iter().rev()) {
            let out = after(&needed, late);
            let need =
                Set(array::from_fn(|word| out.0[word] & !written[late].0[word])).or(&used[late]);
            let have = blocks[early]
                .predecessors
                .iter()
                .fold(defined[early], |set, &from| set.or(&defined[from]).or(&written[from]));
            has_changed |= std::mem::replace(&mut needed[late], need) != need;
            has_changed |= std::mem::replace(&mut defined[early], have) != have;
        }
        if !has_changed {
            break;
        }
    }

    let (mut all, mut sets) = (Vec::new(), Vec::new());
    for (index, block) in blocks.iter().enumerate() {
        let mut set = after(&needed, index);
        for touches in block.range.clone().rev().map(&touches) {
            let mut during = set;
            during.define(touches);
            sets.push(during);
            set.step_back(touches);
        }
        let mut have = defined[index];
        for (touches, set) in block.range.clone().map(&touches).zip(sets.drain(..).rev()) {
            have.define(touches);
            all.push(set.count(&have));
        }
    }
    all
}
