//! Integer arithmetic, logic, bit fields and comparisons.

use super::meaning::{Lane, Meaning, binary, ternary, unary};
use crate::ops::Decoded;
use crate::ops::scalar::{leading, relation, signed, trailing};

/// Of 16 or 32 bits. Arithmetic is written on `i64`, and wraps or saturates on its way back.
trait Integer: Lane + Ord + Into<i64> {
    const RANGE: (i64, i64);
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    #[inline(always)]
    fn wide(self) -> i64 {
        self.into()
    }

    #[inline(always)]
    fn wrap(value: i64) -> Self {
        Self::from_words(value as u32, 0)
    }
}

macro_rules! integer {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            const RANGE: (i64, i64) = (<$type>::MIN as i64, <$type>::MAX as i64);
        }
    )*};
}

integer!(u16, i16, u32, i32);

#[inline(always)]
fn fit<T: Integer, const SATURATES: bool>(value: i64) -> T {
    T::wrap(if SATURATES { value.clamp(T::RANGE.0, T::RANGE.1) } else { value })
}

fn comparison<T: Lane + Ord>(stem: &str) -> Option<Meaning> {
    let ("cmp" | "cmpx", name) = stem.split_once('_')? else { return None };
    let [less, equal, greater] = relation(name)?;
    Some(binary(move |a: T, b: T| less & (a < b) | equal & (a == b) | greater & (a > b)))
}

/// The low 24 bits, by the type's sign.
#[inline(always)]
fn short<T: Integer>(value: T) -> i64 {
    T::wrap(value.wide() << 8).wide() >> 8
}

/// The sum of the differences of the bytes, or of those where the pattern's is not 0.
#[inline(always)]
fn differences(bytes: u32, pattern: u32, is_masked: bool) -> i64 {
    let pairs = bytes.to_le_bytes().into_iter().zip(pattern.to_le_bytes());
    pairs.map(|(a, b)| if is_masked && b == 0 { 0 } else { i64::from(a.abs_diff(b)) }).sum()
}

/// One result of `v_mqsad_u32_u8`.
pub fn window(index: u32) -> Meaning {
    ternary(move |a: u64, b: u32, c: u32| {
        c.wrapping_add(differences((a >> (8 * index)) as u32, b, true) as u32)
    })
}

/// The sum of the products of two words' fields.
#[inline(always)]
fn products<const BITS: u32>(a: u32, b: u32, [is_a_signed, is_b_signed]: [bool; 2]) -> i64 {
    let field = |word: u32, index: u32, is_signed: bool| {
        let top = word << (32 - BITS * (index + 1));
        if is_signed { i64::from(top as i32 >> (32 - BITS)) } else { i64::from(top >> (32 - BITS)) }
    };
    (0..32 / BITS).map(|index| field(a, index, is_a_signed) * field(b, index, is_b_signed)).sum()
}

/// Those that `clamp` makes saturate. `T` is the result's type, and `from` the sources' if that differs.
fn arithmetic<T: Integer, const SATURATES: bool>(
    stem: &str,
    from: &str,
    it: &Decoded,
) -> Option<Meaning> {
    let fit = fit::<T, SATURATES>;
    let carried = move |value: i64| (fit(value), value >> 32 != 0);
    let signs = [0, 1].map(|bit| {
        if from.starts_with("iu") { it.field("neg_lo") >> bit & 1 == 1 } else { T::RANGE.0 < 0 }
    });
    let meaning = match (stem.trim_end_matches("_nc").trim_end_matches("_legacy"), from) {
        ("add", "") => binary(move |a: T, b: T| fit(a.wide() + b.wide())),
        ("sub", "") => binary(move |a: T, b: T| fit(a.wide() - b.wide())),
        ("subrev", "") => binary(move |a: T, b: T| fit(b.wide() - a.wide())),
        ("mad", "") => {
            ternary(move |a: T, b: T, c: T| fit(a.wide().wrapping_mul(b.wide()) + c.wide()))
        }
        _ if T::BITS == 16 => return None,
        ("add_co", "") => binary(move |a: T, b: T| carried(a.wide() + b.wide())),
        ("sub_co", "") => binary(move |a: T, b: T| carried(a.wide() - b.wide())),
        ("subrev_co", "") => binary(move |a: T, b: T| carried(b.wide() - a.wide())),
        ("addc_co" | "add_co_ci", "") => {
            ternary(move |a: T, b: T, c: bool| carried(a.wide() + b.wide() + i64::from(c)))
        }
        ("subb_co" | "sub_co_ci", "") => {
            ternary(move |a: T, b: T, c: bool| carried(a.wide() - b.wide() - i64::from(c)))
        }
        ("subbrev_co" | "subrev_co_ci", "") => {
            ternary(move |a: T, b: T, c: bool| carried(b.wide() - a.wide() - i64::from(c)))
        }
        ("mul", "i24" | "u24") => binary(move |a: T, b: T| fit(short(a) * short(b))),
        ("mad", "i24" | "u24") => {
            ternary(move |a: T, b: T, c: T| fit(short(a) * short(b) + c.wide()))
        }
        ("mad", "i16") => ternary(move |a: i16, b: i16, c: T| fit(a.wide() * b.wide() + c.wide())),
        ("mad", "u16") => ternary(move |a: u16, b: u16, c: T| fit(a.wide() * b.wide() + c.wide())),
        ("dot2" | "dot2c", _) => {
            ternary(move |a, b, c: T| fit(products::<16>(a, b, signs) + c.wide()))
        }
        ("dot4" | "dot4c", _) => {
            ternary(move |a, b, c: T| fit(products::<8>(a, b, signs) + c.wide()))
        }
        ("dot8" | "dot8c", _) => {
            ternary(move |a, b, c: T| fit(products::<4>(a, b, signs) + c.wide()))
        }
        ("sad", "") => ternary(move |a: T, b: T, c: T| fit((a.wide() - b.wide()).abs() + c.wide())),
        ("sad", "u16") => ternary(move |a: u32, b: u32, c: T| {
            fit(i64::from((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16))
                + c.wide())
        }),
        ("sad" | "msad" | "sad_hi", "u8") => {
            let (is_masked, shift) = (stem == "msad", if stem == "sad_hi" { 16 } else { 0 });
            ternary(move |a, b, c: T| fit((differences(a, b, is_masked) << shift) + c.wide()))
        }
        _ => return None,
    };
    Some(meaning.saturating())
}

