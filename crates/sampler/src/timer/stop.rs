//! Stops a thread for a moment, as a debugger would.
//!
//! The thread is traced for that moment only, so that its signals, its job control and a real
//! debugger work as they would without us.

use std::io;
use std::mem::MaybeUninit;

use crate::arch::Registers;

fn request(what: libc::c_uint, tid: u32, data: usize) -> io::Result<()> {
    // SAFETY: of the requests made here, only one writes, and its caller has room for that.
    match unsafe { libc::ptrace(what, tid, 0_usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// A thread that has been asked to stop.
#[derive(Clone, Copy)]
pub struct Stopping {
    pub pid: u32,
    pub tid: u32,
}

pub enum State {
    Running,
    /// It goes on when this is dropped. If it is killed first, it is still ours until it is gone.
    Stopped(Stopped),
    /// It has been let go, or has ended.
    Gone,
}

pub struct Stopped {
    tid: u32,
    /// One that it was about to get.
    signal: usize,
}

impl Stopping {
    pub fn ask(pid: u32, tid: u32) -> io::Result<Stopping> {
        // With the option, an `exec` meanwhile is a stop, and not a `SIGTRAP` that kills.
        request(libc::PTRACE_SEIZE, tid, libc::PTRACE_O_TRACEEXEC as usize)?;
        let _ = [tid, pid].into_iter().find(|&id| request(libc::PTRACE_INTERRUPT, id, 0).is_ok());
        Ok(Stopping { pid, tid })
    }

    /// Lets it go if it has stopped, and returns whether we still trace it.
    pub fn is_held(&self) -> bool {
        drop(self.state());
        !matches!(self.state(), State::Gone)
    }

    pub fn state(&self) -> State {
        let look = |tid: u32, flags| {
            let mut about = MaybeUninit::<libc::siginfo_t>::zeroed();
            // Only the threads that we trace answer, and not the children of our main thread.
            let flags = flags | libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
            // SAFETY: the kernel fills in `about` for a child, or leaves it zero.
            unsafe {
                let is_ours = libc::waitid(libc::P_PID, tid, about.as_mut_ptr(), flags) == 0;
                let about = about.assume_init();
                is_ours.then(|| (tid, about.si_code, about.si_status()))
            }
        };
        // A thread that calls `exec` takes its process's id.
        let peek = |tid| look(tid, libc::WEXITED | libc::WNOWAIT);
        match peek(self.tid).or_else(|| peek(self.pid)) {
            Some((_, 0, _)) => State::Running,
            Some((tid, libc::CLD_TRAPPED, status)) => {
                // The kernel takes no request under the new id until this stop has been waited for.
                if status >> 8 == libc::PTRACE_EVENT_EXEC {
                    look(tid, libc::WSTOPPED);
                }
                let is_event = status >> 8 != 0;
                State::Stopped(Stopped { tid, signal: if is_event { 0 } else { status as usize } })
            }
            Some((tid, ..)) => {
                // This hands it back to its parent. Our own child's status is for our main thread.
                if tid != self.pid || !is_own_child(tid) {
                    look(tid, libc::WEXITED);
                }
                State::Gone
            }
            None => State::Gone,
        }
    }
}

fn is_own_child(pid: u32) -> bool {
    let status = crate::procfs::thread_file(pid, pid, "status").unwrap_or_default();
    String::from_utf8_lossy(&status).contains(&format!("\nPPid:\t{}\n", std::process::id()))
}

impl Stopped {
    /// Its registers, and as much of its stack as fits.
    pub fn copy<'a>(&self, room: &'a mut [u8]) -> Option<(Registers, &'a [u8])> {
        let mut raw = MaybeUninit::<libc::user_regs_struct>::zeroed();
        request(libc::PTRACE_GETREGS, self.tid, raw.as_mut_ptr() as usize).ok()?;
        // SAFETY: any bytes are registers.
        let registers = Registers::from_ptrace(unsafe { raw.assume_init_ref() });
        let here = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
        let there = libc::iovec { iov_base: registers.stack_pointer() as *mut _, ..here };
        // SAFETY: it writes to `room` alone, and ends at the first page that the stack lacks.
        let size = unsafe { libc::process_vm_readv(self.tid as i32, &here, 1, &there, 1, 0) };
        Some((registers, &room[..size.max(0) as usize]))
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = request(libc::PTRACE_DETACH, self.tid, self.signal);
    }
}
