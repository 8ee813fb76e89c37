//! Whether the process is recording: it may be paused, or outside the window of time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use hetscope_trace::event::Point;
use hetscope_trace::focus::Focus;

use crate::{arch, clock, lane};

/// The calendar is asked once in this many cycles, about 50 µs.
const CHECK_CYCLES: u64 = 1 << 17;

/// Set while a call has to ask [`is_open`].
static IS_GUARDED: AtomicBool = AtomicBool::new(false);
static IS_OPEN: AtomicBool = AtomicBool::new(true);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);
/// In Unix time. Its end is 0 if there is none.
static WINDOW: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static CHECKED: AtomicU64 = AtomicU64::new(0);
/// The ticks of the latest changes, in a ring, and the number of all.
static CHANGES: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
static CHANGE_COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn prepare(started_unix_ns: u64, focus: &Focus) {
    if focus.has_window() {
        let window = [focus.from_ns.unwrap_or(0), focus.to_ns.unwrap_or(u64::MAX)];
        for (word, ns) in WINDOW.iter().zip(window) {
            word.store(started_unix_ns.saturating_add(ns), Relaxed);
        }
    }
    IS_PAUSED.store(focus.starts_paused == Some(true), Relaxed);
    IS_OPEN.store(should_be_open(), Relaxed);
}

#[inline(always)]
pub fn is_guarded() -> bool {
    IS_GUARDED.load(Relaxed)
}

/// The caller has claimed no lane.
#[inline]
pub fn is_open() -> bool {
    if is_guarded() && arch::cycle_counter().wrapping_sub(CHECKED.load(Relaxed)) > CHECK_CYCLES {
        update();
    }
    IS_OPEN.load(Relaxed)
}

pub fn set_paused(is_paused: bool) {
    IS_PAUSED.store(is_paused, Relaxed);
    update();
}

fn should_be_open() -> bool {
    let ([from, to], is_paused) =
        (WINDOW.each_ref().map(|it| it.load(Relaxed)), IS_PAUSED.load(Relaxed));
    IS_GUARDED.store(is_paused || to != 0, Relaxed);
    !is_paused && (to == 0 || (from..to).contains(&clock::unix_ns()))
}

#[cold]
fn update() {
    CHECKED.store(arch::cycle_counter(), Relaxed);
    loop {
        let is_on = should_be_open();
        // Another thread may have paused meanwhile, so a change is followed by another look.
        if IS_OPEN.swap(is_on, Relaxed) == is_on {
            return;
        }
        lane::point(Point::Recording { is_on });
        CHANGES[CHANGE_COUNT.fetch_add(1, Relaxed) % CHANGES.len()].store(clock::ticks(), Relaxed);
    }
}

/// For work on devices, which is heard of later.
pub fn was_open(ticks: u64) -> bool {
    let (is_open, count) = (is_open(), CHANGE_COUNT.load(Relaxed));
    let changes =
        (0..count).rev().take(CHANGES.len()).map(|nth| CHANGES[nth % CHANGES.len()].load(Relaxed));
    is_open == changes.take_while(|&change| change > ticks).count().is_multiple_of(2)
}
