//! Finds the shape of one opcode, from what LLVM makes of changes to one valid encoding.

use hetscope_isa::table::{
    Bits, Constants, Encoding, Form, Names, Pattern, Piece, Slot, Style, Words,
};
use hetscope_isa::{Access, Family};

use crate::access;
use crate::answer::{Answer, registers};
use crate::formats::{Field, Kind, Layout, flipped, forced, positions, with};
use crate::llvm::Disassembler;

const SUFFIXES: [&str; 5] = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];
/// Between them, they tell all types apart.
const LITERALS: [u32; 7] = [0x1234_5678, 0xffff_ffff, 0x3c00, 0x3f80, 0x3f80_0000, 0x3ff0_0000, 64];
const MAX_CHOICE_BITS: u32 = 9;

pub struct Oracle<'a> {
    pub llvm: &'a Disassembler,
    pub family: Family,
    pub names: Names<&'a Words>,
    pub layout: &'a Layout,
    pub earlier: &'a [Layout],
}

pub struct Learned {
    pub name: String,
    pub suffix: &'static str,
    pub size: u8,
    pub fixed: Pattern,
    /// A choice comes with its words, and has no index yet.
    pub pieces: Vec<(Piece, Words)>,
}

/// A valid encoding in which each register operand shows, with a number of its own.
struct Probe<'a> {
    oracle: &'a Oracle<'a>,
    base: Encoding,
    answer: Answer,
    /// Indices into the layout's registers.
    shown: Vec<usize>,
}

impl Oracle<'_> {
    fn ask(&self, encoding: Encoding) -> Option<Answer> {
        self.llvm.ask(encoding).map(|(size, text)| Answer::new(size, &text, &self.layout.fields))
    }

    /// Aligned for any tuple. Operands in the same bits have the same.
    fn number(&self, index: usize) -> u32 {
        let all = &self.layout.registers;
        4 + 4 * all.iter().position(|it| it.bits == all[index].bits).unwrap_or(index) as u32
    }

    /// The places of these registers among the operands.
    fn places(&self, answer: &Answer, shown: &[usize]) -> Option<Vec<usize>> {
        let mut places = Vec::new();
        for &index in shown {
            let number = self.number(index) ^ self.layout.registers[index].toggle;
            let is_it = |place: &usize| {
                !places.contains(place)
                    && registers(&answer.operands[*place]).is_some_and(|it| it.0 == number)
            };
            places.push((0..answer.operands.len()).find(is_it)?);
        }
        Some(places)
    }

    pub fn learn(&self, opcode: u32) -> Option<Result<Learned, String>> {
        let Layout { format, start, tries, .. } = self.layout;
        let start = with(forced(Encoding::default(), *start), &format.opcode, opcode);
        let probe = (0..1 << tries.len()).find_map(|chosen: u32| {
            let tries = (0..).zip(tries).filter(|(index, _)| chosen >> index & 1 != 0);
            let base = tries.fold(start, |base, (_, &pattern)| forced(base, pattern));
            let is_own = format.pattern.matches(base)
                && !self.earlier.iter().any(|it| it.format.pattern.matches(base));
            let answer = is_own.then(|| self.ask(base))?.filter(|it| {
                it.size == format.size || (it.size == format.size + 4 && it.size <= 12)
            })?;
            Some(
                Probe { oracle: self, base, answer, shown: Vec::new() }
                    .of_a_sound_image()
                    .showing_all(),
            )
            .filter(|it| it.answer.is_clean())
        })?;
        Some(
            probe
                .shape()
                .map_err(|problem| format!("{} {}: {problem}", format.name, probe.answer.mnemonic)),
        )
    }
}

