//! Commands that let the program run, and what is said when it stops.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;

use super::{Command, Console, number};
use crate::code::Spot;
use crate::error::{Result, usage};
use crate::session::{Cause, Halt, Motion, empty};
use crate::value::Format;

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["run", "r"],
        arguments: "[ARGUMENTS]",
        help: "Start the program, or start it again",
        run: Console::run,
    },
    Command {
        names: &["start"],
        arguments: "[ARGUMENTS]",
        help: "Run to the start of the first kernel",
        run: Console::start,
    },
    Command {
        names: &["continue", "c"],
        arguments: "",
        help: "Let all waves go on",
        run: |console, _| console.go(None, ""),
    },
    Command {
        names: &["next", "n"],
        arguments: "[COUNT]",
        help: "Run to the lane's next line",
        run: |console, count| console.go(Some(Motion::Over), count),
    },
    Command {
        names: &["step", "s"],
        arguments: "[COUNT]",
        help: "The same, but enter calls",
        run: |console, count| console.go(Some(Motion::Into), count),
    },
    Command {
        names: &["finish"],
        arguments: "",
        help: "Run until the frame returns",
        run: |console, _| console.go(Some(Motion::Out), ""),
    },
    Command {
        names: &["advance", "until", "u"],
        arguments: "PLACE",
        help: "Run until the lane is there, or the frame returns",
        run: |console, place| {
            console.spot(place).and_then(|it| console.go(Some(Motion::To(it)), ""))
        },
    },
    Command {
        names: &["stepi", "si"],
        arguments: "[COUNT]",
        help: "Run one instruction",
        run: |console, count| console.go(Some(Motion::Instruction), count),
    },
    Command {
        names: &["nexti", "ni"],
        arguments: "[COUNT]",
        help: "The same, but run a call to its end",
        run: |console, count| console.go(Some(Motion::OverInstruction), count),
    },
    Command { names: &["kill", "k"], arguments: "", help: "End the program", run: Console::kill },
];

impl Console {
    fn check_terminal(&self) -> Result {
        self.interrupts.as_ref().map_or_else(
            || usage("the editor runs the program; use its buttons"),
            |it| Ok(_ = empty(it)),
        )
    }

    pub(super) fn set_arguments(&mut self, text: &str) -> Result {
        match shlex::split(text) {
            Some(words)
                if words.iter().any(|it| {
                    it.starts_with(['<', '>'])
                        && text.contains(&format!(" {it}")) | text.starts_with(it)
                }) =>
            {
                usage("no shell reads these; to redirect, debug `sh -c './app < input'`")
            }
            Some(words) => {
                self.session.arguments = words.into_iter().map(Into::into).collect();
                Ok(())
            }
            None => usage("a quote is not closed"),
        }
    }

    fn run(&mut self, arguments: &str) -> Result {
        self.check_terminal()?;
        if !arguments.is_empty() {
            self.set_arguments(arguments)?;
        }
        self.session.start(|_| {})?;
        self.wait().and_then(|it| self.announce(it, false))
    }

    fn start(&mut self, arguments: &str) -> Result {
        self.check_terminal()?;
        let number = self.session.add_breakpoint(Spot::Kernels, None)?;
        self.session.points.get(number)?.is_temporary = true;
        let ran = self.run(arguments);
        self.session.points.all.remove(&number);
        ran.and_then(|()| self.session.apply_points())
    }

    fn kill(&mut self, _: &str) -> Result {
        self.check_terminal()?;
        if !self.session.is_alive() {
            return Err(crate::Error::NotRunning);
        }
        self.session.kill();
        self.say("[the program is killed]")
    }

    fn wait(&mut self) -> Result<Halt> {
        loop {
            let Some(interrupts) = &self.interrupts else { return self.session.interrupt() };
            let halt = match self.session.wait(interrupts.as_fd())? {
                None if empty(interrupts) => Some(self.session.interrupt()?),
                halt => halt,
            };
            self.tell_news()?;
            if let Some(halt) = halt {
                return Ok(halt);
            }
        }
    }

    fn go(&mut self, motion: Option<Motion>, count: &str) -> Result {
        self.check_terminal()?;
        for _ in 0..if count.is_empty() { 1 } else { number::<u64>(count, "a count")? } {
            self.session.resume(motion.clone())?;
            let halt = self.wait()?;
            let has_arrived = matches!(halt, Halt::Stopped(Cause::Step { .. }));
            self.announce(
                halt,
                matches!(motion, Some(Motion::Instruction | Motion::OverInstruction)),
            )?;
            if !has_arrived || self.interrupts.as_ref().is_some_and(empty) {
                break;
            }
        }
        Ok(())
    }

    fn announce(&mut self, halt: Halt, shows_instruction: bool) -> Result {
        let cause = match halt {
            Halt::Stopped(cause) => cause,
            Halt::Ended(status) => {
                let name = |signal| {
                    signal_hook::low_level::signal_name(signal)
                        .map_or(format!("signal {signal}"), Into::into)
                };
                return self.say(match (status.code(), status.signal()) {
                    (Some(0), _) => "[the program has ended normally]".into(),
                    (Some(code), _) => format!("[the program has ended with status {code}]"),
                    (_, signal) => {
                        format!("[the program has been ended by {}]", name(signal.unwrap_or(0)))
                    }
                });
            }
        };
        if self.session.focus().is_err() {
            return self.say(
                "\nInterrupted. No wave is running, and the host's code is not debugged here.",
            );
        }
        if !matches!(cause, Cause::Step { .. } | Cause::Returned(_)) {
            self.say("")?;
        }
        self.name_focus(false)?;
        let lead = match &cause {
            Cause::Breakpoint { number, is_temporary } => Some(format!(
                "{} {number}, ",
                if *is_temporary { "Temporary breakpoint" } else { "Breakpoint" }
            )),
            Cause::Watch { number, text, old: Some(old), new } => {
                Some(format!("Watchpoint {number}: {text}\nOld value = {old}\nNew value = {new}\n"))
            }
            Cause::Watch { number, text, new, .. } => {
                Some(format!("Watchpoint {number}: {text}\nValue = {new}\n"))
            }
            Cause::Fault(text) => Some(format!("{text}.\n")),
            Cause::Trap => Some("The kernel has asked for the debugger.\n".into()),
            Cause::Interrupt => Some("Interrupted.\n".into()),
            Cause::Step { has_changed_frame: false } => None,
            Cause::Step { .. } | Cause::Returned(_) => Some(String::new()),
        };
        if let Some(lead) = lead {
            let title = self.session.look().and_then(|mut it| super::frames::title(&mut it))?;
            self.say(lead + &title)?;
        }
        self.show_line(shows_instruction)?;
        if let Cause::Returned(Some(value)) = cause {
            let line = self.remember(&value, Format::Natural)?;
            self.say(format!("Value returned is {line}"))?;
        }
        self.show_displays()
    }
}
