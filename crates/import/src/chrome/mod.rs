//! The Trace Event format of Chrome, and what PyTorch's profiler adds to it.

mod batch;
mod event;
mod groups;
mod header;
mod pairs;
mod reader;
mod scan;
mod threads;
mod window;

use std::path::Path;

use self::batch::Batch;
use self::header::Header;
use self::reader::Reader;
use self::scan::MAX_NESTING;
use self::window::{Fault, MAX_VALUE_BYTES, Window};
use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::Model;
use crate::stream::{CUT, Stream};

pub fn is_likely(head: &[u8]) -> bool {
    let has = |key: &str| memchr::memmem::find(head, key.as_bytes()).is_some();
    match head.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{") && has("\"ph\""),
        // The header of a large job's rank can be longer than the head.
        [b'{', ..] => {
            has("\"traceEvents\"") || (has("\"schemaVersion\"") && has("\"distributedInfo\""))
        }
        _ => false,
    }
}

/// A fault in the file keeps what came before it, and an error does not.
enum Halt {
    Fault(Fault),
    Error(ImportError),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Halt {
        Halt::Fault(fault)
    }
}

struct File<'a, 'm> {
    window: Window<'a>,
    reader: Reader<'m>,
    header: Header,
    has_events: bool,
}

pub fn read(path: &Path, model: &mut Model, progress: &dyn Progress) -> Result<()> {
    let window = Window::new(Stream::open(path, progress)?);
    let mut file =
        File { window, reader: Reader::new(model), header: Header::default(), has_events: false };
    let fault = match file.document() {
        Ok(()) => None,
        Err(Halt::Fault(fault)) => Some(fault),
        Err(Halt::Error(error)) => return Err(error),
    };
    let File { window, reader, mut header, has_events } = file;
    if !has_events && (fault.is_none() || !header.is_pytorch) {
        return Err(ImportError::Unknown { path: path.into() });
    }
    header.epoch = header.epoch.or(fault.is_none().then_some(0));
    reader.finish(&header)?;
    let at = |what: &str| format!("{what} at byte {}; later events are left out", window.offset);
    let problem = fault.map(|fault| match fault {
        Fault::Cut => CUT.into(),
        Fault::Damaged => at("is damaged"),
        Fault::TooLarge => at(&format!("has a value of over {} MiB", MAX_VALUE_BYTES >> 20)),
        Fault::TooDeep => at(&format!("nests deeper than {MAX_NESTING} levels")),
    });
    if let Some(problem) = window.stream.problem().or(problem) {
        model.omissions.note(path, &problem);
    }
    Ok(())
}

/// The base of a file's times comes at its end, so a cut file takes that of the other ranks.
pub fn share_epoch(model: &mut Model) {
    let usual = model.processes.iter().find_map(|process| process.epoch).or(Some(0));
    model.processes.iter_mut().for_each(|process| process.epoch = process.epoch.or(usual));
}

impl File<'_, '_> {
    fn document(&mut self) -> Result<(), Halt> {
        if self.window.peek()? == b'[' {
            match self.events() {
                // The format lets a bare array go without its closing bracket.
                Err(Halt::Fault(Fault::Cut)) if self.window.rest().is_empty() => return Ok(()),
                result => result?,
            }
        } else {
            self.members()?;
        }
        // Reading to the end also has gzip compare its check sum.
        match self.window.peek() {
            Err(Fault::Cut) => Ok(()),
            _ => Err(Fault::Damaged.into()),
        }
    }

    fn members(&mut self) -> Result<(), Halt> {
        self.window.scan(|scanner| scanner.expect(b'{'))?;
        loop {
            match self.window.peek()? {
                b',' => self.window.pass(1),
                b'}' => break,
                _ => match &self.window.scan(|scanner| scanner.key().map(<[u8]>::to_vec))?[..] {
                    b"traceEvents" if self.window.peek()? == b'[' => self.events()?,
                    key if Header::wants(key) => {
                        let value = self.window.scan(|it| it.slice().map(<[u8]>::to_vec))?;
                        self.header.add(key, &value);
                    }
                    _ => self.window.skip()?,
                },
            }
        }
        self.window.pass(1);
        Ok(())
    }

    /// Scans each batch while the one before is added to the model.
    fn events(&mut self) -> Result<(), Halt> {
        self.has_events = true;
        self.window.pass(1);
        let File { window, reader, .. } = self;
        let (mut ready, mut next) = (Batch::default(), Batch::default());
        let mut has_ended = ready.refill(window)?;
        while !has_ended {
            let (scanned, added) = rayon::join(|| next.refill(window), || reader.add(&ready));
            added.map_err(Halt::Error)?;
            has_ended = scanned?;
            std::mem::swap(&mut ready, &mut next);
        }
        reader.add(&ready).map_err(Halt::Error)
    }
}
