//! Commands for breakpoints and watchpoints.

use hetscope_dbgapi::WatchKind;

use super::{Command, Console, number, table};
use crate::code::Spot;
use crate::error::{Result, usage};
use crate::session::{Kind, Point};

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["break", "b", "br"],
        arguments: "[PLACE] [if CONDITION]",
        help: "Stop at LINE, FILE:LINE, FUNCTION or *ADDRESS, if it holds for a lane",
        run: |console, text| console.set_breakpoint(text, false),
    },
    Command {
        names: &["tbreak"],
        arguments: "[PLACE] [if CONDITION]",
        help: "The same, once",
        run: |console, text| console.set_breakpoint(text, true),
    },
    Command {
        names: &["watch"],
        arguments: "VALUE [if CONDITION]",
        help: "Stop when a lane changes it",
        run: |console, text| console.set_watchpoint(text, WatchKind::Writes),
    },
    Command {
        names: &["rwatch"],
        arguments: "VALUE [if CONDITION]",
        help: "Stop when a lane reads it",
        run: |console, text| console.set_watchpoint(text, WatchKind::Reads),
    },
    Command {
        names: &["awatch"],
        arguments: "VALUE [if CONDITION]",
        help: "Stop when a lane reads or writes it",
        run: |console, text| console.set_watchpoint(text, WatchKind::All),
    },
    Command {
        names: &["condition"],
        arguments: "NUMBER [CONDITION]",
        help: "Change or remove a condition",
        run: Console::condition,
    },
    Command {
        names: &["ignore"],
        arguments: "NUMBER COUNT",
        help: "Let so many waves pass",
        run: Console::ignore,
    },
    Command {
        names: &["delete", "d"],
        arguments: "[NUMBERS]",
        help: "Delete those, or all",
        run: |console, numbers| console.change(numbers, None),
    },
    Command {
        names: &["clear"],
        arguments: "[PLACE]",
        help: "Delete the breakpoints there",
        run: Console::clear,
    },
    Command {
        names: &["disable", "dis"],
        arguments: "[NUMBERS]",
        help: "Turn those off, or all",
        run: |console, numbers| console.change(numbers, Some(false)),
    },
    Command {
        names: &["enable"],
        arguments: "[NUMBERS]",
        help: "Turn them on again",
        run: |console, numbers| console.change(numbers, Some(true)),
    },
    Command {
        names: &["info breakpoints", "info watchpoints"],
        arguments: "",
        help: "List them",
        run: Console::list_points,
    },
];

fn split_condition(text: &str) -> (&str, Option<&str>) {
    let is_word = |&(at, _): &(usize, &str)| {
        (at == 0 || text[..at].ends_with([' ', '\t']))
            && text[at + 2..].chars().next().is_none_or(|it| " \t(".contains(it))
    };
    text.match_indices("if")
        .find(is_word)
        .map_or((text, None), |(at, _)| (text[..at].trim(), Some(&text[at + 2..])))
}

fn what(point: &Point) -> String {
    match (&point.kind, point.expected()) {
        (Kind::Watch(watch), _) => watch.text.clone(),
        (Kind::Break(spot, ..), []) => format!("{spot}, pending"),
        (_, all @ [first, ..]) => {
            let place = first.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
            format!(
                "{}{place}{}",
                first.function,
                if all.len() > 1 { format!(" ({} locations)", all.len()) } else { String::new() }
            )
        }
    }
}

impl Console {
    fn set_breakpoint(&mut self, text: &str, is_temporary: bool) -> Result {
        let (place, condition) = split_condition(text);
        let spot = if place.is_empty() { self.spot("*$pc")? } else { self.spot(place)? };
        if condition.is_some_and(|it| it.trim().is_empty()) {
            return usage("give a condition after `if`");
        }
        let file = self.source_of(&spot);
        if let (Spot::Line(_, line), Some(file)) = (&spot, &file)
            && let count @ 1.. = hetscope_kernel::source_lines(file).len()
            && count < *line as usize
        {
            return usage(format!("{file} has {count} lines"));
        }
        let number = self.session.add_breakpoint(spot.clone(), condition)?;
        let point = self.session.points.get(number)?;
        point.is_temporary = is_temporary;
        let why = match (spot, point.expected().first().map(|it| it.place.as_ref())) {
            (Spot::Line(_, line), Some(Some(place))) if place.line != line => format!(", since line {line} has no code of its own"),
            (_, Some(_)) => String::new(),
            (Spot::Line(..), None) if file.is_some() => ", since the kernels have no code for that line. The host's code is not debugged here".into(),
            (Spot::Function(_), None) => " until GPU code with that function is loaded. The host's functions, and those that are optimised away, have none".into(),
            (_, None) => " until GPU code with that place is loaded. The host's code is not debugged here".into(),
        };
        let text = format!(
            "{} {number}: {}{why}.",
            if is_temporary { "Temporary breakpoint" } else { "Breakpoint" },
            what(point)
        );
        self.say(text)
    }

