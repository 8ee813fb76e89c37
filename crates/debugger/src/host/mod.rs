//! Traces the program's processes, which the driver demands of a debugger, and lets them run.
//!
//! The kernel kills them all if this process dies. Every call must come from the thread that started them.

mod arch;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::Signal;

use crate::error::{Error, Result};

const OPTIONS: i32 = libc::PTRACE_O_EXITKILL
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC;

/// # Safety
/// `address` and `data` are as the request expects them.
unsafe fn ptrace(
    request: libc::c_uint,
    thread: i32,
    address: usize,
    data: usize,
) -> io::Result<i64> {
    // SAFETY: by the caller. A word that is peeked is an address here, and so never -1.
    match unsafe { libc::ptrace(request, thread, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

/// Of any thread, if `thread` is -1.
fn wait(thread: i32, flags: i32) -> Option<(i32, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: it only writes the status.
        match unsafe { libc::waitpid(thread, &mut status, flags | libc::__WALL) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            ..=0 => return None,
            thread => return Some((thread, status)),
        }
    }
}

fn process_of(thread: i32) -> Option<i32> {
    let status = std::fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|it| it.strip_prefix("Tgid:"))?.trim().parse().ok()
}

/// After the first two, the thread waits for [`Host::resume`].
pub enum Happening {
    /// A process has begun, or has begun another program.
    Born(i32),
    /// A thread has called the loader's hook.
    Hook(i32),
    Ended(i32, ExitStatus),
}

/// Dropping it kills them.
pub struct Host {
    pub first: i32,
    /// Each one's process.
    threads: BTreeMap<i32, i32>,
    /// A process's children have its breakpoints too.
    hooks: BTreeSet<u64>,
}

impl Host {
    /// The process waits before its first instruction.
    pub fn start(mut command: Command) -> Result<Host> {
        let be_traced = || {
            // Until the options are set.
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // SAFETY: this request has no arguments.
            unsafe { ptrace(libc::PTRACE_TRACEME, 0, 0, 0) }.map(drop)
        };
        // SAFETY: it only makes system calls.
        let child = unsafe { command.pre_exec(be_traced) }.spawn();
        let child = child.map_err(|cause| match cause.raw_os_error() {
            Some(libc::EPERM) => Error::Trace(cause),
            _ => Error::Start { program: command.get_program().to_string_lossy().into(), cause },
        })?;
        let first = child.id() as i32;
        let host =
            Host { first, threads: BTreeMap::from([(first, first)]), hooks: BTreeSet::new() };
        wait(first, 0);
        // SAFETY: the options are a number.
        unsafe { ptrace(libc::PTRACE_SETOPTIONS, first, 0, OPTIONS as usize) }
            .map_err(Error::Trace)?;
        Ok(host)
    }

    fn pass(&self, thread: i32, signal: i32) {
        // SAFETY: the signal is a number. If the thread has been killed, that is heard of next.
        _ = unsafe { ptrace(libc::PTRACE_CONT, thread, 0, signal as usize) };
    }

    pub fn resume(&self, thread: i32) {
        self.pass(thread, 0);
    }

    /// The threads stop until [`Host::next`] is called. One that waits for the GPU would otherwise spin meanwhile.
    pub fn pause(&self) {
        for (&thread, &process) in &self.threads {
            // SAFETY: it takes only numbers, and they are ours until the thread has been waited for.
            unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGSTOP) };
        }
    }

    /// The function at that address does nothing, and is not run from now on.
    pub fn hook(&mut self, process: i32, address: u64) -> io::Result<()> {
        self.hooks.insert(address);
        File::options()
            .write(true)
            .open(format!("/proc/{process}/mem"))?
            .write_all_at(arch::BREAKPOINT, address)
    }

    /// The signal that a stopped thread is to get.
    fn signal_for(thread: i32, signal: i32) -> i32 {
        let mut about = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the request takes that structure, which is plain numbers.
        let code = unsafe {
            ptrace(libc::PTRACE_GETSIGINFO, thread, 0, about.as_mut_ptr() as usize)
                .map(|_| about.assume_init().si_code)
        };
        match (signal, code) {
            // A process that stops as a whole has no details, and Ctrl-C is meant for the debugger.
            (_, Err(_)) | (libc::SIGINT, Ok(libc::SI_KERNEL)) => 0,
            // It is from `pause`.
            (libc::SIGSTOP, Ok(libc::SI_TKILL)) => 0,
            _ => signal,
        }
    }

    /// Never waits.
    pub fn next(&mut self) -> Option<Happening> {
        while let Some((thread, status)) = wait(-1, libc::WNOHANG) {
            let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
            if !libc::WIFSTOPPED(status) {
                if self.threads.remove(&thread) == Some(thread) {
                    return Some(Happening::Ended(thread, ExitStatus::from_raw(status)));
                }
            } else if let Entry::Vacant(new) = self.threads.entry(thread) {
                let process = process_of(thread).unwrap_or(thread);
                new.insert(process);
                if process == thread {
                    return Some(Happening::Born(process));
                }
                self.resume(thread);
            } else if event == libc::PTRACE_EVENT_EXEC {
                self.threads.retain(|&it, &mut process| process != thread || it == thread);
                return Some(Happening::Born(thread));
            } else if event != 0 {
                self.resume(thread);
            } else if signal == libc::SIGTRAP
                && self.hooks.iter().any(|&it| arch::leave_function(thread, it).unwrap_or(false))
            {
                return Some(Happening::Hook(thread));
            } else {
                self.pass(thread, Host::signal_for(thread, signal));
            }
        }
        None
    }

    pub fn process_of(&self, thread: i32) -> Option<i32> {
        self.threads.get(&thread).copied()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let kill = |process: i32| {
            rustix::process::Pid::from_raw(process)
                .inspect(|&it| _ = rustix::process::kill_process(it, Signal::KILL));
        };
        self.threads
            .iter()
            .filter(|(thread, process)| thread == process)
            .for_each(|it| kill(*it.1));
        // One that stops has just been born.
        while let Some((thread, status)) = wait(-1, 0) {
            if libc::WIFSTOPPED(status) {
                kill(thread);
            }
        }
    }
}
