//! Numbers the stacks of samples that perf has stored, perhaps long ago or on another machine.

use std::fs::File;
use std::path::Path;

use hetscope_trace::definition::TrackId;

use crate::Batch;
use crate::arch::{PERF_REGISTER_MASK, Registers};
use crate::collector::{Collector, Snapshot};
use crate::space::Mapped;

/// Gives the files that may be the one that was mapped from a path, each with the build id that it must have.
pub type Finder = Box<dyn FnMut(&[u8]) -> Vec<(File, Vec<u8>)> + Send>;

#[derive(Default)]
pub struct Sample<'a> {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub weight: u64,
    pub is_in_kernel: bool,
    /// The addresses in its own code that the kernel has found, innermost first.
    pub chain: Vec<u64>,
    /// Perf's mask of registers, and their values.
    pub registers: (u64, Vec<u64>),
    pub stack: &'a [u8],
}

pub struct Recorded(Collector);

impl Recorded {
    pub fn new(finder: Finder) -> Recorded {
        Recorded(Collector::of_recording(finder))
    }

    pub fn add_track(&mut self, event: &str) -> TrackId {
        self.0.add_track(event)
    }

    pub fn mapped(&mut self, pid: u32, [start, size, offset]: [u64; 3], path: &[u8]) {
        self.0.mapped(
            pid,
            &Mapped { start, end: start.saturating_add(size), offset, inode: 0, path },
        );
    }

    /// `parent` is a process and its thread.
    pub fn forked(&mut self, pid: u32, tid: u32, parent: (u32, u32), time: u64) {
        self.0.forked(pid, tid, parent, time);
    }

    pub fn named(&mut self, pid: u32, tid: u32, name: &[u8], is_exec: bool, time: u64) {
        self.0.named(pid, tid, name, is_exec, time);
    }

    /// Adds to a thread's count of an event that has no samples of its own.
    pub fn count(&mut self, tid: u32, track: TrackId, count: u64) {
        self.0.count(tid, track, count, 0);
    }

    pub fn sample(&mut self, track: TrackId, sample: &Sample) {
        let &Sample {
            pid,
            tid,
            time,
            weight,
            is_in_kernel,
            stack,
            registers: (mask, ref values),
            ..
        } = sample;
        let bits = (0..u64::BITS).filter(|bit| mask >> bit & 1 == 1);
        let ours = Vec::from_iter(
            bits.zip(values).filter(|it| PERF_REGISTER_MASK >> it.0 & 1 == 1).map(|it| *it.1),
        );
        let registers =
            ours.try_into().ok().filter(|_| !stack.is_empty()).map(Registers::from_perf);
        self.0.sample(
            track,
            &Snapshot {
                pid,
                tid,
                time,
                weight,
                is_in_kernel,
                registers,
                stack,
                chain: &sample.chain,
            },
        );
    }

    pub fn collect(&mut self) -> Batch {
        std::mem::take(&mut self.0.batch)
    }

    /// `keep` gets the files that were found, by the paths that the processes had for them.
    pub fn finish(self, keep: impl FnMut(&Path, File)) -> Batch {
        self.0.finish(keep)
    }
}
