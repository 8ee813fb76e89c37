//! Keeps converted traces for the next command. Any of them may be deleted.
//!
//! A trace is written as a draft and renamed when whole. Whoever uses either holds a shared lock
//! on a file in it, so that it is not cleared away meanwhile.

use std::cmp::Reverse;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::process_stems;
use tempfile::TempDir;

use crate::error::{ImportError, Result};
use crate::find::Inputs;

const MAX_BYTES: u64 = 2 << 30;
const MAX_TRACES: usize = 32;
/// Its time of change is that of the trace's last use.
const LOCK: &str = "lock";
const DRAFT: &str = "hetscope-import-";
const KEPT: &str = "trace-";
/// A younger draft may not have been locked yet.
const DRAFT_GRACE: Duration = Duration::from_secs(60);

pub struct Cache {
    /// Without one, or if it cannot be written, a trace lasts only as long as its use.
    folder: Option<PathBuf>,
}

pub struct Hold {
    _lock: File,
    _draft: Option<TempDir>,
}

impl Cache {
    pub fn at(folder: &Path) -> Cache {
        Cache { folder: Some(folder.join("imports")) }
    }

    pub fn of_user() -> Cache {
        let own = hetscope_trace::cache::folder();
        own.map_or(Cache { folder: None }, |own| Cache::at(&own))
    }

    pub(crate) fn get(
        &self,
        inputs: &Inputs,
        convert: impl Fn(&Path) -> Result<()>,
    ) -> Result<(PathBuf, Hold)> {
        if let Some(folder) = &self.folder {
            match keep(folder, key(inputs), &convert) {
                Err(ImportError::Store(_)) => {}
                result => return result,
            }
        }
        let folder = env::temp_dir();
        clear_drafts(&folder);
        let (draft, lock) = draft(&folder).map_err(ImportError::storing(&folder))?;
        convert(draft.path())?;
        Ok((draft.path().into(), Hold { _lock: lock, _draft: Some(draft) }))
    }
}

/// Stands for the files as they are now, and for this program.
fn key(inputs: &Inputs) -> u64 {
    let mut hasher = DefaultHasher::new();
    let paths = inputs.files.iter().chain(&inputs.others).map(PathBuf::as_path);
    for path in paths.chain([Path::new("/proc/self/exe")]) {
        let identity = |it: fs::Metadata| {
            (it.dev(), it.ino(), it.len(), it.modified().ok(), it.ctime(), it.ctime_nsec())
        };
        (path.file_name(), fs::metadata(path).ok().map(identity)).hash(&mut hasher);
    }
    hasher.finish()
}

fn keep(folder: &Path, key: u64, convert: impl Fn(&Path) -> Result<()>) -> Result<(PathBuf, Hold)> {
    let path = folder.join(format!("{KEPT}{key:016x}"));
    if let Some(lock) = reuse(&path) {
        return Ok((path, Hold { _lock: lock, _draft: None }));
    }
    remove_unused(&path);
    clear_drafts(folder);
    let made = fs::create_dir_all(folder).and_then(|()| draft(folder));
    let (mut draft, lock) = made.map_err(ImportError::storing(folder))?;
    convert(draft.path())?;
    if fs::rename(draft.path(), &path).is_err() {
        // Another import of the same files was faster.
        return Ok((draft.path().into(), Hold { _lock: lock, _draft: Some(draft) }));
    }
    draft.disable_cleanup(true);
    let _ = lock.set_modified(SystemTime::now());
    trim(folder);
    Ok((path, Hold { _lock: lock, _draft: None }))
}

fn draft(folder: &Path) -> io::Result<(TempDir, File)> {
    let private = Permissions::from_mode(0o700);
    let draft = tempfile::Builder::new().prefix(DRAFT).permissions(private).tempdir_in(folder)?;
    let lock = File::create_new(draft.path().join(LOCK))?;
    // Some network file systems have no locks.
    let _ = lock.lock_shared();
    Ok((draft, lock))
}

fn reuse(trace: &Path) -> Option<File> {
    let lock = File::open(trace.join(LOCK)).ok()?;
    let _ = lock.lock_shared();
    let _ = lock.set_modified(SystemTime::now());
    let expected = Manifest::read(trace).ok()?.finish?.processes;
    (process_stems(trace).ok()?.len() == expected).then_some(lock)
}

fn remove_unused(trace: &Path) {
    let lock = File::options().read(true).write(true).open(trace.join(LOCK));
    if !lock.as_ref().is_ok_and(|it| matches!(it.try_lock(), Err(fs::TryLockError::WouldBlock))) {
        let _ = fs::remove_dir_all(trace);
    }
}

fn entries(folder: &Path, prefix: &str) -> impl Iterator<Item = fs::DirEntry> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Those of imports that were interrupted.
fn clear_drafts(folder: &Path) {
    let age = |entry: &fs::DirEntry| {
        entry.metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()?.elapsed().ok()
    };
    let old = entries(folder, DRAFT).filter(|entry| age(entry) > Some(DRAFT_GRACE));
    old.for_each(|entry| remove_unused(&entry.path()));
}

/// Removes those that were used longest ago.
fn trim(folder: &Path) {
    let mut traces: Vec<_> = entries(folder, KEPT).map(|entry| entry.path()).collect();
    let used = |trace: &PathBuf| fs::metadata(trace.join(LOCK)).and_then(|it| it.modified()).ok();
    traces.sort_by_cached_key(|trace| Reverse(used(trace)));
    let mut bytes = 0;
    for (index, trace) in traces.iter().enumerate() {
        bytes += entries(trace, "").filter_map(|it| Some(it.metadata().ok()?.len())).sum::<u64>();
        if index >= MAX_TRACES || bytes > MAX_BYTES {
            remove_unused(trace);
        }
    }
}
