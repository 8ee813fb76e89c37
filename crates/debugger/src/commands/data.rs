//! Commands that show and change values, registers and memory.

use hetscope_dbgapi::{Register, RegisterClass, Space};

use super::waves::runs;
use super::{Command, Console, number, table};
use crate::code::types::{Scalar, Shape, Type};
use crate::error::{Error, Result, usage};
use crate::expression::{parse, register_value};
use crate::value::{Format, Look, Source, Value, address_text};

const MOST_UNITS: u64 = 1 << 16;

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["print", "p"],
        arguments: "[/FORMAT] VALUE",
        help: "Show the lane's value; formats are x, d, u, t, o, c and f",
        run: Console::print,
    },
    Command {
        names: &["lanes"],
        arguments: "[/FORMAT] VALUE",
        help: "Show it for every lane of the wave",
        run: Console::print_lanes,
    },
    Command {
        names: &["display", "info display"],
        arguments: "[/FORMAT] [VALUE]",
        help: "Show it at each stop",
        run: Console::display,
    },
    Command {
        names: &["undisplay"],
        arguments: "[NUMBERS]",
        help: "No longer show those, or any",
        run: Console::undisplay,
    },
    Command {
        names: &["set"],
        arguments: "var VALUE = NEW",
        help: "Change it; `set args` gives the next run's arguments",
        run: Console::set,
    },
    Command {
        names: &["x"],
        arguments: "[/COUNT FORMAT SIZE] ADDRESS",
        help: "Show memory, as in `x/8fw local#0`; sizes are b, h, w and g",
        run: Console::examine,
    },
    Command {
        names: &["whatis"],
        arguments: "VALUE",
        help: "Name its type",
        run: |console, text| console.show_type(text, false),
    },
    Command {
        names: &["ptype"],
        arguments: "VALUE",
        help: "The same, with its members",
        run: |console, text| console.show_type(text, true),
    },
    Command {
        names: &["info registers", "info r"],
        arguments: "[NAMES]",
        help: "Show the scalar registers, or those",
        run: |console, names| console.registers(names, false),
    },
    Command {
        names: &["info all-registers"],
        arguments: "",
        help: "Show all, with every lane",
        run: |console, names| console.registers(names, true),
    },
];

/// The letters after a slash, and the rest.
fn split_letters(text: &str) -> (&str, &str) {
    text.strip_prefix('/').map_or(("", text), |it| {
        it.split_at(it.find(|it: char| !it.is_ascii_alphanumeric()).unwrap_or(it.len()))
    })
}

fn split_format(text: &str) -> Result<(Format, &str)> {
    match split_letters(text) {
        ("", rest) => Ok((Format::Natural, rest)),
        (letters, rest) => match letters.parse().ok().and_then(Format::of) {
            Some(format) => Ok((format, rest.trim())),
            None => usage(format!("`/{letters}` is no format; there are x, d, u, t, o, c and f")),
        },
    }
}

/// One that cannot be read at all is an error, and not a text in angle brackets.
fn shown(look: &mut Look, text: &str) -> Result<String> {
    let (format, text) = split_format(text)?;
    let value = look.evaluate(&parse(text)?)?;
    Ok(look.text(&value, format))
}

impl Console {
    /// Returns `$N = TEXT`.
    pub(super) fn remember(&mut self, value: &Value, format: Format) -> Result<String> {
        let mut look = self.session.look()?;
        if let Err(error @ Error::Memory(_)) = look
            .bits(value, false)
            .map(drop)
            .or_else(|it| if value.kind.bytes == 0 { Ok(()) } else { Err(it) })
        {
            return Err(error);
        }
        let (text, kept) = (look.text(value, format), look.snapshot(value));
        self.session.history.push(kept);
        Ok(format!("${} = {text}", self.session.history.len()))
    }

    fn print(&mut self, text: &str) -> Result {
        let (format, text) = split_format(text)?;
        let value =
            self.session.look()?.evaluate(&parse(if text.is_empty() { "$" } else { text })?)?;
        self.remember(&value, format).and_then(|it| self.say(it))
    }

