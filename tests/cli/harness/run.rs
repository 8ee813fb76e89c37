//! Runs a command in a process group of its own, which does not outlive the test.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::TempDir;

/// Only a hang takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(120);

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(10));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, condition), "waited in vain until {what}");
}

pub struct Running {
    child: Child,
    script: String,
    /// Output goes to files: a pipe would stay open in a process that is left behind.
    output: TempDir,
}

pub struct Ran {
    script: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub(super) fn start(mut command: Command, script: &str) -> Running {
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        // MPICH's launcher passes on the end of its input, and dies of SIGPIPE if the ranks have ended first.
        let input = if script.contains("mpirun.mpich") { Stdio::piped() } else { Stdio::null() };
        command.stdin(input).stdout(file("out")).stderr(file("err")).process_group(0);
        Running { child: command.spawn().unwrap(), script: script.into(), output }
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap()).into()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits for the output to hold the line `pid=NUMBER`.
    pub fn announced(&self) -> Pid {
        self.wait_for("\n");
        Pid::from_raw(number(&self.read("out"), "pid").unwrap() as i32).unwrap()
    }

    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("`{}` prints {text:?}", self.script), || {
            self.read("out").contains(text)
        });
    }

    pub fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.pid(), signal);
    }

    /// It is not reaped, so the group's id stays ours.
    fn status(&self) -> Option<ExitStatus> {
        use std::os::unix::process::ExitStatusExt;

        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let ended = waitid(WaitId::Pid(self.pid()), options).unwrap()?;
        let raw = ended.terminating_signal().or(ended.exit_status().map(|code| code << 8));
        raw.map(ExitStatus::from_raw)
    }

    pub fn finish(self) -> Ran {
        holds_within(PATIENCE, || self.status().is_some());
        let (script, stdout, stderr) = (self.script.clone(), self.read("out"), self.read("err"));
        let status = self.status().unwrap_or_else(|| panic!("`{script}` hangs\n{stdout}{stderr}"));
        Ran { script, status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Asked first, since a launcher's ranks are in groups that only it knows.
        self.signal_group(Signal::TERM);
        holds_within(Duration::from_secs(5), || self.status().is_some());
        self.signal_group(Signal::KILL);
        let _ = self.child.wait();
    }
}

fn number(output: &str, name: &str) -> Option<u64> {
    output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

impl Ran {
    /// The value in the output's line `name=NUMBER`.
    #[track_caller]
    pub fn number(&self, name: &str) -> u64 {
        number(&self.stdout, name).unwrap_or_else(|| panic!("no {name} in {self}"))
    }

    /// Checks the exit code, and that standard error holds each of the texts.
    #[track_caller]
    pub fn says(&self, code: i32, texts: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{self}");
        texts.iter().for_each(|text| assert!(self.stderr.contains(text), "no {text:?} in {self}"));
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}`: {}\n{}{}", self.script, self.status, self.stdout, self.stderr)
    }
}
