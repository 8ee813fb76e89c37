//! From bytes to instructions.

use crate::table::{Encoding, Form, Format, Names, Pattern, Piece, Row, Shape, Slot, Table, Words};
use crate::{Family, File, Half, Operand, Registers, Target, Value};

/// The leading bits of the first word narrow the formats down.
const LEADING: u32 = 23;
const FIRST_TRAP: u32 = 108;
const LITERAL: u32 = 255;
const FIRST_VECTOR: u32 = 256;

type Entry = (&'static str, &'static Shape);

pub struct Decoder {
    pub(crate) family: Family,
    pub(crate) table: &'static Table,
    pub(crate) names: Names<&'static Words>,
    /// By the leading bits, indices of formats.
    candidates: Vec<Vec<u8>>,
    /// By format and opcode.
    entries: Vec<Vec<Option<Entry>>>,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub(crate) decoder: &'a Decoder,
    pub(crate) encoding: Encoding,
    pub(crate) shape: &'static Shape,
    format: &'static Format,
    name: &'static str,
    size: u8,
}

impl Decoder {
    /// The size of a wave sets the width of lane masks. One that the target lacks counts as its usual one.
    pub fn new(target: &Target, wave_size: u32) -> Decoder {
        let table = Table::of(target.family);
        let variants = table.variants.iter().enumerate();
        let (index, variant) = variants
            .filter(|(_, variant)| variant.target == target.decoded_as)
            .min_by_key(|(_, variant)| variant.wave_size != wave_size)
            .expect("each target has a table");
        let mut entries = Vec::from_iter(
            table.formats.iter().map(|format| vec![None; 1 << format.opcode.width()]),
        );
        for (name, rows) in &table.instructions {
            for &Row(format, opcode, shape, _) in rows.iter().filter(|row| row.3 >> index & 1 != 0)
            {
                entries[format][opcode as usize] = Some((name.as_str(), &table.shapes[shape]));
            }
        }
        let candidates = (0..1 << (32 - LEADING)).map(|leading: u32| {
            let may_match =
                |Pattern(mask, value)| leading & mask as u32 >> LEADING == value as u32 >> LEADING;
            (0..)
                .zip(&table.formats)
                .filter(|(_, it)| may_match(it.pattern))
                .map(|(index, _)| index)
                .collect()
        });
        let names = variant.names.map(|words| &table.words[words]);
        Decoder { family: target.family, table, names, candidates: candidates.collect(), entries }
    }

    /// The instruction that the code starts with, unless it is unknown or cut short.
    #[inline]
    pub fn decode(&self, code: &[u8]) -> Option<Instruction<'_>> {
        let encoding = Encoding::new(code);
        self.decode_exactly(encoding)
            .or_else(|| self.decode_old_permute(encoding))
            .filter(|it| it.size() <= code.len())
    }

    /// For each flag of `v_permlane16_b32` and its twin, LLVM 15 also sets two bits that later versions refuse.
    #[cold]
    fn decode_old_permute(&self, mut encoding: Encoding) -> Option<Instruction<'_>> {
        for operand in 0..2 {
            let [flag, others] = [1 << 11, 1 << 8 | 1 << 61].map(|it: u128| it << operand);
            if encoding.low & (flag | others) == flag | others {
                encoding.low &= !others;
            }
        }
        self.decode_exactly(encoding).filter(|it| it.name.starts_with("v_permlane"))
    }

    #[inline]
    fn decode_exactly(&self, encoding: Encoding) -> Option<Instruction<'_>> {
        self.candidates[(encoding.at(0) >> LEADING) as usize]
            .iter()
            .find_map(|&index| {
                let format = Some(&self.table.formats[usize::from(index)])
                    .filter(|it| it.pattern.matches(encoding))?;
                let (name, shape) =
                    self.entries[usize::from(index)][format.opcode.get(encoding) as usize]?;
                let instruction =
                    Instruction { decoder: self, encoding, shape, format, name, size: shape.1 };
                instruction.checked().transpose()
            })?
            .ok()
    }

    /// Each instruction with its offset. One that is unknown takes four bytes.
    pub fn decode_all<'a>(
        &'a self,
        code: &'a [u8],
    ) -> impl Iterator<Item = (usize, Option<Instruction<'a>>)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let instruction = self.decode(code.get(offset..).filter(|rest| !rest.is_empty())?);
            let next = offset + instruction.as_ref().map_or(4, Instruction::size);
            Some((std::mem::replace(&mut offset, next), instruction))
        })
    }

    /// The bits that are fixed in each form of each instruction.
    pub fn patterns(&self) -> impl Iterator<Item = Pattern> {
        self.table.formats.iter().zip(&self.entries).flat_map(|(format, entries)| {
            (0_u128..).zip(entries).filter_map(|(mut opcode, entry)| {
                let (Pattern(mask, value), own) = (format.pattern, (*entry)?.1.2);
                let mut pattern = Pattern(mask | own.0, value | own.1);
                for &(first, width) in &format.opcode.0 {
                    let ones = (1 << width) - 1;
                    pattern =
                        Pattern(pattern.0 | ones << first, pattern.1 | (opcode & ones) << first);
                    opcode >>= width;
                }
                Some(pattern)
            })
        })
    }
}