    fn print_lanes(&mut self, text: &str) -> Result {
        let ((format, text), lanes) = (split_format(text)?, self.lanes()?);
        let (expression, mut look) = (parse(text)?, self.session.look()?);
        look.type_of(&expression)?;
        let values = Vec::from_iter(lanes.into_iter().map(|(lane, item, is_active)| {
            look.lane = lane;
            let text = look
                .evaluate(&expression)
                .map_or_else(|error| format!("<{error}>"), |it| look.short_text(&it, format));
            (lane, item, if is_active { text } else { text + "  (not active)" })
        }));
        let rows = runs(&values).map(|(lanes, items, text)| vec![lanes, items, text.clone()]);
        self.say(table(
            std::iter::once(["Lanes", "Work-items", text].map(Into::into).into())
                .chain(rows)
                .collect(),
        ))
    }

    /// Those that mean nothing here are left out.
    pub(super) fn show_displays(&mut self) -> Result {
        if self.displays.is_empty() {
            return Ok(());
        }
        let mut look = self.session.look()?;
        let lines = Vec::from_iter(self.displays.iter().filter_map(|(number, text)| {
            Some(format!("{number}: {text} = {}", shown(&mut look, text).ok()?))
        }));
        lines.into_iter().try_for_each(|it| self.say(it))
    }

    fn display(&mut self, text: &str) -> Result {
        if text.is_empty() {
            return self.show_displays();
        }
        parse(split_format(text)?.1)?;
        let number = self.displays.keys().last().map_or(1, |it| it + 1);
        let value = if self.session.focus().is_ok() {
            Some(shown(&mut self.session.look()?, text)?)
        } else {
            None
        };
        self.displays.insert(number, text.into());
        value.map_or(Ok(()), |it| self.say(format!("{number}: {text} = {it}")))
    }

    fn undisplay(&mut self, text: &str) -> Result {
        let numbers = text
            .split_whitespace()
            .map(|it| number(it, "displays' numbers"))
            .collect::<Result<Vec<u32>>>()?;
        self.displays.retain(|it, _| !numbers.is_empty() && !numbers.contains(it));
        Ok(())
    }

    fn set(&mut self, text: &str) -> Result {
        let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let text = match word {
            "args" => return self.set_arguments(rest),
            // Scripts for GDB begin with these, and they ask for what is so anyway.
            "breakpoint" | "confirm" | "pagination" | "width" | "height" if !rest.contains('=') => {
                return Ok(());
            }
            "var" | "variable" => rest,
            _ => text,
        };
        match parse(text).ok().filter(|it| it.assigns()) {
            Some(expression) => self.session.look()?.evaluate(&expression).map(drop),
            None if text.contains('=') => parse(text).map(drop),
            None => usage("give `set var VALUE = NEW`, or `set args ARGUMENTS`"),
        }
    }

    fn examine(&mut self, text: &str) -> Result {
        let (given, rest) = split_letters(text);
        let (digits, letters) =
            given.split_at(given.find(|it: char| !it.is_ascii_digit()).unwrap_or(given.len()));
        let count = if digits.is_empty() { 1 } else { digits.parse().unwrap_or(u64::MAX) };
        if count > MOST_UNITS
            || letters.chars().any(|it| !"bhwgsi".contains(it) && Format::of(it).is_none())
        {
            return usage(format!(
                "give a count of up to {MOST_UNITS}, one of the formats x, d, u, t, o, c, f, s and i, and a size of b, h, w or g"
            ));
        }
        let focus = self.session.focus()?;
        let mut look = self.session.look_at(focus)?;
        let value = look.evaluate(&parse(rest)?).and_then(|it| look.decayed(&it))?;
        let space =
            if let Shape::Pointer(_, space) = value.kind.shape { space } else { Space::Generic };
        let start = look.number(&value)?.whole() as u64;
        let format = letters.chars().find_map(Format::of).unwrap_or(Format::Hex);
        let bytes = letters
            .chars()
            .find_map(|it| "bhwg".find(it))
            .map_or(if format == Format::Letter { 1 } else { 4 }, |it| 1 << it);
        let kind = Type::scalar(
            if format == Format::Real && bytes > 1 { Scalar::Float } else { Scalar::Unsigned },
            bytes,
        );
        let first = Value::at(kind.clone(), Source::Memory(space, start));
        if letters.contains('i') {
            return self.list_instructions(start, count);
        }
        if letters.contains('s') {
            let text =
                format!("{}:  {}", address_text(space, start), look.string(&first, u64::MAX)?);
            return self.say(text);
        }
        let (each, mut rows, mut failure) =
            ((16 / bytes).clamp(2, 8), Vec::<Vec<String>>::new(), Ok(()));
        for index in 0..count {
            let unit = first.part(kind.clone(), index * bytes);
            let Ok(bits) = look.bits(&unit, false).map_err(|it| failure = Err(it)) else { break };
            if index % each == 0 {
                rows.push(vec![address_text(space, start.wrapping_add(index * bytes)) + ":"]);
            }
            let text = if format == Format::Hex {
                format!("{bits:#0width$x}", width = 2 + 2 * bytes as usize)
            } else {
                look.text(&unit, format)
            };
            rows.last_mut().into_iter().for_each(|it| it.push(text.clone()));
        }
        if rows.is_empty() { failure } else { self.say(table(rows)).and(failure) }
    }

