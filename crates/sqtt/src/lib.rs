//! Decodes the thread traces of AMD GPUs. `docs/thread-traces.md` describes them.
//!
//! A stream says when each wave ran an instruction of which kind, and seldom where. So `gfx9` and
//! `rdna` turn tokens into a `wave`'s timed steps, and `walk` follows the `code` beside them.

mod capture;
mod code;
mod encode;
mod error;
mod gfx9;
mod loads;
mod object;
mod rdna;
pub mod report;
mod stream;
mod summary;
mod timeline;
mod traits;
mod walk;
mod wave;

pub use self::capture::{Options, decode};
pub use self::encode::Encoder;
pub use self::error::SqttError;
