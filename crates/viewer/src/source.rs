//! The text of the source files that a trace names, and of no others.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::time::{Duration, UNIX_EPOCH};

use hetscope_trace::read::Trace;
use rustix::fs::{Mode, OFlags};
use serde::Serialize;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Default, Serialize)]
pub struct Source {
    /// Runs of lines, each with the number of its first.
    parts: Vec<(u32, Vec<String>)>,
    is_newer_than_trace: bool,
    /// Why there is no text.
    problem: Option<String>,
}

/// Every file that a stack passes through.
pub fn named(trace: &Trace) -> BTreeSet<&str> {
    let frames = trace.sources().flat_map(|p| p.definitions.names.values().flatten());
    frames.filter_map(|frame| frame.file.as_deref()).collect()
}

fn text(path: &str, trace: &Trace) -> io::Result<(String, bool)> {
    // Opening a pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let about = file.metadata()?;
    if !about.is_file() || about.len() > MAX_BYTES {
        return Err(io::Error::other("it is no regular file of at most 4 MiB"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    let started = Some(trace.manifest.started_unix_ns).filter(|&ns| ns > 0);
    let is_newer = (started.zip(about.modified().ok()))
        .is_some_and(|(ns, changed)| changed > UNIX_EPOCH + Duration::from_nanos(ns));
    Ok((String::from_utf8_lossy(&bytes).into(), is_newer))
}

/// The lines that `is_wanted` chooses by their numbers. `path` is one of [`named`].
pub fn read(trace: &Trace, path: &str, is_wanted: impl Fn(u32) -> bool) -> Source {
    let (text, is_newer_than_trace) = match text(path, trace) {
        Ok(read) => read,
        Err(cause) => {
            let problem = format!("Cannot read {path}: {cause}. Put the file there to see it.");
            return Source { problem: Some(problem), ..Source::default() };
        }
    };
    let mut parts: Vec<(u32, Vec<String>)> = Vec::new();
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    for (number, line) in lines.filter(|&(number, _)| is_wanted(number)) {
        match parts.last_mut() {
            Some((first, lines)) if *first + lines.len() as u32 == number => {
                lines.push(line.into())
            }
            _ => parts.push((number, vec![line.into()])),
        }
    }
    Source { parts, is_newer_than_trace, problem: None }
}
