//! Debugs kernels on AMD GPUs by their source. `docs/debugger.md` describes it.
//!
//! It reaches waves only through `hetscope-dbgapi`, so a simulated GPU and a real one are the same to it. The host's
//! code is traced only as far as that library needs.

mod code;
mod commands;
pub mod dap;
mod error;
mod expression;
mod host;
mod session;
pub mod terminal;
mod value;

pub use self::error::Error;
pub use self::session::{Machine, Program};

/// Whether the text parses.
pub fn is_expression(text: &str) -> bool {
    expression::parse(text).is_ok()
}
