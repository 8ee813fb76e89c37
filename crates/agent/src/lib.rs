//! The library that `hetscope record` preloads. `docs/architecture.md` explains its design.
//!
//! It runs inside other people's programs, signal handlers and allocators, so:
//!
//! - Outside MPI's slow paths and devices' APIs it never allocates, and it calls the kernel
//!   directly, which keeps `errno` as it is and is no cancellation point.
//! - No frame that is live during a real call owns a value with a destructor. Exceptions and
//!   cancellation then pass through without running any of our code.
//! - It never panics.

#![deny(clippy::expect_used, clippy::panic)]
// The test build exports no wrappers, so that it does not trace itself.
#![cfg_attr(test, allow(dead_code))]

#[macro_use]
mod arch;
#[macro_use]
mod entry;

mod api;
mod call;
mod clock;
mod config;
mod device;
mod files;
mod heap;
mod lane;
mod loader;
mod node;
mod process;
mod site;
mod system;
