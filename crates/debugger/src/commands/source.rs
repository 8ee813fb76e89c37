//! Commands that show source and instructions.

use std::ops::Range;

use hetscope_dbgapi::Effect;
use hetscope_kernel::report::Place;
use hetscope_kernel::source_lines;

use super::{Command, Console, number, table};
use crate::code::{Loaded, Spot, Step};
use crate::error::{Result, usage};
use crate::expression::parse;

const PAGE_LINES: u32 = 10;

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["list", "l"],
        arguments: "[PLACE[,LAST]]",
        help: "Show the source around there, or more of it",
        run: Console::list,
    },
    Command {
        names: &["disassemble"],
        arguments: "[PLACE]",
        help: "Show a function's instructions, with their lines",
        run: Console::disassemble,
    },
    Command {
        names: &["info code", "info sharedlibrary"],
        arguments: "",
        help: "List the code objects that are loaded",
        run: Console::list_code,
    },
];

fn source_line(place: &Place) -> String {
    source_lines(&place.file).get(place.line as usize - 1).map_or_else(
        || format!("{}\tin {}", place.line, place.file),
        |it| format!("{}\t{it}", place.line),
    )
}

/// With a branch's target as its distance from the function's start.
pub fn instruction_text(step: &Step, start: u64) -> String {
    let text = step.instruction.as_ref().map_or("(unknown)".into(), ToString::to_string);
    match step.effect {
        Effect::Branch(target) | Effect::BranchIf(_, target) => {
            format!("{text}  ; <+{}>", target.wrapping_sub(start) as i64)
        }
        _ => text,
    }
}

impl Console {
    fn frame_place(&mut self) -> Option<Place> {
        self.session.look().ok()?.current().ok()?.level.place.clone()
    }

    /// The last that was listed, the frame's, or the first kernel's.
    fn current_place(&mut self) -> Option<Place> {
        self.listed.clone().or_else(|| self.frame_place()).or_else(|| self.place_of(&Spot::Kernels))
    }

    /// The module, and the address in it.
    fn locate(&self, spot: &Spot) -> Option<(Loaded, u64, usize)> {
        self.session.code().find_map(|code| {
            code.module.find(spot, code.base).first().map(|it| (code.clone(), it.0, it.1))
        })
    }

    /// The file of a line, if a kernel has code from it.
    pub(super) fn source_of(&self, spot: &Spot) -> Option<std::sync::Arc<str>> {
        let Spot::Line(file, _) = spot else { return None };
        self.session.code().find_map(|it| it.module.files(file).pop())
    }

    fn place_of(&self, spot: &Spot) -> Option<Place> {
        match spot {
            Spot::Line(file, line) => {
                let known = self.source_of(spot);
                Some(Place {
                    file: known.unwrap_or_else(|| file.to_string_lossy().into()),
                    line: *line,
                })
            }
            _ => self.locate(spot).and_then(|(code, address, level)| {
                code.module
                    .levels(address)
                    .into_iter()
                    .take(level.saturating_add(1))
                    .next_back()?
                    .place
            }),
        }
    }

    pub(super) fn spot(&mut self, text: &str) -> Result<Spot> {
        if let Some(address) = text.strip_prefix('*') {
            let mut look = self.session.look()?;
            return Ok(Spot::Address(
                look.evaluate(&parse(address)?).and_then(|it| look.number(&it))?.whole() as u64,
            ));
        }
        if let (true, Ok(lines), Some(place)) =
            (text.starts_with(['+', '-']), text.parse(), self.frame_place())
        {
            return Ok(Spot::Line(
                (*place.file).into(),
                place.line.saturating_add_signed(lines).max(1),
            ));
        }
        let file = self.current_place().map(|it| it.file);
        Spot::parse(text, file.as_deref())
    }

    pub(super) fn show_line(&mut self, shows_instruction: bool) -> Result {
        self.listed = None;
        let (place, pc) = (self.frame_place(), self.session.look()?.current()?.call.pc);
        place.iter().try_for_each(|it| self.say(source_line(it)))?;
        if shows_instruction || place.is_none() {
            self.list_instructions(pc, 1).or_else(|it| self.say(format!("[{it}]")))
        } else {
            Ok(())
        }
    }

