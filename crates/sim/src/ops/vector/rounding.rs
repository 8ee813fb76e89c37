//! Rounding up, down and toward zero, in software. Few kernels ask for it.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::meaning::{Inputs, Lane, Meaning, Outputs};
use crate::ops::decoded::Kind;
use crate::stop::Pause;
use crate::wave::lanes;

/// An operation whose result depends on the direction.
#[derive(Clone, Copy)]
pub enum Exact {
    Add,
    Subtract,
    SubtractReversed,
    Multiply,
    Fused,
    Scale,
    Convert,
    FromSigned,
    FromUnsigned,
    /// It rounds more than once, and is refused.
    Unknown,
}

fn converted<From: FloatConvert<To>, To: Float>(value: From, round: Round) -> To {
    value.convert_r(round, &mut false).value
}

fn quad(value: f64) -> Quad {
    converted(Double::from_bits(value.to_bits().into()), Round::TowardZero)
}

/// `(a * b + c) * 2^scale` with one rounding, to a single or a double, even where that is a denormal.
pub fn fused_and_scaled(a: f64, b: f64, c: f64, scale: i32, is_single: bool) -> f64 {
    let sum = quad(a).mul_add_r(quad(b), quad(c), Round::TowardZero);
    let odd =
        Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT)));
    let (scaled, round) = (odd.scalbn(scale), Round::NearestTiesToEven);
    match is_single {
        true => f32::from_bits(converted::<_, Single>(scaled, round).to_bits() as u32).into(),
        false => f64::from_bits(converted::<_, Double>(scaled, round).to_bits() as u64),
    }
}

/// Rounding twice in one direction is the same as once, so all are computed with 113 bits.
#[cold]
pub fn compute(
    exact: Exact,
    meaning: &Meaning,
    direction: u32,
    inputs: &Inputs,
    outputs: &mut Outputs,
    mask: u64,
) -> Result<(), Pause> {
    let round =
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero]
            [direction as usize];
    for lane in lanes(mask) {
        let word = |index: usize| inputs[index][0][lane];
        let [a, b, c] = [0, 1, 2].map(|index| match meaning.sources.get(index) {
            Some(Kind::F64) => quad(f64::from_words(word(index), inputs[index][1][lane])),
            _ => quad(f32::from_bits(word(index)).into()),
        });
        let signed = |index: usize| {
            if meaning.sources[index] == Kind::B16 {
                (word(index) as i16).into()
            } else {
                word(index) as i32
            }
        };
        let result = match exact {
            Exact::Add => a.add_r(b, round).value,
            Exact::Subtract => a.sub_r(b, round).value,
            Exact::SubtractReversed => b.sub_r(a, round).value,
            Exact::Multiply => a.mul_r(b, round).value,
            Exact::Fused => a.mul_add_r(b, c, round).value,
            Exact::Scale => a.scalbn(signed(1).clamp(-4096, 4096)),
            Exact::Convert => a,
            Exact::FromSigned => quad(signed(0).into()),
            Exact::FromUnsigned => quad(
                if meaning.sources[0] == Kind::B16 { word(0) & 0xffff } else { word(0) }.into(),
            ),
            Exact::Unknown => {
                return Err(Pause::Refuse("when the rounding mode is not to the nearest"));
            }
        };
        let bits = match meaning.result {
            Some(Kind::F64) => converted::<_, Double>(result, round).to_bits(),
            Some(Kind::F16) => converted::<Half, Single>(converted(result, round), round).to_bits(),
            _ => converted::<_, Single>(result, round).to_bits(),
        };
        (outputs[0][lane], outputs[1][lane]) = (bits as u32, (bits >> 32) as u32);
    }
    Ok(())
}
