//! Values as text, in GDB's manner.

use hetscope_dbgapi::Space;

use super::{Look, Number, Source, Value, address_text};
use crate::code::types::{Scalar, Shape, Type};
use crate::error::{Error, Result};

/// Of a value, however they are nested.
const MOST_ELEMENTS: usize = 200;
/// Of one that repeat.
const MOST_READ: usize = 1 << 16;
const LEAST_REPEATS: usize = 10;
const MOST_DEPTH: usize = 20;

/// One of the letters of `print/x`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Natural,
    Hex,
    Signed,
    Unsigned,
    Binary,
    Octal,
    Letter,
    Real,
}

impl Format {
    pub fn of(letter: char) -> Option<Format> {
        use Format::*;
        [
            ('x', Hex),
            ('d', Signed),
            ('u', Unsigned),
            ('t', Binary),
            ('o', Octal),
            ('c', Letter),
            ('f', Real),
        ]
        .into_iter()
        .find_map(|it| (it.0 == letter).then_some(it.1))
    }
}

/// With the fewest digits that give the same number back.
fn real(number: f64, bytes: u64) -> String {
    let is_plain = number == 0.0 || !number.is_finite() || (1e-4..1e15).contains(&number.abs());
    match (bytes <= 4, is_plain) {
        _ if number.is_nan() => "nan".into(),
        (true, true) => format!("{}", number as f32),
        (true, false) => format!("{:e}", number as f32),
        (false, true) => format!("{number}"),
        (false, false) => format!("{number:e}"),
    }
}

fn is_text(kind: &Type) -> bool {
    kind.name == "char"
}

fn failure(error: Error) -> String {
    match error {
        Error::Missing(why) => format!("<{why}>"),
        other => format!("<{other}>"),
    }
}

struct Showing<'a, 'b> {
    look: &'a mut Look<'b>,
    format: Format,
    left: usize,
    reads_left: usize,
}

impl Showing<'_, '_> {
    fn scalar(&mut self, value: &Value) -> Result<String> {
        let (look, kind) = (&mut *self.look, &*value.kind);
        let letter = |code: i128| format!("{code} '{}'", (code as u8).escape_ascii());
        Ok(match (self.format, look.number(value)?, &kind.shape) {
            (Format::Hex, ..) => format!("{:#x}", look.bits(value, false)?),
            (Format::Binary, ..) => format!("{:b}", look.bits(value, false)?),
            (Format::Octal, ..) => format!("0{:o}", look.bits(value, false)?),
            (Format::Signed | Format::Unsigned, Number::Real(number), _) => {
                (number as i128).to_string()
            }
            (Format::Signed, ..) => look.bits(value, true)?.to_string(),
            (Format::Unsigned, ..) => look.bits(value, false)?.to_string(),
            (Format::Letter, number, _) => letter(number.whole()),
            (_, Number::Real(number), _) => real(number, kind.bytes),
            // A register's word has no type of its own.
            (Format::Real, ..) if kind.name == "word" => {
                real(f32::from_bits(look.bits(value, false)? as u32).into(), 4)
            }
            (_, Number::Whole(number @ (0 | 1)), Shape::Scalar(Scalar::Bool)) => {
                (number == 1).to_string()
            }
            (_, Number::Whole(number), Shape::Enumeration(_, names)) => {
                let is_it = |value: u64| (value ^ number as u64) << (64 - 8 * kind.bytes) == 0;
                names.iter().find(|it| is_it(it.1)).map_or(number.to_string(), |it| it.0.clone())
            }
            (_, Number::Whole(address), Shape::Pointer(to, space)) => {
                let (shown, source) =
                    (address_text(*space, address as u64), Source::Memory(*space, address as u64));
                match is_text(&to.get()) && (address != 0 || *space != Space::Generic) {
                    true => format!(
                        "{shown} {}",
                        look.string(&Value::at(to.get(), source), u64::MAX).unwrap_or_else(failure)
                    ),
                    false => shown,
                }
            }
            (_, Number::Whole(code), _) if is_text(kind) => letter(code),
            (_, Number::Whole(number), _) => number.to_string(),
        })
    }

    fn children(&mut self, value: &Value, depth: usize) -> String {
        let (is_array, mut runs, mut is_cut) =
            (matches!(value.kind.shape, Shape::Array(..)), Vec::<(String, usize)>::new(), false);
        for (name, child) in value.children(0) {
            is_cut = self.left == 0 || self.reads_left == 0;
            if is_cut {
                break;
            }
            let (before, text) = (self.left, self.text(&child, depth + 1));
            match runs.last_mut() {
                Some((last, count)) if is_array && *last == text => {
                    *count += 1;
                    self.left = if *count > LEAST_REPEATS { before } else { self.left };
                }
                _ => runs.push((if is_array { text } else { format!("{name} = {text}") }, 1)),
            }
        }
        let run = |(text, count): (String, usize)| {
            if count < LEAST_REPEATS {
                vec![text; count].join(", ")
            } else {
                format!("{text} <repeats {count} times>")
            }
        };
        format!(
            "{{{}{}}}",
            Vec::from_iter(runs.into_iter().map(run)).join(", "),
            if is_cut { "..." } else { "" }
        )
    }

    fn text(&mut self, value: &Value, depth: usize) -> String {
        (self.left, self.reads_left) = (
            self.left.saturating_sub((value.child_count() == 0).into()),
            self.reads_left.saturating_sub(1),
        );
        let shown = match (&value.kind.shape, &value.pieces[..]) {
            (_, []) => Err(Error::Missing(super::OPTIMISED_OUT)),
            (_, &[(_, Source::Missing(why))]) => Err(Error::Missing(why)),
            _ if depth > MOST_DEPTH => Ok("{...}".into()),
            (Shape::Opaque, _) => Ok(format!("<a value of type {}>", value.kind.name)),
            (Shape::Reference(..), _) => {
                self.look.target(value).map(|it| self.text(&it, depth + 1))
            }
            (Shape::Array(of, count), _) if is_text(of) && self.format == Format::Natural => {
                self.look.string(value, *count)
            }
            (Shape::Array(..) | Shape::Record(_), _) => Ok(self.children(value, depth)),
            _ => self.scalar(value),
        };
        shown.unwrap_or_else(failure)
    }
}

impl Look<'_> {
    /// What cannot be read says why, in angle brackets.
    pub fn text(&mut self, value: &Value, format: Format) -> String {
        Showing { look: self, format, left: MOST_ELEMENTS, reads_left: MOST_READ }.text(value, 0)
    }

    /// For where many are shown at once.
    pub fn short_text(&mut self, value: &Value, format: Format) -> String {
        Showing { look: self, format, left: 16, reads_left: 256 }.text(value, 0)
    }

    /// The letters from the value's start up to a zero, in quotes.
    pub fn string(&mut self, start: &Value, most: u64) -> Result<String> {
        let (kind, mut letters) = (Type::scalar(Scalar::Unsigned, 1), Vec::new());
        for index in 0..most.min(MOST_ELEMENTS as u64) {
            match self.bits(&start.part(kind.clone(), index), false)? {
                0 => break,
                letter => letters.push(letter as u8),
            }
        }
        Ok(format!(
            "\"{}\"{}",
            letters.escape_ascii(),
            if letters.len() == MOST_ELEMENTS { "..." } else { "" }
        ))
    }
}
