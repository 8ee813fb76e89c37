//! Instructions in LLVM's syntax.

use std::fmt;

use crate::table::{Constants, Piece};
use crate::{File, Half, Instruction, Operand, Registers, Value};

pub(crate) fn decimal(out: &mut String, value: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(value));
}

pub(crate) fn hex(out: &mut String, value: u32) {
    out.push_str("0x");
    let digits = (0..=value.max(1).ilog(16)).rev();
    out.extend(digits.filter_map(|place| char::from_digit(value >> (4 * place) & 15, 16)));
}

fn registers(Registers { file, first, count, half }: Registers, out: &mut String) {
    match file {
        File::Scalar => out.push('s'),
        File::Trap => out.push_str("ttmp"),
        File::Vector => out.push('v'),
        File::Accumulator => out.push('a'),
    }
    if count > 1 {
        out.push('[');
        decimal(out, first);
        out.push(':');
        decimal(out, first + u16::from(count) - 1);
        return out.push(']');
    }
    decimal(out, first);
    out.extend(half.map(|half| if half == Half::High { ".h" } else { ".l" }));
}

fn operand(Operand { value, neg, abs, sext, .. }: Operand, constants: Constants, out: &mut String) {
    let is_number = match value {
        Value::Literal(word) => !constants.is_marked(word),
        _ => matches!(value, Value::Integer(_) | Value::Float(_)),
    };
    let (before, after) = match (neg, abs) {
        _ if sext => ("sext(", ")"),
        (true, true) => ("-|", "|"),
        (false, true) => ("|", "|"),
        // A minus would become part of the number.
        (true, false) if is_number => ("neg(", ")"),
        (true, false) => ("-", ""),
        (false, false) => ("", ""),
    };
    out.push_str(before);
    match value {
        Value::Registers(all) => registers(all, out),
        Value::Special { name, .. } => out.push_str(name),
        Value::Integer(value) => decimal(out, value),
        Value::Float(index) => constants.write_float(index, out),
        Value::Literal(word) => constants.write_literal(word, out),
        Value::Off => out.push_str("off"),
    }
    out.push_str(after);
}

impl Instruction<'_> {
    /// Appends its text.
    pub fn write(&self, out: &mut String) {
        out.push_str(self.name());
        out.push_str(&self.shape.0);
        let (mut comma, mut listed, mut list_start) = (" ", 0, 0);
        for piece in self.pieces() {
            if listed > 0
                && !matches!(piece, Piece::Operand(slot) if slot.is_listed)
                && std::mem::take(&mut listed) > 1
            {
                out.insert(list_start, '[');
                out.push(']');
            }
            let mut separate = |is_operand: bool, out: &mut String| {
                out.push_str(if is_operand { std::mem::replace(&mut comma, ", ") } else { " " });
            };
            match piece {
                Piece::Operand(slot) => {
                    let Ok(Some(found)) = self.operand(slot) else { continue };
                    separate(true, out);
                    list_start = if listed == 0 { out.len() } else { list_start };
                    listed += usize::from(slot.is_listed);
                    operand(found, slot.constants, out);
                }
                Piece::Choice { bits, words, is_operand, .. } => {
                    let word = &self.decoder.table.words[*words][bits.get(self.encoding) as usize];
                    if let Some(word) = word.as_ref().filter(|word| !word.is_empty()) {
                        separate(*is_operand, out);
                        out.push_str(word);
                    }
                }
                Piece::Number { bits, style, prefix, is_optional, .. } => {
                    let value = bits.get(self.encoding);
                    if value != 0 || !is_optional {
                        separate(prefix.is_empty(), out);
                        out.push_str(prefix);
                        style.write(
                            style.value(value, bits.width()),
                            self.decoder.family,
                            self.decoder.names,
                            out,
                        );
                    }
                }
                Piece::Partner(name) => {
                    out.extend([" :: ", name]);
                    comma = " ";
                }
            }
        }
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        out.write_str(&text)
    }
}
