//! The event model and the stored format, which `docs/trace-format.md` specifies.
//!
//! A source of events knows only this crate, and an analysis does not know which source wrote
//! an event. Without the `files` feature, nothing that a traced call needs allocates.

pub mod chunk;
pub mod collection;
pub mod definition;
pub mod event;
pub mod focus;
pub mod layout;
pub mod record;
pub mod ring;
pub mod role;
pub mod runtime;
pub mod thin;

#[cfg(feature = "files")]
pub mod cache;
#[cfg(feature = "files")]
mod columns;
#[cfg(feature = "files")]
mod error;
#[cfg(feature = "files")]
pub mod manifest;
#[cfg(feature = "files")]
pub mod read;
#[cfg(feature = "files")]
pub mod write;

#[cfg(feature = "files")]
pub use error::{TraceError, Warning};

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
