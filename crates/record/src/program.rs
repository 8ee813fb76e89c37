//! Finds the program to run, and tells whether the agent can enter it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hetscope_trace::runtime;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, elf};
use rustix::process::{getgid, getuid};

use crate::{RecordError, Warn};

/// Linux follows scripts whose interpreters are scripts this far.
const MAX_INTERPRETERS: usize = 4;

pub fn find(name: &OsStr) -> Result<PathBuf, RecordError> {
    let (program, is_path) = (PathBuf::from(name), name.as_bytes().contains(&b'/'));
    match which::which(name) {
        Ok(path) => Ok(path),
        // Starting it will say what is wrong with it.
        Err(_) if is_path && program.exists() => Ok(program),
        Err(_) => Err(RecordError::NotFound { is_here: program.is_file(), program }),
    }
}

pub fn is_launcher(name: &OsStr) -> bool {
    runtime::is_launcher(name.as_bytes())
}

/// Whether the command starts ranks of its own. The simulator only does if its program does.
pub fn launches(command: &[OsString]) -> bool {
    match command {
        [_, word, rest @ ..] if word == "sim" && is_launcher(&command[0]) => {
            rest.splitn(2, |it| it == "--").nth(1).is_some_and(launches)
        }
        _ => command.first().is_some_and(|it| is_launcher(it)),
    }
}

/// The name of the program that matters: for a launcher, the one that it starts.
pub fn main_name(command: &[OsString]) -> &OsStr {
    let is_program = |word: &&OsString| {
        let is_runnable =
            which::which(word).is_ok() || which::which(Path::new(".").join(word)).is_ok();
        !is_launcher(word) && !word.as_bytes().starts_with(b"-") && is_runnable
    };
    let word = command.iter().find(is_program).or(command.first());
    word.and_then(|word| Path::new(word).file_name()).unwrap_or("program".as_ref())
}

/// Warns of each program that the loader will not preload the agent into, once.
#[derive(Default)]
pub struct Obstacles {
    checked: HashSet<PathBuf>,
}

impl Obstacles {
    pub fn check(&mut self, program: &Path, warn: Warn) {
        let found = which::which(program).or_else(|_| which::which(Path::new(".").join(program)));
        let mut next = found.ok();
        for _ in 0..=MAX_INTERPRETERS {
            let Some(path) = next.take().and_then(|path| path.canonicalize().ok()) else { return };
            if !self.checked.insert(path.clone()) {
                return;
            }
            // SAFETY: a program's file is replaced, not written to.
            let bytes = File::open(&path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
            let bytes = bytes.as_deref().unwrap_or_default();
            next = interpreter(bytes);
            if let Some(obstacle) = obstacle(&path, bytes).filter(|_| next.is_none()) {
                warn(&format!("{} {obstacle}", path.display()));
            }
        }
    }
}

fn interpreter(script: &[u8]) -> Option<PathBuf> {
    let line = script.strip_prefix(b"#!")?.trim_ascii_start();
    Some(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?).into())
}

fn obstacle(path: &Path, bytes: &[u8]) -> Option<&'static str> {
    let about = path.metadata().ok()?;
    let changes_user = about.mode() & libc::S_ISUID != 0 && about.uid() != getuid().as_raw();
    let changes_group = about.mode() & libc::S_ISGID != 0 && about.gid() != getgid().as_raw();
    let has_capabilities = !getuid().is_root()
        && rustix::fs::getxattr(path, "security.capability", &mut [0_u8; 64][..]).is_ok();
    if changes_user || changes_group || has_capabilities {
        return Some(
            "is setuid, setgid or has file capabilities, so the loader keeps the tracing library \
             out and its calls are not recorded; record a plain copy of it, made with `cp`",
        );
    }
    if FileKind::parse(bytes).ok()? == FileKind::Elf32 {
        return Some("is a 32-bit program, so its calls are not recorded; build it for 64 bits");
    }
    let header = elf::FileHeader64::<Endianness>::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let mut segments = header.program_headers(endian, bytes).ok()?.iter();
    let is_loader = runtime::file_name(path.as_os_str().as_bytes()).starts_with(b"ld-");
    (!is_loader && !segments.any(|segment| segment.p_type(endian) == elf::PT_INTERP)).then_some(
        "is statically linked, so its calls are not recorded; link it dynamically, without -static",
    )
}
