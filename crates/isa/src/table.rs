//! The instruction tables, as `hetscope-isa-tables` writes them.
//!
//! An instruction's leading bits choose a *format*, and its opcode a name and a *shape*: the list of
//! *pieces* that it is written with. Lists refer to each other by index.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use crate::constants::Constants;
pub use crate::immediates::Style;
use crate::{Access, Family};

#[derive(Default, Deserialize)]
pub struct Table {
    pub variants: Vec<Variant>,
    /// The first that decodes an instruction is its format.
    pub formats: Vec<Format>,
    pub words: Vec<Words>,
    pub pieces: Vec<Piece>,
    pub shapes: Vec<Shape>,
    pub instructions: Vec<(String, Vec<Row>)>,
}

/// The text for each value of a field, or `None` where the value is reserved.
pub type Words = Vec<Option<String>>;

/// A format, an opcode, a shape, and one bit for each variant that has it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Row(pub usize, pub u32, pub usize, pub u32);

/// A target with one size of wave.
#[derive(Serialize, Deserialize)]
pub struct Variant {
    pub target: String,
    pub wave_size: u32,
    /// Indices of words.
    pub names: Names<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Names<T> {
    /// By an operand's code, for one register and for several. Numbered ones have no name.
    pub narrow: T,
    pub wide: T,
    pub hardware_registers: T,
    pub messages: T,
    pub versions: T,
}

impl<T> Names<T> {
    pub fn map<U>(self, mut each: impl FnMut(T) -> U) -> Names<U> {
        Names {
            narrow: each(self.narrow),
            wide: each(self.wide),
            hardware_registers: each(self.hardware_registers),
            messages: each(self.messages),
            versions: each(self.versions),
        }
    }
}

/// An instruction's first 20 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub low: u128,
    pub high: u32,
}

impl Encoding {
    pub const BYTES: usize = 20;

    #[inline]
    pub fn new(code: &[u8]) -> Encoding {
        let mut padded = [0; Encoding::BYTES];
        let bytes = code.first_chunk().unwrap_or_else(|| {
            padded[..code.len()].copy_from_slice(code);
            &padded
        });
        let [low @ .., a, b, c, d] = *bytes;
        Encoding { low: u128::from_le_bytes(low), high: u32::from_le_bytes([a, b, c, d]) }
    }

    /// The 32 bits from `first` on.
    #[inline]
    pub fn at(self, first: u8) -> u32 {
        if first < 128 { (self.low >> first) as u32 } else { self.high >> (first - 128) }
    }

    #[inline]
    pub fn has(self, bit: Option<u8>) -> bool {
        bit.is_some_and(|bit| self.at(bit) & 1 != 0)
    }
}

/// A field's runs of bits, each as its first bit and its width, the least significant first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bits(pub Vec<(u8, u8)>);

impl Bits {
    #[inline]
    pub fn get(&self, encoding: Encoding) -> u32 {
        let append = |value: u64, &(first, width): &(u8, u8)| {
            value << width | u64::from(encoding.at(first)) & ((1 << width) - 1)
        };
        self.0.iter().rev().fold(0, append) as u32
    }

    pub fn width(&self) -> u32 {
        self.0.iter().map(|&(_, width)| u32::from(width)).sum()
    }
}

/// The bits under the mask have this value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pattern(pub u128, pub u128);

impl Pattern {
    #[inline]
    pub fn matches(self, encoding: Encoding) -> bool {
        encoding.low & self.0 == self.1
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Format {
    pub name: String,
    /// In bytes, without a literal.
    pub size: u8,
    pub pattern: Pattern,
    pub opcode: Bits,
}

/// What follows the name, such as `_e32`; the least size; the bits that are fixed; the pieces.
#[derive(Serialize, Deserialize)]
pub struct Shape(pub String, pub u8, pub Pattern, pub Vec<usize>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Operand(Slot),
    Choice {
        name: String,
        bits: Bits,
        words: usize,
        is_operand: bool,
    },
    /// With a prefix, it is a modifier.
    Number {
        name: String,
        bits: Bits,
        style: Style,
        prefix: String,
        is_optional: bool,
    },
    /// The second operation of a dual instruction. Its operands follow.
    Partner(String),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Where an operand is. Its *code* is `(bits << shift) ^ toggle`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Slot {
    pub name: String,
    pub bits: Bits,
    #[serde(skip_serializing_if = "is_default")]
    pub shift: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub toggle: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub access: Access,
    /// Chooses among the forms.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Bits,
    pub forms: Vec<Form>,
    /// The code has 9 bits, and so tells vector registers from scalars itself.
    #[serde(skip_serializing_if = "is_default")]
    pub is_source: bool,
    /// It is one of an image's addresses, which are written in brackets.
    #[serde(skip_serializing_if = "is_default")]
    pub is_listed: bool,
    /// Of a vector register, it takes 16 bits.
    #[serde(skip_serializing_if = "is_default")]
    pub is_half: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub constants: Constants,
    #[serde(skip_serializing_if = "is_default")]
    pub takes_literal: bool,
    /// The bits that modify it.
    #[serde(skip_serializing_if = "is_default")]
    pub neg: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub abs: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub sext: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub high: Option<u8>,
}

/// With the number of registers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Reserved,
    Absent,
    Off,
    #[serde(rename = "s")]
    Scalar(u8),
    #[serde(rename = "v")]
    Vector(u8),
    #[serde(rename = "a")]
    Accumulator(u8),
}

impl Table {
    pub fn of(family: Family) -> &'static Table {
        fn parse(text: &str) -> Table {
            serde_json::from_str(text).expect("the generator wrote it")
        }
        static TABLES: [LazyLock<Table>; 4] = [
            LazyLock::new(|| parse(include_str!("../tables/gfx9.json"))),
            LazyLock::new(|| parse(include_str!("../tables/gfx10.json"))),
            LazyLock::new(|| parse(include_str!("../tables/gfx11.json"))),
            LazyLock::new(|| parse(include_str!("../tables/gfx12.json"))),
        ];
        &TABLES[family as usize]
    }
}