impl Probe<'_> {
    /// The answer, if it is still the same instruction.
    fn ask(&self, encoding: Encoding) -> Option<Answer> {
        self.oracle
            .ask(encoding)
            .filter(|it| it.mnemonic == self.answer.mnemonic && it.size == self.answer.size)
    }

    fn clean(&self, encoding: Encoding) -> Option<Answer> {
        self.ask(encoding).filter(Answer::is_clean)
    }

    /// Where an image's channels or addresses make no sense, LLVM writes fixed operands whatever the
    /// bits say. This seeks the most addresses with which both still follow their bits.
    fn of_a_sound_image(mut self) -> Self {
        let layout = self.oracle.layout;
        let named = |start| layout.registers.iter().find(|slot| slot.name.starts_with(start));
        let channels = layout.fields.iter().find(|field| field.name == "dmask");
        let (Some(channels), Some(data), Some(address)) =
            (channels, named("vdata"), named("vaddr"))
        else {
            return self;
        };
        let masks = [15, 3, 1].map(|mask| with(self.base, &channels.bits, mask));
        let bases = masks.into_iter().flat_map(|base| {
            (0..1 << address.selector.width())
                .rev()
                .map(move |value| with(base, &address.selector, value))
        });
        let follows = |base, answer: &Answer, bits: &Bits| {
            (0..1 << bits.width()).any(|value| {
                self.ask(with(base, bits, value)).is_some_and(|it| it.operands != answer.operands)
            })
        };
        let merit = |(base, answer): &(Encoding, Answer)| {
            let sound = [data, address]
                .iter()
                .filter(|slot| follows(*base, answer, &slot.selector))
                .count();
            (sound, answer.operands.len())
        };
        if let Some(best) =
            bases.filter_map(|base| Some((base, self.clean(base)?))).max_by_key(merit)
        {
            (self.base, self.answer) = best;
        }
        self
    }

    fn showing_all(mut self) -> Self {
        for (index, slot) in self.oracle.layout.registers.iter().enumerate() {
            let number = self.oracle.number(index) >> slot.shift;
            let codes = [256 + number, number].into_iter().skip(usize::from(!slot.is_source));
            let others = if slot.is_listed { 0 } else { 1 << slot.selector.width() };
            let selectors = [slot.selector.get(self.base)].into_iter().chain(0..others);
            let mut bases = selectors
                .flat_map(|selector| codes.clone().map(move |code| (selector, code)))
                .map(|(selector, code)| {
                    with(with(self.base, &slot.selector, selector), &slot.bits, code)
                });
            let shown = [&self.shown[..], &[index]].concat();
            let found = bases.find_map(|base| {
                Some((base, self.ask(base).filter(|it| self.oracle.places(it, &shown).is_some())?))
            });
            if let Some((base, answer)) = found {
                (self.base, self.answer, self.shown) = (base, answer, shown);
            }
        }
        // An immediate of 0 may not be written.
        for field in self.oracle.layout.fields.iter().filter(|it| it.kind == Kind::Immediate) {
            let base = with(self.base, &field.bits, field.bits.get(self.base).max(1));
            if let Some(answer) =
                self.clean(base).filter(|it| it.operands.len() > self.answer.operands.len())
            {
                (self.base, self.answer) = (base, answer);
            }
        }
        self
    }

    fn shape(&self) -> Result<Learned, String> {
        let (layout, mnemonic) = (self.oracle.layout, &self.answer.mnemonic);
        let suffix = SUFFIXES.into_iter().find(|suffix| mnemonic.ends_with(suffix)).unwrap_or("");
        let name = &mnemonic[..mnemonic.len() - suffix.len()];
        let flips = Vec::from_iter((0..8 * self.answer.size).map(|bit| {
            let encoding = flipped(self.base, bit);
            let is_same = layout.format.pattern.matches(encoding)
                && !positions(&layout.format.opcode).any(|it| it == bit);
            is_same.then(|| self.ask(encoding))?
        }));

        let mut operands = vec![None; self.answer.operands.len()];
        let partner = self
            .answer
            .operands
            .iter()
            .enumerate()
            .find_map(|(place, it)| Some((place, it.strip_prefix("::")?)));
        for (&index, place) in
            self.shown.iter().zip(self.oracle.places(&self.answer, &self.shown).unwrap_or_default())
        {
            let owner = partner.filter(|&(start, _)| place > start).map_or(name, |(_, name)| name);
            let access = access::of(owner, &layout.registers[index].name);
            operands[place] = Some((
                Piece::Operand(Slot { access, ..self.slot(index, place, &flips) }),
                Words::new(),
            ));
        }
        let literal = Field {
            kind: Kind::Immediate,
            name: "literal".into(),
            bits: Bits(vec![(8 * layout.format.size, 32)]),
            tokens: Vec::new(),
        };
        let mut modifiers = Vec::new();
        for field in layout
            .fields
            .iter()
            .chain(Some(&literal).filter(|_| self.answer.size > layout.format.size))
        {
            let changed = || {
                positions(&field.bits)
                    .filter_map(|bit| flips[usize::from(bit)].as_ref())
                    .filter(|it| it.is_clean())
            };
            if field.kind != Kind::Immediate {
                if changed().chain([&self.answer]).any(|it| !it.modifier(field).is_empty()) {
                    modifiers.push(self.field(field, |answer| answer.modifier(field))?);
                }
                continue;
            }
            for (place, piece) in
                operands.iter_mut().enumerate().filter(|(_, piece)| piece.is_none())
            {
                if changed().any(|it| it.operands.get(place) != self.answer.operands.get(place)) {
                    *piece = Some(self.field(field, |answer| {
                        answer.operands.get(place).cloned().unwrap_or_default()
                    })?);
                }
            }
        }
        let is_source = |piece: &Option<(Piece, Words)>| matches!(piece, Some((Piece::Operand(slot), _)) if slot.access == Access::Read);
        let first_source = operands.iter().position(is_source).unwrap_or(0);
        let mut pieces = Vec::new();
        for (place, (piece, token)) in operands.into_iter().zip(&self.answer.operands).enumerate() {
            pieces.push(piece.map_or_else(|| self.implied(token, place < first_source), Ok)?);
        }
        // An export's target comes first.
        let leading = modifiers
            .iter()
            .take_while(
                |(piece, _)| matches!(piece, Piece::Choice { name, .. } if name == "target"),
            )
            .count();
        pieces.splice(0..0, modifiers.drain(..leading));
        pieces.extend(modifiers);

        let used = Vec::from_iter(
            pieces
                .iter()
                .flat_map(|(piece, _)| used_bits(piece))
                .chain(positions(&layout.format.opcode)),
        );
        // Older compilers leave 0 for this destination. llvm-objdump allows that, and the C interface does not.
        let is_free = |bit: u8| {
            bit < 8 && name.starts_with("v_cmpx") && layout.format.name.starts_with("vop3")
        };
        let is_fixed = |bit: &u8| {
            !used.contains(bit)
                && !is_free(*bit)
                && flips[usize::from(*bit)].as_ref() != Some(&self.answer)
        };
        let mask = (0..8 * layout.format.size.min(15))
            .filter(is_fixed)
            .fold(0, |mask, bit| mask | 1 << bit)
            & !layout.format.pattern.0;
        Ok(Learned {
            name: name.into(),
            suffix,
            size: self.answer.size,
            fixed: Pattern(mask, self.base.low & mask),
            pieces,
        })
    }

    /// An operand that has no field.
    fn implied(&self, token: &str, is_written: bool) -> Result<(Piece, Words), String> {
        let names = self.oracle.names;
        let named = |(count, words): (u8, &Words)| {
            Some((words.iter().position(|it| it.as_deref() == Some(token))?, Form::Scalar(count)))
        };
        let (code, form) = match token.strip_prefix("::") {
            Some(partner) => return Ok((Piece::Partner(partner.into()), Words::new())),
            None if token == "off" => (0, Form::Off),
            None => [(1, names.narrow), (2, names.wide)]
                .into_iter()
                .find_map(named)
                .ok_or(format!("no field gives `{token}`"))?,
        };
        let access = if is_written && form != Form::Off { Access::Write } else { Access::Read };
        let slot = Slot {
            name: "implied".into(),
            toggle: code as u32,
            forms: vec![form],
            access,
            ..Slot::default()
        };
        Ok((Piece::Operand(slot), Words::new()))
    }

    fn slot(&self, index: usize, place: usize, flips: &[Option<Answer>]) -> Slot {
        let (mut slot, token) =
            (self.oracle.layout.registers[index].clone(), &self.answer.operands[place]);
        let form = |selector| {
            let Some(answer) = self.clean(with(self.base, &slot.selector, selector)) else {
                return Form::Reserved;
            };
            let is_in_place = answer.operands.len() == self.answer.operands.len();
            let place = if is_in_place {
                Some(place)
            } else {
                self.oracle.places(&answer, &[index]).map(|places| places[0])
            };
            place.map_or(Form::Absent, |place| {
                registers(&answer.operands[place]).map_or(Form::Off, |(_, form)| form)
            })
        };
        slot.forms = (0..1 << slot.selector.width()).map(form).collect();
        if slot.forms.iter().all(|form| *form == slot.forms[0]) {
            (slot.selector, slot.forms) = (Bits::default(), vec![slot.forms[0]]);
        }
        let bit_for = |wanted: String| {
            let gives = |answer: &Option<Answer>| {
                answer.as_ref().is_some_and(|it| it.operands.get(place) == Some(&wanted))
            };
            flips.iter().position(gives).map(|bit| bit as u8)
        };
        (slot.neg, slot.abs, slot.sext) = (
            bit_for(format!("-{token}")),
            bit_for(format!("|{token}|")),
            bit_for(format!("sext({token})")),
        );
        slot.is_half = token.ends_with(".l");
        slot.high = slot.is_half.then(|| bit_for(token.replace(".l", ".h"))).flatten();

        let scalar = slot.forms.iter().position(|form| matches!(form, Form::Scalar(_)));
        if slot.is_source || (scalar.is_some() && slot.bits.width() == 8) {
            let base = scalar
                .map_or(self.base, |selector| with(self.base, &slot.selector, selector as u32));
            (slot.constants, slot.takes_literal) = self.constants(base, &slot.bits, place);
        }
        slot
    }

    fn constants(&self, base: Encoding, bits: &Bits, place: usize) -> (Constants, bool) {
        let size = self.oracle.layout.format.size;
        let floats = [0, 8].map(|index| {
            Some((
                index,
                self.clean(with(base, bits, 240 + u32::from(index)))?.operands.get(place)?.clone(),
            ))
        });
        let literals = LITERALS.map(|word| {
            // Vega's long formats and barriers have no literal, and LLVM crashes on one.
            let is_long = size > 4 && self.oracle.family == Family::Gfx9;
            (!is_long && !self.answer.mnemonic.contains("barrier")).then_some(())?;
            let encoding = with(with(base, bits, 255), &Bits(vec![(8 * size, 32)]), word);
            let answer =
                self.oracle.ask(encoding).filter(|it| it.size == size + 4 && it.is_clean())?;
            Some((word, answer.operands.get(place)?.clone()))
        });
        let misses = |constants: &Constants| {
            let floats = floats
                .iter()
                .flatten()
                .map(|(index, text)| (written(|out| constants.write_float(*index, out)), text));
            let literals = literals
                .iter()
                .flatten()
                .map(|(word, text)| (written(|out| constants.write_literal(*word, out)), text));
            floats.chain(literals).filter(|(ours, theirs)| ours != *theirs).count()
        };
        (Constants::ALL.into_iter().min_by_key(misses).unwrap_or_default(), literals[0].is_some())
    }

    /// As a number in some style if one fits, or else as a list of words.
    fn field(
        &self,
        field: &Field,
        text: impl Fn(&Answer) -> String,
    ) -> Result<(Piece, Words), String> {
        let (name, width) = (field.name.clone(), field.bits.width());
        let text_for =
            |value| self.clean(with(self.base, &field.bits, value)).map(|answer| text(&answer));
        let below = match field.kind {
            Kind::Choice { below } => below,
            _ => {
                let ones = u32::MAX >> (32 - width);
                let mixed =
                    (1..40_u32).map(|seed| seed.wrapping_mul(0x9e37_79b9) >> (seed % 4 * 7));
                let values = (0..width)
                    .map(|bit| 1 << bit)
                    .chain([0, ones, 0x3f80_0000])
                    .chain(mixed)
                    .map(|it| it & ones);
                // In some fields, LLVM mistakes these for the codes of constants.
                let values =
                    values.filter(|value| width <= MAX_CHOICE_BITS || !(128..256).contains(value));
                let is_own =
                    |value: &u32| {
                        !self.oracle.earlier.iter().any(|it| {
                            it.format.pattern.matches(with(self.base, &field.bits, *value))
                        })
                    };
                let samples = Vec::from_iter(
                    values.filter(is_own).filter_map(|value| Some((value, text_for(value)?))),
                );
                match self.number(field, &samples) {
                    Some(piece) => return Ok((piece, Words::new())),
                    None if width > MAX_CHOICE_BITS => {
                        return Err(format!("no style fits {name}: {samples:x?}"));
                    }
                    None => u32::MAX,
                }
            }
        };
        let words =
            (0..1 << width).map(|value| (value < below).then(|| text_for(value))?).collect();
        Ok((
            Piece::Choice {
                name,
                bits: field.bits.clone(),
                words: 0,
                is_operand: field.tokens.is_empty(),
            },
            words,
        ))
    }

    fn number(&self, field: &Field, samples: &[(u32, String)]) -> Option<Piece> {
        let (prefix, first) = (field.tokens.concat(), field.bits.0[0].0);
        let is_optional = samples.iter().any(|(_, text)| text.is_empty());
        let fits = |&(width, style): &(u32, Style)| {
            samples.iter().all(|(value, text)| {
                let value = style.value(value & u32::MAX >> (32 - width), width);
                let ours =
                    written(|out| style.write(value, self.oracle.family, self.oracle.names, out));
                if is_optional && value == 0 {
                    text.is_empty()
                } else {
                    text.strip_prefix(&prefix) == Some(&ours)
                }
            })
        };
        let (width, style) = (1..=field.bits.width())
            .rev()
            .flat_map(|width| Style::ALL.map(|style| (width, style)))
            .find(fits)?;
        Some(Piece::Number {
            name: field.name.clone(),
            bits: Bits(vec![(first, width as u8)]),
            style,
            prefix,
            is_optional,
        })
    }
}

fn written(write: impl FnOnce(&mut String)) -> String {
    let mut text = String::new();
    write(&mut text);
    text
}

fn used_bits(piece: &Piece) -> Vec<u8> {
    match piece {
        Piece::Operand(slot) => {
            let modifiers = [slot.neg, slot.abs, slot.sext, slot.high].into_iter().flatten();
            positions(&slot.bits).chain(positions(&slot.selector)).chain(modifiers).collect()
        }
        Piece::Choice { bits, .. } | Piece::Number { bits, .. } => positions(bits).collect(),
        Piece::Partner(_) => Vec::new(),
    }
}
