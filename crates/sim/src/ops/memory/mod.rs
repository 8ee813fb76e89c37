//! Loads, stores and atomics. An instruction is a way to find addresses, and a [`Transfer`].

mod access;
mod addressing;
mod atomics;
mod lds;
mod spaces;
mod transfer;
mod uniform;

pub use self::access::Access;
use super::{Action, Decoded};

pub fn build(it: &Decoded) -> Option<Action> {
    if it.says("gds") || it.says("tfe") {
        return None;
    }
    match it.format {
        "smem" => uniform::build(it),
        "ds" => lds::build(it),
        _ => addressing::build(it),
    }
}

/// Whether it asks past the caches for what other groups write meanwhile, as opposed to only streaming.
fn is_coherent(it: &Decoded) -> bool {
    (it.says("glc") && !it.says("slc")) || it.says("sc1")
}
