//! Gives threads their lanes, and takes them back.
//!
//! A thread never gives up its own lane, since the C library makes traced calls after the last
//! destructor has run. A new thread takes over the lane of one that the kernel says is gone.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hetscope_trace::definition::{Definition, Track, TrackId, TrackKind};
use hetscope_trace::ring::{SLOT_BYTES, State};
use rustix::mm::{Advice, MapFlags};

use super::{FREE, Lane, STOPPED, WIPED, Word};
use crate::arch::{self, PAGE};
use crate::process::{PROCESS, Shared, Stopped};
use crate::{clock, system};

/// Handlers that interrupt the agent within more handlers than this lose their calls.
const MAX_LANES_PER_THREAD: usize = 4;
/// How many lanes a new thread asks the kernel about, of threads that gave no sign of ending.
const PROBES: usize = 2;

/// A thread's word while the agent itself calls a library.
const MUTED: usize = 1;
/// One more than the key whose destructor tells of a thread's end, or 0.
static END_KEY: AtomicU32 = AtomicU32::new(0);

/// All lanes of the process, in a ring. Valid when zeroed.
pub struct Lanes {
    /// Where the next search starts.
    cursor: Option<&'static Lane>,
    count: usize,
    tracks: u32,
}

pub fn prepare() {
    // glibc keeps the values of this many keys in the thread itself, and allocates for the rest.
    const KEYS_IN_THREAD: u32 = 32;
    let mut key = 0;
    // SAFETY: the destructor stays loaded for good.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0 && key < KEYS_IN_THREAD
    {
        END_KEY.store(key + 1, Relaxed);
    }
}

extern "C" fn thread_ends(_: *mut c_void) {
    for lane in own_lanes() {
        lane.end_thread();
        lane.own.is_exiting.store(true, Release);
    }
}

#[inline(always)]
pub(super) fn first_lane(word: usize) -> Option<&'static Lane> {
    // SAFETY: lanes are never unmapped. Of a parent's, only `own` is read, and found wiped.
    (word > MUTED).then(|| unsafe { &*(word as *const Lane) })
}

fn follow(link: &std::sync::atomic::AtomicPtr<Lane>) -> Option<&'static Lane> {
    first_lane(link.load(Acquire) as usize)
}

pub(super) fn own_lanes() -> impl Iterator<Item = &'static Lane> {
    let first = first_lane(arch::thread_word()).filter(|lane| lane.own.owner.get() != WIPED);
    std::iter::successors(first, |lane| follow(&lane.own.handlers))
}

/// Runs `work` without recording the calls that it makes.
pub fn muted<T>(work: impl FnOnce() -> T) -> T {
    system::without_signals(|| {
        let word = arch::thread_word();
        arch::set_thread_word(MUTED);
        let result = work();
        arch::set_thread_word(word);
        result
    })
}

/// For good, on a thread of the agent's own.
pub fn mute() {
    arch::set_thread_word(MUTED);
}

#[inline]
pub fn is_muted() -> bool {
    arch::thread_word() == MUTED
}

pub fn forget_after_fork() {
    if let Some(lane) = first_lane(arch::thread_word()) {
        lane.own.owner.set(WIPED);
        // If a signal handler forked, the code that it interrupted may yet store to the slot.
        let (slot, flags) = (lane.slot(), MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE);
        // SAFETY: it replaces nothing.
        let _ = unsafe { rustix::mm::mmap_anonymous(slot, SLOT_BYTES, system::READ_WRITE, flags) };
    }
    arch::set_thread_word(0);
}

/// Gives this thread its lane now rather than at its first call.
pub fn provide(shared: &mut Shared) -> Result<(), Stopped> {
    if arch::thread_word() == MUTED { Ok(()) } else { add_lane(shared, 0) }
}

/// Claims one of this thread's lanes for a call at `sp`, or counts the call as lost.
#[inline]
pub(super) fn claim_any(sp: usize) -> Option<&'static Lane> {
    if arch::thread_word() == MUTED {
        return None;
    }
    loop {
        let mut count = 0;
        for lane in own_lanes() {
            if lane.try_claim(sp) {
                return Some(lane);
            }
            if lane.own.owner.get() == STOPPED {
                lane.count_lost_call();
                return None;
            }
            count += 1;
        }
        let is_possible = count < MAX_LANES_PER_THREAD && !PROCESS.has_stopped();
        if !is_possible || PROCESS.locked(|shared| add_lane(shared, count)).is_err() {
            PROCESS.count_lost_call();
            return None;
        }
    }
}

