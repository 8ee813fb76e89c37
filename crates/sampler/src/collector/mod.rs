//! Keeps track of threads and their processes' code, and turns their snapshots into samples.

mod stacks;

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;

use hetscope_trace::definition::{
    Count, Definition, Sampled, SampledId, Track, TrackId, TrackKind,
};
use hetscope_trace::event::Point;
use hetscope_trace::runtime::is_launcher;
use rustc_hash::FxHashMap;

use self::stacks::Stacks;
use crate::arch::Registers;
use crate::images::without_deleted;
use crate::recorded::Finder;
use crate::space::{Mapped, Space};
use crate::{Batch, procfs};

/// A thread's counts follow the news of its end.
const AFTERLIFE_NS: u64 = 1_000_000_000;
/// That of [`crate::Event::CLOCK`].
pub const CLOCK_TRACK: TrackId = TrackId(1);

/// A thread at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Snapshot<'a> {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub weight: u64,
    pub is_in_kernel: bool,
    /// Those of its own code.
    pub registers: Option<Registers>,
    pub stack: &'a [u8],
    /// Its stack's addresses, innermost first, for where there are no registers.
    pub chain: &'a [u64],
}

#[derive(Clone, Default)]
struct Process {
    /// Empty from an `exec` until the program is mapped.
    executable: Vec<u8>,
    space: Space,
    threads: usize,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The weights of its samples.
    sampled: u64,
    /// Those of the programs that it ran before, which stand for their parts of its count.
    earlier: u64,
    /// The kernel's count, and for how long a counter was at work on it.
    counted: Option<(u64, u64)>,
}

#[derive(Default)]
struct Thread {
    pid: u32,
    name: Vec<u8>,
    /// Threads get one only when there is something to say of them.
    id: Option<SampledId>,
    is_defined: bool,
    /// The last that is known of it.
    time: u64,
    has_ended: bool,
    last_cpu: Option<usize>,
    tallies: FxHashMap<TrackId, Tally>,
}

#[derive(Default)]
pub struct Collector {
    pub batch: Batch,
    processes: FxHashMap<u32, Process>,
    threads: FxHashMap<u32, Thread>,
    /// With the times of their ends.
    ended: VecDeque<(u64, u32)>,
    stacks: Stacks,
    tracks: u32,
    numbered_threads: u32,
    /// Whether its processes are another time's, so that `/proc` knows nothing of them.
    is_recorded: bool,
}

impl Collector {
    pub fn of_recording(finder: Finder) -> Collector {
        let mut collector = Collector { is_recorded: true, ..Collector::default() };
        collector.stacks.images.finder = Some(finder);
        collector
    }

    pub fn notice(&mut self, text: String) {
        self.batch.notices.push(text);
    }

    /// Call it before each batch of samples.
    pub fn begin_round(&mut self) {
        self.stacks.images.begin_round();
    }

    pub fn add_track(&mut self, event: impl ToString) -> TrackId {
        self.tracks += 1;
        let (id, name) = (TrackId(self.tracks), event.to_string().into_bytes().into());
        self.batch.definitions.push(Definition::Track(Track {
            id,
            kind: TrackKind::Samples,
            name,
        }));
        id
    }

    pub fn has_process(&self, pid: u32) -> bool {
        self.processes.contains_key(&pid)
    }

    pub fn has_thread(&self, tid: u32) -> bool {
        self.threads.get(&tid).is_some_and(|thread| !thread.has_ended)
    }

    /// Launchers are no part of a job.
    pub fn is_wanted(&self, pid: u32) -> bool {
        self.is_recorded
            || pid != std::process::id()
                && !self.processes.get(&pid).is_some_and(|it| is_launcher(&it.executable))
    }

    /// Learns from `/proc` what a process runs, where the kernel's reports are missing.
    pub fn look_up(&mut self, pid: u32) {
        let maps = procfs::maps(pid).unwrap_or_default();
        let process = self.processes.entry(pid).or_default();
        if !maps.is_empty() {
            process.executable = without_deleted(&procfs::executable(pid)).into();
            procfs::code(&maps).for_each(|mapped| self.mapped(pid, &mapped));
        }
    }

    pub fn look_up_all(&mut self) {
        Vec::from_iter(self.processes.keys().copied())
            .into_iter()
            .for_each(|pid| self.look_up(pid));
    }

