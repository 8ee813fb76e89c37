//! The encodings of lanewise instructions: plain, with sub-word selects, packed, mixed and dual.

use hetscope_isa::{Family, Half, Operand, Value};

use super::dpp::Route;
use super::lanewise::{Indexing, Lanewise, Operation, Rest, Target};
use super::meaning::Meaning;
use super::source::{Place, Select, Source, signs};
use super::{float, integer, meaning};
use crate::ops::decoded::Kind;
use crate::ops::{Action, Decoded, Scalar};
use crate::wave::VCC;

const SOURCES: [&str; 3] = ["src0", "src1", "src2"];
const SELECTS: [&str; 2] = ["src0_sel", "src1_sel"];

fn has(bits: i64, index: usize) -> bool {
    bits >> index & 1 == 1
}

/// The first bit and the width of a byte, a half or the whole word.
fn sub_word(select: i64) -> (u32, u32) {
    match select as u32 {
        byte @ 0..4 => (8 * byte, 8),
        half @ 4..6 => (16 * (half - 4), 16),
        _ => (0, 32),
    }
}

fn source(it: &Decoded, operand: &Operand, kind: Kind) -> Option<Source> {
    let place = match it.vectors(operand) {
        Some(_) if kind == Kind::Mask => return None,
        Some(rows) => Place::Vector(rows.start),
        None => Place::Scalar(Decoded::uniform(operand, kind, kind.bits() == 64)?),
    };
    let signs_if = |is_set: bool| if is_set { signs(kind) } else { 0 };
    Some(Source {
        cleared: signs_if(operand.abs),
        flipped: signs_if(operand.neg),
        ..Source::new(place, kind)
    })
}

fn operation(
    it: &Decoded,
    meaning: Meaning,
    sources: Vec<Source>,
    target: Option<Target>,
) -> Option<Operation> {
    let is_float = |kind| matches!(kind, Kind::F16 | Kind::F32 | Kind::F64);
    // On a comparison it only asks for an exception.
    let clamps = it.field("clamp") != 0 && !meaning.saturates && meaning.result.is_some();
    let scale = [1.0, 2.0, 4.0, 0.5][it.field("omod") as usize];
    (meaning.result.is_some_and(is_float) || !clamps).then_some(())?;
    Some(Operation { meaning, sources, target, flags: None, sets_exec: false, clamps, scale })
}

/// One operation. In a dual instruction its operands' names end in `side`.
fn single(it: &Decoded, name: &str, side: &str) -> Option<Operation> {
    let meaning = meaning(name, it)?;
    let operand = |name: &str| it.operand(&format!("{name}{side}"));
    // Only the long encoding chooses halves by bits of their own.
    let is_high = |operand: &Operand, index: usize| {
        operand.registers().and_then(|it| it.half) == Some(Half::High)
            || (it.format == "vop3" && it.encoding.has(Some(11 + index as u8)))
    };
    let literal = Operand {
        value: Value::Literal(it.field("literal") as u32),
        neg: false,
        abs: false,
        ..*operand("src0")?
    };
    let adds_to_itself = ["mac_", "dot2c", "dot4c", "dot8c", "dot2acc", "pkaccum"]
        .iter()
        .any(|part| name.contains(part));
    let mut sources = Vec::new();
    for (index, &kind) in meaning.sources.iter().enumerate() {
        let (found, bit) = match index {
            1 if name.contains("mk_") => (Some(&literal), index),
            2 if name.contains("mk_") => (operand("src1"), index),
            2 if name.contains("ak_") => (Some(&literal), index),
            2 if adds_to_itself => (operand("vdst"), 3),
            _ => (SOURCES.get(index).and_then(|name| operand(name)), index),
        };
        let Some(found) = found else {
            let place = if kind == Kind::Mask {
                Place::Scalar(Scalar::register(VCC, true))
            } else {
                Place::LaneNumber
            };
            sources.push(Source::new(place, kind));
            continue;
        };
        let select =
            match SELECTS.get(index).and_then(|name| it.instruction.field(name)).map(sub_word) {
                Some((first, bits @ ..32)) => Select::Field { first, bits, is_signed: found.sext },
                _ => Select::half(kind.bits() == 16 && is_high(found, bit)),
            };
        sources.push(Source { select, ..source(it, found, kind)? });
    }

    let target = match meaning.result {
        None => None,
        Some(kind) => {
            let (destination, has_selects) =
                (operand("vdst")?, it.instruction.field("op_sel").is_some());
            let row = it.vectors(destination)?.start;
            Some(match it.instruction.field("dst_sel").map(sub_word) {
                Some((first, bits)) => Target {
                    row,
                    first,
                    bits,
                    rest: [Rest::Zeros, Rest::Sign, Rest::Kept]
                        [it.field("dst_unused") as usize % 3],
                },
                None if name.starts_with("cvt_sr_") => Target {
                    row,
                    first: 8 * (it.field("op_sel") as u32 >> 2),
                    bits: 8,
                    rest: Rest::Kept,
                },
                // On CDNA, those from before there was a choice of halves clear the high one.
                None if kind.bits() == 16 && (has_selects || it.family() > Family::Gfx9) => {
                    Target::half(row, is_high(destination, 3))
                }
                None => Target::whole(row),
            })
        }
    };
    let named = ["sdst", "vdst", "implied"].into_iter().find_map(|name| it.destination(name));
    Some(Operation {
        flags: named,
        sets_exec: name.starts_with("cmpx"),
        ..operation(it, meaning, sources, target)?
    })
}

