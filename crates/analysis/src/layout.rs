//! Who is who in a trace: jobs, ranks, communicators and tracks, each with one number.

use std::collections::BTreeMap;

use hetscope_trace::definition::TrackKind;
use hetscope_trace::read::Process;
use rustc_hash::FxHashMap;

use crate::report::{Queue, Who};

/// An index into the trace's processes.
pub type ProcessIndex = u32;
/// Counts the tracks of all processes.
pub type TrackIndex = u32;
/// Counts the communicators of all jobs.
pub type CommIndex = u32;

/// The ranks of one `MPI_COMM_WORLD`.
pub struct Job {
    pub size: u32,
    pub ranks: BTreeMap<u32, ProcessIndex>,
}

pub struct Layout<'a> {
    pub processes: &'a [Process],
    pub jobs: Vec<Job>,
    job_of: Vec<Option<usize>>,
    /// By job and key.
    comms: FxHashMap<(usize, u64), CommIndex>,
    /// The members of each communicator that are in the trace.
    members: Vec<Vec<ProcessIndex>>,
    /// Each process's first track, and the number of all.
    first_tracks: Vec<TrackIndex>,
    owners: Vec<ProcessIndex>,
    /// By host and pid, in the order of their starts: an `exec` keeps the pid.
    by_pid: FxHashMap<(&'a [u8], u32), Vec<ProcessIndex>>,
}

impl<'a> Layout<'a> {
    pub fn new(processes: &'a [Process]) -> Layout<'a> {
        let mut layout = Layout {
            processes,
            jobs: Vec::new(),
            job_of: Vec::new(),
            comms: FxHashMap::default(),
            members: Vec::new(),
            first_tracks: vec![0],
            owners: Vec::new(),
            by_pid: FxHashMap::default(),
        };
        // Where the launcher names no job, the nth rank 0 belongs with the nth rank 1.
        let (mut occurrences, mut jobs) = (FxHashMap::default(), FxHashMap::default());
        for (index, process) in (0..).zip(processes) {
            let job = process.definitions.rank.map(|rank| {
                let nth: &mut u32 =
                    occurrences.entry((rank.job, rank.size, rank.rank)).or_default();
                *nth += 1;
                let job = *jobs.entry((rank.job, rank.size, *nth)).or_insert_with(|| {
                    layout.jobs.push(Job { size: rank.size, ranks: BTreeMap::new() });
                    layout.jobs.len() - 1
                });
                layout.jobs[job].ranks.insert(rank.rank, index);
                job
            });
            layout.job_of.push(job);
            for (job, (key, _)) in job.into_iter().flat_map(|job| {
                process.definitions.communicators.values().map(move |comm| (job, comm))
            }) {
                let next = layout.members.len();
                let comm = *layout.comms.entry((job, *key)).or_insert(next as CommIndex) as usize;
                layout.members.resize_with(next.max(comm + 1), Vec::new);
                layout.members[comm].push(index);
            }
            layout.owners.extend(process.tracks.iter().map(|_| index));
            layout.first_tracks.push(layout.owners.len() as TrackIndex);
            if let Some(info) = &process.definitions.info {
                layout.by_pid.entry((&info.host, info.pid)).or_default().push(index);
            }
        }
        for same in layout.by_pid.values_mut() {
            same.sort_by_key(|&index| processes[index as usize].start);
        }
        layout
    }

    pub fn process(&self, index: ProcessIndex) -> &'a Process {
        &self.processes[index as usize]
    }

    pub fn job_of(&self, process: ProcessIndex) -> Option<usize> {
        self.job_of[process as usize]
    }

    pub fn comm(&self, job: usize, key: u64) -> Option<CommIndex> {
        self.comms.get(&(job, key)).copied()
    }

    pub fn members(&self, comm: CommIndex) -> &[ProcessIndex] {
        &self.members[comm as usize]
    }

    pub fn track_count(&self) -> usize {
        self.owners.len()
    }

    pub fn tracks(&self, process: ProcessIndex) -> std::ops::Range<TrackIndex> {
        self.first_tracks[process as usize]..self.first_tracks[process as usize + 1]
    }

    #[inline]
    pub fn owner(&self, track: TrackIndex) -> ProcessIndex {
        self.owners[track as usize]
    }

    pub fn kind(&self, track: TrackIndex) -> Option<TrackKind> {
        let owner = self.owner(track);
        self.process(owner).kind((track - self.tracks(owner).start) as usize)
    }

    pub fn main_track(&self, process: ProcessIndex) -> Option<TrackIndex> {
        Some(self.tracks(process).start + self.process(process).main_track()? as TrackIndex)
    }

    /// The last process with this pid that started before `time`, on the host of process `near`.
    pub fn with_pid(&self, near: ProcessIndex, pid: u32, time: u64) -> Option<ProcessIndex> {
        let same = self.by_pid.get(&(&self.process(near).definitions.info.as_ref()?.host, pid))?;
        same[..same.partition_point(|&index| self.process(index).start < time)].last().copied()
    }

    pub fn who(&self, track: TrackIndex) -> Who {
        let (owner, process) = (self.owner(track), self.process(self.owner(track)));
        Who {
            rank: process.definitions.rank.map(|rank| rank.rank),
            pid: process.definitions.info.as_ref().map_or(0, |info| info.pid),
            thread: process.thread_id((track - self.tracks(owner).start) as usize).unwrap_or(0),
            queue: match self.kind(track) {
                Some(TrackKind::Queue { device, queue }) => Some(Queue { device, queue }),
                _ => None,
            },
        }
    }

    /// The ranks that jobs should have and the trace lacks, as inclusive ranges.
    pub fn missing_ranks(&self) -> Vec<[u32; 2]> {
        let mut missing = Vec::new();
        for job in &self.jobs {
            let mut next = 0;
            for rank in job.ranks.keys().copied().filter(|&rank| rank < job.size).chain([job.size])
            {
                if rank > next {
                    missing.push([next, rank - 1]);
                }
                next = rank.saturating_add(1);
            }
        }
        missing
    }
}