    pub fn is_mapped(&self, pid: u32, address: u64) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.space.find(address).is_some())
    }

    pub fn mapped(&mut self, pid: u32, mapped: &Mapped) {
        let process = self.processes.entry(pid).or_default();
        let image = self.stacks.images.of_mapping(mapped);
        if process.executable.is_empty() {
            process.executable = without_deleted(mapped.path).into();
            if !self.is_recorded {
                self.stacks.images.hold(image, pid);
            }
        }
        process.space.map(mapped, image);
    }

    /// Makes sure that a thread is known.
    pub fn meet(&mut self, pid: u32, tid: u32, time: u64) {
        if self.threads.get(&tid).is_none_or(|thread| thread.pid != pid) {
            if self.is_recorded {
                return self.add_thread(
                    pid,
                    tid,
                    if pid == 0 { b"idle".into() } else { Vec::new() },
                    time,
                );
            }
            if !self.has_process(pid) {
                self.look_up(pid);
            }
            self.add_thread(pid, tid, procfs::thread_name(pid, tid), time);
        }
    }

    fn add_thread(&mut self, pid: u32, tid: u32, name: Vec<u8>, time: u64) {
        self.processes.entry(pid).or_default().threads += 1;
        self.retire(tid);
        self.threads.insert(tid, Thread { pid, name, time, ..Thread::default() });
    }

    /// `parent` is a process and its thread.
    pub fn forked(&mut self, pid: u32, tid: u32, parent: (u32, u32), time: u64) {
        self.retire(tid);
        if pid != parent.0 {
            let copy = self.processes.get(&parent.0).cloned().unwrap_or_default();
            self.processes.insert(pid, Process { threads: 0, ..copy });
        }
        let name = self.threads.get(&parent.1).map(|thread| thread.name.clone());
        self.add_thread(pid, tid, name.unwrap_or_default(), time);
    }

    pub fn named(&mut self, pid: u32, tid: u32, name: &[u8], is_exec: bool, time: u64) {
        if is_exec {
            let process = self.processes.entry(pid).or_default();
            *process = Process { threads: process.threads, ..Process::default() };
        }
        self.meet(pid, tid, time);
        if let Some(thread) = self.threads.get_mut(&tid).filter(|it| is_exec || it.name != name) {
            // The thread that calls `exec` takes the id of the first one, which has just ended.
            (thread.name, thread.is_defined, thread.has_ended) = (name.into(), false, false);
            // Its samples so far stay those of the program that it was.
            if is_exec && thread.id.take().is_some() {
                for tally in thread.tallies.values_mut() {
                    tally.earlier += std::mem::take(&mut tally.sampled);
                }
            }
        }
    }

    pub fn ended(&mut self, tid: u32, time: u64) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.has_ended = true;
            self.ended.push_back((time, tid));
        }
        while let Some((_, tid)) = self.ended.pop_front_if(|(end, _)| *end + AFTERLIFE_NS < time) {
            if !self.has_thread(tid) {
                self.retire(tid);
            }
        }
    }

    pub fn sample(&mut self, track: TrackId, taken: &Snapshot) {
        let &Snapshot { pid, tid, time, weight, .. } = taken;
        self.meet(pid, tid, time);
        let (Some(id), Some(thread), Some(process)) =
            (self.define(tid, time), self.threads.get_mut(&tid), self.processes.get_mut(&pid))
        else {
            return;
        };
        thread.tallies.entry(track).or_default().sampled += weight;
        // No process has the id 0, so no other's memory is read.
        let taken = &Snapshot { pid: if self.is_recorded { 0 } else { pid }, ..*taken };
        let stack = self.stacks.number(taken, &mut process.space, &mut self.batch.definitions);
        self.batch.samples.push((track, time, Point::Sample { thread: id, stack, weight }));
    }

    /// Adds to a thread's exact count, which a counter made in `running_ns` of the thread's time.
    pub fn count(&mut self, tid: u32, track: TrackId, count: u64, running_ns: u64) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            let sums = thread.tallies.entry(track).or_default().counted.get_or_insert_default();
            *sums = (sums.0.saturating_add(count), sums.1.saturating_add(running_ns));
        }
    }

    /// Notes where a thread runs, and returns whether it has moved.
    pub fn has_moved_to(&mut self, tid: u32, cpu: usize) -> bool {
        let last = self.threads.get_mut(&tid).and_then(|thread| thread.last_cpu.replace(cpu));
        last.is_some_and(|last| last != cpu)
    }

    /// A wanted thread's id.
    fn define(&mut self, tid: u32, time: u64) -> Option<SampledId> {
        self.is_wanted(self.threads.get(&tid)?.pid).then_some(())?;
        let thread = self.threads.get_mut(&tid)?;
        let executable = &self.processes.get(&thread.pid)?.executable;
        // The kernel's own threads have no program.
        let executable =
            if self.is_recorded && executable.is_empty() { &thread.name } else { executable };
        // Within an `exec`, only its new name tells what it is.
        if executable.is_empty() && !self.is_recorded && is_launcher(&thread.name) {
            return None;
        }
        let id = *thread.id.get_or_insert_with(|| {
            self.numbered_threads += 1;
            SampledId(self.numbered_threads)
        });
        thread.time = thread.time.max(time);
        if !thread.is_defined {
            thread.is_defined = !executable.is_empty() || self.is_recorded;
            let (pid, alive) = (thread.pid, thread.time);
            let (executable, name) = (executable.clone().into(), thread.name.clone().into());
            let sampled = Sampled { id, pid, tid, alive, executable, name };
            self.batch.definitions.push(Definition::Sampled(sampled));
        }
        Some(id)
    }

    /// Forgets a thread, and states its counts.
    fn retire(&mut self, tid: u32) {
        let is_known = self.threads.get(&tid).is_some_and(|thread| !thread.tallies.is_empty());
        let id = is_known.then(|| self.define(tid, 0)).flatten();
        let Some(thread) = self.threads.remove(&tid) else { return };
        let on_cpu_ns = thread.tallies.get(&CLOCK_TRACK).and_then(|clock| clock.counted);
        for (&track, tally) in &thread.tallies {
            // A reader can thus tell a thread's time without its samples.
            let sampled = (track == CLOCK_TRACK).then_some((tally.sampled, 0));
            if let Some((thread, (count, running_ns))) = id.zip(tally.counted.or(sampled)) {
                let counted = scaled(count, running_ns, on_cpu_ns.map_or(0, |(_, ns)| ns));
                let counted = counted.saturating_sub(tally.earlier);
                let count = Count { thread, track, counted, sampled: tally.sampled };
                self.batch.definitions.push(Definition::Count(count));
            }
        }
        if let Some(process) = self.processes.get_mut(&thread.pid) {
            process.threads = process.threads.saturating_sub(1);
            if process.threads == 0 {
                self.processes.remove(&thread.pid);
            }
        }
    }

    pub fn finish(mut self, keep: impl FnMut(&Path, File)) -> Batch {
        Vec::from_iter(self.threads.keys().copied()).into_iter().for_each(|tid| self.retire(tid));
        if self.stacks.is_full() {
            self.notice(
                "the run has millions of different stacks, so its later CPU samples lack their \
                 innermost frames; a lower --sample finds fewer"
                    .into(),
            );
        }
        self.stacks.images.hand_over(keep);
        self.batch
    }
}

