//! The Debug Adapter Protocol, on standard input and output. Each wave is a thread, seen through one of its lanes.

mod breakpoints;
mod inspect;
mod launch;
mod tree;
mod wire;

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::sync::mpsc::{self, TryRecvError};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::wire::Request;
use crate::commands::Console;
use crate::error::{Error, Result, usage};
use crate::session::{Cause, Halt, Machine, Motion, News, Program, Session, empty};

/// Finds or sets up the GPU for a program. Its error is a sentence for the user.
pub type Opener<'a> = &'a dyn Fn(&Program) -> std::result::Result<Box<dyn Machine>, String>;

/// Shows a line in the editor's console. It can be called from any thread.
pub fn tell(text: &str) {
    wire::output("console", &format!("{text}\n"));
}

fn arguments<T: DeserializeOwned>(request: &Request) -> Result<T> {
    let given = if request.arguments.is_null() { json!({}) } else { request.arguments.clone() };
    serde_json::from_value(given)
        .or_else(|cause| usage(format!("`{}` has wrong arguments: {cause}", request.command)))
}

struct Adapter<'a> {
    open: Opener<'a>,
    console: Option<Console>,
    launch: launch::Launch,
    /// What the editor calls a file's first line.
    first_line: u32,
    takes_invalidation: bool,
    is_running: bool,
    has_ended: bool,
    points: breakpoints::Groups,
    /// They hold until the program runs again.
    handles: tree::Handles,
    /// What follows the response to the present request.
    events: Vec<(&'static str, Value)>,
}

