//! A lane is where one thread writes its calls: a slot of the ring, and private state around it.
//!
//! A lane has one writer, which marks it busy for the few instructions that it needs. A signal
//! handler that finds it busy writes to a second lane of the same thread, so no code here has to
//! be re-entrant. This file has the path that nearly every call takes; `nesting` has the others.

mod detached;
pub mod hooked;
mod nesting;
mod records;
pub mod spans;
mod threads;

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, compiler_fence};

use hetscope_trace::definition::SiteId;
use hetscope_trace::record::{GAP_BITS, Head, MAX_ARGUMENTS, MAX_DEPTH};
use hetscope_trace::ring::{CONTROL_BYTES, Control, SLOT_BYTES, SLOT_WORDS, State};
use hetscope_trace::thin::Thinner;

pub use self::detached::Detached;
pub use self::nesting::{note, note_jump, point, settle};
pub use self::threads::{Lanes, forget_after_fork, is_muted, mute, muted, prepare, provide};
use crate::arch::{self, Caller, PAGE};
use crate::entry::Entry;
use crate::process::PROCESS;
use crate::site::Key;
use crate::{clock, gate};

/// A call of this many ticks, about 100 µs, is worth the cost of a deeper stack.
const LONG_CALL_BITS: u32 = 18;

// Values of `Own::owner` other than a stack pointer.
const WIPED: u64 = 0;
const FREE: u64 = 1;
const STOPPED: u64 = 2;
/// Stands for the stack pointer of a writer or an open call that `longjmp` has left.
const JUMPED_FROM: u64 = 3;

/// Only a lane's thread and its signal handlers touch these words, so no ordering is needed.
trait Word {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

impl Word for AtomicU64 {
    #[inline(always)]
    fn get(&self) -> u64 {
        self.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.store(value, Relaxed);
    }
}

#[repr(C, align(4096))]
pub struct Lane {
    own: Own,
    control: Control,
    _unused: [AtomicU64; (CONTROL_BYTES - size_of::<Control>()) / 8],
    words: [AtomicU64; SLOT_WORDS],
    /// The calls that have a begin record, outermost first.
    frames: [Frame; MAX_DEPTH],
    /// By the number of open calls: see [`Lane::skipped`].
    skipped: [AtomicU64; MAX_DEPTH + 1],
}

const _: () = assert!(std::mem::offset_of!(Lane, control) == PAGE);
const _: () = assert!(std::mem::offset_of!(Lane, frames) == PAGE + SLOT_BYTES);

/// Zeroed in a forked child, which so learns that the lane is its parent's.
#[repr(C, align(4096))]
struct Own {
    /// Keeps these words from sharing the low bits of their addresses with the slot's, which
    /// processors mistake for a dependency.
    _stagger: [AtomicU64; 256],
    /// The stack pointer of the call that is writing, or one of the constants above.
    owner: AtomicU64,
    /// The time of the last record, from which the next one's gap counts.
    last: AtomicU64,
    /// Those of the call that has no record yet.
    sp: AtomicU64,
    key: AtomicU64,
    /// When the thread last called `longjmp`.
    jumped: AtomicU64,
    tid: AtomicU64,
    is_exiting: AtomicBool,
    /// The lane for handlers that interrupt this one.
    handlers: AtomicPtr<Lane>,
    /// Room to take short calls out of a chunk, once that is needed.
    thinner: AtomicPtr<Thinner>,
    /// The next of all the process's lanes.
    next: AtomicPtr<Lane>,
}

struct Frame {
    sp: AtomicU64,
    key: AtomicU64,
    site: AtomicU64,
    start: AtomicU64,
}

/// Notes the start of a call, and returns the lane that must be told of its end.
#[inline(always)]
pub fn enter<const N: usize>(
    entry: &'static Entry,
    caller: Caller,
    arguments: [u64; N],
) -> Option<&'static Lane> {
    let key = Key::new(entry.site(), caller.return_address());
    if let Some(lane) = threads::first_lane(arch::thread_word())
        && lane.own.owner.get() == FREE
        && !gate::is_guarded()
        && let Some(site) = PROCESS.sites.plain_site(key)
    {
        let state = lane.claim(caller.sp);
        if state.0 & (State::PENDING | State::DEPTH) == 0 {
            lane.open(state, site, key, caller, &arguments);
            return Some(lane);
        }
        lane.release();
    }
    std::hint::cold_path();
    nesting::enter(entry, caller, &{ arguments })
}

/// Leaves out the zeros at the end, which most results and errors are.
#[inline(always)]
fn significant(arguments: &[u64]) -> &[u64] {
    &arguments[..arguments.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
}

/// A plain loop, since the compiler leaves a call to an iterator's `for_each` in large wrappers.
#[inline(always)]
fn store(words: &[AtomicU64], values: &[u64]) {
    for index in 0..values.len().min(words.len()) {
        words[index].set(values[index]);
    }
}

impl Lane {
    /// A handler may have run just before, so all else is read afterwards.
    #[inline(always)]
    fn claim(&self, sp: usize) -> State {
        self.own.owner.set(sp as u64);
        compiler_fence(SeqCst);
        self.state()
    }

    #[inline(always)]
    fn release(&self) {
        self.own.owner.store(FREE, Release);
    }

    #[inline(always)]
    fn state(&self) -> State {
        State(self.control.state.get())
    }

    /// The one store that makes earlier ones count, for a reader at any later instant.
    #[inline(always)]
    fn commit(&self, state: State) {
        self.control.state.store(state.0, Release);
    }

    #[inline(always)]
    fn open(&self, state: State, site: SiteId, key: Key, caller: Caller, arguments: &[u64]) {
        self.own.sp.set(caller.sp as u64);
        self.own.key.set(key.0);
        self.control.site.set(site.0.into());
        self.control.argument_count.set(arguments.len().min(MAX_ARGUMENTS) as u64);
        store(&self.control.arguments, arguments);
        self.control.start.set(clock::ticks());
        self.commit(State(state.0 | State::PENDING));
        self.release();
    }

    /// When the call that has just been entered began.
    #[inline(always)]
    pub fn latest_start(&self) -> u64 {
        self.control.start.get()
    }

    /// Notes that the call returned at `end`.
    #[inline(always)]
    pub fn exit<const N: usize>(
        &self,
        entry: &'static Entry,
        caller: Caller,
        end: u64,
        arguments: [u64; N],
    ) {
        if self.own.owner.get() == FREE {
            let state = self.claim(caller.sp);
            let start = self.control.start.get();
            let (gap, duration) =
                (start.wrapping_sub(self.own.last.get()), end.wrapping_sub(start));
            if state.0 & (State::PENDING | State::POLL_RUNS) == State::PENDING
                && self.own.sp.get() == caller.sp as u64
                && gap >> GAP_BITS | duration >> LONG_CALL_BITS == 0
                && let Some([first, body @ ..]) = self.words.get(state.words()..=state.words() + N)
            {
                // Storing all and keeping some takes no branch.
                let count = significant(&arguments).len();
                let head = Head::short(self.control.site.get() as u32, gap, duration, count);
                first.set(head.0);
                store(body, &arguments);
                let sum = arguments.iter().fold(head.0, |sum, &word| sum.wrapping_add(word));
                self.commit(State(state.0 - State::PENDING).with_record(1 + count, sum));
                self.own.last.set(end);
                self.release();
                return;
            }
            self.release();
        }
        std::hint::cold_path();
        self.exit_with_notes(entry, caller, end, &{ arguments }, std::iter::empty());
    }
}