/// Events take turns where a processor has too few counters, and each then sees part of the time.
fn scaled(count: u64, running_ns: u64, on_cpu_ns: u64) -> u64 {
    match running_ns > 0 && running_ns < on_cpu_ns - on_cpu_ns / 100 {
        true => (count as f64 * on_cpu_ns as f64 / running_ns as f64) as u64,
        false => count,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Event;

    #[test]
    fn counts_of_events_that_took_turns_are_scaled_to_the_whole_time() {
        let mut collector = Collector::default();
        let [clock, cycles, faults] =
            [Event::CLOCK, Event::CYCLES, Event::SWITCHES].map(|it| collector.add_track(it));
        collector.forked(u32::MAX, u32::MAX, (0, 0), 0);
        for cpu_ns in [3000, 1000] {
            collector.count(u32::MAX, clock, cpu_ns, cpu_ns);
            collector.count(u32::MAX, cycles, cpu_ns, cpu_ns / 2);
            collector.count(u32::MAX, faults, 7, cpu_ns - 1);
        }
        let counts =
            collector.finish(|_, _| {}).definitions.into_iter().filter_map(|it| match it {
                Definition::Count(count) => Some((count.track, count.counted)),
                _ => None,
            });
        let expected = [(clock, 4000), (cycles, 8000), (faults, 14)];
        assert_eq!(std::collections::BTreeMap::from_iter(counts), expected.into());
    }
}