    fn list(&mut self, text: &str) -> Result {
        let (first, last) = text
            .rsplit_once(',')
            .filter(|it| !it.1.contains(['>', ')']))
            .map_or((text, None), |it| (it.0, Some(it.1)));
        let (goes_on, start) = (
            text.is_empty() && self.listed.is_some(),
            if first.is_empty() {
                self.current_place()
            } else {
                self.spot(first).map(|it| self.place_of(&it))?
            },
        );
        let Some(Place { file, line }) = start else {
            return usage("no source is known for that; build with -g, or give FILE:LINE");
        };
        let start = if goes_on || last.is_some() {
            line
        } else {
            line.saturating_sub(PAGE_LINES / 2).max(1)
        };
        let (lines, end) = (
            source_lines(&file),
            last.map_or(Ok(start.saturating_add(PAGE_LINES - 1)), |it| {
                number::<u32>(it, "the last line's number")
            })?,
        );
        let shown = Vec::from_iter(
            (start..=end)
                .zip(lines.iter().skip(start as usize - 1))
                .map(|(number, text)| format!("{number}\t{text}")),
        );
        match lines.len() {
            0 => return usage(format!("cannot read {file}")),
            _ if end < start => return usage("give the first line before the last"),
            count if shown.is_empty() => return usage(format!("{file} has {count} lines")),
            _ => {
                (self.listed, self.again) =
                    (Some(Place { file, line: start + shown.len() as u32 }), "list".into())
            }
        }
        self.say(shown.join("\n"))
    }

    /// `range` and `most` both limit them.
    fn instructions(
        &mut self,
        code: &Loaded,
        range: Range<u64>,
        most: u64,
        has_lines: bool,
    ) -> Result {
        let pc = self.session.look()?.current().ok().map(|it| it.call.pc);
        let Some(function) = code.module.function_at(range.start) else { return Ok(()) };
        let (mut lines, mut last) = (Vec::new(), None);
        for step in code
            .module
            .body(function)
            .0
            .iter()
            .filter(|it| range.contains(&it.address))
            .take(most as usize)
        {
            let place = code
                .module
                .levels(step.address)
                .into_iter()
                .rfind(|it| !it.is_library)
                .and_then(|it| it.place)
                .filter(|_| has_lines);
            lines.extend(place.as_ref().filter(|_| place != last).map(source_line));
            let (address, offset) =
                (code.absolute(step.address), step.address - function.range.start);
            lines.push(format!(
                "{} {address:#x} <+{offset}>:\t{}",
                if Some(address) == pc { "=>" } else { "  " },
                instruction_text(step, function.range.start)
            ));
            last = place.or(last);
        }
        self.say(lines.join("\n"))
    }

    pub(super) fn list_instructions(&mut self, address: u64, count: u64) -> Result {
        match self.locate(&Spot::Address(address)) {
            Some((code, own, _)) => self.instructions(&code, own..u64::MAX, count, false),
            None => usage(format!("no instruction of a loaded kernel starts at {address:#x}")),
        }
    }

    fn disassemble(&mut self, text: &str) -> Result {
        // GDB needs these to show the source.
        let text = text.trim_start_matches("/s").trim_start_matches("/m").trim();
        let spot = self.spot(if text.is_empty() || text == "$pc" { "*$pc" } else { text })?;
        let found = self.locate(&spot).and_then(|(code, address, _)| {
            Some((code.module.function_at(address)?.range.clone(), code))
        });
        found.map_or_else(
            || usage(format!("no kernel has code at {spot}")),
            |(range, code)| self.instructions(&code, range, u64::MAX, true),
        )
    }

    fn list_code(&mut self, _: &str) -> Result {
        let rows = self
            .session
            .gpu()?
            .process
            .code_objects()
            .map(|(_, it)| vec![format!("{:#x}", it.load), it.uri.clone()]);
        let text =
            table(std::iter::once(vec!["Loaded at".into(), "From".into()]).chain(rows).collect());
        self.say(text)
    }
}
