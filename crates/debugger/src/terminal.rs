//! The prompt.

use std::ffi::OsString;
use std::io::{BufRead, ErrorKind, IsTerminal, Read, Write};

use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Config, Context, Editor};

use crate::commands::{self, Console, printable};
use crate::error::{Error, Result};
use crate::session::{Machine, Session, signal_socket};

const PROMPT: &str = "(hetscope) ";
const MOST_LINE_BYTES: u64 = 1 << 20;

/// It completes commands' names.
struct Helper;

impl rustyline::completion::Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok((
            0,
            commands::names()
                .filter(|it| it.starts_with(&line[..end]))
                .map(|it| format!("{it} "))
                .collect(),
        ))
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Helper {}
impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}

struct Terminal {
    console: Console,
    has_failed: bool,
}

impl Terminal {
    fn note(&mut self, result: Result) {
        match result {
            Ok(()) => {}
            Err(Error::Io(cause)) if cause.kind() == ErrorKind::BrokenPipe => {
                self.console.has_quit = true
            }
            Err(error) => {
                self.has_failed = true;
                _ = writeln!(std::io::stderr(), "error: {}", printable(&error.to_string()));
            }
        }
    }

    fn perform(&mut self, line: &str) {
        let result = self.console.perform(line);
        self.note(result);
    }

    fn converse(&mut self) -> Result {
        let config = Config::builder()
            .completion_type(rustyline::CompletionType::List)
            .auto_add_history(true)
            .max_history_size(1000);
        let failed = |cause| Error::Usage(format!("cannot read from the terminal: {cause}"));
        let mut editor = config
            .and_then(|it| Editor::<Helper, DefaultHistory>::with_config(it.build()))
            .map_err(failed)?;
        editor.set_helper(Some(Helper));
        // With a home that cannot be written, the history lasts as long as this run.
        let history =
            hetscope_trace::cache::history("debug").inspect(|it| _ = editor.load_history(it));
        while !self.console.has_quit {
            match editor.readline(PROMPT) {
                Ok(line) => {
                    history.iter().for_each(|it| _ = editor.append_history(it));
                    self.perform(&if line.trim().is_empty() {
                        self.console.again.clone()
                    } else {
                        line
                    });
                }
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => break,
                Err(cause) => return Err(failed(cause)),
            }
        }
        self.has_failed = false;
        Ok(())
    }

    /// From a pipe or a file, in which an empty line repeats nothing.
    fn obey(&mut self) -> Result {
        let mut line = Vec::new();
        while !self.console.has_quit
            && std::io::stdin().lock().take(MOST_LINE_BYTES).read_until(b'\n', &mut line)? > 0
        {
            if line.len() as u64 == MOST_LINE_BYTES {
                return crate::error::usage("a command has under 1 MiB");
            }
            self.perform(
                String::from_utf8_lossy(&std::mem::take(&mut line)).trim_start_matches('\u{feff}'),
            );
        }
        Ok(())
    }
}

/// Returns whether all commands worked, unless someone has typed them. The program does not outlive it.
pub fn run(
    machine: Box<dyn Machine>,
    arguments: Vec<OsString>,
    first: &[String],
    is_batch: bool,
) -> Result<bool> {
    let console =
        Console::new(Session::new(machine, arguments)?, Some(signal_socket(libc::SIGINT)?));
    let mut terminal = Terminal { console, has_failed: false };
    terminal.console.tell_news()?;
    for line in first {
        if !terminal.console.has_quit {
            terminal.perform(line);
        }
    }
    match std::io::stdin().is_terminal() {
        _ if is_batch => {}
        true => terminal.converse()?,
        false => terminal.obey()?,
    }
    Ok(!terminal.has_failed)
}
