//! A process's activities on all its queues, in the order of their starts.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use hetscope_trace::Warning;
use hetscope_trace::event::Call;
use hetscope_trace::read::{ChunkLoader, Cursor, Process, Visitor};
use hetscope_trace::record::MAX_ARGUMENTS;
use hetscope_trace::role::Role;

use crate::sites::{SiteIndex, Sites};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Kernel,
    Communication,
    Transfer,
}

#[derive(Clone, Copy)]
pub struct Activity {
    /// An index into the process's tracks.
    pub track: usize,
    pub site: SiteIndex,
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
    /// Those of its role.
    pub arguments: [u64; MAX_ARGUMENTS],
}

struct Ready<'a> {
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    activities: VecDeque<Activity>,
}

impl Visitor for Ready<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        let (kind, given) = match self.sites.facts(site).role {
            Role::KERNEL => (Kind::Kernel, call.arguments),
            Role::DEVICE_COMMUNICATION => (Kind::Communication, call.arguments),
            Role::TRANSFER => (Kind::Transfer, call.arguments),
            Role::RANGE | Role::GPU_WORK => return,
            _ => (Kind::Kernel, &[][..]),
        };
        let arguments = std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
        let Call { start, end, .. } = *call;
        self.activities.push_back(Activity { track, site, kind, start, end, arguments });
    }

    /// The main scan warns of it.
    fn damage(&mut self, _: Warning) {}
}

struct Queue<'a> {
    cursor: Cursor<'a>,
    /// When its next unread activity ends.
    next: Option<u64>,
    ready: Ready<'a>,
}

impl Queue<'_> {
    fn next_start(&mut self, loader: &mut ChunkLoader) -> Option<u64> {
        while self.ready.activities.is_empty() {
            self.next = self.cursor.advance(self.next?, loader, &mut self.ready);
        }
        self.ready.activities.front().map(|activity| activity.start)
    }
}

pub struct Activities<'a> {
    queues: Vec<Queue<'a>>,
    due: BinaryHeap<Reverse<(u64, usize)>>,
    loader: ChunkLoader,
}

impl<'a> Activities<'a> {
    /// `devices` is by track, and has one for each queue.
    pub fn new(
        process: &'a Process,
        (sites, indices): (&'a Sites, &'a [SiteIndex]),
        devices: &[Option<u32>],
    ) -> Self {
        let queue = |track: usize| Queue {
            cursor: Cursor::new(process, track, 0..process.tracks[track].chunks.len()),
            next: Some(0),
            ready: Ready { sites, indices, activities: VecDeque::new() },
        };
        let tracks = (0..devices.len()).filter(|&track| devices[track].is_some());
        let (mut queues, mut loader) = (Vec::from_iter(tracks.map(queue)), ChunkLoader::default());
        let first =
            |(at, queue): (usize, &mut Queue)| Some(Reverse((queue.next_start(&mut loader)?, at)));
        let due = queues.iter_mut().enumerate().filter_map(first).collect();
        Activities { queues, due, loader }
    }
}

impl Iterator for Activities<'_> {
    type Item = Activity;

    fn next(&mut self) -> Option<Activity> {
        let Reverse((_, at)) = self.due.pop()?;
        let activity = self.queues[at].ready.activities.pop_front();
        self.due
            .extend(self.queues[at].next_start(&mut self.loader).map(|start| Reverse((start, at))));
        activity
    }
}
