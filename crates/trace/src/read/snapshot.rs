//! Copies what a ring file holds, while its process may still be writing to it.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use zerocopy::{FromBytes, IntoBytes};

use super::chunks::check_version;
use crate::TraceError;
use crate::definition::{ClockPoint, End, Ending, TrackId};
use crate::record::{Head, Kind, MAX_ARGUMENTS, Records};
use crate::ring::{
    CONTROL_BYTES, Control, DEFINITION_BYTES, HEADER_BYTES, PollRun, SLOT_BYTES, SLOT_WORDS,
    STATUS_BYTES, State, Status,
};

/// A copy fails only if the writer hands on a chunk meanwhile.
const ATTEMPTS: usize = 8;

pub(super) struct Snapshot {
    pub end: End,
    pub log_end: u64,
    pub unwritten_chunks: u64,
    /// The definitions not yet in the log, and the number that their chunk would have.
    pub definitions: (u32, Vec<u8>),
    pub tails: Vec<Tail>,
    pub clock: Vec<ClockPoint>,
    /// Offsets of the parts that are not sound.
    pub damage: Vec<u64>,
}

/// The end of a track: the chunk that its thread was filling.
pub(super) struct Tail {
    pub track: TrackId,
    pub sequence: u32,
    pub words: Vec<u64>,
    /// Records for the polls and the call that had none yet.
    pub unwritten: Vec<u64>,
    pub stopped: bool,
}

