//! Serves generated traces, and compares the answers with what was written into them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod http;
#[allow(dead_code, reason = "the analysis's own tests use the rest")]
#[path = "../../../analysis/tests/generated/model.rs"]
mod model;
mod script;
mod viewer;

mod cache;
mod calls;
mod counters;
mod heat;
mod jobs;
mod nonsense;
mod ranges;
mod samples;
mod single;
mod tiles;
