//! Maps a device's nanoseconds to ticks, though few drivers can read both clocks at once.
//!
//! A command is stamped as queued after its call has begun. So each gives a bound that the device's
//! clock cannot be ahead of, and the best bound is early by the quickest call's way to that stamp.
//! By it no command starts before its call, or ends after a wait for it.

use hetscope_trace::definition::ClockPoint;

use crate::clock;
use crate::process::PROCESS;

/// By how much two crystals may differ. An old bound is loosened by that.
const DRIFT: f64 = 1e-4;
/// The rate is measured anew after this many ticks, some milliseconds.
const RATE_INTERVAL: u64 = 1 << 24;

/// In the device's nanoseconds, and in order.
#[derive(Clone, Copy)]
pub struct Stamps {
    pub queued: u64,
    pub start: u64,
    pub end: u64,
}

#[derive(Default)]
pub struct Rate {
    measured: u64,
    ticks_per_ns: f64,
}

impl Rate {
    pub fn at(&mut self, now: u64) -> f64 {
        if self.measured == 0 || now.saturating_sub(self.measured) > RATE_INTERVAL {
            let (first, last) = (PROCESS.born(), clock::point());
            let ticks = last.ticks.saturating_sub(first.ticks) as f64;
            self.ticks_per_ns = ticks / last.ns.saturating_sub(first.ns).max(1) as f64;
            self.measured = now;
        }
        self.ticks_per_ns
    }
}

#[derive(Clone, Copy, Default)]
pub struct DeviceClock(Option<ClockPoint>);

impl DeviceClock {
    /// The start and end of a command whose call began at `called`, and that had ended by `now`.
    pub fn map(&mut self, stamps: Stamps, called: u64, now: u64, ticks_per_ns: f64) -> [u64; 2] {
        let since_queued = |ns: u64| ((ns - stamps.queued) as f64 * ticks_per_ns) as u64;
        let by_earlier = self.0.map_or(0, |known| {
            let ticks = stamps.queued.wrapping_sub(known.ns) as i64 as f64 * ticks_per_ns;
            known.ticks.saturating_add_signed((ticks - ticks.abs() * DRIFT) as i64)
        });
        let queued = by_earlier.min(now.saturating_sub(since_queued(stamps.end))).max(called);
        self.0 = Some(ClockPoint { ticks: queued, ns: stamps.queued });
        [stamps.start, stamps.end].map(|ns| queued.saturating_add(since_queued(ns)).min(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two ticks are a nanosecond of the host's. Calls take up to 50 µs to reach their stamp.
    #[test]
    fn commands_stay_between_call_and_wait_on_a_drifting_clock() {
        for drift in [-5e-5, 0.0, 5e-5] {
            let device = |ns: u64| 7_000_000_000_000 + (ns as f64 * (1.0 + drift)) as u64;
            let mut clock = DeviceClock::default();
            for step in 1..10_000 {
                let called = step * 1_000_000;
                let queued = called + if step % 10 == 1 { 500 } else { 50_000 };
                let [start, end] = [queued + 10_000, queued + 200_000];
                let stamps =
                    Stamps { queued: device(queued), start: device(start), end: device(end) };
                let [from, to] = clock.map(stamps, 2 * called, 2 * (end + 30_000), 2.0);
                assert!(from >= 2 * called && to <= 2 * end, "{drift} {step}");
                assert!(to >= 2 * (end - 2_500) && (to - from).abs_diff(380_000) < 50);
            }
        }
    }
}
