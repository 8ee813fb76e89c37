//! One process of a trace, from its pack or from its ring and log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::fs::File;
use std::io::ErrorKind::NotFound;
use std::ops::Range;
use std::path::{Path, PathBuf};

use zerocopy::FromZeros;

use super::chunks::{self, Chunk, ChunkLoader, Scan, Source, Stored, open_file};
use super::snapshot::{self, Snapshot, Tail};
use super::{ClockMap, Cursor, Definitions, Visitor};
use crate::chunk::{ChunkKind, Contents};
use crate::columns::Unpacker;
use crate::definition::{Definition, Ending, SiteId, TrackId, TrackKind};
use crate::layout::{LOG_EXTENSION, PACK_EXTENSION, RING_EXTENSION};
use crate::record::{Head, Kind};
use crate::thin::{self, Class, Thinner};
use crate::{TraceError, Warning};

pub struct Process {
    /// The pack or the log.
    pub path: PathBuf,
    pub definitions: Definitions,
    pub tracks: Vec<TrackData>,
    pub clock: ClockMap,
    /// When it began and ended, in nanoseconds of the trace.
    pub start: u64,
    pub end: u64,
    pub warnings: Vec<Warning>,
    /// Kept open while the process runs, since its recorder may pack and delete the log.
    pub(super) live_log: Option<File>,
}

pub struct TrackData {
    pub id: TrackId,
    /// In order. A gap in their numbers is a lost chunk.
    pub chunks: Vec<Chunk>,
}

impl Process {
    /// Opens the files whose path is `stem` and an extension.
    pub fn open(stem: &Path) -> Result<Process, TraceError> {
        let [pack, ring, log] =
            [PACK_EXTENSION, RING_EXTENSION, LOG_EXTENSION].map(|end| stem.with_extension(end));
        // Checking afterwards too covers a recorder that packs the process meanwhile.
        if !pack.exists() {
            let unpacked = Process::open_unpacked(&ring, &log);
            if !pack.exists() {
                return unpacked;
            }
        }
        Process::open_packed(&pack, false)
    }

    /// Opens a monitor's file, which is a pack that may still grow.
    pub fn open_monitor(path: &Path) -> Result<Process, TraceError> {
        let is_running = open_file(path).is_ok_and(|file| snapshot::ring_is_held(&file));
        let mut monitor = Process::open_packed(path, is_running)?;
        if is_running {
            monitor.definitions.end.ending = Ending::Running;
        }
        Ok(monitor)
    }

    fn open_packed(path: &Path, is_growing: bool) -> Result<Process, TraceError> {
        let file = open_file(path).map_err(TraceError::at(path))?;
        let scan = chunks::scan(&file, path)?;
        let mut process = Process::empty(path);
        let last = scan.chunks.last().filter(|last| last.header.contents.kind == ChunkKind::LAST);
        let cut_from =
            last.map_or_else(|| scan.chunks.last().map_or(0, |c| c.offset), |_| u64::MAX);
        for &offset in scan.holes.iter().filter(|&&offset| offset < cut_from) {
            process.warnings.push(Warning::Damaged { path: path.into(), offset });
        }
        if last.is_none() && !is_growing {
            process.warnings.push(Warning::Cut { path: path.into(), offset: scan.size });
        }
        let tracks = process.index(&file, &scan.chunks, None);
        process.set_tracks(tracks);
        Ok(process)
    }

    pub fn open_unpacked(ring: &Path, log: &Path) -> Result<Process, TraceError> {
        let mut process = Process::empty(log);
        // The ring comes first: whatever leaves it meanwhile is then in the log.
        let snapshot = match open_file(ring) {
            Ok(file) => snapshot::take(&file, ring)?,
            Err(cause) if cause.kind() == NotFound => None,
            Err(cause) => return Err(TraceError::Io { path: ring.into(), cause }),
        };
        let file = open_file(log).map_err(TraceError::at(log))?;
        let mut scan = chunks::scan(&file, log)?;
        let Some(snapshot) = snapshot else {
            if !scan.chunks.is_empty() {
                let cause = "it is missing or empty".into();
                process.warnings.push(Warning::Unreadable { path: ring.into(), cause });
            }
            let tracks = process.index(&file, &scan.chunks, None);
            process.set_tracks(tracks);
            return Ok(process);
        };

        let is_running = snapshot.end.ending == Ending::Running;
        process.report_damage(&snapshot, &scan, ring);
        drop_half_written(&file, &mut scan, &snapshot);
        let mut tracks = process.index(&file, &scan.chunks, Some(&snapshot.definitions));
        process.definitions.end = snapshot.end;
        process.definitions.clock.extend(snapshot.clock);
        for tail in snapshot.tails {
            add_tail(tracks.entry(tail.track).or_default(), tail);
        }
        process.set_tracks(tracks);
        process.live_log = is_running.then_some(file);
        Ok(process)
    }

    fn empty(path: &Path) -> Process {
        Process {
            path: path.into(),
            definitions: Definitions::default(),
            tracks: Vec::new(),
            clock: ClockMap::default(),
            start: 0,
            end: 0,
            warnings: Vec::new(),
            live_log: None,
        }
    }

