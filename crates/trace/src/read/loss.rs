//! Calls that were made and could not be recorded.

use std::io::Read;
use std::path::Path;
use std::{fmt, io};

use zerocopy::IntoBytes;

use super::chunks::open_file;
use crate::definition::End;
use crate::layout::{OVERFLOW, SIZE_CAP_ERROR};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    pub events: u64,
    /// The `errno` that stopped recording, or 0.
    pub error: i32,
}

impl Loss {
    /// What the processes lost that could not even create their files.
    pub fn of_overflow(folder: &Path) -> Loss {
        let mut words = [0_u64; 2];
        let read = open_file(&folder.join(OVERFLOW))
            .and_then(|mut file| file.read_exact(words.as_mut_bytes()));
        read.map_or(Loss::default(), |()| Loss { events: words[0], error: words[1] as i32 })
    }

    pub fn add(&mut self, end: End) {
        self.events = self.events.saturating_add(end.lost);
        self.error = self.error.max(end.error);
    }

    pub fn any(self) -> Option<Loss> {
        (self != Loss::default()).then_some(self)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} events were lost, because ", self.events)?;
        match self.error {
            0 => write!(out, "calls nested too deeply"),
            SIZE_CAP_ERROR => write!(out, "the trace reached its --max-size"),
            error => write!(
                out,
                "recording stopped: {}; make room or raise the limit, write elsewhere with -o, \
                 or trace less with -t",
                io::Error::from_raw_os_error(error)
            ),
        }
    }
}
