//! The user's folder for files that hetscope can make again.

use std::env;
use std::path::{self, PathBuf};

fn named(variable: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(variable)?).ok()
}

/// The one that the user has named for hetscope.
pub fn chosen() -> Option<PathBuf> {
    named("HETSCOPE_CACHE")
}

/// That one, or else the usual one. It may not exist yet.
pub fn folder() -> Option<PathBuf> {
    let shared = || named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")));
    chosen().or_else(|| Some(shared()?.join("hetscope")))
}
