//! OpenCL's vectors, whose elements are chosen and combined together.

use crate::code::types::{Shape, Type};
use crate::error::{Result, meaningless};
use crate::value::{Look, Source, Value};

fn elements(value: &Value) -> Vec<Value> {
    value.children(0).map(|it| it.1).collect()
}

/// The elements that a name such as `xy`, `s0f` or `hi` means.
pub fn swizzle(vector: &Value, name: &str) -> Option<Value> {
    let Shape::Array(of, count) = &vector.kind.shape else { return None };
    let (count, half) = (*count as usize, (*count as usize).div_ceil(2));
    let indices: Vec<usize> = match (name, name.strip_prefix(['s', 'S'])) {
        ("lo", _) => (0..half).collect(),
        ("hi", _) => (half..count).collect(),
        ("even", _) => (0..count).step_by(2).collect(),
        ("odd", _) => (1..count).step_by(2).collect(),
        (_, Some(digits)) => {
            digits.chars().map(|it| Some(it.to_digit(16)? as usize)).collect::<Option<_>>()?
        }
        _ => name.chars().map(|it| "xyzw".find(it).or("rgba".find(it))).collect::<Option<_>>()?,
    };
    let all = elements(vector);
    match &indices.iter().map(|&it| all.get(it)).collect::<Option<Vec<_>>>()?[..] {
        [] => None,
        [one] => Some((*one).clone()),
        several => {
            let first = |it: &&Value| {
                it.pieces
                    .first()
                    .map_or(Source::Missing(crate::value::OPTIMISED_OUT), |it| it.1.clone())
            };
            // An element of eight bytes may lie in two registers.
            let parts = several.iter().flat_map(|it| {
                (0..of.bytes)
                    .step_by(4)
                    .map(move |at| (of.bytes.min(4), first(&&it.part(of.clone(), at))))
            });
            Some(Value {
                kind: Type::vector(of.clone(), several.len() as u64),
                pieces: parts.collect(),
                bits: None,
            })
        }
    }
}

impl Look<'_> {
    /// One of them may be a number, which stands for a vector that is full of it.
    pub(super) fn combine_vectors(&mut self, sign: &str, both: [&Value; 2]) -> Result<Value> {
        let [left, right] =
            both.map(|it| if it.kind.is_vector { elements(it) } else { vec![it.clone()] });
        let count = left.len().max(right.len());
        if [&left, &right].iter().any(|it| ![1, count].contains(&it.len())) {
            return meaningless("those vectors differ in length");
        }
        let (mut bytes, mut kind) = (Vec::new(), None);
        for (left, right) in left.iter().cycle().zip(right.iter().cycle()).take(count) {
            let element = self.combine(sign, left, right)?;
            bytes.extend(self.bytes(&element)?);
            kind = Some(element.kind);
        }
        kind.map_or_else(
            || meaningless("that vector is empty"),
            |it| Ok(Value::at(Type::vector(it, count as u64), Source::known(&bytes))),
        )
    }
}
