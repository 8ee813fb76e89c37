//! Starts the program that the editor asks for, and passes on what it prints.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, PipeWriter, Read};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::wire::{self, Request};
use super::{Adapter, arguments};
use crate::code::Spot;
use crate::commands::Console;
use crate::error::{Result, usage};
use crate::session::{Program, Session};

/// A longer line is passed on in parts.
const MOST_LINE_BYTES: u64 = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Launch {
    program: PathBuf,
    args: Vec<String>,
    gpu: Option<String>,
    launch_file: Option<PathBuf>,
    units: Option<u32>,
    check: bool,
    cwd: Option<PathBuf>,
    /// A variable with no value is removed.
    env: BTreeMap<String, Option<String>>,
    stop_on_entry: bool,
    no_debug: bool,
    /// It closes when all output has been passed on.
    #[serde(skip)]
    output: Option<Receiver<()>>,
}

fn forward(category: &'static str, until_done: Sender<()>) -> Result<PipeWriter> {
    let (reader, writer) = std::io::pipe()?;
    std::thread::Builder::new().name("output".into()).spawn(move || {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while reader
            .by_ref()
            .take(MOST_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .is_ok_and(|it| it > 0)
        {
            wire::output(category, &String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
        drop(until_done);
    })?;
    Ok(writer)
}

impl Launch {
    pub fn finish_output(&mut self) {
        self.output.take().inspect(|it| _ = it.recv_timeout(Duration::from_secs(2)));
    }
}

impl Adapter<'_> {
    pub(super) fn prepare(&mut self, request: &Request) -> Result {
        let launch: Launch = arguments(request)?;
        if self.console.is_some() || launch.program.as_os_str().is_empty() {
            return usage("give one `launch` with a `program`");
        }
        if let Some(folder) = &launch.cwd {
            std::env::set_current_dir(folder)
                .or_else(|cause| usage(format!("cannot enter {}: {cause}", folder.display())))?;
        }
        let program = Program {
            path: launch.program.clone(),
            arguments: launch.args.iter().map(Into::into).collect(),
            launch: launch.launch_file.clone(),
            gpu: launch.gpu.clone().filter(|it| !it.is_empty()),
            units: launch.units,
            checks: launch.check,
        };
        let machine = (self.open)(&program).or_else(usage)?;
        (self.console, self.launch) =
            (Some(Console::new(Session::new(machine, program.arguments)?, None)), launch);
        self.events.push(("initialized", json!({})));
        Ok(())
    }

    pub(super) fn start(&mut self) -> Result {
        let (variables, stops_on_entry, is_plain) =
            (self.launch.env.clone(), self.launch.stop_on_entry, self.launch.no_debug);
        let (session, (sender, receiver)) = (self.session()?, channel());
        if session.is_alive() {
            return usage("the program has already been started");
        }
        if stops_on_entry {
            session
                .add_breakpoint(Spot::Kernels, None)
                .and_then(|it| session.points.get(it))?
                .is_temporary = true;
        }
        session.points.all.retain(|_, _| !is_plain);
        let (out, errors) = (forward("stdout", sender.clone())?, forward("stderr", sender)?);
        let started = session.start(|command| {
            command.stdin(Stdio::null()).stdout(out).stderr(errors);
            for (name, value) in variables {
                // The simulator may have put its own in these lists.
                let own = command
                    .get_envs()
                    .find(|it| {
                        it.0 == name.as_str() && ["LD_PRELOAD", "PATH"].contains(&name.as_str())
                    })
                    .and_then(|it| it.1);
                match (value, own.map(|it| it.to_string_lossy().into_owned())) {
                    (Some(value), Some(own)) => command.env(name, format!("{value}:{own}")),
                    (Some(value), None) => command.env(name, value),
                    (None, Some(_)) => command,
                    (None, None) => command.env_remove(name),
                };
            }
        });
        (self.is_running, self.launch.output) = (true, Some(receiver));
        started.inspect_err(|error| {
            super::tell(&format!("error: {error}"));
            self.end(None);
        })
    }
}
