//! Writes a process as a pack: from a recording, or event by event from any other source.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use zerocopy::IntoBytes;

use crate::chunk::{ChunkHeader, ChunkKind, Contents, MAX_CHUNK_BYTES, Preamble};
use crate::columns::Packer;
use crate::definition::{Definition, SiteId, TrackId};
use crate::event::{Note, Point};
use crate::read::{ChunkLoader, Process};
use crate::record::{DURATION_BITS, GAP_BITS, Head, Kind, SITE_BITS};
use crate::ring::SLOT_WORDS;
use crate::{TraceError, Warning};

/// Definitions are split into chunks of about this size, so that damage costs few of them.
const DEFINITION_CHUNK_BYTES: usize = 256 << 10;

pub struct PackWriter {
    path: PathBuf,
    draft: Option<PathBuf>,
    out: BufWriter<File>,
    packer: Packer,
    scratch: Vec<u8>,
    waiting: Vec<u8>,
    /// The chunks of definitions, which a large pack repeats at its end: no call can be named
    /// without them.
    definitions: Vec<(Contents, Vec<u8>)>,
    event_bytes: usize,
}

impl PackWriter {
    /// The pack appears under its name only once it is whole.
    pub fn create(path: &Path) -> Result<PackWriter, TraceError> {
        let draft = path.with_extension("tmp");
        PackWriter::new(File::create(&draft).map_err(TraceError::at(path))?, path, Some(draft))
    }

    /// A file that can be read up to the last [`PackWriter::publish`]. Its lock tells readers that
    /// more is to come.
    pub fn create_growing(path: &Path) -> Result<PackWriter, TraceError> {
        let file = File::create_new(path).map_err(TraceError::at(path))?;
        // It waits, since a reader takes the lock for a moment to see whether it is held.
        let _ = file.lock();
        PackWriter::new(file, path, None)
    }

    fn new(file: File, path: &Path, draft: Option<PathBuf>) -> Result<PackWriter, TraceError> {
        let failed = TraceError::at(path);
        let mut writer = PackWriter {
            packer: Packer::new().map_err(&failed)?,
            out: BufWriter::new(file),
            path: path.into(),
            draft,
            scratch: vec![0; MAX_CHUNK_BYTES - DEFINITION_CHUNK_BYTES],
            waiting: Vec::new(),
            definitions: Vec::new(),
            event_bytes: 0,
        };
        writer.out.write_all(Preamble::current().as_bytes()).map_err(&failed)?;
        Ok(writer)
    }

    pub fn define(&mut self, definition: &Definition) -> Result<(), TraceError> {
        let size = definition.encode(&mut self.scratch).ok_or_else(|| {
            TraceError::at(&self.path)(io::Error::other("a definition is larger than a chunk"))
        })?;
        self.waiting.extend_from_slice(&self.scratch[..size]);
        if self.waiting.len() >= DEFINITION_CHUNK_BYTES {
            self.flush_definitions()?;
        }
        Ok(())
    }

    fn flush_definitions(&mut self) -> Result<(), TraceError> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let payload = self.packer.compress(&self.waiting).map_err(TraceError::at(&self.path))?;
        let contents = Contents {
            kind: ChunkKind::PACKED_DEFINITIONS,
            ..Contents::definitions(self.definitions.len() as u32, self.waiting.len())
        };
        self.waiting.clear();
        self.put(contents, &payload)?;
        self.definitions.push((contents, payload));
        Ok(())
    }

    fn put(&mut self, contents: Contents, payload: &[u8]) -> Result<(), TraceError> {
        self.out
            .write_all(ChunkHeader::new(contents, payload).as_bytes())
            .and_then(|()| self.out.write_all(payload))
            .map_err(TraceError::at(&self.path))
    }

    fn put_events(&mut self, contents: Contents, payload: &[u8]) -> Result<(), TraceError> {
        self.flush_definitions()?;
        self.event_bytes += payload.len();
        self.put(Contents { kind: ChunkKind::PACKED_EVENTS, ..contents }, payload)
    }

    /// Packs all events of a process. Returns the damage that it met, whose chunks it leaves out.
    pub fn copy_events(&mut self, process: &Process) -> Result<Vec<Warning>, TraceError> {
        /// Chunks that one worker packs in a row, and that many times the workers are in memory.
        const BATCH: usize = 32;
        let chunks: Vec<_> = process.tracks.iter().flat_map(|track| &track.chunks).collect();
        let mut damage = Vec::new();
        for round in chunks.chunks(BATCH * rayon::current_num_threads()) {
            let batches: io::Result<Vec<Vec<_>>> = round
                .par_chunks(BATCH)
                .map(|batch| {
                    let mut packer = Packer::new()?;
                    let (mut loader, mut words) = (ChunkLoader::default(), Vec::new());
                    let pack = |chunk| match loader.load(process, chunk, &mut words) {
                        Ok(()) => packer.pack(&words).map(Ok),
                        Err(warning) => Ok(Err(warning)),
                    };
                    batch.iter().copied().map(pack).collect()
                })
                .collect();
            let payloads = batches.map_err(TraceError::at(&self.path))?.into_iter().flatten();
            for (chunk, payload) in round.iter().zip(payloads) {
                match payload {
                    Ok(payload) => self.put_events(chunk.contents, &payload)?,
                    Err(warning) => damage.push(warning),
                }
            }
        }
        Ok(damage)
    }

    pub fn publish(&mut self) -> Result<(), TraceError> {
        self.flush_definitions()?;
        self.out.flush().map_err(TraceError::at(&self.path))
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        self.flush_definitions()?;
        let definitions = std::mem::take(&mut self.definitions);
        let size: usize = definitions.iter().map(|(_, payload)| payload.len()).sum();
        let is_large = self.event_bytes > 16 * size;
        if is_large {
            definitions.iter().try_for_each(|(contents, payload)| self.put(*contents, payload))?;
        }
        self.put(Contents { kind: ChunkKind::LAST, ..Contents::definitions(0, 0) }, &[])?;
        // The caller deletes the originals next. A build that starts thousands of small
        // processes cannot wait for the disk each time.
        self.publish()?;
        let Some(draft) = &self.draft else { return Ok(()) };
        (if is_large { self.out.get_ref().sync_data() } else { Ok(()) })
            .and_then(|()| fs::rename(draft, &self.path))
            .map_err(TraceError::at(&self.path))
    }
}

