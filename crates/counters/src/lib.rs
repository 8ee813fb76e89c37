//! AMD GPUs' counters and metrics. `docs/counters.md` describes them.

#![forbid(unsafe_code)]

mod bottleneck;
mod catalogue;
mod definitions;
mod error;
mod evaluate;
mod expression;
mod machine;
mod packets;
pub mod plan;
pub mod report;
mod results;

pub use self::catalogue::{Catalogue, Entry, Source};
pub use self::definitions::Definitions;
pub use self::error::CounterError;
pub use self::machine::Machine;