impl Adapter<'_> {
    fn console(&mut self) -> Result<&mut Console> {
        self.console.as_mut().ok_or(Error::Usage("no program has been launched".into()))
    }

    fn session(&mut self) -> Result<&mut Session> {
        Ok(&mut self.console()?.session)
    }

    fn initialize(&mut self, given: &Value) -> Value {
        (self.first_line, self.takes_invalidation) =
            ((given["linesStartAt1"] != false).into(), given["supportsInvalidatedEvent"] == true);
        let able = [
            "ConfigurationDoneRequest",
            "FunctionBreakpoints",
            "ConditionalBreakpoints",
            "HitConditionalBreakpoints",
            "InstructionBreakpoints",
            "DataBreakpoints",
            "EvaluateForHovers",
            "SetVariable",
            "SteppingGranularity",
            "DisassembleRequest",
            "ValueFormattingOptions",
            "TerminateRequest",
        ];
        Value::from_iter(able.map(|it| (format!("supports{it}"), true)))
    }

    fn resume(&mut self, request: &Request, motion: Option<Motion>) -> Result<Value> {
        if self.is_running {
            return usage("the program is running");
        }
        let motion = match (motion, request.arguments["granularity"] == "instruction") {
            (Some(Motion::Into), true) => Some(Motion::Instruction),
            (Some(Motion::Over), true) => Some(Motion::OverInstruction),
            (motion, _) => motion,
        };
        if motion.is_some() {
            let focus = self.focus_of(&request.arguments["threadId"])?;
            self.session()?.gpu()?.choose(focus);
        }
        self.session()?.resume(motion)?;
        (self.is_running, self.handles) = (true, Default::default());
        Ok(json!({"allThreadsContinued": true}))
    }

    fn end(&mut self, status: Option<std::process::ExitStatus>) {
        self.is_running = false;
        self.console.iter_mut().for_each(|it| it.session.kill());
        self.launch.finish_output();
        self.events.extend(status.map(|it| {
            ("exited", json!({"exitCode": it.code().or(it.signal().map(|it| 128 + it))}))
        }));
        self.events.push(("terminated", json!({})));
    }

    fn halt(&mut self, halt: Halt) -> Result {
        let cause = match halt {
            Halt::Stopped(cause) => cause,
            Halt::Ended(status) => {
                self.end(Some(status));
                return Ok(());
            }
        };
        self.is_running = false;
        let (reason, text, point) = match cause {
            Cause::Breakpoint { is_temporary: true, .. } => ("entry", None, None),
            Cause::Breakpoint { number, .. } => ("breakpoint", None, Some(number)),
            Cause::Watch { number, text, old, new } => (
                "data breakpoint",
                Some(format!("{text}: {}{new}", old.map(|it| it + " -> ").unwrap_or_default())),
                Some(number),
            ),
            Cause::Step { .. } | Cause::Returned(_) => ("step", None, None),
            Cause::Fault(text) => ("exception", Some(text), None),
            Cause::Trap => ("breakpoint", None, None),
            Cause::Interrupt => ("pause", None, None),
        };
        text.iter().for_each(|it| tell(it));
        let session = self.session()?;
        let thread = if session.focus().is_ok() {
            inspect::thread_id(session.look()?.number)
        } else {
            inspect::HOST
        };
        let mut body = json!({"reason": reason, "threadId": thread, "allThreadsStopped": true, "hitBreakpointIds": Vec::from_iter(point)});
        text.into_iter()
            .for_each(|it| (body["description"], body["text"]) = (it.clone().into(), it.into()));
        self.events.push(("stopped", body));
        Ok(())
    }

    fn answer(&mut self, request: &Request) -> Result<Value> {
        let done = json!({});
        match request.command.as_str() {
            "initialize" => Ok(self.initialize(&request.arguments)),
            "launch" => self.prepare(request).map(|()| done),
            "configurationDone" => self.start().map(|()| done),
            "setBreakpoints"
            | "setFunctionBreakpoints"
            | "setInstructionBreakpoints"
            | "setDataBreakpoints" => self.set_breakpoints(request),
            "dataBreakpointInfo" => self.describe_data(request),
            "setExceptionBreakpoints" => Ok(done),
            "continue" => self.resume(request, None),
            "next" => self.resume(request, Some(Motion::Over)),
            "stepIn" => self.resume(request, Some(Motion::Into)),
            "stepOut" => self.resume(request, Some(Motion::Out)),
            "pause" if self.is_running => {
                self.session()?.interrupt().and_then(|it| self.halt(it)).map(|()| done)
            }
            "pause" => Ok(done),
            "threads" => self.threads(),
            "stackTrace" => self.stack_trace(request),
            "scopes" => self.scopes(request),
            "variables" => self.variables(request),
            "setVariable" => self.set_variable(request),
            "evaluate" => self.evaluate(request),
            "disassemble" => self.disassemble(request),
            "terminate" | "disconnect" => {
                self.has_ended = request.command == "disconnect";
                if self.console.as_ref().is_some_and(|it| it.session.is_alive()) {
                    self.end(None);
                }
                Ok(done)
            }
            "attach" => usage("a program that is running cannot be attached to; use `launch`"),
            other => usage(format!("`{other}` is not supported")),
        }
    }

    fn send_events(&mut self) {
        for news in self.session().map(|it| std::mem::take(&mut it.news)).unwrap_or_default() {
            match news {
                News::Note(text) => tell(&text),
                News::Placed(number) => self.describe_point(number).into_iter().for_each(|it| {
                    wire::event("breakpoint", json!({"reason": "changed", "breakpoint": it}))
                }),
            }
        }
        self.events.drain(..).for_each(|(name, body)| wire::event(name, body));
    }

    fn run(&mut self, woken: &UnixStream) {
        let halt = self.session().and_then(|it| it.wait(woken.as_fd()));
        if let Err(error) = halt.and_then(|it| it.map_or(Ok(()), |it| self.halt(it))) {
            tell(&format!("error: {error}"));
            self.end(None);
        }
    }
}

/// Until the editor disconnects or closes the input. The program does not outlive it.
pub fn serve(open: Opener) -> Result {
    let ((sender, requests), (woken, mut waker)) = (mpsc::sync_channel(64), UnixStream::pair()?);
    woken.set_nonblocking(true).and_then(|()| waker.set_nonblocking(true))?;
    std::thread::Builder::new().name("requests".into()).spawn(move || {
        while let Some(request) = wire::read(&mut std::io::stdin().lock()).transpose() {
            let is_last = request.is_err();
            if sender.send(request).is_err() || is_last {
                break;
            }
            _ = waker.write(b".");
        }
    })?;
    let (launch, points, handles) = Default::default();
    let mut adapter = Adapter {
        open,
        console: None,
        launch,
        first_line: 1,
        takes_invalidation: false,
        is_running: false,
        has_ended: false,
        points,
        handles,
        events: Vec::new(),
    };
    while !adapter.has_ended {
        empty(&woken);
        match if adapter.is_running {
            requests.try_recv()
        } else {
            requests.recv().or(Err(TryRecvError::Disconnected))
        } {
            Ok(request) => request
                .map(|it| wire::respond(&it, adapter.answer(&it).map_err(|it| it.to_string())))?,
            Err(TryRecvError::Empty) => adapter.run(&woken),
            Err(TryRecvError::Disconnected) => break,
        }
        adapter.send_events();
    }
    Ok(())
}
