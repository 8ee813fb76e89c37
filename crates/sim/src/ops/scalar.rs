//! Scalar arithmetic, logic and comparisons.

use super::decoded::Kind;
use super::{Action, Decoded, Scalar, effect};
use crate::wave::{EXEC, M0, SINK, ones};

/// Up to two sources and a destination, each of 32 or 64 bits.
#[derive(Clone, Copy)]
struct Shape {
    a: Scalar,
    b: Scalar,
    to: u8,
    is_wide: bool,
}

impl Shape {
    fn of(it: &Decoded, is_signed: bool) -> Option<Shape> {
        let is_wide = |name| it.operand(name).is_some_and(|_| width(it, name) == 64);
        let source = |name| match it.operand(name) {
            Some(operand) if is_wide(name) => {
                Decoded::uniform(operand, if is_signed { Kind::I64 } else { Kind::B64 }, true)
            }
            _ => it.scalar_or_zero(name, false),
        };
        let to = if it.operand("sdst").is_some() { it.destination("sdst")? } else { SINK };
        if it.format != "sopk" {
            return Some(Shape {
                a: source("ssrc0")?,
                b: source("ssrc1")?,
                to,
                is_wide: is_wide("sdst"),
            });
        }
        let number = it.field("simm16") as u16;
        let constant = Scalar::constant(
            if is_signed { i32::from(number as i16) as u32 } else { number.into() }.into(),
        );
        Some(match it.name {
            "s_movk_i32" | "s_cmovk_i32" => Shape { a: constant, b: constant, to, is_wide: false },
            name => Shape {
                a: source("sdst")?,
                b: constant,
                to: if name.contains("cmp") { SINK } else { to },
                is_wide: false,
            },
        })
    }

    /// The result and the new SCC, from the sources and the old SCC.
    fn with_scc(
        self,
        compute: impl Fn(u64, u64, bool) -> (u64, bool) + Send + Sync + 'static,
    ) -> Option<Action> {
        effect(move |context| {
            let wave = &mut *context.wave;
            let (result, scc) = compute(self.a.get(wave), self.b.get(wave), wave.scc());
            wave.set(self.to, result, self.is_wide);
            wave.set_scc(scc);
        })
    }

