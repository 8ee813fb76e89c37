//! Float arithmetic and comparisons, written once for every width.
//!
//! Where the hardware only approximates, as for reciprocals and sines, the result here is the exact
//! one rounded.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg, Sub};

use half::f16;

use super::divide;
use super::meaning::{Lane, Meaning, binary, ternary, unary};
use super::narrow::{half, to_odd};
use super::rounding::Exact;
use crate::ops::Decoded;
use crate::ops::decoded::Kind;
use crate::ops::scalar::relation;

pub trait Real:
    Lane
    + PartialOrd
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const BITS: u32;
    const MANTISSA_BITS: u32;

    fn of(value: f64) -> Self;
    fn fused(self, b: Self, c: Self) -> Self;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::from_words(bits as u32, (bits >> 32) as u32)
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn quiet(self) -> Self {
        Self::with_bits(self.to_words() | 1 << (Self::MANTISSA_BITS - 1))
    }

    #[inline(always)]
    fn signals(self) -> bool {
        self.is_nan() & (self.to_words() >> (Self::MANTISSA_BITS - 1) & 1 == 0)
    }

    /// With its bias.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.to_words() << (65 - Self::BITS) >> (65 - Self::BITS + Self::MANTISSA_BITS)) as i32
    }
}

macro_rules! real {
    ($($type:ty),*) => {$(
        impl Real for $type {
            const BITS: u32 = 8 * size_of::<$type>() as u32;
            const MANTISSA_BITS: u32 = <$type>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn fused(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
        }
    )*};
}

real!(f32, f64);

/// A quiet NaN loses to a number, and one that signals wins. `both` joins the bits of two zeros.
#[inline(always)]
fn choose<T: Real>(a: T, b: T, is_first: bool, both: u64) -> T {
    match () {
        _ if a.signals() => a.quiet(),
        _ if b.signals() => b.quiet(),
        _ if a == b => T::with_bits(both),
        _ if is_first | b.is_nan() => a,
        _ => b,
    }
}

#[inline(always)]
pub fn minimum<T: Real>(a: T, b: T) -> T {
    choose(a, b, a < b, a.to_words() | b.to_words())
}

#[inline(always)]
pub fn maximum<T: Real>(a: T, b: T) -> T {
    choose(a, b, a > b, a.to_words() & b.to_words())
}

#[inline(always)]
fn median<T: Real>(a: T, b: T, c: T) -> T {
    if a.is_nan() | b.is_nan() | c.is_nan() {
        minimum(minimum(a, b), c)
    } else {
        maximum(minimum(a, b), minimum(maximum(a, b), c))
    }
}

/// Of `turns` whole circles, with exact zeros and ones at the quarters.
fn sine(turns: f64) -> f64 {
    let halves = (2.0 * turns).round_ties_even();
    let value = (PI * (2.0 * turns - halves)).sin();
    match () {
        _ if turns == 0.0 => turns,
        _ if halves % 2.0 == 0.0 || value == 0.0 => value,
        _ => -value,
    }
}

/// The bit of a class's mask: two kinds of NaN, then from minus infinity up.
#[inline(always)]
fn class(bits: u64, width: u32, mantissa_bits: u32) -> u32 {
    let (sign, normal) = (1 << (width - 1), 1 << mantissa_bits);
    let (magnitude, infinity) = (bits & (sign - 1), sign - normal);
    let rank = u32::from(magnitude > 0)
        + u32::from(magnitude >= normal)
        + u32::from(magnitude == infinity);
    match () {
        _ if magnitude > infinity => u32::from(magnitude & normal >> 1 != 0),
        _ if bits & sign != 0 => 5 - rank,
        _ => 6 + rank,
    }
}

fn comparison<T: Real>(name: &str) -> Option<Meaning> {
    let ([less, equal, greater], unordered) = match name {
        "o" => ([true; 3], false),
        "u" => ([false; 3], true),
        "t" | "tru" => ([true; 3], true),
        _ if let Some(opposite) = name.strip_prefix('n') => {
            (relation(opposite)?.map(|it| !it), true)
        }
        _ => (relation(name)?, false),
    };
    Some(binary(move |a: T, b: T| {
        less & (a < b)
            | equal & (a == b)
            | greater & (a > b)
            | unordered & (a.is_nan() | b.is_nan())
    }))
}

/// `below_one` is the largest such number of the instruction's own type.
fn of_any_width<T: Real>(stem: &str, below_one: f64) -> Option<Meaning> {
    let finite = |a: T| a.wide().is_finite();
    Some(match stem {
        "add" => binary(|a: T, b: T| a + b).rounded(Exact::Add),
        "sub" => binary(|a: T, b: T| a - b).rounded(Exact::Subtract),
        "subrev" => binary(|a: T, b: T| b - a).rounded(Exact::SubtractReversed),
        "mul" => binary(|a: T, b: T| a * b).rounded(Exact::Multiply),
        "fma" | "fmac" | "fmaak" | "fmamk" => ternary(T::fused).rounded(Exact::Fused),
        "min" => binary(minimum::<T>),
        "max" => binary(maximum::<T>),
        "floor" => unary(|a: T| T::of(a.wide().floor())),
        "ceil" => unary(|a: T| T::of(a.wide().ceil())),
        "trunc" => unary(|a: T| T::of(a.wide().trunc())),
        "rndne" => unary(|a: T| T::of(a.wide().round_ties_even())),
        "fract" => unary(move |a: T| {
            let part = a.wide() - a.wide().floor();
            T::of(if part > below_one { below_one } else { part })
        }),
        "ldexp" => binary(|a: T, b: i32| T::of(libm::scalbn(a.wide(), b))).rounded(Exact::Scale),
        "frexp_mant" => unary(|a: T| T::of(libm::frexp(a.wide()).0)),
        "frexp_exp_i32" | "frexp_exp_i16" => {
            unary(move |a: T| if finite(a) { libm::frexp(a.wide()).1 } else { 0 })
        }
        "rcp" | "rcp_iflag" => unary(|a: T| T::of(1.0) / a).flushing(),
        "sqrt" => unary(|a: T| T::of(a.wide().sqrt())).flushing(),
        "rsq" => unary(|a: T| T::of(1.0 / a.wide().sqrt())).flushing(),
        _ if let Some(("cmp" | "cmpx", name)) = stem.split_once('_') => comparison::<T>(name)?,
        _ => divide::meaning::<T>(stem)?,
    })
}

/// The major axis of a direction, from 0 for x.
fn axis(x: f32, y: f32, z: f32) -> usize {
    if z.abs() >= x.abs() && z.abs() >= y.abs() { 2 } else { usize::from(y.abs() >= x.abs()) }
}

fn of_singles(stem: &str, below_one: f64) -> Option<Meaning> {
    // Here 0 times anything is 0.
    let product = |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    let flushed = |a: f32| if a.is_subnormal() { 0_f32.copysign(a) } else { a };
    let turned = |value: f32, by: f32| if by < 0.0 { -value } else { value };
    Some(match stem {
        "mad" | "mac" | "madak" | "madmk" => {
            ternary(move |a: f32, b: f32, c: f32| flushed(a * b) + c)
                .flushing()
                .rounded(Exact::Unknown)
        }
        "mad_legacy" => ternary(move |a: f32, b: f32, c: f32| flushed(product(a, b)) + c)
            .flushing()
            .rounded(Exact::Unknown),
        "mul_legacy" | "mul_dx9_zero" => binary(product).rounded(Exact::Unknown),
        "fma_legacy" | "fmac_legacy" | "fma_dx9_zero" | "fmac_dx9_zero" => {
            ternary(|a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) })
                .rounded(Exact::Unknown)
        }
        "mullit" => ternary(
            move |a: f32, b: f32, c: f32| {
                if b > -f32::MAX && c > 0.0 { product(a, b) } else { -f32::MAX }
            },
        )
        .rounded(Exact::Unknown),
        "min3" => ternary(|a: f32, b, c| minimum(minimum(a, b), c)),
        "max3" => ternary(|a: f32, b, c| maximum(maximum(a, b), c)),
        "minmax" => ternary(|a: f32, b, c| maximum(minimum(a, b), c)),
        "maxmin" => ternary(|a: f32, b, c| minimum(maximum(a, b), c)),
        "med3" => ternary(median::<f32>),
        "exp" | "exp_legacy" => unary(|a: f32| a.wide().exp2() as f32).flushing(),
        "log" | "log_legacy" => unary(|a: f32| a.wide().log2() as f32).flushing(),
        "sin" => unary(|a: f32| sine(a.into()) as f32),
        "cos" => unary(|a: f32| sine(0.25 - a.wide().fract().abs()) as f32),
        "cubeid" => ternary(|x, y, z| {
            (2 * axis(x, y, z) + usize::from([x, y, z][axis(x, y, z)] < 0.0)) as f32
        }),
        "cubema" => ternary(|x, y, z| 2.0 * [x, y, z][axis(x, y, z)]),
        "cubesc" => {
            ternary(move |x: f32, y, z: f32| [turned(-z, x), x, turned(x, z)][axis(x, y, z)])
        }
        "cubetc" => ternary(move |x, y: f32, z| if axis(x, y, z) == 1 { turned(z, y) } else { -y }),
        _ => of_any_width::<f32>(stem, below_one)?,
    })
}

