//! What a process does on a host other than the one where `hetscope record` runs.
//!
//! Launchers have no common way to start a helper on each node. So the first process there starts
//! the node's recorder itself, as a daemon that is no child of the program.

use std::ffi::CStr;

use hetscope_trace::layout::{NODE_COMMAND, NODE_EXTENSION};
use hetscope_trace::ring::{CONTROL_BYTES, HEADER_BYTES, SLOT_BYTES, State};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{Access, OFlags};
use rustix::io::Errno;

use crate::config::{self, VARIABLES};
use crate::system::{self, Text};
use crate::{arch, files};

pub fn is_remote() -> bool {
    config::get()
        .home_host()
        .is_some_and(|host| host != rustix::system::uname().nodename().to_bytes())
}

pub fn can_have_recorder() -> bool {
    rustix::fs::access(config::get().recorder(), Access::EXEC_OK).is_ok()
}

/// Starts the node's recorder unless it has one. The process's ring must exist already, so that
/// a recorder that is just leaving still sees it. Signals must be blocked.
pub fn ensure_recorder() {
    let mut marker = Text::EMPTY;
    let created =
        files::name(&mut marker, config::get().prefix(), format_args!(".{NODE_EXTENSION}"))
            .and_then(|()| {
                system::with_own_descriptors(|| {
                    files::open(marker.c_str(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
                        .map(drop)
                })
            });
    if created.is_ok() {
        // The one in between ends at once, with no signal, and the program never learns of either.
        if let (between @ 1.., _) = system::in_child(0, || system::in_child(0, become_recorder)) {
            let arguments = [between as usize, 0, libc::__WCLONE as usize, 0];
            // SAFETY: it reaps our own child, and asks for no status.
            unsafe { arch::system_call(libc::SYS_wait4, arguments) };
        }
    }
}

fn become_recorder() {
    let config = config::get();
    let mut command = Text::EMPTY;
    command.set(&[NODE_COMMAND.as_bytes()]);
    let arguments = [config.recorder().as_ptr(), command.c_str().as_ptr(), std::ptr::null()];
    let mut environment = [std::ptr::null(); VARIABLES.len() + 1];
    let settings = config.settings.iter().filter(|setting| !setting.bytes().is_empty());
    environment.iter_mut().zip(settings).for_each(|(to, setting)| *to = setting.c_str().as_ptr());
    // SAFETY: these affect only the child. Both lists end in a null pointer.
    unsafe {
        // A launcher signals a rank's whole group, and waits for its descriptors to close.
        arch::system_call(libc::SYS_setsid, [0; 4]);
        if arch::system_call(libc::SYS_close_range, [0, u32::MAX as usize, 0, 0]) != 0 {
            (0..4096).for_each(|fd| _ = arch::system_call(libc::SYS_close, [fd, 0, 0, 0]));
        }
        arch::system_call(
            libc::SYS_execve,
            [arguments[0] as usize, arguments.as_ptr() as usize, environment.as_ptr() as usize, 0],
        );
    }
}

/// Copies a node-local ring into the trace, as its recorder would. A batch system may kill that
/// the moment the last rank has gone. Signals must be blocked.
pub fn save_ring(ring: &CStr, copy: &CStr) {
    let mut draft = Text::EMPTY;
    draft.set(&[copy.to_bytes(), b".tmp"]);
    let saved = system::with_own_descriptors(|| {
        let (from, to) = (
            system::open_to_read(ring)?,
            files::open(draft.c_str(), OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?,
        );
        let size = rustix::fs::fstat(&from)?.st_size as u64;
        files::check_size_limit(size)?;
        for slot in (HEADER_BYTES as u64..size).step_by(SLOT_BYTES) {
            let mut control = [0; CONTROL_BYTES];
            rustix::io::pread(&from, &mut control, slot)?;
            files::write_all(to.as_fd(), [&control, &[]], slot)?;
            let words = State(control.first_chunk().copied().map_or(0, u64::from_le_bytes)).words();
            copy_range(from.as_fd(), to.as_fd(), slot + CONTROL_BYTES as u64, 8 * words)?;
        }
        copy_range(from.as_fd(), to.as_fd(), 0, HEADER_BYTES)?;
        rustix::fs::ftruncate(&to, size)
    });
    if saved.and_then(|()| rustix::fs::rename(draft.c_str(), copy)).is_err() {
        let _ = rustix::fs::unlink(draft.c_str());
    }
}

fn copy_range(from: BorrowedFd, to: BorrowedFd, start: u64, bytes: usize) -> Result<(), Errno> {
    let mut buffer = [0; HEADER_BYTES];
    (0..bytes).step_by(buffer.len()).try_for_each(|done| {
        let (part, offset) = (&mut buffer[..HEADER_BYTES.min(bytes - done)], start + done as u64);
        let size = rustix::io::pread(from, &mut *part, offset)?;
        files::write_all(to, [&part[..size], &[]], offset)
    })
}
