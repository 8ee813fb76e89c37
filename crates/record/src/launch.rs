//! Starts the program and stands in for it: signals pass down, and its status passes up.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, ptr};

use libc::{c_int, sigset_t};
use rustix::process::{Pid, Resource, Rlimit, WaitId, WaitIdOptions, getrlimit, setrlimit};

/// What users and batch systems send to ask a program to stop or to save its state.
const FORWARDED: [c_int; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

static IGNORED_BROKEN_PIPES: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's runtime ignores `SIGPIPE`, to see what the program should inherit.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: it only reads the action, into room for one.
        let handler = unsafe {
            libc::sigaction(libc::SIGPIPE, ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction
        };
        IGNORED_BROKEN_PIPES.store(handler == libc::SIG_IGN, Relaxed);
    }
    note
};

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

fn mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both are valid sets.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

fn set_action(signal: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the action is the default or to ignore.
    unsafe { libc::signal(signal, action) }
}

/// Sampling, and reading a job that is still running, take many descriptors. Returns the old limit.
pub fn allow_many_files() -> Rlimit {
    let before = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
    before
}

/// The signal state, and the limit on descriptors, that the program would have had without us.
pub struct Signals {
    files: Rlimit,
    mask: sigset_t,
    on_child: libc::sighandler_t,
}

impl Signals {
    pub fn take_over() -> Signals {
        // With `SIGXFSZ` blocked, a write past `ulimit -f` merely fails.
        let blocked = FORWARDED.into_iter().chain([libc::SIGCHLD, libc::SIGXFSZ]);
        let mask = mask(libc::SIG_BLOCK, &set_of(blocked));
        Signals {
            files: allow_many_files(),
            mask,
            on_child: set_action(libc::SIGCHLD, libc::SIG_DFL),
        }
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let Signals { files, mask: before, on_child } = *self;
        let restore = move || {
            let _ = setrlimit(Resource::Nofile, files);
            mask(libc::SIG_SETMASK, &before);
            set_action(libc::SIGCHLD, on_child);
            if IGNORED_BROKEN_PIPES.load(Relaxed) {
                set_action(libc::SIGPIPE, libc::SIG_IGN);
            }
            Ok(())
        };
        // SAFETY: `restore` makes only calls that are safe after `fork`.
        unsafe { command.pre_exec(restore) }.spawn()
    }

    /// Waits for the program, passing on the signals that were meant for it.
    pub fn wait(&self, mut child: Child) -> ExitStatus {
        let awaited = set_of(FORWARDED.into_iter().chain([libc::SIGCHLD]));
        loop {
            // It only looks, since a stop by the sampler's timer is for the sampler to see.
            let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            match rustix::process::waitid(WaitId::Pid(Pid::from_child(&child)), look) {
                Ok(None) => {}
                Ok(Some(status)) if status.trapped() => {}
                _ => return child.wait().unwrap_or_default(),
            }
            let mut about = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: the kernel fills in `about`, and the child is ours until we reap it.
            unsafe {
                let signal = libc::sigwaitinfo(&awaited, about.as_mut_ptr());
                // A terminal sends its keys' signals to the program itself.
                let is_from_keyboard = about.assume_init().si_code == libc::SI_KERNEL
                    && [libc::SIGINT, libc::SIGQUIT].contains(&signal);
                if FORWARDED.contains(&signal) && !is_from_keyboard {
                    libc::kill(child.id() as libc::pid_t, signal);
                }
            }
        }
    }

    /// Waits this long for a signal that would have ended this process.
    pub fn ask_to_stop(&self, within: Duration) -> bool {
        let within = libc::timespec {
            tv_sec: within.as_secs() as libc::time_t,
            tv_nsec: within.subsec_nanos().into(),
        };
        // SAFETY: both are valid, and it is asked for no details.
        unsafe { libc::sigtimedwait(&set_of(FORWARDED), ptr::null_mut(), &within) > 0 }
    }
}

/// From now on Ctrl-C stops this process. One that was meant for the program is dropped.
pub fn allow_interrupt() {
    let before = set_action(libc::SIGINT, libc::SIG_IGN);
    set_action(libc::SIGINT, before);
    mask(libc::SIG_UNBLOCK, &set_of([libc::SIGINT]));
}

/// Ends this process as the program ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // Our core file would replace the program's.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ =
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        set_action(signal, libc::SIG_DFL);
        mask(libc::SIG_UNBLOCK, &set_of([signal]));
        // SAFETY: no conditions.
        unsafe { libc::raise(signal) };
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
