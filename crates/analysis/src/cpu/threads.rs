//! Who the sampled threads are.

use hetscope_trace::definition::{CPU_TIME, Sampled, SampledId};
use hetscope_trace::layout::boot_of;
use hetscope_trace::read::{Definitions, Process, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::report::Who;
use crate::words;

pub struct Thread {
    pub who: Who,
    /// An index into the trace's processes, if the agent was in it.
    pub process: Option<usize>,
    /// An index into the trace's monitors.
    pub monitor: usize,
    pub name: String,
    /// Without its folder.
    pub program: String,
    /// The time of all its samples, once its monitor has seen it end.
    pub sampled_ns: Option<u64>,
}

#[derive(Default)]
pub struct Threads {
    pub all: Vec<Thread>,
    /// For each monitor. Threads that another monitor has too are left out.
    pub indices: Vec<FxHashMap<SampledId, u32>>,
}

impl Threads {
    pub fn new(trace: &Trace) -> Threads {
        let mut by_pid: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, process) in trace.processes.iter().enumerate() {
            let pid = process.definitions.info.as_ref().map(|info| info.pid);
            by_pid.entry((process.host(), pid)).or_default().push(index);
        }
        // An `exec` keeps the pid, and a long run reuses it.
        let process_of = |monitor: &Process, thread: &Sampled| {
            let time = monitor.clock.time(thread.alive);
            let distance = |&index: &usize| {
                let Process { start, end, definitions, .. } = &trace.processes[index];
                let program = definitions.info.as_ref().map(|info| &info.executable);
                (
                    program != Some(&thread.executable),
                    start.saturating_sub(time).max(time.saturating_sub(*end)),
                )
            };
            by_pid.get(&(monitor.host(), Some(thread.pid)))?.iter().copied().min_by_key(distance)
        };

        // Where hosts are containers on one kernel, the outer one's monitor samples them all.
        let identity = |monitor: &Process, thread: &Sampled| {
            let domain = monitor.definitions.info.as_ref().map_or(0, |info| info.clock_domain);
            (boot_of(domain, monitor.host()), thread.pid, thread.tid)
        };
        let mut traced = FxHashSet::default();
        for monitor in &trace.monitors {
            let own = monitor.definitions.sampled.values();
            let own = own.filter(|thread| process_of(monitor, thread).is_some());
            traced.extend(own.map(|thread| identity(monitor, thread)));
        }

        let mut threads = Threads::default();
        for (index, monitor) in trace.monitors.iter().enumerate() {
            let mut indices = FxHashMap::default();
            let Definitions { counts, tracks, .. } = &monitor.definitions;
            let clock = tracks.values().find(|track| *track.name == *CPU_TIME.as_bytes());
            for (&id, thread) in &monitor.definitions.sampled {
                let process = process_of(monitor, thread);
                if process.is_none() && traced.contains(&identity(monitor, thread)) {
                    continue;
                }
                let rank = process.and_then(|index| trace.processes[index].definitions.rank);
                indices.insert(id, threads.all.len() as u32);
                threads.all.push(Thread {
                    who: Who {
                        rank: rank.map(|it| it.rank),
                        pid: thread.pid,
                        thread: thread.tid,
                        queue: None,
                    },
                    process,
                    sampled_ns: clock.and_then(|it| Some(counts.get(&(id, it.id))?.sampled)),
                    monitor: index,
                    name: String::from_utf8_lossy(&thread.name).into(),
                    program: words::file_name(&String::from_utf8_lossy(&thread.executable)).into(),
                });
            }
            threads.indices.push(indices);
        }
        threads
    }
}