fn of_type<T: Integer>(stem: &str, from: &str, it: &Decoded) -> Option<Meaning> {
    let count = |value: T| value.to_words() as u32 % T::BITS;
    Some(match (stem, from) {
        ("mov", "") => unary(|a: T| a),
        ("cndmask", "") => ternary(|a: T, b: T, is_second: bool| if is_second { b } else { a }),
        ("not", "") => unary(|a: T| T::wrap(!a.wide())),
        ("and", "") => binary(|a: T, b: T| T::wrap(a.wide() & b.wide())),
        ("or", "") => binary(|a: T, b: T| T::wrap(a.wide() | b.wide())),
        ("xor", "") => binary(|a: T, b: T| T::wrap(a.wide() ^ b.wide())),
        ("lshlrev", "") => {
            binary(move |a: T, b: T| T::from_words((b.wide() as u32) << count(a), 0))
        }
        ("lshrrev", "") => binary(move |a: T, b: T| T::from_words(b.wide() as u32 >> count(a), 0)),
        ("ashrrev", "") => {
            binary(move |a: T, b: T| T::from_words((b.wide() as i32 >> count(a)) as u32, 0))
        }
        ("mul_lo", "") => binary(|a: T, b: T| T::wrap(a.wide().wrapping_mul(b.wide()))),
        ("mul_hi", "") => binary(|a: T, b: T| T::wrap(a.wide().wrapping_mul(b.wide()) >> 32)),
        ("mul_hi", "i24" | "u24") => binary(|a: T, b: T| T::wrap((short(a) * short(b)) >> 32)),
        ("min", "") => binary(T::min),
        ("max", "") => binary(T::max),
        ("min3", "") => ternary(|a: T, b, c| a.min(b).min(c)),
        ("max3", "") => ternary(|a: T, b, c| a.max(b).max(c)),
        ("minmax", "") => ternary(|a: T, b, c| a.min(b).max(c)),
        ("maxmin", "") => ternary(|a: T, b, c| a.max(b).min(c)),
        ("med3", "") => ternary(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        _ if it.field("clamp") != 0 => {
            arithmetic::<T, true>(stem, from, it).or_else(|| comparison::<T>(stem))?
        }
        _ => arithmetic::<T, false>(stem, from, it).or_else(|| comparison::<T>(stem))?,
    })
}

/// A byte of two words, a sign, 0 or 255.
fn picked(both: u64, select: u8) -> u8 {
    match select {
        0..8 => (both >> (8 * select)) as u8,
        8..12 => ((both >> (16 * (select - 8) + 15)) as u8 & 1).wrapping_neg(),
        12 => 0,
        _ => 255,
    }
}

/// Those that exist for one type only.
fn of_name(name: &str, clamps: bool) -> Option<Meaning> {
    let joined = |a: u32, b: u32| u64::from(a) << 32 | u64::from(b);
    let low = |count: u32| (1_u32 << (count % 32)) - 1;
    Some(match name {
        "mov_b64" => unary(|a: u64| a),
        "lshlrev_b64" => binary(|a: u32, b: u64| b.wrapping_shl(a)),
        "lshrrev_b64" => binary(|a: u32, b: u64| b.wrapping_shr(a)),
        "ashrrev_i64" => binary(|a: u32, b: i64| b.wrapping_shr(a)),
        "lshl_add_u64" => ternary(|a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),
        "mad_u64_u32" => ternary(move |a: u32, b: u32, c: u64| {
            let (sum, carry) = (u64::from(a) * u64::from(b)).overflowing_add(c);
            (if clamps && carry { u64::MAX } else { sum }, carry)
        })
        .saturating(),
        // The flag is the 65th bit of the sum, which is its sign.
        "mad_i64_i32" => ternary(move |a: i32, b: i32, c: i64| {
            let (sum, overflows) = (a.wide() * b.wide()).overflowing_add(c);
            (if clamps && overflows { i64::MAX ^ c >> 63 } else { sum }, (sum < 0) != overflows)
        })
        .saturating(),

        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "add3_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),

        "bfe_u32" => ternary(move |a: u32, b: u32, c: u32| a.wrapping_shr(b) & low(c)),
        "bfe_i32" => {
            ternary(|a: i32, b: u32, c: u32| signed(a.wrapping_shr(b) as u64, c % 32) as i32)
        }
        "bfi_b32" => ternary(|a: u32, b: u32, c: u32| a & b | !a & c),
        "bfm_b32" => binary(move |a: u32, b: u32| low(a).wrapping_shl(b)),
        "bfrev_b32" => unary(u32::reverse_bits),
        "alignbit_b32" => ternary(move |a, b, c: u16| (joined(a, b) >> (c % 32)) as u32),
        "alignbyte_b32" => ternary(move |a, b, c: u16| (joined(a, b) >> (c % 4 * 8)) as u32),
        "perm_b32" => ternary(move |a, b, c: u32| {
            u32::from_le_bytes(c.to_le_bytes().map(|select| picked(joined(a, b), select)))
        }),
        "bcnt_u32_b32" => binary(|a: u32, b: u32| b.wrapping_add(a.count_ones())),
        "ffbh_u32" | "clz_i32_u32" => unary(|a: u32| leading(a.into(), 32) as u32),
        "ffbh_i32" | "cls_i32" => unary(|a: i32| leading((a ^ a >> 31) as u64, 32) as u32),
        "ffbl_b32" | "ctz_i32_b32" => unary(|a: u32| trailing(a.into(), 32) as u32),
        // The third source of these two is the lane's number.
        "mbcnt_lo_u32_b32" => ternary(|a: u32, b: u32, lane: u32| {
            b.wrapping_add((a & !u32::MAX.unbounded_shl(lane)).count_ones())
        }),
        "mbcnt_hi_u32_b32" => ternary(move |a: u32, b: u32, lane: u32| {
            b.wrapping_add((a & low(lane.saturating_sub(32))).count_ones())
        }),

        "sat_pk_u8_i16" => unary(|a: u32| {
            u16::from_le_bytes([a, a >> 16].map(|half| (half as i16).clamp(0, 255) as u8))
        }),
        "lerp_u8" => ternary(|a: u32, b: u32, c: u32| {
            u32::from_le_bytes(
                [0, 8, 16, 24]
                    .map(|at| (((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) / 2) as u8),
            )
        }),
        "qsad_pk_u16_u8" | "mqsad_pk_u16_u8" => {
            let is_masked = name.starts_with('m');
            ternary(move |a: u64, b: u32, c: u64| {
                let sum = |index: u32| {
                    (c >> (16 * index)).wrapping_add(differences(
                        (a >> (8 * index)) as u32,
                        b,
                        is_masked,
                    ) as u64)
                        & 0xffff
                };
                (0..4).fold(0, |all, index| all | sum(index) << (16 * index))
            })
        }
        _ => return None,
    })
}

pub fn meaning(name: &str, it: &Decoded) -> Option<Meaning> {
    of_name(name, it.field("clamp") != 0).or_else(|| {
        let (stem, last) = name.rsplit_once('_')?;
        let (stem, result, from) = match stem.rsplit_once('_') {
            Some((stem, result @ ("i32" | "u32"))) => (stem, result, last),
            _ if stem.contains("sad") && last != "u32" => (stem, "u32", last),
            _ => (stem, last, ""),
        };
        match result {
            "u16" | "b16" => of_type::<u16>(stem, from, it),
            "i16" => of_type::<i16>(stem, from, it),
            "u32" | "b32" => of_type::<u32>(stem, from, it),
            "i32" => of_type::<i32>(stem, from, it),
            "u64" => comparison::<u64>(stem),
            "i64" => comparison::<i64>(stem),
            _ => None,
        }
    })
}
