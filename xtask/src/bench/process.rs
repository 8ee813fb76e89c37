//! Runs a command and measures it from outside.

use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};

pub struct Ran {
    pub stdout: String,
    pub wall_ns: f64,
    /// User and system time, with that of its children.
    pub cpu_ns: f64,
    pub peak_kib: f64,
}

/// The command must succeed.
pub fn run(command: &mut Command) -> anyhow::Result<Ran> {
    // Files, not pipes, so that nothing of ours runs beside the command.
    let [stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let (status, usage) = wait(child.id())?;
    let wall_ns = start.elapsed().as_nanos() as f64;

    let text = |mut file: std::fs::File| -> io::Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    ensure!(status.success(), "{command:?} failed: {status}\n{}", text(stderr)?);
    let ns = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    Ok(Ran {
        stdout: text(stdout)?,
        wall_ns,
        cpu_ns: ns(usage.ru_utime) + ns(usage.ru_stime),
        peak_kib: usage.ru_maxrss as f64,
    })
}

/// `Child::wait` does not tell what the child used.
fn wait(pid: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the kernel writes only to the two results.
    unsafe {
        let mut usage = std::mem::zeroed();
        match libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok((ExitStatus::from_raw(status), usage)),
        }
    }
}

impl Ran {
    /// The number that it printed after `label`.
    pub fn figure(&self, label: &str) -> anyhow::Result<f64> {
        let word =
            self.stdout.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
        word.and_then(|word| word.parse().ok())
            .with_context(|| format!("no number follows `{label}` in:\n{}", self.stdout))
    }
}

/// The least of a figure over several runs: noise only ever adds to it.
pub fn best<'a>(
    runs: impl IntoIterator<Item = &'a Ran>,
    figure: impl Fn(&Ran) -> anyhow::Result<f64>,
) -> anyhow::Result<f64> {
    let figures = runs.into_iter().map(figure).collect::<anyhow::Result<Vec<_>>>()?;
    figures.into_iter().reduce(f64::min).context("it was never run")
}
