//! Why something cannot be sampled.

use std::io;

use crate::procfs;

const ALLOW: &str = "`sudo sysctl kernel.perf_event_paranoid=2` allows them";

#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    #[error("kernel.perf_event_paranoid is {level}, which forbids perf events; {ALLOW}")]
    Paranoid { level: i32 },
    #[error(
        "a container or a security policy forbids perf events; `docker run --cap-add PERFMON` \
         allows them"
    )]
    Forbidden,
    #[error("this kernel has no perf events that can copy a stack ({0})")]
    Unsupported(io::Error),
    #[error(
        "no more memory may be locked for perf events; `sudo sysctl \
         kernel.perf_event_mlock_kb=8192` or a higher `ulimit -l` allows more"
    )]
    NoRoom,
    #[error("each thread needs a descriptor for each CPU, and none is left; raise `ulimit -Hn`")]
    NoDescriptors,
    #[error("there is no process {pid}")]
    NoProcess { pid: u32 },
    #[error("process {pid} is another user's, or forbids debuggers; try it with sudo")]
    NotYours { pid: u32 },
}

impl SampleError {
    pub(crate) fn of_event(cause: io::Error) -> SampleError {
        match (cause.raw_os_error(), procfs::kernel_setting("perf_event_paranoid")) {
            (Some(libc::EACCES), Some(level @ 3..)) => SampleError::Paranoid { level },
            (Some(libc::EACCES | libc::EPERM), _) => SampleError::Forbidden,
            (Some(libc::EMFILE | libc::ENFILE), _) => SampleError::NoDescriptors,
            _ => SampleError::Unsupported(cause),
        }
    }

    pub(crate) fn of_process(pid: u32, cause: io::Error) -> SampleError {
        match cause.raw_os_error() {
            Some(libc::ENOENT | libc::ESRCH) => SampleError::NoProcess { pid },
            Some(libc::EACCES | libc::EPERM) => SampleError::NotYours { pid },
            _ => SampleError::of_event(cause),
        }
    }
}
