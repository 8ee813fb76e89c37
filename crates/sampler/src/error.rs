//! Why something cannot be sampled.

use std::{fmt, io};

use crate::procfs;

#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    Paranoid { level: i32 },
    Forbidden,
    Unsupported(io::Error),
    NoRoom,
    NoDescriptors,
    NoProcess { pid: u32 },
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

    pub fn cause(&self) -> String {
        match self {
            SampleError::Paranoid { level } => {
                format!("kernel.perf_event_paranoid is {level}, which forbids perf events")
            }
            SampleError::Forbidden => "a container or a security policy forbids perf events".into(),
            SampleError::Unsupported(cause) => format!("the kernel refuses perf events ({cause})"),
            SampleError::NoRoom => "no more memory may be locked for perf events".into(),
            SampleError::NoDescriptors => "the descriptors for perf events have run out".into(),
            SampleError::NoProcess { pid } => format!("there is no process {pid}"),
            SampleError::NotYours { pid } => {
                format!("process {pid} is another user's or forbids debuggers, which takes root")
            }
        }
    }

    /// A command that lifts the obstacle.
    pub fn remedy(&self) -> Option<&'static str> {
        match self {
            SampleError::Paranoid { .. } => Some("sudo sysctl kernel.perf_event_paranoid=2"),
            SampleError::Forbidden => Some("docker run --cap-add PERFMON"),
            SampleError::NoRoom => Some("sudo sysctl kernel.perf_event_mlock_kb=8192"),
            SampleError::NoDescriptors => Some("sudo prlimit --pid $$ --nofile=1048576"),
            _ => None,
        }
    }
}

impl fmt::Display for SampleError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.cause())?;
        self.remedy().map_or(Ok(()), |command| write!(out, "; `{command}` lifts that"))
    }
}
