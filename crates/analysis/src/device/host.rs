//! Finds each activity's launch, and what the host had done since its previous one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hetscope_trace::Warning;
use hetscope_trace::event::Call;
use hetscope_trace::read::{ChunkLoader, Cursor, Process, Visitor};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::queues::Activity;

use crate::sites::{SiteIndex, Sites};

/// At least so many of the latest launches are remembered. No driver queues as many.
const REMEMBERED: usize = 1 << 18;
/// A call that waits for its own work returns within this time of that work's end.
const AHEAD_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct HostCall {
    /// An index into the process's tracks.
    pub track: usize,
    pub site: SiteIndex,
    pub start: u64,
    pub end: u64,
}

impl HostCall {
    pub fn ns(&self) -> u64 {
        self.end - self.start
    }
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub call: HostCall,
    /// The longest wait for a device since the process's previous launch.
    pub wait: Option<HostCall>,
    /// The longest other call or range of its thread since then, itself included.
    pub longest: HostCall,
}

struct Calls<'a> {
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    /// The newer ones first.
    launches: [FxHashMap<u64, Launch>; 2],
    wait: Option<HostCall>,
    /// By track.
    longest: Vec<Option<HostCall>>,
    last_launch_end: u64,
}

fn keep_longer(known: &mut Option<HostCall>, call: HostCall) {
    *known = known.filter(|known| known.ns() >= call.ns()).or(Some(call));
}

impl Visitor for Calls<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        let own = HostCall { track, site, start: call.start, end: call.end };
        let (role, since) = (self.sites.facts(site).role, self.last_launch_end);
        if role == Role::DEVICE_WAIT {
            return keep_longer(&mut self.wait, own);
        }
        let longest = &mut self.longest[track];
        *longest = longest.filter(|known| known.end >= since);
        // A range around the previous launch counts for its part after that.
        keep_longer(longest, HostCall { start: own.start.max(since).min(own.end), ..own });
        if role == Role::LAUNCH && call.argument(1) != 0 {
            if self.launches[0].len() >= REMEMBERED {
                self.launches.swap(0, 1);
                self.launches[0].clear();
            }
            let launch = Launch {
                call: own,
                wait: self.wait.take(),
                longest: longest.take().unwrap_or(own),
            };
            self.launches[0].insert(call.argument(1), launch);
            self.last_launch_end = own.end;
        }
    }

    /// The main scan warns of it.
    fn damage(&mut self, _: Warning) {}
}

pub struct Host<'a> {
    cursors: Vec<Cursor<'a>>,
    due: BinaryHeap<Reverse<(u64, usize)>>,
    loader: ChunkLoader,
    calls: Calls<'a>,
}

impl<'a> Host<'a> {
    /// `devices` is by track, and has one for each queue.
    pub fn new(
        process: &'a Process,
        (sites, indices): (&'a Sites, &'a [SiteIndex]),
        devices: &[Option<u32>],
    ) -> Host<'a> {
        let cursor =
            |track: usize| Cursor::new(process, track, 0..process.tracks[track].chunks.len());
        let tracks = (0..devices.len()).filter(|&track| devices[track].is_none());
        let cursors: Vec<_> = tracks.map(cursor).collect();
        let calls = Calls {
            sites,
            indices,
            launches: Default::default(),
            wait: None,
            longest: vec![None; devices.len()],
            last_launch_end: 0,
        };
        let due =
            cursors.iter().enumerate().map(|(at, it)| Reverse((it.first_time(), at))).collect();
        Host { cursors, due, loader: ChunkLoader::default(), calls }
    }

    /// Shows the calls that end next, unless that is after `limit`.
    fn read_on(&mut self, limit: u64) -> Option<()> {
        let Reverse((time, at)) = *self.due.peek().filter(|next| next.0.0 <= limit)?;
        self.due.pop();
        let next = self.cursors[at].advance(time, &mut self.loader, &mut self.calls);
        self.due.extend(next.map(|time| Reverse((time, at))));
        Some(())
    }

    pub fn launch_of(&mut self, activity: &Activity) -> Option<Launch> {
        let id = Some(activity.arguments[0]).filter(|&id| id != 0)?;
        loop {
            if let Some(launch) = self.calls.launches.iter().find_map(|known| known.get(&id)) {
                return Some(*launch);
            }
            self.read_on(activity.end.saturating_add(AHEAD_NS))?;
        }
    }
}
