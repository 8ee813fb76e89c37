//! Reads sysfs files. A snapshot can hold anything in their place, so no read waits or grows
//! without bound.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Problem;

/// The kernel gives at most a page, and pages have up to 64 KiB.
const MAX_BYTES: u64 = 1 << 16;
const MAX_LABEL_CHARS: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a regular file")]
    NotAFile,
    #[error("larger than any sysfs file")]
    TooLarge,
    #[error("empty")]
    Empty,
    #[error("not a valid number")]
    NotANumber,
}

impl Error {
    fn new(path: &Path, fault: impl Into<Fault>) -> Error {
        Error { path: path.to_owned(), fault: fault.into() }
    }

    pub fn is_missing(&self) -> bool {
        matches!(&self.fault, Fault::Io(error) if error.kind() == io::ErrorKind::NotFound)
    }

    /// Not `EPERM`: that is how amdgpu says that the card is asleep or being reset.
    pub fn is_forbidden(&self) -> bool {
        matches!(&self.fault, Fault::Io(error) if error.raw_os_error() == Some(libc::EACCES))
    }

    /// The file may have been caught while it was being rewritten.
    pub fn is_empty(&self) -> bool {
        matches!(self.fault, Fault::Empty)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let problem = Problem::broken(error.to_string());
        if !error.is_forbidden() {
            return problem;
        }
        let mode = if error.path.is_dir() { "a+rx" } else { "a+r" };
        problem.with_remedy(format!("sudo chmod {mode} {}", quoted(&error.path)))
    }
}

/// The path as one word of a shell command.
pub fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

pub fn bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(Fault::NotAFile);
        }
        // A FIFO could have taken the file's place since that check.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let mut bytes = Vec::with_capacity(4096);
        if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(Fault::TooLarge);
        }
        Ok(bytes)
    };
    read().map_err(|fault| Error::new(path, fault))
}

fn text(path: &Path) -> Result<String, Error> {
    // Archivers pad a sysfs file with NULs to the size that it claims.
    match String::from_utf8_lossy(&bytes(path)?).trim_end_matches('\0').trim() {
        "" => Err(Error::new(path, Fault::Empty)),
        text => Ok(text.to_owned()),
    }
}

pub fn number<T: FromStr>(path: &Path) -> Result<T, Error> {
    text(path)?.parse().map_err(|_| Error::new(path, Fault::NotANumber))
}

/// The file's text, made short and safe to print.
pub fn label(path: &Path) -> Option<String> {
    let text = text(path).ok()?;
    let label: String = text.chars().filter(|c| !c.is_control()).take(MAX_LABEL_CHARS).collect();
    Some(label).filter(|label| !label.is_empty())
}

pub fn says(path: &Path, words: &str) -> bool {
    text(path).is_ok_and(|text| text == words)
}

/// The names in a directory, with `card2` before `card10`. A missing directory has none.
pub fn names(directory: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(directory) {
        Ok(entries) => entries,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(Error::new(directory, error)),
    };
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(names)
}

/// The 12 of `card12`, given `card`.
pub fn index(name: &str, prefix: &str) -> Option<u32> {
    name.strip_prefix(prefix).filter(|rest| !rest.starts_with('+'))?.parse().ok()
}
