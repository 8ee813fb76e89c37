//! Turns successive readings of an energy counter into watts.

use std::time::Duration;

pub const MICROJOULE: f64 = 1e-6;

pub struct Counter {
    joules_per_count: f64,
    /// The count at which it starts again from zero, if that is known.
    range: Option<u64>,
    lags: bool,
    last: Option<u64>,
}

impl Counter {
    pub fn new(joules_per_count: f64, first: Option<u64>) -> Counter {
        Counter { joules_per_count, range: None, lags: false, last: first }
    }

    pub fn wrapping_at(self, range: Option<u64>) -> Counter {
        Counter { range, ..self }
    }

    /// For a device that always draws something: a count that stands still is late, not 0 W.
    pub fn lagging(self) -> Counter {
        Counter { lags: true, ..self }
    }

    /// A reading that cannot be used leaves the last count as it is, so no energy is lost.
    pub fn watts(&mut self, count: Option<u64>, interval: Duration) -> Option<f64> {
        let count = count.filter(|&count| self.range.is_none_or(|range| count <= range))?;
        if interval.is_zero() {
            self.last.get_or_insert(count);
            return None;
        }
        let last = self.last.replace(count)?;
        let gained = match count.checked_sub(last) {
            Some(0) if self.lags => return None,
            Some(gained) => gained,
            // With no known range, a fall is a reset, and the energy before it is unknown.
            None => self.range?.checked_sub(last)? + count,
        };
        Some(gained as f64 * self.joules_per_count / interval.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_reset_is_unknown_and_counting_goes_on() {
        let mut counter = Counter::new(1.0, Some(100));
        assert_eq!(counter.watts(Some(3), SECOND), None);
        assert_eq!(counter.watts(Some(8), SECOND), Some(5.0));
    }

    #[test]
    fn a_count_beyond_the_range_is_ignored() {
        let mut counter = Counter::new(1.0, Some(90)).wrapping_at(Some(100));
        assert_eq!(counter.watts(Some(101), SECOND), None);
        assert_eq!(counter.watts(Some(5), SECOND), Some(15.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn watts_add_up_to_the_energy(
            start in 0..1000u64,
            steps in vec((0..300u64, 0..4u64, any::<bool>()), 0..200),
            lags: bool,
        ) {
            let mut counter = Counter::new(0.5, Some(start)).wrapping_at(Some(1000));
            counter.lags = lags;
            let (mut spent, mut joules) = (0, 0.0);
            for (index, (gain, tenths, fails)) in steps.into_iter().enumerate() {
                spent += gain;
                // Every third reading is sound, so a whole turn never goes unseen.
                let sound = index % 3 == 0;
                let interval = Duration::from_millis(100 * (tenths + u64::from(sound)));
                let count = (sound || !fails).then_some((start + spent) % 1000);
                joules += counter.watts(count, interval).unwrap_or(0.0) * interval.as_secs_f64();
            }
            joules += counter.watts(Some((start + spent) % 1000), SECOND).unwrap_or(0.0);
            prop_assert!((joules - spent as f64 / 2.0).abs() < 1e-6);
        }

        #[test]
        fn any_counts_give_finite_watts(
            first: Option<u64>,
            range: Option<u64>,
            readings in vec((any::<Option<u64>>(), 0..3u64), 0..20),
        ) {
            let mut counter = Counter::new(MICROJOULE, first).wrapping_at(range);
            for (count, nanoseconds) in readings {
                let watts = counter.watts(count, Duration::from_nanos(nanoseconds));
                prop_assert!(watts.is_none_or(|watts| watts.is_finite() && watts >= 0.0));
            }
        }
    }
}
