//! Samples where perf events are forbidden: at each tick, it stops the threads that are running.

mod stop;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use hetscope_trace::definition::TrackId;
use rustix::time::{ClockId, clock_gettime};

use self::stop::{State, Stopping};
use crate::collector::{Collector, Snapshot};
use crate::{Event, procfs, steady_ns};

/// How often it looks for new threads and processes.
const SURVEY_PAUSE: Duration = Duration::from_millis(20);
/// Where there are many, it spends at most one part in so many on that.
const SURVEY_SHARE: u32 = 50;
/// A thread that is not on a CPU stops only when it gets one. It is looked at this often till then.
const STOP_POLL: Duration = Duration::from_micros(50);
const STACK_BYTES: usize = 256 << 10;

struct Thread {
    pid: u32,
    /// Its time on a CPU when it was last sampled.
    charged_ns: u64,
    is_due: bool,
}

pub struct Timer {
    period: Duration,
    next_tick: Instant,
    next_survey: Instant,
    track: TrackId,
    roots: Vec<u32>,
    executables: BTreeMap<u32, Vec<u8>>,
    threads: BTreeMap<u32, Thread>,
    /// The processes whose mappings have been read since the last survey.
    fresh: BTreeSet<u32>,
    /// The threads that wait for their turn to be stopped, the longest first.
    due: Vec<u32>,
    /// With the weights of their samples.
    stopping: Vec<(Stopping, u64)>,
    stack: Vec<u8>,
    was_refused: bool,
    has_sampled: bool,
}

pub fn is_allowed() -> bool {
    procfs::kernel_setting("yama/ptrace_scope").is_none_or(|scope| scope < 2)
}

/// Unlike the time that passes, it does not grow on a loaded machine.
fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn on_cpu_ns(pid: u32, tid: u32) -> Option<u64> {
    let times = procfs::thread_file(pid, tid, "schedstat").ok()?;
    str::from_utf8(&times).ok()?.split(' ').next()?.parse().ok()
}

fn is_running(pid: u32, tid: u32) -> bool {
    let line = procfs::thread_file(pid, tid, "stat").unwrap_or_default();
    line.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" R"))
}

impl Timer {
    pub fn new(rate_hz: u32, collector: &mut Collector) -> Timer {
        Timer {
            period: Duration::from_secs(1) / rate_hz,
            next_tick: Instant::now(),
            next_survey: Instant::now(),
            track: collector.add_track(Event::CLOCK),
            roots: Vec::new(),
            executables: BTreeMap::new(),
            threads: BTreeMap::new(),
            fresh: BTreeSet::new(),
            due: Vec::new(),
            stopping: Vec::new(),
            stack: vec![0; STACK_BYTES],
            was_refused: false,
            has_sampled: false,
        }
    }

    pub fn follow(&mut self, pid: u32) {
        self.roots.push(pid);
    }

    pub fn pause(&self) -> Duration {
        match self.stopping.is_empty() {
            true => self.next_tick.saturating_duration_since(Instant::now()),
            false => STOP_POLL,
        }
    }

    pub fn tick(&mut self, collector: &mut Collector) {
        let now = Instant::now();
        collector.begin_round();
        if now >= self.next_tick {
            self.next_tick = (self.next_tick + self.period).max(now + self.period / 2);
            if now >= self.next_survey {
                let before = own_cpu_time();
                self.survey(collector);
                self.fresh.clear();
                self.next_survey = now + SURVEY_PAUSE.max(SURVEY_SHARE * (own_cpu_time() - before));
            }
            for (&tid, thread) in &mut self.threads {
                self.due.extend((!std::mem::replace(&mut thread.is_due, true)).then_some(tid));
            }
        }
        self.stopping.retain(|(thread, weight)| match thread.state() {
            State::Stopped(stopped) => {
                let (Stopping { pid, tid }, time) = (*thread, steady_ns());
                let Some((registers, stack)) = stopped.copy(&mut self.stack) else { return true };
                drop(stopped);
                // Nothing tells of a library that is loaded, perhaps in the place of another.
                if self.fresh.insert(pid) || !collector.is_mapped(pid, registers.program_counter())
                {
                    collector.look_up(pid);
                }
                let (registers, weight, is_in_kernel) = (Some(registers), *weight, false);
                let taken =
                    Snapshot { pid, tid, time, weight, is_in_kernel, registers, stack, chain: &[] };
                collector.sample(self.track, &taken);
                self.has_sampled = true;
                thread.is_held()
            }
            state => matches!(state, State::Running),
        });
        self.stop_due(collector);
    }

