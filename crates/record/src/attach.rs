//! Samples a process that is running already. The agent cannot enter it, so no calls are traced.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hetscope_sampler::{SampleError, Sampler, Scope};
use hetscope_symbols::Symbolizer;
use hetscope_trace::manifest::Finish;

use crate::folder::Folder;
use crate::keeper::Keeper;
use crate::launch::{self, Signals};
use crate::monitor::Monitor;
use crate::{Options, RecordError, Recording, Warn};

const POLL: Duration = Duration::from_millis(20);

/// A thread that has ended has no program, even before it is reaped.
fn is_alive(pid: u32) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.any(|thread| match fs::read_link(thread.path().join("exe")) {
        Err(cause) => cause.kind() == std::io::ErrorKind::PermissionDenied,
        Ok(_) => true,
    })
}

/// `top -H` and reports show threads' ids, which stand for their processes.
fn process_of(id: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|it| it.strip_prefix("Tgid:\t")?.parse().ok())
}

/// Measures until the process ends, `duration` is over or a signal says to stop. Call it before
/// starting any thread.
pub fn attach(
    options: &Options,
    pid: u32,
    duration: Option<Duration>,
    on_start: impl FnOnce(),
    warn: Warn,
) -> Result<Recording, RecordError> {
    let signals = Signals::take_over();
    let pid = process_of(pid).unwrap_or(pid);
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|_| is_alive(pid));
    let words = words.ok_or(SampleError::NoProcess { pid })?;
    let words = words.strip_suffix(b"\0").unwrap_or(&words).split(|&byte| byte == 0);
    let command: Vec<_> = words.map(|word| OsStr::from_bytes(word).into()).collect();
    let sampler = options.measures.sampling.as_ref().map(|request| {
        let mut sampler = Sampler::new(request, Scope::Host)?;
        sampler.attach(pid).map(|()| sampler)
    });
    let sampler = sampler.transpose()?.map(Ok);

    let folder = Folder::claim(options, &command, None, &crate::manifest(&command, &[]))?;
    let files = Keeper::new(folder.absolute()).own_files();
    let monitor = Monitor::new(sampler, options.measures.power.as_deref(), &files, warn);
    on_start();
    let started = Instant::now();
    let is_over = || duration.is_some_and(|duration| started.elapsed() >= duration);
    let ((), samples) =
        monitor.during(|| while is_alive(pid) && !is_over() && !signals.ask_to_stop(POLL) {});
    launch::allow_interrupt();
    samples.name(&mut Symbolizer::default());
    let is_complete = folder.leave(Finish::default(), false, warn, |_| {});
    Ok(Recording {
        folder: folder.path().into(),
        status: ExitStatus::default(),
        is_complete,
        unsaid: Vec::new(),
    })
}