/// Gives this thread one lane more than `count`, unless a handler just has.
#[cold]
fn add_lane(shared: &mut Shared, count: usize) -> Result<(), Stopped> {
    if own_lanes().count() > count {
        return Ok(());
    }
    // A `vfork` child works in its parent thread's lane, which must outlive it.
    let tid = if PROCESS.is_own() { system::thread_id() } else { PROCESS.pid() };
    let lane = match shared.lanes.find_abandoned() {
        Some(lane) if lane.retire(shared).is_ok() => lane,
        _ => shared.lanes.create()?,
    };
    lane.own.tid.set(tid.into());
    lane.own.is_exiting.store(false, Relaxed);
    lane.own.handlers.store(null_mut(), Relaxed);

    let name = system::thread_name();
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    let kind = match count {
        // SAFETY: no conditions.
        0 => TrackKind::Thread { tid, handle: unsafe { libc::pthread_self() } },
        _ => TrackKind::Handler { tid },
    };
    lane.start_track(shared, kind, name, clock::ticks())?;
    lane.own.owner.set(FREE);

    let address = (&raw const *lane).cast_mut();
    match own_lanes().last() {
        Some(last) => last.own.handlers.store(address, Release),
        None => arch::set_thread_word(address as usize),
    }
    if let Some(key) = END_KEY.load(Relaxed).checked_sub(1) {
        // SAFETY: the key is ours.
        unsafe { libc::pthread_setspecific(key, address.cast()) };
    }
    Ok(())
}

impl Lanes {
    fn find_abandoned(&mut self) -> Option<&'static Lane> {
        let start = self.cursor?;
        let ring = std::iter::successors(Some(start), |lane| follow(&lane.own.next));
        let mut candidates = ring.take(self.count).enumerate().filter(|(index, lane)| {
            (*index < PROBES || lane.own.is_exiting.load(Acquire)) && lane.is_at_rest()
        });
        let is_gone =
            |lane: &Lane| !system::thread_exists(PROCESS.pid(), lane.own.tid.get() as u32);
        let found = candidates.find(|(_, lane)| is_gone(lane) && lane.is_at_rest());
        self.cursor = follow(&found.map_or(start, |(_, lane)| lane).own.next);
        found.map(|(_, lane)| lane)
    }

    pub(super) fn create(&mut self) -> Result<&'static Lane, Stopped> {
        let files = PROCESS.files().ok_or(Stopped)?;
        let memory = system::map_zeros(size_of::<Lane>()).map_err(|error| PROCESS.stop(error))?;
        // SAFETY: the memory is new, stays for good, and is a valid lane when zeroed.
        let lane = unsafe {
            let _ = rustix::mm::madvise(memory, PAGE, Advice::LinuxWipeOnFork);
            let lane = &*memory.cast::<Lane>();
            files.map_slot(self.count, lane.slot()).map_err(|error| PROCESS.stop(error))?;
            lane
        };
        let before = *self.cursor.get_or_insert(lane);
        lane.own.next.store(before.own.next.load(Relaxed), Relaxed);
        before.own.next.store(memory.cast(), Release);
        self.count += 1;
        Ok(lane)
    }
}

impl Lane {
    fn slot(&self) -> *mut c_void {
        (&raw const self.control).cast_mut().cast()
    }

    /// Whether all its calls have their records. A thread that vanished within a call keeps its
    /// lane, where a reader finds that call.
    fn is_at_rest(&self) -> bool {
        self.own.owner.get() == FREE
            && self.state().0 & (State::PENDING | State::POLL_RUNS | State::DEPTH) == 0
    }

    pub(super) fn start_track(
        &self,
        shared: &mut Shared,
        kind: TrackKind,
        name: &[u8],
        time: u64,
    ) -> Result<(), Stopped> {
        shared.lanes.tracks += 1;
        let id = TrackId(shared.lanes.tracks);
        shared.define(&Definition::Track(Track { id, kind, name: name.into() }))?;
        self.own.last.set(time);
        self.open_chunk();
        self.control.track.store(id.0.into(), Release);
        Ok(())
    }

    /// Moves a track that has ended to the log, and empties the slot.
    pub(super) fn retire(&self, shared: &mut Shared) -> Result<(), Stopped> {
        self.hand_on(Some(shared)).inspect_err(|_| self.stop())?;
        self.control.track.store(0, Release);
        self.commit(State::default());
        self.control.sequence.store(0, Release);
        self.skipped().set(0);
        self.own.owner.set(WIPED);
        Ok(())
    }
}