/// In `f32`, which has over twice the bits, so that only a sum after a product needs more care.
fn of_halves(stem: &str) -> Option<Meaning> {
    let flushed =
        |a: f32| if a.abs() < f16::MIN_POSITIVE.to_f32_const() { 0_f32.copysign(a) } else { a };
    let rounded = move |a: f32| flushed(f16::from_f32(a).to_f32());
    let meaning = match stem.trim_end_matches("_legacy") {
        "fma" | "fmac" | "fmaak" | "fmamk" => {
            ternary(|a: f32, b: f32, c: f32| to_odd(a.wide() * b.wide() + c.wide()))
                .rounded(Exact::Fused)
        }
        "mad" | "mac" | "madak" | "madmk" => ternary(move |a: f32, b: f32, c: f32| {
            rounded(rounded(flushed(a) * flushed(b)) + flushed(c))
        })
        .rounded(Exact::Unknown),
        "ldexp" => {
            binary(|a: f32, b: i16| libm::scalbnf(a, b.clamp(-64, 64).into())).rounded(Exact::Scale)
        }
        "frexp_exp_i16" => unary(|a: f32| if a.is_finite() { libm::frexpf(a).1 as i16 } else { 0 }),
        stem => of_singles(stem, 1.0 - 0.5_f64.powi(11))?,
    };
    Some(meaning.narrowed(Kind::F16))
}

