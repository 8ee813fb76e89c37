//! Puts an embedded library where the loader can find it.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;

use crate::RecordError;

/// Returns the path of a file that holds exactly `library`. `stem` is its name, without `.so`.
pub fn install(stem: &str, library: &[u8]) -> Result<PathBuf, RecordError> {
    let prefix = env::current_exe().ok().and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    let folders =
        prefix.iter().flat_map(|it| ["lib", "lib/hetscope"].map(|folder| it.join(folder)));
    let mut packaged =
        folders.filter(|it| check(it).is_ok()).map(|it| it.join(format!("{stem}.so")));
    if let Some(path) = packaged.find(|path| holds(path, library)) {
        return Ok(path);
    }

    cache(&format!("{stem}-{:08x}.so", crc32fast::hash(library)), library)
}

fn holds(path: &Path, wanted: &[u8]) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes == wanted)
}

/// Returns the path of a file with those bytes. The name may have folders.
pub(crate) fn cache(name: &str, bytes: &[u8]) -> Result<PathBuf, RecordError> {
    let mut tried = Vec::new();
    for folder in caches() {
        let path = folder.join(name);
        let installed = prepare(&folder).and_then(|()| match holds(&path, bytes) {
            true => Ok(()),
            false => write(path.parent().unwrap_or(&folder), &path, bytes),
        });
        match installed {
            Ok(()) => return Ok(path),
            Err(cause) => tried.push(format!("{}: {cause}", folder.display())),
        }
    }
    Err(RecordError::NoCache { tried: tried.join("; ") })
}

/// The home comes before the temporary folder because a cluster's other nodes see it too.
fn caches() -> Vec<PathBuf> {
    if let Some(chosen) = hetscope_trace::cache::chosen() {
        return vec![chosen];
    }
    let own = format!("hetscope-{}", rustix::process::geteuid().as_raw());
    let temporary = [env::temp_dir(), "/var/tmp".into()].map(|folder| folder.join(&own));
    hetscope_trace::cache::folder().into_iter().chain(temporary).collect()
}

/// In these places the loader would skip the library, and the program would run untraced.
fn check(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a space, colon or dollar sign"));
    }
    match rustix::fs::statvfs(folder) {
        Ok(about) if about.f_flag.contains(StatVfsMountFlags::NOEXEC) => {
            Err(io::Error::other("it is mounted noexec"))
        }
        _ => Ok(()),
    }
}

fn prepare(folder: &Path) -> io::Result<()> {
    check(folder)?;
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    // Whoever can write there chooses the code that runs in the user's programs.
    let user = rustix::process::geteuid().as_raw();
    let is_safe = |about: fs::Metadata| {
        [user, 0].contains(&about.uid()) && (about.is_symlink() || about.mode() & 0o002 == 0)
    };
    if !(is_safe(folder.symlink_metadata()?) && is_safe(folder.metadata()?)) {
        return Err(io::Error::other("another user can write to it"));
    }
    check(folder)
}

/// By renaming, since all ranks of a job may do this at once.
fn write(folder: &Path, path: &Path, library: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(library)?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
    draft.persist(path).map(drop).map_err(Into::into)
}