fn read<T: FromBytes>(file: &File, offset: u64) -> io::Result<T> {
    let mut bytes = vec![0; size_of::<T>()];
    file.read_exact_at(&mut bytes, offset)?;
    T::read_from_bytes(&bytes).map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// Whether a process still has this ring mapped. The mapping keeps the agent's lock on the file,
/// so the lock goes at the very moment of exit, `exec` or death.
pub fn ring_is_held(file: &File) -> bool {
    let attempt = file.try_lock_shared();
    if attempt.is_ok() {
        let _ = file.unlock();
    }
    matches!(attempt, Err(TryLockError::WouldBlock))
}

/// What a ring says of its process's end, but for the calls that its threads lost. `None` until
/// the agent has set it up.
pub fn ring_end(file: &File) -> Option<End> {
    let status: Status = read(file, 0).ok()?;
    status.preamble.version()?;
    Some(end_of(file, &status))
}

fn end_of(file: &File, status: &Status) -> End {
    let ending = match status.ending.load(Relaxed) {
        _ if ring_is_held(file) => Ending::Running,
        Status::EXITED => Ending::Exited,
        Status::REPLACED => Ending::Replaced,
        _ => Ending::Killed,
    };
    End {
        ending,
        ticks: status.ended_ticks.load(Relaxed),
        seen_unix_ns: status.seen_unix_ns.load(Relaxed),
        lost: status.lost.load(Relaxed),
        error: status.error.load(Relaxed) as i32,
    }
}

/// `None` if the process has not set the ring up, or died before it had.
pub(super) fn take(file: &File, path: &Path) -> Result<Option<Snapshot>, TraceError> {
    let size = file.metadata().map_err(TraceError::at(path))?.len();
    let Ok(status) = read::<Status>(file, 0) else { return Ok(None) };
    if status.preamble.as_bytes().iter().all(|&byte| byte == 0) {
        return Ok(None);
    }
    let mut snapshot = Snapshot {
        end: end_of(file, &status),
        log_end: status.log_end.load(Relaxed),
        unwritten_chunks: status.unwritten_chunks.load(Relaxed),
        definitions: Default::default(),
        tails: Vec::new(),
        clock: Vec::new(),
        damage: Vec::new(),
    };
    if !check_version(&status.preamble, path)? {
        snapshot.damage.push(0);
    }
    // Slots come first: every definition that they refer to is then in the header or the log.
    let mut offset = HEADER_BYTES as u64;
    while offset < size {
        if !(0..ATTEMPTS).any(|_| snapshot.take_slot(file, offset).unwrap_or(false)) {
            snapshot.damage.push(offset);
        }
        offset += SLOT_BYTES as u64;
    }
    // A full disk can leave a part of a slot that no thread got.
    if offset != size && snapshot.end.error == 0 {
        snapshot.damage.push(size);
    }
    match (0..ATTEMPTS).find_map(|_| take_definitions(file)) {
        Some(definitions) => snapshot.definitions = definitions,
        None => snapshot.damage.push(STATUS_BYTES as u64),
    }
    Ok(Some(snapshot))
}

fn take_definitions(file: &File) -> Option<(u32, Vec<u8>)> {
    let status: Status = read(file, 0).ok()?;
    let state = status.definitions_state.load(Relaxed);
    let mut bytes = vec![0; (state as u32 as usize).min(DEFINITION_BYTES)];
    file.read_exact_at(&mut bytes, STATUS_BYTES as u64).ok()?;
    let sequence = status.definitions_sequence.load(Relaxed) as u32;
    (crc32fast::hash(&bytes) == (state >> 32) as u32).then_some((sequence, bytes))
}

impl Snapshot {
    /// Returns whether the copy is sound.
    fn take_slot(&mut self, file: &File, offset: u64) -> io::Result<bool> {
        let control: Control = read(file, offset)?;
        let track = TrackId(control.track.load(Relaxed) as u32);
        let state = State(control.state.load(Relaxed));
        let mut words = vec![0_u64; state.words().min(SLOT_WORDS)];
        file.read_exact_at(words.as_mut_bytes(), offset + CONTROL_BYTES as u64)?;
        let later: Control = read(file, offset)?;

        let summed = Records(&words).fold(state.emptied(), |state, (head, body)| {
            let sum = body.iter().fold(head.0, |sum, &word| sum.wrapping_add(word));
            state.with_record(1 + body.len(), sum)
        });
        let identity = |c: &Control| (c.track.load(Relaxed), c.sequence.load(Relaxed));
        if summed != state || identity(&later) != identity(&control) {
            return Ok(false);
        }
        self.end.lost = self.end.lost.saturating_add(control.lost.load(Relaxed));
        let [ticks, ns, check] = control.clock.each_ref().map(|word| word.load(Relaxed));
        if ticks != 0 && ticks ^ ns == check {
            self.clock.push(ClockPoint { ticks, ns });
        }
        if track != TrackId(0) {
            // A thread that has moved on was not stuck in that call, and may have torn the copy.
            let is_same_call = later.start.load(Relaxed) == control.start.load(Relaxed)
                && later.state.load(Relaxed) == state.0;
            self.tails.push(Tail {
                track,
                sequence: control.sequence.load(Relaxed) as u32,
                words,
                unwritten: unwritten_records(&control, state, is_same_call),
                stopped: control.stopped.load(Relaxed) != 0,
            });
        }
        Ok(true)
    }
}

fn unwritten_records(control: &Control, state: State, with_pending: bool) -> Vec<u64> {
    let mut runs: Vec<_> = control.polls.iter().take(state.poll_runs()).collect();
    runs.sort_by_key(|run| run.end.load(Relaxed));
    let mut words = Vec::new();
    for run in runs {
        let (count, busy) = PollRun::split(run.tally.load(Relaxed));
        let head = Head::long(Kind::POLLS, run.site.load(Relaxed) as u32, 4);
        words.extend([head.0, run.start.load(Relaxed), run.end.load(Relaxed), count, busy]);
    }
    if state.is_pending() && with_pending {
        let count = (control.argument_count.load(Relaxed) as usize).min(MAX_ARGUMENTS);
        let head = Head::long(Kind::BEGIN, control.site.load(Relaxed) as u32, 1 + count);
        words.extend([head.0, control.start.load(Relaxed)]);
        words.extend(control.arguments[..count].iter().map(|word| word.load(Relaxed)));
    }
    words
}
