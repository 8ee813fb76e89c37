//! Reads a source into rows, with its modifiers.

use super::dpp::Route;
use super::narrow;
use crate::ops::Scalar;
use crate::ops::decoded::Kind;
use crate::wave::{IEEE, LANES, Row, Wave};

#[derive(Clone, Copy)]
pub enum Place {
    Vector(usize),
    Scalar(Scalar),
    /// The high word of a pair.
    ScalarHigh(Scalar),
    LaneNumber,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    Whole,
    /// Some bits, which go to the bottom.
    Field {
        first: u32,
        bits: u32,
        is_signed: bool,
    },
    /// For each half of a packed value, whether the source's high half fills it.
    Halves([bool; 2]),
}

impl Select {
    pub fn half(is_high: bool) -> Select {
        if is_high {
            Select::Field { first: 16, bits: 16, is_signed: false }
        } else {
            Select::Whole
        }
    }
}

#[derive(Clone, Copy)]
pub struct Source {
    pub place: Place,
    pub kind: Kind,
    pub select: Select,
    /// Bits of the top word, cleared and then flipped.
    pub cleared: u32,
    pub flipped: u32,
}

/// The signs in the top word.
pub fn signs(kind: Kind) -> u32 {
    match kind {
        Kind::TwoF16 | Kind::TwoBf16 => 0x8000_8000,
        _ if kind.bits() == 16 => 0x8000,
        _ => 1 << 31,
    }
}

/// Makes denormals of this kind zeros of the same sign.
#[inline(always)]
pub fn flush(kind: Kind, [low, high]: [&mut Row; 2]) {
    let flushed =
        |word: u32, exponent: u32, sign: u32| if word & exponent == 0 { word & sign } else { word };
    match kind {
        Kind::F16 => low.each(|word| flushed(word, 0x7c00, 0x8000)),
        Kind::F32 => low.each(|word| flushed(word, 0x7f80_0000, 1 << 31)),
        Kind::F64 => {
            for (low, high) in low.iter_mut().zip(high.iter_mut()) {
                (*low, *high) = (
                    if *high & 0x7ff0_0000 == 0 { 0 } else { *low },
                    flushed(*high, 0x7ff0_0000, 1 << 31),
                );
            }
        }
        _ => {}
    }
}

/// Whether the mode flushes denormals of this kind: with `side` 0 as sources, and with 1 as results.
#[inline(always)]
pub fn is_flushed(kind: Kind, mode: u32, side: u32) -> bool {
    match kind {
        Kind::F32 => mode >> (4 + side) & 1 == 0,
        Kind::F16 | Kind::F64 => mode >> (6 + side) & 1 == 0,
        _ => false,
    }
}

impl Source {
    pub fn new(place: Place, kind: Kind) -> Source {
        Source { place, kind, select: Select::Whole, cleared: 0, flipped: 0 }
    }

    /// The rows that it can be read from as they are, in the usual mode.
    pub fn in_place(&self) -> Option<[usize; 2]> {
        let is_plain = self.select == Select::Whole
            && self.cleared | self.flipped == 0
            && !matches!(self.kind, Kind::F16 | Kind::Bf16);
        match self.place {
            Place::Vector(first) if is_plain => {
                Some([first, first + usize::from(self.kind.bits() == 64)])
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn read(&self, wave: &Wave, mode: u32, route: Option<&Route>, [low, high]: &mut [Row; 2]) {
        let is_wide = self.kind.bits() == 64;
        match self.place {
            Place::Scalar(scalar) if self.kind == Kind::Mask => {
                *low = Row::spread(scalar.get(wave));
                return;
            }
            Place::Scalar(scalar) => {
                let value = scalar.get(wave);
                *low = Row([value as u32; LANES]);
                if is_wide {
                    *high = Row([(value >> 32) as u32; LANES]);
                }
            }
            Place::ScalarHigh(scalar) => *low = Row([(scalar.get(wave) >> 32) as u32; LANES]),
            Place::LaneNumber => *low = Row::counting(0, 1),
            Place::Vector(first) => {
                for (to, from) in [&mut *low, high]
                    .into_iter()
                    .zip(&wave.vectors[first..=first + usize::from(is_wide)])
                {
                    match route {
                        Some(route) => *to = route.apply(from, wave.exec()),
                        None => *to = *from,
                    }
                }
            }
        }
        match self.select {
            Select::Whole => {}
            Select::Field { first, bits, is_signed: true } => {
                low.each(|word| ((word << (32 - first - bits)) as i32 >> (32 - bits)) as u32)
            }
            Select::Field { first, bits, .. } => {
                low.each(|word| word << (32 - first - bits) >> (32 - bits))
            }
            Select::Halves(highs) => {
                let [first, second] = highs.map(|is_high| 16 * u32::from(is_high));
                low.each(|word| word >> first & 0xffff | word >> second << 16);
            }
        }
        if self.cleared | self.flipped != 0 {
            if is_wide { &mut *high } else { &mut *low }
                .each(|word| word & !self.cleared ^ self.flipped);
        }
        if is_flushed(self.kind, mode, 0) {
            flush(self.kind, [low, high]);
        }
        match self.kind {
            Kind::F16 => narrow::widen(low),
            Kind::Bf16 => low.each(|word| word << 16),
            _ => {}
        }
        // Outside of IEEE mode, no NaN signals.
        match self.kind {
            _ if mode & IEEE != 0 => {}
            Kind::F16 | Kind::F32 => {
                low.each(|word| word | u32::from(f32::from_bits(word).is_nan()) << 22)
            }
            Kind::F64 => {
                for (low, high) in low.iter().zip(high.iter_mut()) {
                    *high |= u32::from(*high << 1 | u32::from(*low != 0) > 0xffe0_0000) << 19;
                }
            }
            _ => {}
        }
    }
}