    fn report_damage(&mut self, snapshot: &Snapshot, scan: &Scan, ring: &Path) {
        // What a running process is writing at this moment is no damage.
        if snapshot.end.ending == Ending::Running {
            return;
        }
        let damaged = |path: &Path, offset| Warning::Damaged { path: path.into(), offset };
        self.warnings.extend(snapshot.damage.iter().map(|&offset| damaged(ring, offset)));
        if snapshot.unwritten_chunks > 0 {
            return;
        }
        let is_cut = scan.size < snapshot.log_end;
        let inner_holes = scan.holes.len().saturating_sub(usize::from(is_cut));
        self.warnings.extend(scan.holes[..inner_holes].iter().map(|&at| damaged(&self.path, at)));
        if is_cut {
            self.warnings.push(Warning::Cut { path: self.path.clone(), offset: scan.size });
        }
    }

    /// Reads the definitions, and sorts the other chunks by track and number.
    fn index(
        &mut self,
        file: &File,
        chunks: &[Stored],
        waiting: Option<&(u32, Vec<u8>)>,
    ) -> BTreeMap<TrackId, BTreeMap<u32, Chunk>> {
        let mut tracks: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        let mut definitions = BTreeMap::new();
        let (mut unpacker, mut payload) = (None::<Unpacker>, Vec::new());
        for stored in chunks {
            let contents = stored.header.contents;
            match contents.kind {
                ChunkKind::EVENTS | ChunkKind::PACKED_EVENTS => {
                    let chunk = Chunk { contents, source: Source::Stored(*stored) };
                    let track = tracks.entry(TrackId(contents.track)).or_default();
                    track.insert(contents.sequence, chunk);
                }
                ChunkKind::DEFINITIONS | ChunkKind::PACKED_DEFINITIONS => {
                    let bytes = match stored.read_to_vec(file, &mut payload) {
                        Ok(true) if contents.kind == ChunkKind::DEFINITIONS => Some(&payload[..]),
                        Ok(true) => unpacker.get_or_insert_default().decompress(&payload),
                        _ => None,
                    };
                    match bytes {
                        Some(bytes) => drop(definitions.insert(contents.sequence, bytes.to_vec())),
                        None => self.warnings.push(Warning::Damaged {
                            path: self.path.clone(),
                            offset: stored.offset,
                        }),
                    }
                }
                _ => {}
            }
        }
        if let Some((sequence, bytes)) = waiting {
            definitions.entry(*sequence).or_insert_with(|| bytes.clone());
        }
        for bytes in definitions.values() {
            Definition::decode_all(bytes).for_each(|definition| self.definitions.add(definition));
        }
        self.warnings.extend(self.definitions.notices.iter().cloned().map(Warning::Notice));
        tracks
    }

    fn set_tracks(&mut self, tracks: BTreeMap<TrackId, BTreeMap<u32, Chunk>>) {
        self.tracks = tracks
            .into_iter()
            .map(|(id, chunks)| TrackData { id, chunks: chunks.into_values().collect() })
            .collect();
    }

    /// Does for the chunks that were still in the ring what the agent has done for the others.
    pub fn thin_tails(&mut self) {
        let definitions = &self.definitions;
        let points = definitions.clock.first().zip(definitions.clock.last());
        let Some((ns, (&first, &last))) = definitions.shortest_ns.zip(points) else { return };
        let Ok(mut thinner) = Thinner::new_box_zeroed() else { return };
        let class = |site| {
            let function = definitions.stack(SiteId(site)).0;
            function.map_or(Class::KEPT, |function| Class::of(function.role, &function.api))
        };
        for chunk in self.tracks.iter_mut().flat_map(|track| &mut track.chunks) {
            if let Source::Memory(words) = &mut chunk.source {
                *words = thinner.thin(words, thin::ticks_in(ns, first, last), class).to_vec();
                chunk.contents.unpacked_bytes = size_of_val(words.as_slice()) as u32;
            }
        }
    }

    /// Empty if its definition is lost.
    pub fn host(&self) -> &[u8] {
        self.definitions.info.as_ref().map_or(&[], |info| &info.host)
    }

    pub fn is_packed(&self) -> bool {
        self.path.extension() == Some(PACK_EXTENSION.as_ref())
    }

    /// What the track with this index is, if its definition was stored.
    pub fn kind(&self, track: usize) -> Option<TrackKind> {
        Some(self.definitions.tracks.get(&self.tracks.get(track)?.id)?.kind)
    }

    /// The kernel's id of the thread behind the track with this index.
    pub fn thread_id(&self, track: usize) -> Option<u32> {
        match self.kind(track)? {
            TrackKind::Thread { tid, .. } | TrackKind::Handler { tid } => Some(tid),
            TrackKind::Queue { .. } | TrackKind::Other | TrackKind::Samples => None,
        }
    }