    fn show_type(&mut self, text: &str, is_whole: bool) -> Result {
        let mut look = self.session.look()?;
        let kind = parse(text)
            .or_else(|error| parse(&format!("({text})0")).or(Err(error)))
            .and_then(|it| look.type_of(&it))?;
        let (record, star) = if let Shape::Pointer(to, _) = &kind.shape {
            (to.get(), " *")
        } else {
            (kind.clone(), "")
        };
        let members = record.members().into_iter().map(|it| {
            let (own, bits) =
                (it.kind.get(), it.bits.map(|bits| format!(" : {bits}")).unwrap_or_default());
            let (element, counts) = own
                .name
                .split_once(" [")
                .map_or((&*own.name, String::new()), |it| (it.0, format!("[{}", it.1)));
            format!("    {element} {}{counts}{bits};\n", it.name.unwrap_or_default())
        });
        match &record.shape {
            Shape::Record(_) if is_whole => self.say(format!(
                "type = {} {{\n{}}}{star}",
                record.name,
                String::from_iter(members)
            )),
            Shape::Enumeration(_, names) if is_whole => {
                let names = Vec::from_iter(
                    names.iter().map(|(name, number)| format!("{name} = {}", *number as i64)),
                );
                self.say(format!("type = enum {} {{{}}}{star}", record.name, names.join(", ")))
            }
            _ => self.say(format!("type = {}", kind.name)),
        }
    }

    fn registers(&mut self, names: &str, are_all: bool) -> Result {
        let focus = self.session.focus()?;
        let mut look = self.session.look_at(focus)?;
        let mut registers = names
            .split_whitespace()
            .map(|it| look.register_named(it.trim_start_matches('$')))
            .collect::<Result<Vec<_>>>()?;
        let wave = look.view()?.wave()?;
        let (generation, lanes) = (wave.architecture.generation, wave.lanes());
        if registers.is_empty() {
            let is_usual = |it| RegisterClass::General.has(it) && !RegisterClass::Vector.has(it);
            registers.extend(
                wave.registers()
                    .filter(|&it| (are_all || is_usual(it)) && !matches!(it, Register::Alias(_))),
            );
        }
        let mut rows = Vec::new();
        for register in registers {
            let mut text = |lane, format| {
                look.lane = lane;
                register_value(&mut look, register).map(|it| look.text(&it, format))
            };
            let values = match register {
                Register::Vector(..) | Register::Accumulator(_) => {
                    vec![format!(
                        "{{{}}}",
                        (0..lanes)
                            .map(|it| text(it, Format::Hex))
                            .collect::<Result<Vec<_>>>()?
                            .join(", ")
                    )]
                }
                Register::Scalar(_) => vec![text(0, Format::Hex)?, text(0, Format::Natural)?],
                _ => vec![text(0, Format::Hex)?],
            };
            rows.push([vec![register.name(generation)], values].concat());
        }
        self.say(table(rows))
    }
}