    /// SCC stays.
    fn plain(self, compute: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Option<Action> {
        self.with_scc(move |a, b, scc| (compute(a, b), scc))
    }

    /// SCC says whether the result is not 0.
    fn tested(self, compute: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Option<Action> {
        let kept = ones(if self.is_wide { 64 } else { 32 });
        self.with_scc(move |a, b, _| (compute(a, b), compute(a, b) & kept != 0))
    }

    /// SCC says whether the result has over 32 bits.
    fn carrying(
        self,
        compute: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Option<Action> {
        self.with_scc(move |a, b, scc| {
            let result = compute(a, b, scc.into());
            (result, result >> 32 != 0)
        })
    }
}

/// An operand's bits. A name ends in its sources' type, after the result's if that differs.
fn width(it: &Decoded, operand: &str) -> u32 {
    let mut types = it
        .name
        .split('_')
        .filter_map(|part| part.strip_prefix(['b', 'i', 'u'])?.parse::<u32>().ok());
    let first = types.next().unwrap_or(32);
    let is_count = |parts: &[&str]| parts.iter().any(|part| it.name.contains(part));
    match operand {
        "sdst" => first,
        "ssrc0" if is_count(&["bfm", "bitset"]) => 32,
        "ssrc1" if is_count(&["bfm", "bfe", "shl", "shr", "bitcmp"]) => 32,
        _ => types.next_back().unwrap_or(first),
    }
}

/// Extends the lowest `bits` by their sign.
pub fn signed(value: u64, bits: u32) -> i64 {
    (value as i64).unbounded_shl(64 - bits).unbounded_shr(64 - bits)
}

fn logic(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "andn1" | "and_not0" => |a, b| !a & b,
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn1" | "or_not0" => |a, b| !a | b,
        "orn2" | "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

/// Which of less, equal and greater make a comparison true.
pub fn relation(name: &str) -> Option<[bool; 3]> {
    let index = ["f", "lt", "eq", "le", "gt", "lg", "ge", "t"]
        .iter()
        .position(|&it| it == name.replace("ne", "lg"))?;
    Some([1, 2, 4].map(|bit| index & bit != 0))
}

/// The place of the first 1 from the top of `bits`, or -1.
pub fn leading(value: u64, bits: u32) -> u64 {
    if value & ones(bits) == 0 { u64::MAX } else { (value << (64 - bits)).leading_zeros().into() }
}

pub fn trailing(value: u64, bits: u32) -> u64 {
    if value & ones(bits) == 0 { u64::MAX } else { value.trailing_zeros().into() }
}

/// Those that combine a source with `exec`.
fn masking(shape: Shape, combine: fn(u64, u64) -> u64, keeps_old: bool) -> Option<Action> {
    let (exec, kept) =
        (Scalar::register(EXEC, shape.is_wide), ones(if shape.is_wide { 64 } else { 32 }));
    effect(move |context| {
        let wave = &mut *context.wave;
        let old = exec.get(wave);
        let new = combine(shape.a.get(wave), old) & kept;
        wave.set(shape.to, if keeps_old { old } else { new }, shape.is_wide);
        wave.set(EXEC, new, shape.is_wide);
        wave.set_scc(new != 0);
    })
}

/// Moves between registers that `m0` chooses. One past the numbered ones reads `s0` and takes no write.
fn relative(shape: Shape, offsets: fn(u32) -> [u32; 2]) -> Option<Action> {
    effect(move |context| {
        let wave = &mut *context.wave;
        let place = |first: u8, offset: u32| {
            Some(u32::from(first).saturating_add(offset)).filter(|&it| offset == 0 || it < 106)
        };
        let [from, to] = offsets(wave.scalar(M0));
        let value = if from == 0 {
            shape.a.get(wave)
        } else {
            wave.pair(place(shape.a.first, from).unwrap_or(0) as u8)
        };
        wave.set(place(shape.to, to).map_or(SINK, |it| it as u8), value, shape.is_wide);
    })
}

pub fn build(it: &Decoded) -> Option<Action> {
    let is_type = |part: &&str| {
        part.strip_prefix(['b', 'i', 'u']).is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    let stem = Vec::from_iter(it.name.split('_').skip(1).filter(|part| !is_type(part))).join("_");
    let last = it.name.rsplit('_').next()?;
    let (is_signed, bits) =
        (last.starts_with('i'), width(it, "ssrc0").max(width(it, "sdst")).max(32));
    let shape = Shape::of(it, is_signed)?;
    let number =
        move |value: u64| if is_signed { signed(value, bits).into() } else { i128::from(value) };
    let within = move |count: u64| count as u32 % bits;
    let overflowing = |sign: i128| {
        shape.with_scc(move |a, b, _| {
            let result = number(a) + sign * number(b);
            (result as u64, result != number(result as u64))
        })
    };
    let with_old = Shape { b: Scalar::register(shape.to, shape.is_wide), ..shape };
    let quads = move |value: u64| (0..bits / 4).filter(move |quad| value >> (4 * quad) & 15 != 0);
    match stem.as_str() {
        "mov" | "movk" => shape.plain(|a, _| a),
        "cmov" | "cmovk" => with_old.with_scc(|a, old, scc| (if scc { a } else { old }, scc)),
        "cselect" => shape.with_scc(|a, b, scc| (if scc { a } else { b }, scc)),
        "movrels" => relative(shape, |m0| [m0, 0]),
        "movreld" => relative(shape, |m0| [0, m0]),
        "movrelsd_2" => relative(shape, |m0| [m0 & 1023, m0 >> 16 & 1023]),

        "add" | "addk" if is_signed => overflowing(1),
        "sub" if is_signed => overflowing(-1),
        "add" => shape.carrying(|a, b, _| a + b),
        "addc" => shape.carrying(|a, b, carry| a + b + carry),
        "sub" => shape.carrying(|a, b, _| a.wrapping_sub(b)),
        "subb" => shape.carrying(|a, b, borrow| a.wrapping_sub(b + borrow)),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let shift = stem.as_bytes()[4] - b'0';
            shape.carrying(move |a, b, _| (a << shift) + b)
        }
        "mul" | "mulk" => shape.plain(u64::wrapping_mul),
        "mul_hi" => shape.plain(move |a, b| ((number(a) * number(b)) >> 32) as u64),
        "min" => shape
            .with_scc(move |a, b, _| if number(a) < number(b) { (a, true) } else { (b, false) }),
        "max" => shape
            .with_scc(move |a, b, _| if number(a) >= number(b) { (a, true) } else { (b, false) }),
        "abs" | "absdiff" => shape.tested(|a, b| (a.wrapping_sub(b) as i32).unsigned_abs().into()),

        "not" => shape.tested(|a, _| !a),
        "lshl" => shape.tested(move |a, b| a << within(b)),
        "lshr" | "ashr" => shape.tested(move |a, b| (number(a) >> within(b)) as u64),
        "bfm" => shape.plain(move |a, b| ones(within(a)) << within(b)),
        "bfe" => shape.tested(move |a, b| {
            let (field, count) =
                ((number(a) >> within(b)) as u64, (b as u32 >> 16 & 127).min(bits));
            if is_signed { signed(field, count) as u64 } else { field & ones(count) }
        }),
        "sext" => {
            let from = last[1..].parse().ok()?;
            shape.plain(move |a, _| signed(a, from) as u64)
        }
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => {
            let [low, high] = [5, 6].map(|at| if stem.as_bytes()[at] == b'h' { 16 } else { 0 });
            shape.plain(move |a, b| a >> low & 0xffff | b >> high << 16)
        }
        "brev" => shape.plain(move |a, _| a.reverse_bits() >> (64 - bits)),
        "bcnt0" => shape.tested(move |a, _| (bits - a.count_ones()).into()),
        "bcnt1" => shape.tested(|a, _| a.count_ones().into()),
        "ff0" => shape.plain(move |a, _| trailing(!a, bits)),
        "ff1" | "ctz" => shape.plain(move |a, _| trailing(a, bits)),
        "flbit" | "clz" | "cls" => {
            shape.plain(move |a, _| leading(if number(a) < 0 { !a } else { a }, bits))
        }
        "bitset0" => with_old.plain(move |a, old| old & !(1 << within(a))),
        "bitset1" => with_old.plain(move |a, old| old | 1 << within(a)),
        "bitreplicate" => {
            shape.plain(|a, _| (0..32).fold(0, |all, bit| all | ((a >> bit & 1) * 3) << (2 * bit)))
        }
        "quadmask" => shape.tested(move |a, _| quads(a).fold(0, |all, quad| all | 1 << quad)),
        "wqm" => shape.tested(move |a, _| quads(a).fold(0, |all, quad| all | 15 << (4 * quad))),

        "bitcmp0" => shape.with_scc(move |a, b, _| (0, a >> within(b) & 1 == 0)),
        "bitcmp1" => shape.with_scc(move |a, b, _| (0, a >> within(b) & 1 == 1)),
        _ if let Some(("cmp" | "cmpk", name)) = stem.split_once('_') => {
            let truths = relation(name)?;
            shape.with_scc(move |a, b, _| {
                (0, truths[(number(a).cmp(&number(b)) as i8 + 1) as usize])
            })
        }
        _ if let Some(name) = stem.strip_suffix("_saveexec") => masking(shape, logic(name)?, true),
        _ if let Some(name) = stem.strip_suffix("_wrexec") => masking(shape, logic(name)?, false),
        name => shape.tested(logic(name)?),
    }
}
