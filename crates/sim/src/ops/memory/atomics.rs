//! What atomic operations make of the old value. The LDS, global and scalar ones share these.

use half::f16;

use crate::ops::scalar::signed;
use crate::ops::vector::{brain, maximum, minimum};

/// From the old value and two operands. With 32 bits, the high words are 0.
type Change = fn(u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub struct Update {
    pub change: Change,
    pub bytes: u32,
    /// The old value does not matter to the new one.
    pub replaces: bool,
    /// It is a compare-and-swap.
    pub compares: bool,
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// Adds both halves of a word.
fn halves(old: u64, a: u64, add: fn(u16, u16) -> u16) -> u64 {
    [0, 16]
        .into_iter()
        .fold(0, |all, at| all | u64::from(add((old >> at) as u16, (a >> at) as u16)) << at)
}

impl Update {
    /// From a name without its kind of memory, such as `smax_x2`, `max_i64` or `add_rtn_f32`.
    pub fn named(name: &str) -> Option<Update> {
        let name = name.replace("_rtn", "");
        let (stem, kind) = match name.rsplit_once('_') {
            Some((stem, "x2")) => (stem, "b64"),
            Some(parts) => parts,
            None => (name.as_str(), "b32"),
        };
        let is_wide = kind.ends_with("64");
        let change: Change = match (stem, &kind[..1], is_wide) {
            ("swap" | "wrxchg" | "storexchg", ..) => |_, a, _| a,
            ("fcmpswap", _, false) | ("cmpswap" | "cmpst" | "cmpstore", "f", false) => {
                |old, a, b| if single(old) == single(b) { a } else { old }
            }
            ("fcmpswap", _, true) | ("cmpst" | "cmpstore", "f", true) => {
                |old, a, b| if f64::from_bits(old) == f64::from_bits(b) { a } else { old }
            }
            ("cmpswap" | "cmpst" | "cmpstore", ..) => |old, a, b| if old == b { a } else { old },
            ("add", "f", false) => |old, a, _| (single(old) + single(a)).to_bits().into(),
            ("add", "f", true) => |old, a, _| (f64::from_bits(old) + f64::from_bits(a)).to_bits(),
            ("pk_add", "f", _) => {
                |old, a, _| halves(old, a, |a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits())
            }
            ("pk_add", "b", _) => |old, a, _| {
                halves(old, a, |a, b| {
                    brain(single(u64::from(a) << 16) + single(u64::from(b) << 16))
                })
            },
            ("fmin", _, false) | ("min", "f", false) => {
                |old, a, _| minimum(single(old), single(a)).to_bits().into()
            }
            ("fmax", _, false) | ("max", "f", false) => {
                |old, a, _| maximum(single(old), single(a)).to_bits().into()
            }
            ("fmin", _, true) | ("min", "f", true) => {
                |old, a, _| minimum(f64::from_bits(old), f64::from_bits(a)).to_bits()
            }
            ("fmax", _, true) | ("max", "f", true) => {
                |old, a, _| maximum(f64::from_bits(old), f64::from_bits(a)).to_bits()
            }
            ("smin", _, false) | ("min", "i", false) => {
                |old, a, _| signed(old, 32).min(signed(a, 32)) as u64
            }
            ("smax", _, false) | ("max", "i", false) => {
                |old, a, _| signed(old, 32).max(signed(a, 32)) as u64
            }
            ("smin", _, true) | ("min", "i", true) => |old, a, _| (old as i64).min(a as i64) as u64,
            ("smax", _, true) | ("max", "i", true) => |old, a, _| (old as i64).max(a as i64) as u64,
            ("umin" | "min", ..) => |old, a, _| old.min(a),
            ("umax" | "max", ..) => |old, a, _| old.max(a),
            ("add", ..) => |old, a, _| old.wrapping_add(a),
            ("sub", ..) => |old, a, _| old.wrapping_sub(a),
            ("rsub", ..) => |old, a, _| a.wrapping_sub(old),
            ("csub", ..) => |old, a, _| old.saturating_sub(a),
            ("wrap", ..) => |old, a, b| old.checked_sub(a).unwrap_or(old + b),
            ("inc", ..) => |old, a, _| if old >= a { 0 } else { old + 1 },
            ("dec", ..) => |old, a, _| if old == 0 || old > a { a } else { old - 1 },
            ("and", ..) => |old, a, _| old & a,
            ("or", ..) => |old, a, _| old | a,
            ("xor", ..) => |old, a, _| old ^ a,
            ("mskor", ..) => |old, a, b| old & !a | b,
            // Each word is written if its top bit is set, and without that bit.
            ("condxchg32", ..) => |old, a, _| {
                let written = (a >> 31 & 0x1_0000_0001) * 0xffff_ffff;
                old & !written | a & written & 0x7fff_ffff_7fff_ffff
            },
            _ => return None,
        };
        Some(Update {
            change,
            bytes: if is_wide { 8 } else { 4 },
            compares: stem.starts_with("cmp"),
            replaces: stem == "swap" || stem.ends_with("xchg"),
        })
    }
}
