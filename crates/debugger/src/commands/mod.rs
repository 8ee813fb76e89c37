//! The commands of the prompt, which an editor's console takes too.

mod data;
mod frames;
mod points;
mod running;
mod source;
mod waves;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use hetscope_kernel::report::Place;

pub use self::source::instruction_text;
pub use self::waves::items;
use crate::error::{Error, Result, usage};
use crate::session::{News, Session};

/// Of files of commands that read each other.
const MOST_NESTING: u32 = 16;
const MOST_SCRIPT_BYTES: u64 = 16 << 20;

pub struct Command {
    /// Its name, and then others that it answers to. Any start of these that no other command shares will do.
    names: &'static [&'static str],
    arguments: &'static str,
    help: &'static str,
    run: fn(&mut Console, &str) -> Result,
}

const GENERAL: &[Command] = &[
    Command {
        names: &["source"],
        arguments: "FILE",
        help: "Carry out the commands in a file",
        run: Console::source,
    },
    Command {
        names: &["echo"],
        arguments: "TEXT",
        help: "Print the text",
        run: |console, text| console.say(text.trim_end_matches("\\n").replace("\\n", "\n")),
    },
    Command {
        names: &["help", "h"],
        arguments: "[COMMAND]",
        help: "List the commands, or explain one",
        run: Console::help,
    },
    Command {
        names: &["quit", "q", "exit"],
        arguments: "",
        help: "Kill the program, and leave",
        run: |console, _| {
            console.has_quit = true;
            Ok(())
        },
    },
];

const GROUPS: [(&str, &[Command]); 7] = [
    ("Running", running::COMMANDS),
    ("Stopping", points::COMMANDS),
    ("Waves and lanes", waves::COMMANDS),
    ("Frames", frames::COMMANDS),
    ("Values", data::COMMANDS),
    ("Code", source::COMMANDS),
    ("Other", GENERAL),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|it| it.1).map(|it| it.names[0])
}

fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (word, rest) =
        line.split_at(line.find(|it: char| !it.is_alphabetic() && it != '-').unwrap_or(line.len()));
    (word, rest.trim_start())
}

/// With its arguments.
fn find(line: &str) -> Result<(&'static Command, &str)> {
    let (mut word, mut rest) = first_word(line);
    let is_info = !word.is_empty() && "info".starts_with(word) && !rest.is_empty();
    if is_info {
        (word, rest) = first_word(rest);
    }
    let own = |name: &'static str| {
        if is_info {
            name.strip_prefix("info ")
        } else {
            Some(name).filter(|it| !it.starts_with("info "))
        }
    };
    let with = |test: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            GROUPS
                .iter()
                .flat_map(|it| it.1)
                .filter(|it| it.names.iter().copied().filter_map(own).any(test)),
        )
    };
    match (&with(&|it| it == word)[..], &with(&|it| !word.is_empty() && it.starts_with(word))[..]) {
        (&[command], _) | (_, &[command]) => Ok((command, rest)),
        (_, []) if word == "info" => usage(format!(
            "give one of {}",
            Vec::from_iter(names().filter(|it| it.starts_with("info "))).join(", ")
        )),
        (_, []) => Err(Error::NoCommand(
            line.split_whitespace().take(1 + usize::from(is_info)).collect::<Vec<_>>().join(" "),
        )),
        (_, several) => usage(format!(
            "`{word}` could be {}",
            Vec::from_iter(several.iter().map(|it| it.names[0])).join(" or ")
        )),
    }
}

fn number<T: std::str::FromStr>(text: &str, what: &str) -> Result<T> {
    text.trim().parse().or_else(|_| usage(format!("give {what}")))
}

