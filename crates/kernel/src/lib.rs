//! What limits a GPU kernel or shader, and what to change, with no GPU. `docs/kernels.md` describes it.

mod advice;
mod analysis;
mod classes;
pub mod diff;
mod error;
mod flow;
mod input;
mod lines;
mod listing;
mod liveness;
mod occupancy;
mod program;
pub mod report;
pub mod require;

pub use self::analysis::Analysis;
pub use self::error::KernelError;
pub use self::input::{Options, SHADER_COMMAND, Stage, is_binary, serve_shader};
pub use self::lines::{Lines, source_lines};
pub use self::program::{Kernel, Program};
