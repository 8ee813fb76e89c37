//! Functions' names as their sources have them, and patterns for those.

mod bare;
mod demangle;
mod patterns;

pub use self::bare::bare_name;
pub use self::demangle::demangle;
pub use self::patterns::Patterns;

/// The name under which a symbol's calls are shown: without result and parameters.
pub fn shown_name(symbol: &str) -> String {
    let name = demangle(symbol);
    if symbol.starts_with("_Z") { bare_name(&name).into() } else { name }
}
