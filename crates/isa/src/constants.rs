//! How constants are written, which depends on the operand's type.

use serde::{Deserialize, Serialize};

use crate::text::{decimal, hex};

const FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const SINGLES: [u32; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const HALVES: [u32; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
/// The high words of those that a literal can be.
const DOUBLES: [u32; 8] = [
    0x3fe0_0000,
    0xbfe0_0000,
    0x3ff0_0000,
    0xbff0_0000,
    0x4000_0000,
    0xc000_0000,
    0x4010_0000,
    0xc010_0000,
];

/// Where an operand takes no literal, types that are written alike are not told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Constants {
    #[default]
    B32,
    B64,
    F64,
    B16,
    F16,
    Bf16,
    PackedF16,
    PackedBf16,
    /// A constant fills both halves.
    TwiceF16,
}

use Constants::*;

pub fn is_small(value: i32) -> bool {
    (-16..=64).contains(&value)
}

/// As the constant that it equals, if there is one.
pub fn write_word(word: u32, out: &mut String) {
    match SINGLES.iter().position(|&single| single == word) {
        Some(index) => out.push_str(FLOATS[index]),
        None if is_small(word as i32) => decimal(out, word as i32),
        None => hex(out, word),
    }
}

impl Constants {
    pub const ALL: [Constants; 9] =
        [B32, B64, F64, B16, F16, Bf16, PackedF16, PackedBf16, TwiceF16];

    pub fn write_float(self, index: u8, out: &mut String) {
        match (self, usize::from(index)) {
            (B16, index) => hex(out, HALVES[index]),
            (B64 | F64, 8) => out.push_str("0.15915494309189532"),
            (_, index) => out.push_str(FLOATS[index]),
        }
    }

    /// Whether an assembler would take a shorter form for this literal, unless it is marked.
    pub fn is_marked(self, word: u32) -> bool {
        let is_brain = |value| SINGLES.iter().any(|single| single >> 16 == value);
        let (is_integer, is_short, low) =
            (is_small(word as i32), is_small((word as i16).into()), word & 0xffff);
        match self {
            B32 | B16 => is_integer || SINGLES.contains(&word),
            B64 => word <= 64,
            F64 => false,
            F16 => is_short || HALVES.contains(&low),
            Bf16 => is_short || is_brain(low),
            PackedF16 => is_integer || HALVES.contains(&word),
            TwiceF16 => is_integer || (word >> 16 == low && HALVES.contains(&low)),
            PackedBf16 => is_integer || is_brain(word),
        }
    }

    pub fn write_literal(self, word: u32, out: &mut String) {
        if self.is_marked(word) {
            out.push_str("lit(");
            hex(out, word);
            return out.push(')');
        }
        match (self, DOUBLES.iter().position(|&double| double == word)) {
            (F64, Some(index)) => out.push_str(FLOATS[index]),
            (F64, _) if word == 0 => out.push('0'),
            (B16 | F16, _) => hex(out, word & 0xffff),
            _ => hex(out, word),
        }
    }
}
