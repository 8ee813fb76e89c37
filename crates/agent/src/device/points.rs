//! Maps a device runtime's times to ticks. Its clock is slewed, and CUPTI's is the calendar's, so no
//! one line would do. Setting another would change the times of a program that uses CUPTI later.

use std::collections::VecDeque;

use hetscope_trace::definition::ClockPoint;

/// Closer points would give a poor rate.
const SPACING_NS: u64 = 1_000_000;
/// Some minutes' worth. Work that is older takes the line from the very first point.
const MAX_POINTS: usize = 4096;

/// In order on both clocks.
#[derive(Default)]
pub struct Points(VecDeque<ClockPoint>);

impl Points {
    pub fn add(&mut self, point: ClockPoint) {
        // The calendar has been set back.
        self.0.retain(|earlier| earlier.ns < point.ns);
        // The last point always moves up, so that no work that has ended is after it.
        let before_last = self.0.len().checked_sub(2).map(|index| self.0[index]);
        if before_last.is_some_and(|earlier| point.ns - earlier.ns < SPACING_NS) {
            self.0.pop_back();
        } else if self.0.len() >= MAX_POINTS {
            self.0.remove(1);
        }
        self.0.push_back(point);
    }

    /// A time outside the points is moved to the nearest.
    pub fn ticks(&self, ns: u64) -> Option<u64> {
        let next = self.0.partition_point(|point| point.ns < ns);
        let before = self.0.get(next.saturating_sub(1))?;
        let Some(after) = self.0.get(next).filter(|_| next > 0) else { return Some(before.ticks) };
        let ticks =
            u128::from(ns - before.ns) * u128::from(after.ticks.saturating_sub(before.ticks));
        Some(before.ticks + (ticks / u128::from(after.ns - before.ns)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_follow_a_slewed_and_a_stepped_clock() {
        let mut points = Points::default();
        assert_eq!(points.ticks(5), None);
        for (ticks, ms) in [(1000, 10), (2000, 20), (4000, 30), (5000, 40), (6000, 35)] {
            points.add(ClockPoint { ticks, ns: ms * 1_000_000 });
        }
        let ticks = [1, 10, 15, 25, 35, 99].map(|ms| points.ticks(ms * 1_000_000));
        assert_eq!(ticks, [1000, 1000, 1500, 3000, 6000, 6000].map(Some));
    }
}
