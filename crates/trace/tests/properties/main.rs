//! What is written reads back, and nothing that is stored can crash the reader.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod encodings;
mod growing;
mod nonsense;
mod round_trip;
mod seen;
mod thinning;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases on every run.
fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Favours the values at which arithmetic goes wrong.
fn word() -> impl Strategy<Value = u64> {
    prop_oneof![0..4_u64, u64::MAX - 2.., (0..64_u32).prop_map(|bit| 1 << bit), any::<u64>()]
}
