//! Imports made-up files of each tool, and reads the traces back.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod cache;
mod chrome;
mod nsys;
mod perf;
mod pytorch;
mod rocprof;
mod sandbox;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
