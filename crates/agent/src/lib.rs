//! The library that `hetscope record` preloads. `docs/architecture.md` explains its design.
//!
//! It runs inside other people's programs, signal handlers and allocators, so:
//!
//! - Where a signal handler may be calling, it never allocates, and it calls the kernel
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
mod breaks;
mod call;
mod clock;
mod config;
mod device;
mod files;
mod focus;
mod gate;
mod heap;
mod hooks;
mod lane;
mod loader;
mod named;
mod node;
mod objects;
mod process;
mod site;
mod symbols;
mod system;