    /// Finds the followed processes' threads and descendants, and what they run.
    fn survey(&mut self, collector: &mut Collector) {
        let (mut left, time) = (self.roots.clone(), steady_ns());
        let (mut executables, mut threads) = (BTreeMap::new(), BTreeMap::new());
        // An orphan is no longer among anyone's children.
        left.extend(self.executables.keys());
        while let Some(pid) = left.pop() {
            let (tids, executable) = (procfs::threads(pid), procfs::executable(pid));
            if tids.is_empty() || executables.contains_key(&pid) {
                continue;
            }
            let before = self.executables.get(&pid);
            if before != Some(&executable) && !executable.is_empty() {
                collector.named(pid, pid, &procfs::thread_name(pid, pid), true, time);
                collector.look_up(pid);
            }
            for tid in tids {
                left.extend(procfs::children(pid, tid));
                let new =
                    || Thread { pid, charged_ns: on_cpu_ns(pid, tid).unwrap_or(0), is_due: false };
                threads.insert(tid, self.threads.remove(&tid).unwrap_or_else(new));
                collector.named(pid, tid, &procfs::thread_name(pid, tid), false, time);
            }
            executables.insert(pid, executable);
        }
        self.threads.keys().for_each(|&tid| collector.ended(tid, time));
        self.roots.retain(|pid| executables.contains_key(pid));
        (self.executables, self.threads) = (executables, threads);
    }

    /// A process's threads take turns. An `exec` waits until we have reaped those that we trace, and
    /// asking another to stop waits for the `exec`, so doing both at once could last for ever.
    fn stop_due(&mut self, collector: &mut Collector) {
        let mut due = std::mem::take(&mut self.due);
        due.retain(|&tid| {
            let Some(thread) = self.threads.get_mut(&tid) else { return false };
            thread.is_due = self.stopping.iter().any(|(other, _)| other.pid == thread.pid);
            let must_wait = thread.is_due;
            if !must_wait {
                self.stop_if_running(tid, collector);
            }
            must_wait
        });
        self.due = due;
    }

    fn stop_if_running(&mut self, tid: u32, collector: &mut Collector) {
        let Some(&mut Thread { pid, ref mut charged_ns, .. }) = self.threads.get_mut(&tid) else {
            return;
        };
        if !collector.is_wanted(pid) || !is_running(pid, tid) {
            return;
        }
        let usual = *charged_ns + self.period.as_nanos() as u64;
        let spent = on_cpu_ns(pid, tid).filter(|&ns| ns > 0).unwrap_or(usual);
        if spent <= *charged_ns {
            return;
        }
        match Stopping::ask(pid, tid) {
            Ok(thread) => {
                self.stopping.push((thread, spent - std::mem::replace(charged_ns, spent)))
            }
            // A thread that is just ending is refused too.
            Err(cause) if cause.raw_os_error() == Some(libc::EPERM) && is_running(pid, tid) => {
                if !self.has_sampled && !std::mem::replace(&mut self.was_refused, true) {
                    collector.notice(
                        "the timer takes no CPU samples of a program that is being debugged or \
                         forbids it; `sudo sysctl kernel.yama.ptrace_scope=0` may allow it"
                            .into(),
                    );
                }
            }
            Err(_) => {}
        }
    }

    /// Lets go of the threads that have been asked to stop. The kernel does so for any that are
    /// slower, when this thread ends.
    pub fn finish(mut self) {
        let deadline = Instant::now() + SURVEY_PAUSE;
        while !self.stopping.is_empty() && Instant::now() < deadline {
            self.stopping.retain(|(thread, _)| thread.is_held());
            std::thread::sleep(STOP_POLL);
        }
    }
}