/// Two operations, on the halves of a register or the registers of a pair.
fn packed(it: &Decoded, name: &str) -> Option<Vec<Operation>> {
    let (meaning, row) = (meaning(name, it)?, it.vector("vdst")?);
    let is_pair = meaning.result?.bits() == 32;
    let half = |is_upper: bool| {
        let (selects, negations) = match it.format {
            "vop3p" if is_upper => (it.field("op_sel_hi"), it.field("neg_hi")),
            "vop3p" => (it.field("op_sel"), it.field("neg_lo")),
            _ => (-i64::from(is_upper), 0),
        };
        let one = |(index, &kind): (usize, &Kind)| {
            // This move takes the low word from its first source, and the high one from its second.
            let (index, selects) = if name == "mov_b32" {
                (usize::from(is_upper), it.field("op_sel"))
            } else {
                (index, selects)
            };
            let operand = it.operand(SOURCES[index]).or(it.operand("vdst"))?;
            let is_doubled = it.format != "vop3p"
                && it.family() >= Family::Gfx11
                && matches!(operand.value, Value::Float(_) | Value::Integer(_));
            let (mut source, is_high) =
                (source(it, operand, kind)?, has(selects, index) && !is_doubled);
            source.flipped ^= if has(negations, index) { signs(kind) } else { 0 };
            match source.place {
                _ if !is_pair => source.select = Select::half(is_high),
                Place::Vector(first) => source.place = Place::Vector(first + usize::from(is_high)),
                _ if is_high => {
                    source.place = Place::ScalarHigh(Decoded::uniform(operand, kind, true)?)
                }
                _ => {}
            }
            Some(source)
        };
        let sources = meaning.sources.iter().enumerate().map(one).collect::<Option<_>>()?;
        let target = if is_pair {
            Target::whole(row + usize::from(is_upper))
        } else {
            Target::half(row, is_upper)
        };
        operation(it, meaning.clone(), sources, Some(target))
    };
    [false, true].into_iter().map(half).collect()
}

/// A fused multiply-add whose sources are each a float or a half.
fn mixed(it: &Decoded, result: &str) -> Option<Operation> {
    let one = |(index, name): (usize, &&str)| {
        let is_half = has(it.field("op_sel_hi"), index);
        let source = source(it, it.operand(name)?, if is_half { Kind::F16 } else { Kind::F32 })?;
        Some(Source { select: Select::half(is_half && has(it.field("op_sel"), index)), ..source })
    };
    let (sources, row) =
        (SOURCES.iter().enumerate().map(one).collect::<Option<_>>()?, it.vector("vdst")?);
    let meaning = float::meaning("fma_f32", it)?;
    match result {
        "_f32" => operation(it, meaning, sources, Some(Target::whole(row))),
        _ => operation(
            it,
            meaning.giving(Kind::F16),
            sources,
            Some(Target::half(row, result.starts_with("hi"))),
        ),
    }
}

/// A dot product in the packed encoding, whose halves may be swapped and negated.
fn dot(it: &Decoded, name: &str) -> Option<Operation> {
    let mut operation = single(it, name, "")?;
    for (index, source) in operation.sources.iter_mut().enumerate() {
        if index < 2 && name.starts_with("dot2") {
            source.select =
                Select::Halves(["op_sel", "op_sel_hi"].map(|field| has(it.field(field), index)));
        }
        let [low, high] = ["neg_lo", "neg_hi"].map(|field| u32::from(has(it.field(field), index)));
        source.flipped = match source.kind {
            Kind::TwoF16 | Kind::TwoBf16 => low << 15 | high << 31,
            Kind::F32 => low << 31,
            _ => 0,
        };
    }
    Some(operation)
}

/// Four sums of differences, from windows that each start a byte further on.
fn windows(it: &Decoded) -> Option<Vec<Operation>> {
    let window = |index: usize| {
        let [bytes, pattern] = [("src0", Kind::B64), ("src1", Kind::B32)]
            .map(|(name, kind)| source(it, it.operand(name)?, kind));
        let sources = vec![
            bytes?,
            pattern?,
            Source::new(Place::Vector(it.vector("src2")? + index), Kind::B32),
        ];
        operation(
            it,
            integer::window(index as u32),
            sources,
            Some(Target::whole(it.vector("vdst")? + index)),
        )
    };
    (0..4).map(window).collect()
}

pub fn build(it: &Decoded) -> Option<Action> {
    let name = it.name.strip_prefix("v_")?;
    let indexing: Option<Indexing> = match name {
        "movrels_b32" => Some(|m0| [m0, 0, 0, 0]),
        "movreld_b32" => Some(|m0| [0, 0, 0, m0]),
        "movrelsd_b32" => Some(|m0| [m0, 0, 0, m0]),
        "movrelsd_2_b32" => Some(|m0| [m0 & 1023, 0, 0, m0 >> 16 & 1023]),
        _ => None,
    };
    let operations = match name {
        _ if indexing.is_some() || name.starts_with("accvgpr_") => vec![single(it, "mov_b32", "")?],
        _ if let Some(first) = name.strip_prefix("dual_") => {
            vec![
                single(it, first, "x")?,
                single(it, it.instruction.partner()?.strip_prefix("v_dual_")?, "y")?,
            ]
        }
        _ if let Some(name) = name.strip_prefix("pk_") => packed(it, name)?,
        _ if let Some(result) = name.strip_prefix("fma_mix") => vec![mixed(it, result)?],
        _ if it.format == "vop3p" && name.starts_with("dot") => vec![dot(it, name)?],
        "mqsad_u32_u8" => windows(it)?,
        _ => vec![single(it, name, "")?],
    };
    let route = if it.instruction.format().contains(".dpp") { Some(Route::of(it)?) } else { None };
    Lanewise { operations, route, indexing }.action()
}
