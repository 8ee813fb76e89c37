//! Percentiles of any number of durations, in a few kilobytes.

/// Each power of two has 32 buckets, so a bucket's middle is within 1.6% of all its values.
const PRECISION: u32 = 5;

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The number of the first bucket in `counts`.
    first: usize,
    counts: Vec<u64>,
    range: Option<(u64, u64)>,
}

#[inline(always)]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1 << PRECISION).ilog2() - PRECISION;
    ((u64::from(shift) << PRECISION) + (value >> shift)) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    (((bucket - (shift << PRECISION)) as u64) << shift) + (1 << shift >> 1)
}

impl Histogram {
    #[inline(always)]
    pub fn add(&mut self, value: u64, count: u64) {
        if !self.range.is_some_and(|(min, max)| (min..=max).contains(&value)) {
            self.widen(value);
        }
        let bucket = &mut self.counts[bucket_of(value) - self.first];
        *bucket = bucket.wrapping_add(count);
    }

    #[cold]
    fn widen(&mut self, value: u64) {
        let (min, max) =
            self.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value)));
        let first = bucket_of(min);
        if self.range.is_some() {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - first));
        }
        self.counts.resize(bucket_of(max) - first + 1, 0);
        (self.first, self.range) = (first, Some((min, max)));
    }

    pub fn merge(&mut self, other: &Histogram) {
        let Some((min, max)) = other.range else { return };
        self.widen(min);
        self.widen(max);
        for (sum, &count) in self.counts[other.first - self.first..].iter_mut().zip(&other.counts) {
            *sum = sum.wrapping_add(count);
        }
    }

    /// The exact least and greatest values.
    pub fn range(&self) -> Option<(u64, u64)> {
        self.range
    }

    /// The least value that `percent` of all values do not exceed.
    pub fn percentile(&self, percent: u32) -> Option<u64> {
        let (min, max) = self.range?;
        let total: u128 = self.counts.iter().map(|&count| u128::from(count)).sum();
        let (wanted, mut seen) = ((total * u128::from(percent)).div_ceil(100).max(1), 0);
        let index = self.counts.iter().position(|&count| {
            seen += u128::from(count);
            seen >= wanted
        })?;
        Some(middle_of(self.first + index).clamp(min, max))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn merged_percentiles_are_within_two_percent(
            parts in vec(vec((any::<u64>(), 0..64_u32), 1..100), 1..4),
            percent in 1..=100_u32,
        ) {
            let (mut merged, mut values) = (Histogram::default(), Vec::new());
            for part in parts {
                let mut histogram = Histogram::default();
                for (bits, shift) in part {
                    histogram.add(bits >> shift, 1);
                    values.push(bits >> shift);
                }
                merged.merge(&histogram);
            }
            values.sort_unstable();
            let exact = values[(values.len() * percent as usize).div_ceil(100) - 1];
            prop_assert!(merged.percentile(percent).unwrap().abs_diff(exact) <= exact / 50);
            prop_assert_eq!(merged.range(), Some((values[0], values[values.len() - 1])));
        }
    }
}
