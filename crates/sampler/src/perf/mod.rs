//! Samples by perf events, which copy a thread's registers and stack without stopping it.
//!
//! A thread hands its events down to the threads and processes that it starts. The kernel allows
//! that only for events that are tied to a CPU, so there is one of each for every CPU.

mod counter;
mod plan;
mod record;
mod ring;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use hetscope_trace::definition::TrackId;
use rustc_hash::FxHashMap;

use self::counter::{Counter, THIS_THREAD};
use self::plan::Plan;
pub use self::plan::probe;
use self::record::{Record, Stamp};
use self::ring::Ring;
use crate::collector::{Collector, Snapshot};
use crate::{Request, SampleError, Scope, procfs, steady_ns};

/// Records about mappings may be among those lost. They are made up for at most this often.
const LOOK_UP_PAUSE_NS: u64 = 1_000_000_000;
/// A loss of fewer records, in percent of the samples, changes no result.
const SLIGHT_LOSS_PERCENT: u64 = 1;

/// Nobody misses the samples of less CPU time.
const SLIGHT_NS: u64 = 250_000_000;

pub struct Perf {
    plan: Plan,
    rings: Vec<Ring>,
    counters: Vec<Counter>,
    news: News,
    /// From the kernel's steady clock to ours.
    offset_ns: i64,
    counts_events: bool,
}

/// What the records have told, besides what the collector knows.
#[derive(Default)]
struct News {
    /// By a counter's id.
    tracks: FxHashMap<u64, TrackId>,
    /// The threads whose counters hold their own counts alone, since they have started no other.
    /// Each has its counters' tracks and indices.
    childless: FxHashMap<u32, Vec<(TrackId, usize)>>,
    samples: u64,
    sampled_ns: u64,
    lost: u64,
    next_look_up: u64,
    was_throttled: bool,
}

impl Perf {
    pub fn new(request: &Request, scope: Scope, out: &mut Collector) -> Result<Perf, SampleError> {
        let has_kernel = probe()?.has_kernel;
        let (rings, size) = plan::rings(request, scope)?;
        Ok(Perf {
            plan: Plan::new(request, has_kernel, size, out),
            rings,
            counters: Vec::new(),
            news: News::default(),
            offset_ns: procfs::time_offset_ns(),
            counts_events: !request.events.is_empty(),
        })
    }

    pub fn has_kernel(&self) -> bool {
        self.plan.has_kernel
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().map(|ring| ring.owner.0.as_fd()).collect()
    }

    pub fn follow_children(&mut self) -> Result<(), SampleError> {
        self.open_on(THIS_THREAD).map_err(SampleError::of_event)
    }

    /// Opens all counters or none. Those of this thread wait for an `exec`.
    fn open_on(&mut self, tid: u32) -> io::Result<()> {
        let mut opened = Vec::new();
        for (ring, &(track, mut attr)) in
            self.rings.iter().flat_map(|ring| self.plan.sampled.iter().map(move |it| (ring, it)))
        {
            attr.set_enable_on_exec((tid == THIS_THREAD).into());
            let counter = Counter::open(attr, tid, Some(ring.cpu))?;
            self.news.tracks.insert(counter.write_to(&ring.owner)?, track);
            opened.push((track, counter));
        }
        for (track, counter) in opened {
            if tid != THIS_THREAD {
                counter.enable()?;
                self.news.childless.entry(tid).or_default().push((track, self.counters.len()));
            }
            self.counters.push(counter);
        }
        Ok(())
    }

    pub fn attach(&mut self, pid: u32, collector: &mut Collector) -> Result<(), SampleError> {
        /// For a process that starts threads faster than they are found.
        const MAX_ROUNDS: usize = 8;

        for _ in 0..MAX_ROUNDS {
            // A thread in the list that has inherited its counters is known after the draining.
            let mut threads = procfs::threads(pid);
            self.drain(collector);
            threads.retain(|&tid| !collector.has_thread(tid));
            for &tid in &threads {
                match self.open_on(tid) {
                    Err(cause) if cause.raw_os_error() != Some(libc::ESRCH) => {
                        return Err(SampleError::of_process(pid, cause));
                    }
                    _ => collector.meet(pid, tid, steady_ns()),
                }
            }
            if threads.is_empty() {
                break;
            }
        }
        collector.look_up(pid);
        Ok(())
    }