/// Two products and a sum.
fn dot(name: &str, it: &Decoded) -> Option<Meaning> {
    let (result, source) = name.split_once('_')?.1.split_once('_')?;
    // CDNA 2 has no denormal halves in its dot and matrix units.
    let least = if it.machine.target.decoded_as == "gfx90a" {
        f16::MIN_POSITIVE.to_f32_const()
    } else {
        0.0
    };
    let (is_brain, kind) =
        if source == "bf16" { (true, Kind::TwoBf16) } else { (false, Kind::TwoF16) };
    let value =
        move |bits: u32| match if is_brain { f32::from_bits(bits << 16) } else { half(bits) } {
            value if value.abs() < least => 0_f64.copysign(value.into()),
            value => value.wide(),
        };
    let sum = move |a: u32, b: u32, c: f32| {
        c.wide() + value(a) * value(b) + value(a >> 16) * value(b >> 16)
    };
    let meaning = match result {
        "f32" => ternary(move |a, b, c| sum(a, b, c) as f32).flushing(),
        _ => ternary(move |a, b, c| to_odd(sum(a, b, c))).narrowed(if is_brain {
            Kind::Bf16
        } else {
            Kind::F16
        }),
    };
    Some(meaning.taking(&[kind, kind]))
}

pub fn meaning(name: &str, it: &Decoded) -> Option<Meaning> {
    let (stem, kind) = name.rsplit_once('_')?;
    // Its source is taken as bits, since no mode changes its class.
    let has = |mask: u32, class: u32| mask >> class & 1 == 1;
    match (stem, kind) {
        ("cmp_class" | "cmpx_class", "f16") => Some(
            binary(move |a: u16, b: u16| has(b.into(), class(a.into(), 16, 10)))
                .taking(&[Kind::HalfBits]),
        ),
        ("cmp_class" | "cmpx_class", "f32") => {
            Some(binary(move |a: u32, b| has(b, class(a.into(), 32, 23))))
        }
        ("cmp_class" | "cmpx_class", "f64") => {
            Some(binary(move |a: u64, b| has(b, class(a, 64, 52))).taking(&[Kind::DoubleBits]))
        }
        (_, "f16" | "bf16") if stem.starts_with("dot2") => dot(name, it),
        ("pack_b32", "f16") => Some(
            binary(|a: u16, b: u16| u32::from(a) | u32::from(b) << 16).taking(&[Kind::HalfBits; 2]),
        ),
        ("trig_preop", "f64") => Some(binary(divide::two_over_pi)),
        (_, "f16") => of_halves(stem),
        (_, "f32") => of_singles(stem, (1.0 - f32::EPSILON / 2.0).into()),
        (_, "f64") => of_any_width::<f64>(stem, 1.0 - f64::EPSILON / 2.0),
        _ => None,
    }
}