impl Drop for PackWriter {
    fn drop(&mut self) {
        let _ = self.draft.as_ref().map(fs::remove_file);
    }
}

/// Encodes one track's events, which come in the order of their time, in ticks.
pub struct TrackWriter {
    track: TrackId,
    sequence: u32,
    words: Vec<u64>,
    now: u64,
    open: Vec<(SiteId, u64)>,
}

impl TrackWriter {
    pub fn new(track: TrackId, start: u64) -> TrackWriter {
        let mut writer =
            TrackWriter { track, sequence: 0, words: Vec::new(), now: start, open: Vec::new() };
        writer.open_chunk();
        writer
    }

    fn open_chunk(&mut self) {
        self.words.clear();
        self.words.extend([Head::long(Kind::TIME, 0, 1).0, self.now]);
        for &(site, start) in &self.open {
            self.words.extend([Head::long(Kind::OPEN, site.0, 1).0, start]);
        }
    }

    fn long(&mut self, kind: Kind, site: SiteId, times: &[u64], rest: &[u64]) {
        self.words.push(Head::long(kind, site.0, times.len() + rest.len()).0);
        self.words.extend_from_slice(times);
        self.words.extend_from_slice(rest);
        self.now = times.last().copied().unwrap_or(self.now);
    }

    pub fn call(&mut self, site: SiteId, start: u64, end: u64, arguments: &[u64]) {
        let (gap, duration) = (start.wrapping_sub(self.now), end.wrapping_sub(start));
        let spill = gap >> GAP_BITS | duration >> DURATION_BITS | u64::from(site.0) >> SITE_BITS;
        if spill != 0 || arguments.len() > crate::record::MAX_ARGUMENTS {
            return self.long(Kind::CALL, site, &[start, end], arguments);
        }
        self.words.push(Head::short(site.0, gap, duration, arguments.len()).0);
        self.words.extend_from_slice(arguments);
        self.now = end;
    }

    pub fn begin(&mut self, site: SiteId, start: u64, arguments: &[u64]) {
        self.long(Kind::BEGIN, site, &[start], arguments);
        self.open.push((site, start));
    }

    /// Ends the innermost open call.
    pub fn end(&mut self, end: u64, arguments: &[u64]) {
        if let Some((site, _)) = self.open.pop() {
            self.long(Kind::END, site, &[end], arguments);
        }
    }

    /// The same, for a call whose site is known only now.
    pub fn end_as(&mut self, site: SiteId, end: u64, arguments: &[u64]) {
        if self.open.pop().is_some() {
            self.long(Kind::END, site, &[end], arguments);
        }
    }

    pub fn polls(&mut self, site: SiteId, start: u64, end: u64, count: u64, busy: u64) {
        self.long(Kind::POLLS, site, &[start, end], &[count, busy]);
    }

    pub fn note(&mut self, note: Note) {
        let (head, word) = note.encode();
        self.words.push(head.0);
        self.words.extend((0..head.body_words()).map(word));
    }

    pub fn point(&mut self, time: u64, point: Point) {
        let (head, [first, second]) = point.encode();
        self.words.extend(&[head.0, time, first, second][..=head.body_words()]);
        self.now = time;
    }

    /// Hands on the events if they fill a chunk. Call it after every few events.
    pub fn flush_if_full(&mut self, pack: &mut PackWriter) -> Result<(), TraceError> {
        if self.words.len() >= SLOT_WORDS { self.flush(pack) } else { Ok(()) }
    }

    /// Hands on the events so far. Call it after the last.
    pub fn flush(&mut self, pack: &mut PackWriter) -> Result<(), TraceError> {
        let payload = pack.packer.pack(&self.words).map_err(TraceError::at(&pack.path))?;
        let contents = Contents::events(self.track, self.sequence, &self.words, self.now);
        pack.put_events(contents, &payload)?;
        self.sequence += 1;
        self.open_chunk();
        Ok(())
    }
}
