//! Results go to standard output, and all else to standard error.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Mutex;

use anyhow::Context;
use serde::Serialize;

use crate::text::printable;

/// In one write, so that the lines of several ranks do not mix. A failure has nowhere to go.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Once, since a trace repeats what was said while it was recorded.
pub fn warn(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().is_ok_and(|mut said| said.insert(text.into())) {
        tell(&format!("warning: {}\n", printable(text)));
    }
}

pub fn error(text: &str) {
    tell(&format!("error: {}\n", printable(text)));
}

/// Returns whether anyone still reads.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<bool> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        // As with `| head`: the reader has what it wanted.
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Prints, and returns whether anyone still reads.
pub fn is_read(text: &str) -> anyhow::Result<bool> {
    print(|out| out.write_all(text.as_bytes()))
}

pub fn print_text(text: &str) -> anyhow::Result<()> {
    is_read(text).map(drop)
}

pub fn print_json(result: &impl Serialize) -> anyhow::Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, result)
            .map_err(Into::into)
            .and_then(|()| writeln!(out))
    })
    .map(drop)
}

/// The width to lay text out for: `COLUMNS`, or else the terminal's.
pub fn width(stream: impl std::os::fd::AsFd) -> usize {
    const UNLIMITED: usize = 120;
    let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let terminal = || rustix::termios::tcgetwinsize(stream).ok().map(|size| size.ws_col.into());
    chosen.or_else(terminal).filter(|&width| width > 0).unwrap_or(UNLIMITED)
}
