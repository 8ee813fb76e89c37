//! Floats of 16 and 8 bits. Arithmetic on them is done in `f32`.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

use crate::wave::{LANES, Row};

/// From halves in the low bits. A NaN that signals goes on doing so.
#[inline(always)]
pub fn widen(row: &mut Row) {
    let (mut halves, mut floats) = ([0; LANES], [0.0; LANES]);
    for (half, &word) in halves.iter_mut().zip(&row.0) {
        *half = word as u16;
    }
    halves.reinterpret_cast::<f16>().convert_to_f32_slice(&mut floats);
    for ((word, half), float) in row.iter_mut().zip(&halves).zip(&floats) {
        *word = float.to_bits() & !(u32::from(half & 0x7e00 == 0x7c00) << 22);
    }
}

/// To halves in the low bits. With `saturates`, what is finite stays so.
#[inline(always)]
pub fn round(row: &mut Row, saturates: bool) {
    let (most, mut halves) = (f16::MAX.to_f32_const(), [f16::ZERO; LANES]);
    let floats: &mut [f32; LANES] = zerocopy::transmute_mut!(&mut row.0);
    if saturates {
        floats.iter_mut().filter(|it| it.is_finite()).for_each(|it| *it = it.clamp(-most, most));
    }
    halves.convert_from_f32_slice(floats);
    for (word, half) in row.iter_mut().zip(&halves) {
        *word = half.to_bits().into();
    }
}

pub fn half(bits: u32) -> f32 {
    f16::from_bits(bits as u16).to_f32()
}

pub fn half_toward_zero(value: f32) -> u32 {
    let nearest = f16::from_f32(value);
    u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > value.abs())
}

pub fn brain(value: f32) -> u16 {
    bf16::from_f32(value).to_bits()
}

/// Rounds so that a later rounding to fewer bits gives what one from `value` itself would.
#[inline(always)]
pub fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (back, bits) = (f64::from(nearest), nearest.to_bits());
    let is_inexact = back != value && !value.is_nan();
    f32::from_bits((bits - u32::from(back.abs() > value.abs())) | u32::from(is_inexact))
}

/// CDNA 3's floats of 8 bits, which have no infinity, and a NaN in the place of -0.
#[derive(Clone, Copy)]
pub struct Byte {
    mantissa_bits: i32,
    bias: i32,
}

impl Byte {
    const NAN: u32 = 0x80;

    pub fn named(name: &str) -> Option<Byte> {
        match name {
            "fp8" => Some(Byte { mantissa_bits: 3, bias: 8 }),
            "bf8" => Some(Byte { mantissa_bits: 2, bias: 16 }),
            _ => None,
        }
    }

    pub fn widen(self, bits: u32) -> f32 {
        let (exponent, mantissa) = (
            (bits as i32 & 0x7f) >> self.mantissa_bits,
            bits as i32 & ((1 << self.mantissa_bits) - 1),
        );
        let whole = mantissa + (i32::from(exponent > 0) << self.mantissa_bits);
        let magnitude =
            libm::scalbnf(whole as f32, exponent.max(1) - self.bias - self.mantissa_bits);
        match bits & 0xff {
            Byte::NAN => f32::NAN,
            0x81.. => -magnitude,
            _ => magnitude,
        }
    }

    /// To the nearest or, with `noise`, up with the chance that the lost bits give.
    pub fn round(self, value: f32, noise: Option<u32>) -> u32 {
        let exponent = libm::ilogbf(value).clamp(1 - self.bias, 127);
        let steps = libm::scalbn(value.abs().into(), self.mantissa_bits - exponent);
        let lost_bits = 23 - self.mantissa_bits;
        let chance = |noise: u32| libm::scalbn((noise >> (32 - lost_bits)).into(), -lost_bits);
        let steps = noise.map_or(steps.round_ties_even(), |noise| (steps + chance(noise)).floor());
        match ((exponent + self.bias - 1) << self.mantissa_bits).saturating_add(steps as i32) as u32
        {
            code if code > 0x7f || !value.is_finite() => Byte::NAN,
            0 => 0,
            code => code | u32::from(value < 0.0) << 7,
        }
    }
}
