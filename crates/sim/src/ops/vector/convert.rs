//! Conversions. One to an integer cuts off the fraction, saturates, and makes a NaN 0.

use super::meaning::{Lane, Meaning, binary, ternary, unary};
use super::narrow::{Byte, half_toward_zero};
use super::rounding::Exact;
use crate::ops::decoded::Kind;

/// From -1 or 0 up to 1, onto the whole range.
fn normalised(value: f32, is_signed: bool) -> u16 {
    let (least, scale) = if is_signed { (-1.0, 32767.0) } else { (0.0, 65535.0) };
    (f64::from(value.clamp(least, 1.0)) * scale).round_ties_even() as i32 as u16
}

/// Converts two sources into the halves of a word.
fn pair<T: Lane>(each: impl Fn(T) -> u16 + Copy + Send + Sync + 'static) -> Meaning {
    binary(move |a: T, b: T| u32::from(each(a)) | u32::from(each(b)) << 16)
}

fn of_bytes(name: &str) -> Option<Meaning> {
    let format = name.split('_').find_map(Byte::named)?;
    Some(match name.replace("bf8", "fp8").as_str() {
        "f32_fp8" => unary(move |a: u32| format.widen(a)),
        "pk_f32_fp8" => {
            unary(move |a: u32| format.widen(a).to_words() | format.widen(a >> 8).to_words() << 32)
        }
        "pk_fp8_f32" => binary(move |a: f32, b: f32| {
            (format.round(a, None) | format.round(b, None) << 8) as u16
        }),
        "sr_fp8_f32" => binary(move |a: f32, noise: u32| format.round(a, Some(noise))),
        _ => return None,
    })
}

pub fn meaning(name: &str) -> Option<Meaning> {
    let name = name.strip_prefix("cvt_")?.replace("pk_norm", "pknorm").replace("pk_rtz", "pkrtz");
    let is_signed = name.contains("i16");
    let meaning = match name.as_str() {
        "f32_f64" => unary(|a: f64| a as f32).rounded(Exact::Convert),
        "f64_f32" => unary(|a: f32| f64::from(a)),
        "f16_f32" => unary(|a: f32| a).giving(Kind::F16).rounded(Exact::Convert),
        "f32_f16" => unary(|a: f32| a).taking(&[Kind::F16]),
        "f32_i32" => unary(|a: i32| a as f32).rounded(Exact::FromSigned),
        "f32_u32" => unary(|a: u32| a as f32).rounded(Exact::FromUnsigned),
        "f64_i32" => unary(|a: i32| f64::from(a)),
        "f64_u32" => unary(|a: u32| f64::from(a)),
        "f16_i16" => unary(|a: i16| f32::from(a)).giving(Kind::F16).rounded(Exact::FromSigned),
        "f16_u16" => unary(|a: u16| f32::from(a)).giving(Kind::F16).rounded(Exact::FromUnsigned),
        "off_f32_i4" => unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        _ if let Some(byte) = name.strip_prefix("f32_ubyte") => {
            let shift = 8 * byte.parse::<u32>().ok()?;
            unary(move |a: u32| f32::from((a >> shift) as u8))
        }
        "i32_f32" => unary(|a: f32| a as i32),
        "u32_f32" => unary(|a: f32| a as u32),
        "i32_f64" => unary(|a: f64| a as i32),
        "u32_f64" => unary(|a: f64| a as u32),
        "i16_f16" => unary(|a: f32| a as i16).narrowed(Kind::F16),
        "u16_f16" => unary(|a: f32| a as u16).narrowed(Kind::F16),
        "flr_i32_f32" | "floor_i32_f32" => unary(|a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => unary(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "norm_i16_f16" | "norm_u16_f16" => {
            unary(move |a| normalised(a, is_signed)).narrowed(Kind::F16)
        }
        "i32_i16" => unary(|a: i16| i32::from(a)),
        "u32_u16" => unary(|a: u16| u32::from(a)),
        "pkrtz_f16_f32" => pair(|a| half_toward_zero(a) as u16),
        "pknorm_i16_f32" | "pknorm_u16_f32" => pair(move |a| normalised(a, is_signed)),
        "pknorm_i16_f16" | "pknorm_u16_f16" => {
            pair(move |a| normalised(a, is_signed)).narrowed(Kind::F16)
        }
        "pk_i16_f32" => pair(|a: f32| a as i16 as u16),
        "pk_u16_f32" => pair(|a: f32| a as u16),
        "pk_i16_i32" => pair(|a: i32| a.clamp(i16::MIN.into(), i16::MAX.into()) as u16),
        "pk_u16_u32" => pair(|a: u32| a.min(u16::MAX.into()) as u16),
        "pk_u8_f32" | "pkaccum_u8_f32" => ternary(|a: f32, byte: u32, old: u32| {
            old & !(0xff << (byte % 4 * 8)) | u32::from(a.round_ties_even() as u8) << (byte % 4 * 8)
        }),
        name => of_bytes(name)?,
    };
    // To an integer they saturate anyway.
    let is_float = matches!(meaning.result, Some(Kind::F16 | Kind::F32 | Kind::F64));
    Some(if is_float || name.starts_with("pkrtz") { meaning } else { meaning.saturating() })
}
