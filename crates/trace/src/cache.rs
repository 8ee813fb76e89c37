//! The user's folders for files that hetscope can make again, or do without.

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

/// The file for what has been typed at a command's prompt.
pub fn history(command: &str) -> Option<PathBuf> {
    let folder = named("XDG_STATE_HOME")
        .or_else(|| Some(named("HOME")?.join(".local/state")))?
        .join("hetscope");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join(format!("{command}-history")))
}
