//! Commands that list and choose frames.

use super::{Command, Console, number};
use crate::code::types::Shape;
use crate::error::{Result, usage};
use crate::session::Focus;
use crate::value::{Format, Look};

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["backtrace", "bt", "where", "info stack"],
        arguments: "[COUNT] [full]",
        help: "List the wave's frames; in full, with their locals",
        run: Console::backtrace,
    },
    Command {
        names: &["frame", "f", "info frame", "info line"],
        arguments: "[NUMBER]",
        help: "Choose a frame",
        run: Console::frame,
    },
    Command {
        names: &["up"],
        arguments: "[COUNT]",
        help: "Choose the caller's",
        run: |console, count| console.move_frame(count, 1),
    },
    Command {
        names: &["down"],
        arguments: "[COUNT]",
        help: "Choose the callee's",
        run: |console, count| console.move_frame(count, -1),
    },
    Command {
        names: &["info args"],
        arguments: "",
        help: "Show the frame's arguments",
        run: |console, _| console.list_variables(true),
    },
    Command {
        names: &["info locals"],
        arguments: "",
        help: "Show its other variables",
        run: |console, _| console.list_variables(false),
    },
];

/// The function, its arguments and its line.
pub fn title(look: &mut Look) -> Result<String> {
    let frame = look.current()?.clone();
    let arguments = look.arguments()?.into_iter().map(|(name, value)| match value.kind.shape {
        Shape::Array(..) | Shape::Record(_) | Shape::Reference(..) => format!("{name}=..."),
        _ => format!("{name}={}", look.short_text(&value, Format::Natural)),
    });
    let place = frame.level.place.map_or(format!("{:#x}", frame.call.pc), |it| it.to_string());
    Ok(format!("{} ({}) at {place}", frame.level.name, Vec::from_iter(arguments).join(", ")))
}

fn variables(look: &mut Look, are_arguments: bool) -> Result<Vec<String>> {
    let all = if are_arguments { look.arguments()? } else { look.variables(|it| !it.is_argument)? };
    Ok(all
        .into_iter()
        .map(|(name, value)| format!("{name} = {}", look.text(&value, Format::Natural)))
        .collect())
}

impl Console {
    fn backtrace(&mut self, text: &str) -> Result {
        let (full, count): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|it| it.trim_start_matches('-') == "full");
        let most = count.first().map_or(Ok(isize::MAX), |it| number(it, "a count, or `full`"))?;
        let (focus, mut lines) = (self.session.focus()?, Vec::new());
        let mut look = self.session.look_at(focus)?;
        let (all, shown) = (look.stack()?.frames.len(), most.unsigned_abs());
        // A negative count takes the outermost.
        for frame in if most < 0 { all.saturating_sub(shown)..all } else { 0..all.min(shown) } {
            look.frame = frame;
            lines.push(format!("#{frame:<2} {}", title(&mut look)?));
            if !full.is_empty() {
                lines.extend(
                    variables(&mut look, false)?.into_iter().map(|it| format!("        {it}")),
                );
            }
        }
        lines.extend(
            (most == isize::MAX && !look.stack()?.is_whole())
                .then(|| "[its callers cannot be found]".into()),
        );
        self.say(lines.join("\n"))
    }

    pub(super) fn show_frame(&mut self) -> Result {
        let mut look = self.session.look()?;
        let (frame, title) = (look.frame, title(&mut look)?);
        self.say(format!("#{frame:<2} {title}"))?;
        self.show_line(false)
    }

    fn choose_frame(&mut self, frame: usize) -> Result {
        let focus = Focus { frame, ..self.session.focus()? };
        self.session.look_at(focus)?.current()?;
        self.session.gpu()?.choose(focus);
        self.show_frame()
    }

    fn frame(&mut self, text: &str) -> Result {
        let frame = if text.is_empty() {
            self.session.focus()?.frame
        } else {
            number(text, "a frame's number")?
        };
        self.choose_frame(frame)
    }

    fn move_frame(&mut self, count: &str, direction: isize) -> Result {
        let (count, focus) = (
            if count.is_empty() { 1 } else { number::<isize>(count, "a count")? },
            self.session.focus()?,
        );
        let last = self.session.look_at(focus)?.stack()?.frames.len() - 1;
        match focus.frame.saturating_add_signed(count.saturating_mul(direction)).min(last) {
            same if same == focus.frame => usage(format!(
                "this is the {} frame",
                if direction > 0 { "outermost" } else { "innermost" }
            )),
            frame => self.choose_frame(frame),
        }
    }

    fn list_variables(&mut self, are_arguments: bool) -> Result {
        let focus = self.session.focus()?;
        let lines = variables(&mut self.session.look_at(focus)?, are_arguments)?;
        self.say(if lines.is_empty() {
            format!("No {}.", if are_arguments { "arguments" } else { "locals" })
        } else {
            lines.join("\n")
        })
    }
}