    /// Takes the records up to now from all rings, in the order of their times. A thread maps code
    /// before it runs it, so the news of a mapping is never later than a sample that needs it.
    pub fn drain(&mut self, collector: &mut Collector) {
        let now = steady_ns().wrapping_add_signed(-self.offset_ns);
        let mut due: BinaryHeap<_> =
            (0..self.rings.len()).map(|index| Reverse((0, index))).collect();
        let lost = self.news.lost;
        collector.begin_round();
        while let Some(Reverse((_, index))) = due.pop() {
            let until = due.peek().map_or(now, |&Reverse((time, _))| time);
            let ring = &mut self.rings[index];
            let cpu = ring.cpu;
            while let Some(bytes) = ring.first() {
                let size = bytes.len();
                match record::parse(bytes) {
                    Some((stamp, _)) if stamp.time > until => {
                        due.extend((stamp.time <= now).then_some(Reverse((stamp.time, index))));
                        break;
                    }
                    Some((stamp, record)) => {
                        let time = stamp.time.wrapping_add_signed(self.offset_ns);
                        self.news.take(Stamp { time, ..stamp }, record, cpu, &self.plan, collector);
                    }
                    None => self.news.lost += 1,
                }
                ring.release(size);
            }
        }
        if self.news.lost > lost && now > self.news.next_look_up {
            self.news.next_look_up = now + LOOK_UP_PAUSE_NS;
            collector.look_up_all();
        }
    }

    pub fn finish(mut self, collector: &mut Collector) {
        self.drain(collector);
        for (&tid, counters) in self.news.childless.iter().filter(|_| self.counts_events) {
            for &(track, index) in counters {
                if let Ok([count, running_ns]) = self.counters[index].totals() {
                    collector.count(tid, track, count, running_ns);
                }
            }
        }
        let News { samples, sampled_ns, lost, was_throttled, .. } = self.news;
        if lost * 100 > samples.max(1000) * SLIGHT_LOSS_PERCENT {
            collector.notice(format!(
                "{lost} of {} CPU samples came faster than they were read, and are lost; record \
                 with a lower --sample, or a higher `ulimit -l`",
                samples + lost
            ));
        } else if procfs::children_user_ns() > SLIGHT_NS.max(2 * sampled_ns) {
            collector.notice(
                "most CPU time has no samples, as when threads or processes are shorter than the \
                 time between two; record with a higher --sample"
                    .into(),
            );
        }
        if was_throttled {
            collector.notice(
                "the kernel left out CPU samples to keep to kernel.perf_event_max_sample_rate; \
                 record with a lower --sample"
                    .into(),
            );
        }
    }
}

impl News {
    fn take(&mut self, stamp: Stamp, record: Record, cpu: usize, plan: &Plan, to: &mut Collector) {
        let (time, track) = (stamp.time, self.tracks.get(&stamp.counter).copied());
        match (record, track) {
            (Record::Sample(taken), Some(track)) => {
                self.samples += 1;
                self.sampled_ns += if track == plan.sampled[0].0 { taken.weight } else { 0 };
                // The kernel counts these itself, and what matters is who asked it to act.
                let is_in_kernel = taken.is_in_kernel
                    && (taken.registers.is_none() || !plan.kernels_own.contains(&track));
                to.sample(track, &Snapshot { time, is_in_kernel, ..taken });
            }
            (Record::Counted { tid, count, running_ns }, Some(track)) => {
                to.count(tid, track, count, running_ns);
            }
            (Record::Mapped { pid, mapped }, _) => to.mapped(pid, &mapped),
            (Record::Named { pid, tid, name, is_exec }, _) => {
                to.named(pid, tid, name, is_exec, time)
            }
            (Record::Forked { pid, tid, parent }, _) => {
                self.childless.remove(&parent.1);
                to.forked(pid, tid, parent, time);
            }
            (Record::Ended { tid }, _) => to.ended(tid, time),
            (Record::Switched { is_leaving }, _) => {
                let has_moved = to.has_moved_to(stamp.tid, cpu);
                for (track, count) in [(plan.switches, is_leaving), (plan.migrations, has_moved)] {
                    track.into_iter().for_each(|track| to.count(stamp.tid, track, count.into(), 0));
                }
            }
            (Record::Lost { records }, _) => self.lost = self.lost.saturating_add(records),
            // Other events are throttled for a moment while the kernel finds their periods.
            (Record::Throttled, Some(track)) => self.was_throttled |= track == plan.sampled[0].0,
            _ => {}
        }
    }
}
