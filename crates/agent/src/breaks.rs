//! Stops the program for a debugger, at a call that the user has named or at one that fails.

use std::sync::OnceLock;

use hetscope_names::Patterns;
use hetscope_trace::focus::Focus;

use crate::{lane, system};

struct Wanted {
    names: Patterns,
    errors: bool,
}

static WANTED: OnceLock<Wanted> = OnceLock::new();

pub fn prepare(focus: &Focus) {
    if !focus.break_on.is_empty() {
        let errors = focus.break_on.iter().any(|it| it.eq_ignore_ascii_case("error"));
        let _ = WANTED.set(Wanted { names: Patterns::new(&focus.break_on), errors });
    }
}

pub fn is_at(name: &str) -> bool {
    WANTED.get().is_some_and(|it| it.names.matches(name))
}

pub fn is_at_errors() -> bool {
    WANTED.get().is_some_and(|it| it.errors)
}

fn has_debugger() -> bool {
    let mut buffer = [0; 1024];
    let status = system::without_signals(|| system::read_start(c"/proc/self/status", &mut buffer));
    let tracer = status.split(|&it| it == b'\n').find_map(|it| it.strip_prefix(b"TracerPid:"));
    tracer.is_some_and(|it| it.trim_ascii() != b"0")
}

/// `place` is such as `before glClear`.
#[cold]
pub fn stop(place: std::fmt::Arguments) {
    if lane::is_muted() {
        return;
    }
    system::keeping_errno(|| {
        let (pid, has_debugger) = (system::process_id(), has_debugger());
        let advice = format!("; attach with `gdb -p {pid}`, or go on with `kill -CONT {pid}`");
        let text =
            format!("hetscope: stopped {place}{}\n", if has_debugger { "" } else { &advice });
        // SAFETY: it writes its own text. Yama would otherwise let only an ancestor attach.
        unsafe {
            if !has_debugger {
                libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY);
            }
            lane::muted(|| libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()));
            libc::raise(if has_debugger { libc::SIGTRAP } else { libc::SIGSTOP });
        }
    });
}

/// Makes one of OpenCL's calls.
#[inline(always)]
pub fn around_opencl(name: &str, call: impl FnOnce() -> usize) -> usize {
    if is_at(name) {
        stop(format_args!("before {name}"));
    }
    let result = call();
    let starts = |all: &[&str]| all.iter().any(|it| name.starts_with(it));
    let has_failed = || match () {
        () if starts(&["clSVMFree", "clGetExtension"]) => false,
        () if starts(&["clCreateSubDevices", "clCreateKernelsIn"]) => (result as i32) < 0,
        () if starts(&["clCreate", "clClone", "clLink", "clEnqueueMap", "clSVMAlloc"]) => {
            result == 0
        }
        () => (result as i32) < 0,
    };
    if is_at_errors() && has_failed() {
        stop(format_args!("after {name}, which has failed"));
    }
    result
}
