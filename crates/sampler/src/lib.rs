//! Samples the stacks of running threads from outside.
//!
//! A source, [`perf`] or [`timer`], says what threads do and copies their registers and stacks. The
//! [`collector`] unwinds each copy at once and keeps only a stack's number, so traces stay small.

mod arch;
mod collector;
mod error;
mod event;
mod images;
mod perf;
mod procfs;
pub mod recorded;
mod space;
mod timer;
mod unwind;

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use hetscope_trace::definition::{Definition, Sampling, TrackId};
use hetscope_trace::event::Point;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::time::{ClockId, clock_gettime};

use crate::collector::Collector;
pub use crate::error::SampleError;
pub use crate::event::Event;
use crate::perf::Perf;
use crate::timer::Timer;

/// It shares no factor with the rates of timers, so samples do not fall in step with them.
pub const DEFAULT_RATE_HZ: u32 = 99;
pub const MAX_RATE_HZ: u32 = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub rate_hz: u32,
    /// Whether threads may be stopped by a timer where perf events are forbidden.
    pub allows_timer: bool,
    pub events: Vec<Event>,
}

/// How much of the machine a sampler may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Host,
    /// Each of the host's ranks has its own sampler.
    Rank,
}

/// What a sampler has found since it was last asked.
#[derive(Default)]
pub struct Batch {
    pub definitions: Vec<Definition<'static>>,
    /// In the order of their times, which are those of [`steady_ns`].
    pub samples: Vec<(TrackId, u64, Point)>,
    /// Sentences for the user about what is missing.
    pub notices: Vec<String>,
}

enum Source {
    Perf(Perf),
    Timer(Timer),
}

pub struct Sampler {
    source: Source,
    collector: Collector,
}

/// The clock of all samples. NTP does not slew it.
pub fn steady_ns() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Sampler {
    /// It samples nothing until it is told what to follow.
    pub fn new(request: &Request, scope: Scope) -> Result<Sampler, SampleError> {
        let mut collector = Collector::default();
        let (source, has_kernel) = match Perf::new(request, scope, &mut collector) {
            Ok(perf) => {
                let has_kernel = perf.has_kernel();
                (Source::Perf(perf), has_kernel)
            }
            Err(error) if request.allows_timer => {
                let also = if request.events.is_empty() { "" } else { ", and counts no events" };
                collector.notice(format!(
                    "a timer takes the CPU samples, which may interrupt system calls{also}, since \
                     {error}"
                ));
                (Source::Timer(Timer::new(request.rate_hz, &mut collector)), true)
            }
            Err(error) => return Err(error),
        };
        let (rate_hz, is_by_timer) = (request.rate_hz, matches!(source, Source::Timer(_)));
        let sampling = Sampling { rate_hz, is_by_timer, has_kernel };
        collector.batch.definitions.push(Definition::Sampling(sampling));
        Ok(Sampler { source, collector })
    }

    /// Follows the programs that this thread starts from now on, from their first instruction, and
    /// all that they start.
    pub fn follow_children(&mut self) -> Result<(), SampleError> {
        match &mut self.source {
            Source::Perf(perf) => perf.follow_children(),
            Source::Timer(timer) => {
                timer.follow(std::process::id());
                Ok(())
            }
        }
    }

    /// Whether a process is followed, as far as the last [`Sampler::collect`] could tell.
    pub fn follows(&self, pid: u32) -> bool {
        self.collector.has_process(pid)
    }

    /// Follows a running process, and all that it has started or will start.
    pub fn attach(&mut self, pid: u32) -> Result<(), SampleError> {
        procfs::maps(pid).map_err(|cause| SampleError::of_process(pid, cause))?;
        match &mut self.source {
            Source::Perf(perf) => perf.attach(pid, &mut self.collector)?,
            Source::Timer(timer) => timer.follow(pid),
        }
        for child in procfs::threads(pid).into_iter().flat_map(|tid| procfs::children(pid, tid)) {
            if !self.follows(child) && child != std::process::id() {
                // It may have ended, or belong to another user.
                let _ = self.attach(child);
            }
        }
        Ok(())
    }

    /// Sleeps until there is work for [`Sampler::collect`], or `wake` can be read.
    pub fn wait(&self, wake: BorrowedFd, at_most: Duration) {
        let (rings, pause) = match &self.source {
            Source::Perf(perf) => (perf.descriptors(), at_most),
            Source::Timer(timer) => (Vec::new(), timer.pause().min(at_most)),
        };
        let watched = rings.into_iter().chain([wake]);
        let mut watched: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let _ = rustix::event::poll(&mut watched, Timespec::try_from(pause).ok().as_ref());
    }

    /// Call it from one thread only, which is the one that may stop others.
    pub fn collect(&mut self) -> Batch {
        match &mut self.source {
            Source::Perf(perf) => perf.drain(&mut self.collector),
            Source::Timer(timer) => timer.tick(&mut self.collector),
        }
        std::mem::take(&mut self.collector.batch)
    }

    /// Stops sampling. `keep` gets the sampled files, which may be gone from their paths.
    pub fn finish(mut self, keep: impl FnMut(&Path, File)) -> Batch {
        match self.source {
            Source::Perf(perf) => perf.finish(&mut self.collector),
            Source::Timer(timer) => timer.finish(),
        }
        self.collector.finish(keep)
    }
}

/// What can be sampled on this machine.
pub struct Abilities {
    pub has_kernel: bool,
    pub has_hardware_events: bool,
}

impl Abilities {
    pub fn probe() -> Result<Abilities, SampleError> {
        perf::probe()
    }
}

/// Whether the timer can stand in for perf events, for programs that the sampler's process starts.
pub fn can_use_timer() -> bool {
    timer::is_allowed()
}