/// An operand's code or form that means nothing.
pub(crate) struct Reserved;

impl Instruction<'_> {
    /// Without the suffix for its encoding, so `v_add_f32` in all its forms.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Such as `sopp`, `vop2.dpp` or `flat.off`. What follows a dot is a variation.
    pub fn format(&self) -> &'static str {
        &self.format.name
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// In the order in which they are written. Those that are never written, such as `exec` for
    /// most instructions, are not among them.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.pieces().filter_map(|piece| match piece {
            Piece::Operand(slot) => self.operand(slot).ok()?,
            _ => None,
        })
    }

    /// An immediate or a modifier, such as `simm16`, `offset` or `op_sel`, if this form has it.
    pub fn field(&self, wanted: &str) -> Option<i64> {
        self.pieces().find_map(|piece| match piece {
            Piece::Choice { name, bits, .. } if name == wanted => {
                Some(bits.get(self.encoding).into())
            }
            Piece::Number { name, bits, style, .. } if name == wanted => {
                Some(style.value(bits.get(self.encoding), bits.width()))
            }
            _ => None,
        })
    }

    /// The name of a dual instruction's second operation, whose operands' names end in `y`.
    pub fn partner(&self) -> Option<&'static str> {
        self.pieces().find_map(|piece| {
            if let Piece::Partner(name) = piece { Some(name.as_str()) } else { None }
        })
    }

    #[inline]
    pub(crate) fn pieces(&self) -> impl Iterator<Item = &'static Piece> + use<> {
        let table = self.decoder.table;
        self.shape.3.iter().map(|&index| &table.pieces[index])
    }

    /// `None` if it may be of a later format.
    #[inline]
    fn checked(mut self) -> Result<Option<Self>, Reserved> {
        let mut is_sound = self.shape.2.matches(self.encoding);
        for piece in self.pieces() {
            match piece {
                Piece::Operand(slot) => match self.value(slot) {
                    Ok(Some(Value::Literal(_))) => self.size = self.format.size + 4,
                    value => is_sound &= value.is_ok(),
                },
                Piece::Choice { bits, words, .. }
                    if self.decoder.table.words[*words][bits.get(self.encoding) as usize]
                        .is_none() =>
                {
                    return Ok(None);
                }
                _ => {}
            }
        }
        if is_sound { Ok(Some(self)) } else { Err(Reserved) }
    }

    #[inline]
    pub(crate) fn operand(&self, slot: &'static Slot) -> Result<Option<Operand>, Reserved> {
        let [neg, abs, sext] = [slot.neg, slot.abs, slot.sext].map(|bit| self.encoding.has(bit));
        Ok(self.value(slot)?.map(|value| Operand {
            name: &slot.name,
            value,
            access: slot.access,
            neg,
            abs,
            sext,
        }))
    }

    #[inline]
    fn value(&self, slot: &Slot) -> Result<Option<Value>, Reserved> {
        let code = slot.bits.get(self.encoding) << slot.shift ^ slot.toggle;
        let (file, count) = match slot.forms[slot.selector.get(self.encoding) as usize] {
            Form::Reserved => return Err(Reserved),
            Form::Absent => return Ok(None),
            Form::Off => return Ok(Some(Value::Off)),
            Form::Scalar(count) => (File::Scalar, count),
            Form::Vector(count) => (File::Vector, count),
            Form::Accumulator(count) => (File::Accumulator, count),
        };
        let is_vector = if slot.is_source { code >= FIRST_VECTOR } else { file != File::Scalar };
        if !is_vector {
            return self.scalar(slot, code, count).map(Some).ok_or(Reserved);
        }
        let half =
            slot.is_half.then(|| if self.encoding.has(slot.high) { Half::High } else { Half::Low });
        // Short encodings take the half from the number's top bit.
        let is_inside =
            slot.high.is_some() && slot.high == slot.bits.0.first().map(|run| run.0 + 7);
        let first = code as u16 & if is_inside { 0x7f } else { 0xff };
        let file = if file == File::Scalar { File::Vector } else { file };
        let registers = Registers { file, first, count, half };
        if first + u16::from(count) > 256 {
            Err(Reserved)
        } else {
            Ok(Some(Value::Registers(registers)))
        }
    }

    #[inline]
    fn scalar(&self, slot: &Slot, code: u32, count: u8) -> Option<Value> {
        let numbered = |file, index: u32| {
            let first = index as u16 & !(u16::from(count).next_power_of_two().min(4) - 1);
            Value::Registers(Registers { file, first, count, half: None })
        };
        let names = if count == 1 { self.decoder.names.narrow } else { self.decoder.names.wide };
        Some(match code {
            _ if let Some(name) = names.get(code as usize)? => {
                Value::Special { name, code: code as u8, count }
            }
            ..106 => numbered(File::Scalar, code),
            FIRST_TRAP..124 => numbered(File::Trap, code - FIRST_TRAP),
            128..=192 => Value::Integer((code - 128) as i8),
            193..=208 => Value::Integer(-((code - 192) as i8)),
            240..=248 => Value::Float((code - 240) as u8),
            LITERAL if slot.takes_literal => Value::Literal(self.encoding.at(8 * self.format.size)),
            _ => return None,
        })
    }
}
