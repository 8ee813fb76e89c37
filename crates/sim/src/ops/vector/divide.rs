//! The steps from which compilers build an exact division, and the reduction of a large angle.
//!
//! A division scales its operands away from overflow and denormals, refines a reciprocal, scales the
//! quotient back in its last multiply-add, and then fixes the special cases.

use super::float::Real;
use super::meaning::{Meaning, quaternary, ternary};
use super::rounding::{Exact, fused_and_scaled};

/// By how much operands are scaled, as a power of 2.
fn step<T: Real>() -> i32 {
    2 * T::BITS as i32
}

/// Scales `value`, which is one of the other two. The flag says that only one of those is scaled.
fn scale<T: Real>(value: T, below: T, above: T) -> (T, bool) {
    let (far_apart, tiny) = if T::BITS == 32 { (96, 23) } else { (768, 53) };
    let by = |sign: i32, is_it: bool| {
        if is_it { T::of(libm::scalbn(value.wide(), sign * step::<T>())) } else { value }
    };
    let is_small = |it: T| it.exponent() == 0;
    match (is_small(T::of(1.0) / below), is_small(above / below)) {
        _ if above.wide() == 0.0 || below.wide() == 0.0 => (T::of(f64::NAN), false),
        _ if above.exponent() - below.exponent() >= far_apart => (by(1, value == below), true),
        _ if is_small(below) => (by(1, true), false),
        (true, true) => (by(-1, value == below), true),
        (true, false) => (by(-1, true), false),
        (false, true) => (by(1, value == above), true),
        (false, false) => (by(1, above.exponent() <= tiny), false),
    }
}

/// `c` is nearly the quotient, so its size tells which way it was scaled.
#[inline(always)]
fn last_step<T: Real>(a: T, b: T, c: T, is_scaled: bool) -> T {
    #[cold]
    fn scaled<T: Real>(a: f64, b: f64, c: f64) -> T {
        let scale = if c.abs() >= 2.0 { step::<T>() } else { -step::<T>() };
        T::of(fused_and_scaled(a, b, c, scale, T::BITS == 32))
    }
    if is_scaled { scaled(a.wide(), b.wide(), c.wide()) } else { a.fused(b, c) }
}

#[inline(always)]
fn fix<T: Real>(quotient: T, below: T, above: T) -> T {
    let [q, b, a] = [quotient, below, above].map(|it| it.wide().abs());
    let underflow = if T::BITS == 32 { -150 } else { -1075 };
    let magnitude = match () {
        _ if above.is_nan() => return above.quiet(),
        _ if below.is_nan() => return below.quiet(),
        _ if a == b && (a == 0.0 || a.is_infinite()) => return T::of(-f64::NAN),
        _ if b == 0.0 || a.is_infinite() => f64::INFINITY,
        _ if a == 0.0 || b.is_infinite() || above.exponent() - below.exponent() < underflow => 0.0,
        _ if !q.is_finite() => f64::INFINITY,
        _ => q,
    };
    T::of(magnitude.copysign(above.wide().signum() * below.wide().signum()))
}

pub fn meaning<T: Real>(stem: &str) -> Option<Meaning> {
    match stem {
        "div_scale" => Some(ternary(scale::<T>)),
        "div_fmas" => Some(quaternary(last_step::<T>).rounded(Exact::Unknown)),
        "div_fixup" => Some(ternary(fix::<T>)),
        _ => None,
    }
}

/// The `part`th 53 bits of 2/π, not counting those that only give whole turns of `angle`.
pub fn two_over_pi(angle: f64, part: u32) -> f64 {
    /// Its first 1,201 bits.
    const WORDS: [u64; 19] = [
        0xa2f9_836e_4e44_1529,
        0xfc27_57d1_f534_ddc0,
        0xdb62_9599_3c43_9041,
        0xfe51_63ab_debb_c561,
        0xb724_6e3a_424d_d2e0,
        0x0649_2eea_09d1_921c,
        0xfe1d_eb1c_b129_a73e,
        0xe882_35f5_2ebb_4484,
        0xe99c_7026_b45f_7e41,
        0x3991_d639_8353_39f4,
        0x9c84_5f8b_bdf9_283b,
        0x1ff8_97ff_de05_980f,
        0xef2f_118b_5a0a_6d1f,
        0x6d36_7ecf_27cb_09b7,
        0x4f46_3f66_9e5f_ea2d,
        0x7527_bac7_ebe5_f17b,
        0x3d07_39f7_8a52_92ea,
        0x6bfb_5fb1_1f8d_5d08,
        0x5603_3046_fc7b_0000,
    ];

    let skipped = (part as i32 & 31) * 53 + (angle.exponent() - 1077).max(0);
    let word =
        |next: usize| u128::from(WORDS.get(skipped as usize / 64 + next).copied().unwrap_or(0));
    let bits = (word(0) << 64 | word(1)) << (skipped % 64) >> (128 - 53);
    libm::scalbn(bits as f64, if angle.exponent() >= 1968 { 128 } else { 0 } - 53 - skipped)
}
