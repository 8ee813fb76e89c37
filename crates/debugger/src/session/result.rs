//! Where a function leaves its result.

use std::rc::Rc;

use hetscope_dbgapi::Register;

use crate::code::Module;
use crate::code::dwarf::{Die, Info, MOST_LINKS};
use crate::code::types::{Link, Shape, Type};
use crate::value::{OPTIMISED_OUT, Source, Value};

/// Of a result in registers.
const MOST_WORDS: u64 = 16;

/// A larger structure has a register for each number in it, so it looks as in memory only without small ones and gaps.
fn is_in_words(kind: &Rc<Type>, depth: usize) -> bool {
    match &kind.shape {
        _ if depth > MOST_LINKS || kind.bytes > 4 * MOST_WORDS => false,
        Shape::Opaque => false,
        Shape::Array(of, _) => is_in_words(of, depth + 1),
        Shape::Record(_) => {
            let parts =
                Vec::from_iter(kind.members().into_iter().map(|it| (it.bits, it.kind.get())));
            parts.iter().all(|it| it.0.is_none() && is_in_words(&it.1, depth + 1))
                && parts.iter().map(|it| it.1.bytes).sum::<u64>() >= kind.bytes
        }
        _ => kind.bytes >= 4,
    }
}

/// As a class with a destructor is.
fn is_built_in_place(info: &Info, function: Die) -> bool {
    let is_alias = |die| info.attribute(die, gimli::DW_AT_byte_size).is_none();
    std::iter::successors(info.link(function, gimli::DW_AT_type), |&it| {
        info.link(it, gimli::DW_AT_type).filter(|_| is_alias(it))
    })
    .take(MOST_LINKS)
    .any(|it| {
        let convention = info.attribute(it, gimli::DW_AT_calling_convention).map(|it| it.1);
        convention == Some(gimli::AttributeValue::CallingConvention(gimli::DW_CC_pass_by_reference))
    })
}

/// `lane` is there if it has made the call.
pub fn returned(module: &Module, scope: usize, lane: Option<u32>) -> Option<Value> {
    let scope = &module.scopes.all[scope];
    module.info.link(scope.die, gimli::DW_AT_type)?;
    let kind = Link::of(&module.info, scope.die).get();
    let is_in_registers = match kind.shape {
        Shape::Record(_) if is_built_in_place(&module.info, scope.die) => false,
        Shape::Record(_) => kind.bytes <= 8 || is_in_words(&kind, 0),
        Shape::Array(..) | Shape::Opaque => is_in_words(&kind, 0),
        _ => true,
    };
    let why = match lane {
        None => "not there, since this lane has not made the call",
        Some(_) if scope.parent.is_some() => OPTIMISED_OUT,
        Some(_) if !is_in_registers => "left with the caller; print what it is assigned to",
        Some(lane) => {
            let word = |number| {
                (
                    4,
                    Source::Register(
                        Register::Vector(number, module.lanes as u8),
                        4 * u64::from(lane),
                    ),
                )
            };
            return Some(Value {
                kind,
                pieces: (0..MOST_WORDS as u8).map(word).collect(),
                bits: None,
            });
        }
    };
    Some(Value::at(kind, Source::Missing(why)))
}
