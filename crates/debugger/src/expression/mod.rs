//! C's expressions, with GDB's additions.

mod evaluate;
mod names;
mod parse;
mod vectors;

pub use self::names::register_value;
pub use self::parse::{Expression, parse};