    /// The track whose life is the process's.
    pub fn main_track(&self) -> Option<usize> {
        let pid = self.definitions.info.as_ref().map(|info| info.pid);
        let is_main = |track: &TrackData| {
            let kind = self.definitions.tracks.get(&track.id).map(|track| track.kind);
            matches!(kind, Some(TrackKind::Thread { tid, .. }) if Some(tid) == pid)
        };
        self.tracks.iter().position(is_main).or((!self.tracks.is_empty()).then_some(0))
    }

    pub fn has_events(&self) -> bool {
        self.tracks.iter().any(|track| !track.chunks.is_empty())
    }

    /// The size of its events unpacked, which is what [`Visitor::progress`] counts.
    pub fn event_bytes(&self) -> u64 {
        let chunks = self.tracks.iter().flat_map(|track| &track.chunks);
        chunks.map(|chunk| u64::from(chunk.contents.unpacked_bytes)).sum()
    }

    /// Shows the visitor the events of all tracks, merged in the order of their ends.
    pub fn visit(&self, visitor: &mut impl Visitor) {
        let all = |track: usize| 0..self.tracks[track].chunks.len();
        self.visit_chunks(all, &mut ChunkLoader::default(), visitor);
    }

    /// The time that a chunk covers. A track's chunks follow on from each other, and the last
    /// one lasts as long as the process, as its unfinished calls do.
    pub fn span(&self, track: usize, chunk: usize) -> Range<u64> {
        let chunks = &self.tracks[track].chunks;
        let start = self.clock.time(match chunk.checked_sub(1) {
            Some(before) => chunks[before].contents.end,
            None => chunks[chunk].contents.start,
        });
        let end = self.clock.time(chunks[chunk].contents.end);
        start..end.max(start).max(if chunk + 1 == chunks.len() { self.end } else { 0 })
    }

    /// The chunks of a track that cover any of this time, its end included.
    pub fn chunks_in(&self, track: usize, time: &Range<u64>) -> Range<usize> {
        let chunks = &self.tracks[track].chunks;
        let Some((_, others)) = chunks.split_last() else { return 0..0 };
        let first = others.partition_point(|c| self.clock.time(c.contents.end) < time.start);
        let last = others.partition_point(|c| self.clock.time(c.contents.end) <= time.end);
        let is_outside =
            self.span(track, first).end < time.start || self.span(track, last).start > time.end;
        first..if is_outside { first } else { last.max(first) + 1 }
    }

    /// As [`Process::visit`], for the chunks that `chosen` gives for each track.
    pub fn visit_chunks(
        &self,
        chosen: impl Fn(usize) -> Range<usize>,
        loader: &mut ChunkLoader,
        visitor: &mut impl Visitor,
    ) {
        let cursor = |track| Cursor::new(self, track, chosen(track));
        let mut cursors: Vec<_> = (0..self.tracks.len()).map(cursor).collect();
        let mut due: BinaryHeap<_> =
            cursors.iter().enumerate().map(|(index, c)| Reverse((c.first_time(), index))).collect();
        while let Some(Reverse((_, index))) = due.pop() {
            let until = due.peek().map_or(u64::MAX, |&Reverse((time, _))| time);
            if let Some(next) = cursors[index].advance(until, loader, visitor) {
                due.push(Reverse((next, index)));
            }
        }
    }
}

/// A writer that is killed or still at work can leave a sound header before half a payload.
/// The ring then holds the same records.
fn drop_half_written(file: &File, scan: &mut Scan, snapshot: &Snapshot) {
    let in_ring: BTreeSet<_> = (snapshot.tails.iter().map(|tail| (tail.track.0, tail.sequence)))
        .chain([(0, snapshot.definitions.0)])
        .collect();
    let is_running = snapshot.end.ending == Ending::Running;
    let mut payload = Vec::new();
    scan.chunks.retain(|stored| {
        let Contents { track, sequence, .. } = stored.header.contents;
        let is_recent = is_running && stored.offset >= snapshot.log_end;
        !(is_recent || in_ring.contains(&(track, sequence)))
            || stored.read_to_vec(file, &mut payload).unwrap_or(false)
    });
}

fn add_tail(chunks: &mut BTreeMap<u32, Chunk>, mut tail: Tail) {
    let mut sequence = tail.sequence;
    if let Some((&logged, chunk)) =
        chunks.last_key_value().filter(|(logged, _)| **logged >= sequence)
    {
        // The log has this chunk already. The calls under way still count, unless the log has
        // gone on past the copy of the ring.
        let size = size_of_val(tail.words.as_slice());
        if logged > sequence || (size != 0 && size != chunk.contents.unpacked_bytes as usize) {
            return;
        }
        tail.words.clear();
        sequence = sequence.saturating_add(1);
    }
    let mut words = tail.words;
    if words.is_empty() {
        let time = chunks.last_key_value().map_or(0, |(_, chunk)| chunk.contents.end);
        words.extend([Head::long(Kind::TIME, 0, 1).0, time]);
    }
    words.extend(tail.unwritten);
    if tail.stopped {
        words.push(Head::long(Kind::STOPPED, 0, 0).0);
    }
    let contents =
        Contents::events(tail.track, sequence, &words, super::cursor::last_ticks(&words));
    chunks.insert(sequence, Chunk { contents, source: Source::Memory(words) });
}
