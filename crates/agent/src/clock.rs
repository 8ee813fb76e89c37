//! The clock that stamps events: the cycle counter where the kernel trusts it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hetscope_trace::definition::ClockPoint;

use crate::{arch, config, system};

static USES_CYCLES: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn ticks() -> u64 {
    if USES_CYCLES.load(Relaxed) { arch::cycle_counter() } else { steady_ns() }
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. These clocks always exist, so `errno` is not touched.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// NTP does not slew this clock, so it is a straight line in cycles.
#[cold]
pub fn steady_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// Reads `inner` between two readings of `outer`, and keeps the try that was least interrupted.
pub fn together(outer: impl Fn() -> u64, inner: impl Fn() -> u64) -> (u64, u64) {
    // Some tens of microseconds, in ticks or nanoseconds.
    const UNDISTURBED: u64 = 100_000;
    // A clock that another process serves can be late several times in a row on a busy machine.
    const MOST_TRIES: usize = 24;
    let (mut narrowest, mut best) = (u64::MAX, (0, 0));
    for tried in 1..=MOST_TRIES {
        let (before, inner, after) = (outer(), inner(), outer());
        if after.wrapping_sub(before) <= narrowest {
            (narrowest, best) = (after.wrapping_sub(before), (before.midpoint(after), inner));
        }
        if tried >= 3 && narrowest <= UNDISTURBED {
            break;
        }
    }
    best
}

pub fn point() -> ClockPoint {
    let (ticks, ns) = together(ticks, steady_ns);
    in_chosen_ticks(ClockPoint { ticks, ns })
}

/// Corrects a point that was taken before [`choose`].
pub fn in_chosen_ticks(point: ClockPoint) -> ClockPoint {
    if USES_CYCLES.load(Relaxed) { point } else { ClockPoint { ticks: point.ns, ..point } }
}

pub fn unix_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

pub fn unix_offset_ns() -> i64 {
    let (steady, unix) = together(steady_ns, unix_ns);
    unix.wrapping_sub(steady) as i64
}

/// Picks the clock, and returns a number that is equal for processes that read the same one.
pub fn choose(scratch: &mut [u8]) -> u64 {
    // The kernel takes the counter off this list if it differs between cores or changes its rate.
    let sources = c"/sys/devices/system/clocksource/clocksource0/available_clocksource";
    let mut sources = system::read_start(sources, scratch).split(u8::is_ascii_whitespace);
    let uses_cycles = config::get().allows_cycle_counter() && sources.any(|name| name == b"tsc");
    USES_CYCLES.store(uses_cycles, Relaxed);

    let boot = crc32fast::hash(system::read_start(c"/proc/sys/kernel/random/boot_id", scratch));
    let namespace = crc32fast::hash(system::read_link(c"/proc/self/ns/time", scratch));
    let host = crc32fast::hash(rustix::system::uname().nodename().to_bytes());
    hetscope_trace::layout::clock_domain([boot, host, namespace], uses_cycles)
}

#[cfg(test)]
mod tests {
    #[test]
    fn late_answers_in_a_row_do_not_move_a_point() {
        let (now, asked) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
        let inner = || {
            asked.set(asked.get() + 1);
            now.replace(now.get() + if asked.get() <= 10 { 2_000_000 } else { 100 })
        };
        assert_eq!(super::together(|| now.get(), inner), (20_000_050, 20_000_000));
        assert_eq!(asked.get(), 11);
    }
}
