//! What the number in an instruction's token stands for.

use crate::stream::bits;
use crate::wave::Kind::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// With the cycles that it takes to issue.
    Usual(Kind, u16),
    Jump,
    Barrier,
    Trap,
    Return,
    /// Another SIMD's use of a unit that they share.
    Foreign,
    /// Such as an export, which is no step.
    Nothing,
}

/// The header says how many cycles double precision takes.
pub fn classes(family: u8, header: u64) -> [Class; 256] {
    let double = 1_u16 << bits(header, 28, if family == 10 { 32 } else { 31 }).clamp(1, 8) >> 1;
    let mut all = [Class::Nothing; 256];
    let mut set = |first: usize, kind, cycles: &[u16]| {
        all[first..]
            .iter_mut()
            .zip(cycles)
            .for_each(|(it, &cycles)| *it = Class::Usual(kind, cycles));
    };
    let counting: [u16; 34] = std::array::from_fn(|at| at as u16 + 1);
    let from_to = |low: usize, high: usize| &counting[low - 1..high];
    let single =
        [Scalar, ScalarMemory, ScalarMemory, Taken, NotTaken, Scalar, Away, Scalar, Away, Message];
    single.into_iter().enumerate().for_each(|(code, kind)| set(code, kind, &[1]));
    set(18, Vector, &[1]);
    set(41, Lds, &[1, 1, 2, 3, 4, 5]);
    // Buffers, and then images, by the words that they send.
    set(47, Memory, &[1, 2, 1, 2, 3, 4, 5, 6]);
    set(55, Memory, from_to(1, 12));
    set(68, Memory, &[1, 2, 3, 4, 2, 3, 4, 5, 6, 7, 8]);
    set(103, Rays, &[8, 9, 11, 12]);
    set(110, Lds, &[1, 1]);
    if family == 10 {
        set(10, Vector, &[1, 4, double, 2 * double, 4 * double, 16 * double, double, double]);
        set(30, Flat, from_to(1, 5));
        set(35, Memory, &[1, 1, 2, 3, 4, 5]);
        set(112, Scalar, &[1, 1]);
    } else {
        set(28, Flat, from_to(2, 6));
        set(33, Memory, &[1, 2, 1, 2, 3, 4, 5, 6]);
        set(114, Scalar, &[1]);
        set(115, Vector, &[1, 2]);
    }
    if family == 11 {
        set(10, Vector, &[double, 4, 1, 2, 4, double, 1, 1]);
        set(112, Scalar, &[1, 1]);
        set(118, Lds, &[6]);
    } else if family == 12 {
        set(10, Vector, &[1, 4, 1, 2, 4, 16]);
        [
            (118, Rays, 6),
            (121, Rays, 10),
            (122, Message, 1),
            (138, Message, 1),
            (152, Scalar, 3),
            (153, Vector, 1),
        ]
        .into_iter()
        .for_each(|(code, kind, cycles)| set(code, kind, &[cycles]));
        set(135, Scalar, &[1, 1, 1]);
        set(140, Vector, &[8, 16, 32, 64]);
        set(146, Vector, &[double, double << bits(header, 33, 36)]);
        set(150, ScalarMemory, &[1, 1]);
        set(155, Scalar, &[2, 5]);
        set(222, Memory, &counting);
    }
    let foreign = match family {
        10 => [0..0, 0..0, 0..0],
        11 => [80..102, 119..120, 0..0],
        _ => [80..90, 119..121, 188..222],
    };
    foreign.into_iter().for_each(|codes| all[codes].fill(Class::Foreign));
    (all[5], all[6], all[19], all[117]) = (Class::Jump, Class::Trap, Class::Barrier, Class::Return);
    all
}