/// In columns as wide as their widest cells.
fn table(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter(|it| it.len() > column + 1)
            .map(|it| it[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths = Vec::from_iter((0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width));
    let line = |row: &Vec<String>| {
        String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")))
            .trim_end()
            .to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

/// A source file or a name could otherwise give a terminal orders.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|it| if it.is_control() && !"\n\t".contains(it) { '\u{fffd}' } else { it })
        .collect()
}

pub struct Console {
    pub session: Session,
    /// At a terminal, Ctrl-C makes it readable. Without it, what is said is gathered, and nothing can be run.
    pub interrupts: Option<UnixStream>,
    pub gathered: String,
    pub has_quit: bool,
    /// What an empty line does.
    pub again: String,
    displays: BTreeMap<u32, String>,
    /// The line after those that were last listed.
    listed: Option<Place>,
    /// The wave and lane that were last named.
    named: Option<(hetscope_dbgapi::WaveId, u32)>,
    nesting: u32,
}

impl Console {
    pub fn new(session: Session, interrupts: Option<UnixStream>) -> Console {
        let (gathered, again) = Default::default();
        Console {
            session,
            interrupts,
            gathered,
            has_quit: false,
            again,
            displays: BTreeMap::new(),
            listed: None,
            named: None,
            nesting: 0,
        }
    }

    /// A line, or several.
    fn say(&mut self, text: impl AsRef<str>) -> Result {
        let text = printable(text.as_ref()) + "\n";
        match self.interrupts {
            Some(_) => return Ok(std::io::stdout().write_all(text.as_bytes())?),
            None => self.gathered.push_str(&text),
        }
        Ok(())
    }

    pub fn tell_news(&mut self) -> Result {
        std::mem::take(&mut self.session.news).into_iter().try_for_each(|it| {
            if let News::Note(text) = it { self.say(format!("[{text}]")) } else { Ok(()) }
        })
    }

    pub fn perform(&mut self, line: &str) -> Result {
        if line.trim_start().starts_with('#') || line.trim().is_empty() {
            return Ok(());
        }
        self.again.clear();
        let (command, arguments) = find(line)?;
        if ["continue", "step", "next", "stepi", "nexti", "finish", "up", "down", "print", "lanes"]
            .contains(&command.names[0])
            && !arguments.contains('=')
        {
            self.again = line.into();
        }
        (command.run)(self, arguments)
    }

    /// It ends at the first error.
    fn source(&mut self, path: &str) -> Result {
        let mut text = String::new();
        let file = std::fs::File::open(path).map(|it| {
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(it.take(MOST_SCRIPT_BYTES))
        });
        file.and_then(|mut it| it.read_to_string(&mut text))
            .or_else(|cause| usage(format!("cannot read {path}: {cause}")))?;
        if self.nesting == MOST_NESTING || text.len() as u64 >= MOST_SCRIPT_BYTES {
            return usage(format!(
                "a file of commands has under 16 MiB, and at most {MOST_NESTING} read each other"
            ));
        }
        self.nesting += 1;
        let done = (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])).try_for_each(
            |(number, line)| match self.has_quit {
                true => Ok(()),
                false => {
                    self.perform(line).or_else(|error| usage(format!("{path}:{number}: {error}")))
                }
            },
        );
        self.nesting -= 1;
        done
    }

    fn help(&mut self, topic: &str) -> Result {
        let row =
            |it: &Command| vec![format!("  {} {}", it.names[0], it.arguments), it.help.into()];
        if !topic.is_empty() {
            let command = find(topic)?.0;
            let others = Some(command.names[1..].join(", "))
                .filter(|it| !it.is_empty())
                .map(|it| format!("\nAlso: {it}"));
            return self.say(format!(
                "{}\n{}.{}",
                row(command)[0].trim(),
                command.help,
                others.unwrap_or_default()
            ));
        }
        let rows = GROUPS.iter().flat_map(|(title, commands)| {
            std::iter::once(vec![(*title).into()]).chain(commands.iter().map(row))
        });
        self.say(table(rows.collect()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn commands_are_found_by_gdbs_short_forms() {
        let found = |line| {
            super::find(line)
                .map_or_else(|it| it.to_string(), |(it, rest)| format!("{}|{rest}", it.names[0]))
        };
        let cases = [
            ("b 12", "break|12"),
            ("  p/x  i ", "print|/x  i"),
            ("x/4f p", "x|/4f p"),
            ("p*out", "print|*out"),
            ("i r pc", "info registers|pc"),
            ("info b", "info breakpoints|"),
            ("info threads", "info waves|"),
            ("fin", "finish|"),
            ("disas", "disassemble|"),
            ("lane 3", "lane|3"),
            ("la", "`la` could be lane or lanes"),
            ("info all", "info all-registers|"),
            ("frob 1", "`frob` is no command; `help` lists them"),
        ];
        cases.iter().for_each(|(line, wanted)| assert_eq!(found(line), *wanted));
    }
}