    fn set_watchpoint(&mut self, text: &str, kind: WatchKind) -> Result {
        let (value, condition) = split_condition(
            ["-location ", "-l "].iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text),
        );
        let number = self.session.add_watchpoint(value, kind, condition)?;
        let is_slow = matches!(&self.session.points.get(number)?.kind, Kind::Watch(it) if !it.is_in_hardware());
        self.say(format!(
            "Watchpoint {number}: {value}{}.",
            if is_slow { ", by single steps, which is slow" } else { "" }
        ))
    }

    fn condition(&mut self, text: &str) -> Result {
        let (which, condition) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        self.session
            .points
            .get(number(which, "a breakpoint's number")?)?
            .set_condition(Some(condition))
    }

    fn ignore(&mut self, text: &str) -> Result {
        let (which, count) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        self.session.points.get(number(which, "a breakpoint's number")?)?.to_ignore =
            number(count, "a count")?;
        Ok(())
    }

    /// With nothing to set, they are deleted.
    fn change(&mut self, text: &str, is_enabled: Option<bool>) -> Result {
        let (points, mut numbers) = (&mut self.session.points, Vec::new());
        for word in text.split([' ', '\t', ',']).filter(|it| !it.is_empty()) {
            match word.split_once('-') {
                Some((first, last)) => {
                    let range = number(first, "breakpoints' numbers")?
                        ..=number(last, "breakpoints' numbers")?;
                    numbers.extend(points.all.keys().filter(|it| range.contains(*it)));
                }
                None => numbers.push(
                    number(word, "breakpoints' numbers")
                        .and_then(|it| points.get(it).map(|_| it))?,
                ),
            }
        }
        points.all.retain(|number, point| {
            let is_meant = text.is_empty() || numbers.contains(number);
            point.is_enabled = is_enabled.filter(|_| is_meant).unwrap_or(point.is_enabled);
            !is_meant || is_enabled.is_some()
        });
        self.session.apply_points()
    }

    fn clear(&mut self, place: &str) -> Result {
        let spot = if place.is_empty() { self.spot("*$pc")? } else { self.spot(place)? };
        let is_there = |point: &Point| {
            let has = |it: &_| {
                point.expected().iter().any(|location| match it {
                    Spot::Line(file, line) => location.place.as_ref().is_some_and(|it| {
                        it.line == *line && std::path::Path::new(&*it.file).ends_with(file)
                    }),
                    Spot::Address(address) => location.address == *address,
                    _ => false,
                })
            };
            matches!(&point.kind, Kind::Break(own, ..) if *own == spot) || has(&spot)
        };
        let numbers = Vec::from_iter(
            self.session.points.all.iter().filter(|it| is_there(it.1)).map(|it| it.0.to_string()),
        );
        if numbers.is_empty() {
            usage(format!("there is no breakpoint at {spot}"))
        } else {
            self.change(&numbers.join(" "), None)
        }
    }

    fn list_points(&mut self, _: &str) -> Result {
        let row = |(number, point): (&u32, &Point)| {
            let kind = match &point.kind {
                Kind::Break(..) => {
                    if point.is_temporary {
                        "tbreak"
                    } else {
                        "break"
                    }
                }
                Kind::Watch(it) => ["rwatch", "watch", "", "awatch"][it.kind as usize],
            };
            let condition =
                point.condition.as_ref().map(|it| format!(" if {}", it.0)).unwrap_or_default();
            let ignored = if point.to_ignore > 0 {
                format!(", ignoring {} more", point.to_ignore)
            } else {
                String::new()
            };
            vec![
                number.to_string(),
                kind.into(),
                if point.is_enabled { "on" } else { "off" }.into(),
                point.hits.to_string(),
                what(point) + &condition + &ignored,
            ]
        };
        let rows = Vec::from_iter(self.session.points.all.iter().map(row));
        if rows.is_empty() {
            return self.say("No breakpoints or watchpoints.");
        }
        self.say(table(
            [vec![["Num", "Kind", "State", "Hits", "What"].map(Into::into).into()], rows].concat(),
        ))
    }
}
