//! Finds the sound chunks of a log or pack, and loads them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zerocopy::{FromZeros, IntoBytes};

use super::Process;
use crate::chunk::{ChunkHeader, ChunkKind, Contents, Preamble};
use crate::columns::Unpacker;
use crate::{FORMAT_VERSION, TraceError, Warning};

/// A chunk of a track's events.
pub struct Chunk {
    pub contents: Contents,
    pub(super) source: Source,
}

pub(super) enum Source {
    Stored(Stored),
    /// Copied from a ring.
    Memory(Vec<u64>),
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub header: ChunkHeader,
    /// Of the header.
    pub offset: u64,
}

impl Stored {
    /// Reads the payload, and says whether it is sound.
    pub fn read(&self, file: &File, payload: &mut [u8]) -> io::Result<bool> {
        file.read_exact_at(payload, self.offset + ChunkHeader::BYTES as u64)?;
        Ok(self.header.matches(payload))
    }

    pub fn read_to_vec(&self, file: &File, payload: &mut Vec<u8>) -> io::Result<bool> {
        payload.resize(self.header.payload_bytes as usize, 0);
        self.read(file, payload)
    }
}

/// Opens a regular file. Opening a pipe would wait for ever.
pub(super) fn open_file(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("not a regular file")),
    }
}

/// Whether a preamble is sound. One of a newer version is an error.
pub(super) fn check_version(preamble: &Preamble, path: &Path) -> Result<bool, TraceError> {
    match preamble.version() {
        Some(version) if version > FORMAT_VERSION => {
            Err(TraceError::NewerFormat { path: path.into(), version })
        }
        version => Ok(version.is_some()),
    }
}

#[derive(Default)]
pub(super) struct Scan {
    pub chunks: Vec<Stored>,
    /// Where each stretch begins that is no whole chunk.
    pub holes: Vec<u64>,
    pub size: u64,
}

pub(super) fn scan(file: &File, path: &Path) -> Result<Scan, TraceError> {
    let failed = TraceError::at(path);
    let mut scan = Scan { size: file.metadata().map_err(&failed)?.len(), ..Scan::default() };
    let mut preamble = Preamble::new_zeroed();
    if file.read_exact_at(preamble.as_mut_bytes(), 0).is_err() || !check_version(&preamble, path)? {
        scan.holes.push(0);
    }
    let mut offset = Preamble::BYTES as u64;
    while offset < scan.size {
        let mut header = ChunkHeader::new_zeroed();
        let is_read = file.read_exact_at(header.as_mut_bytes(), offset).is_ok();
        let end = offset + ChunkHeader::BYTES as u64 + u64::from(header.payload_bytes);
        if is_read && header.is_sound() && end <= scan.size {
            scan.chunks.push(Stored { header, offset });
            offset = end;
        } else {
            scan.holes.push(offset);
            offset = next_header(file, offset + 1, scan.size).map_err(&failed)?;
        }
    }
    Ok(scan)
}

/// The offset of the next sound header, or `size`.
fn next_header(file: &File, mut offset: u64, size: u64) -> io::Result<u64> {
    use zerocopy::FromBytes;

    const WINDOW: usize = 64 << 10;
    let mut bytes = vec![0; WINDOW + ChunkHeader::BYTES];
    while offset < size {
        let bytes =
            &mut bytes[..(size - offset).min((WINDOW + ChunkHeader::BYTES) as u64) as usize];
        file.read_exact_at(bytes, offset)?;
        let is_header = |&at: &usize| {
            ChunkHeader::read_from_prefix(&bytes[at..]).is_ok_and(|(header, _)| header.is_sound())
        };
        if let Some(at) = memchr::memmem::find_iter(bytes, &ChunkHeader::MAGIC).find(is_header) {
            return Ok(offset + at as u64);
        }
        offset += WINDOW as u64;
    }
    Ok(size)
}

/// Loads chunks into words. One loader serves any number of tracks and processes in turn.
#[derive(Default)]
pub struct ChunkLoader {
    unpacker: Unpacker,
    payload: Vec<u8>,
    /// The pack last read. Keeping every pack open would take a descriptor for each rank.
    pack: Option<(PathBuf, File)>,
    /// Whether it may leave out arguments and notes, which is quicker.
    pub wants_times_only: bool,
}

impl ChunkLoader {
    pub fn load(
        &mut self,
        process: &Process,
        chunk: &Chunk,
        words: &mut Vec<u64>,
    ) -> Result<(), Warning> {
        let stored = match &chunk.source {
            Source::Memory(copy) => {
                words.clone_from(copy);
                return Ok(());
            }
            Source::Stored(stored) => stored,
        };
        let path = &process.path;
        match self.load_stored(process, stored, words) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Warning::Damaged { path: path.clone(), offset: stored.offset }),
            Err(cause) => Err(Warning::Unreadable { path: path.clone(), cause: cause.to_string() }),
        }
    }

    fn load_stored(
        &mut self,
        process: &Process,
        stored: &Stored,
        words: &mut Vec<u64>,
    ) -> io::Result<bool> {
        let file = match (&process.live_log, &mut self.pack) {
            (Some(log), _) => log,
            (None, Some((path, file))) if path.as_os_str() == process.path.as_os_str() => file,
            (None, pack) => &pack.insert((process.path.clone(), open_file(&process.path)?)).1,
        };
        let contents = stored.header.contents;
        words.resize(contents.unpacked_bytes as usize / 8, 0);
        if contents.kind == ChunkKind::EVENTS {
            let is_whole = stored.header.payload_bytes as usize == size_of_val(words.as_slice());
            return Ok(is_whole && stored.read(file, words.as_mut_bytes())?);
        }
        if !stored.read_to_vec(file, &mut self.payload)? {
            return Ok(false);
        }
        Ok(match self.wants_times_only {
            true => {
                self.unpacker.unpack_times(&self.payload, words).map(|used| words.truncate(used))
            }
            false => self.unpacker.unpack(&self.payload, words),
        }
        .is_some())
    }
}
