//! Numbers all that can have rows: the tracks of all sources, and then the sampled threads.

use std::ops::Range;

use hetscope_analysis::report::Queue;
use hetscope_analysis::sites::Sites;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::read::Trace;

use crate::column::{OWNER, field};
use crate::{Column, Tables};

pub struct Owner {
    /// An index into the trace's sources.
    pub source: usize,
    pub rank: Option<u32>,
    pub pid: Option<u32>,
    pub thread: Option<u32>,
    pub queue: Option<Queue>,
}

pub struct Owners {
    pub all: Vec<Owner>,
    /// Each source's first track, and the first sampled thread.
    firsts: Vec<usize>,
    hosts: Vec<String>,
}

impl Owners {
    pub fn new(trace: &Trace, sites: &Sites) -> Owners {
        let (mut all, mut firsts) = (Vec::new(), vec![0]);
        for (source, process) in trace.sources().enumerate() {
            let definitions = &process.definitions;
            all.extend(process.tracks.iter().enumerate().map(|(at, track)| {
                Owner {
                    source,
                    rank: definitions.rank.map(|it| it.rank),
                    pid: definitions
                        .info
                        .as_ref()
                        .filter(|_| source < trace.processes.len())
                        .map(|it| it.pid),
                    thread: process.thread_id(at),
                    queue: match definitions.tracks.get(&track.id).map(|it| it.kind) {
                        Some(TrackKind::Queue { device, queue }) => Some(Queue { device, queue }),
                        _ => None,
                    },
                }
            }));
            firsts.push(all.len());
        }
        all.extend(sites.samples.threads().iter().map(|thread| Owner {
            source: thread.process.unwrap_or(trace.processes.len() + thread.monitor),
            rank: thread.who.rank,
            pid: Some(thread.who.pid),
            thread: Some(thread.who.thread),
            queue: None,
        }));
        let hosts = trace.sources().map(|it| String::from_utf8_lossy(it.host()).into()).collect();
        Owners { all, firsts, hosts }
    }

    pub fn tracks(&self, source: usize) -> Range<usize> {
        self.firsts[source]..self.firsts[source + 1]
    }

    pub fn first_sampled(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }
}

impl Tables {
    #[inline]
    pub(crate) fn owner(&self, index: u64) -> Option<&Owner> {
        self.owners.all.get(index as usize)
    }
}

pub const PROCESS: Column =
    field!(process: Integer = |all, OWNER as at| all.owner(at).map(|it| it.source as u64));
pub const HOST: Column =
    field!(host: Text = |all, OWNER as at| all.owner(at).map(|it| &*all.owners.hosts[it.source]));
pub const RANK: Column =
    field!(rank: Integer = |all, OWNER as at| all.owner(at).and_then(|it| it.rank));
pub const PID: Column =
    field!(pid: Integer = |all, OWNER as at| all.owner(at).and_then(|it| it.pid));
pub const THREAD: Column =
    field!(thread: Integer = |all, OWNER as at| all.owner(at).and_then(|it| it.thread));
pub const DEVICE: Column = field!(device: Integer = |all, OWNER as at| all.owner(at).and_then(|it| Some(it.queue?.device)));
pub const QUEUE: Column =
    field!(queue: Integer = |all, OWNER as at| all.owner(at).and_then(|it| Some(it.queue?.queue)));
