//! Tests that drive the built program as a user does. They are one binary, which links once.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod harness;

mod answers;
mod calls;
mod children;
mod damage;
mod formats;
mod hosts;
mod installation;
mod launchers;
mod mpi;
mod refusals;
mod signals;
mod sites;
mod survival;
mod view;
