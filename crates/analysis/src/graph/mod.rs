//! The dependency graph: each track is a chain of steps, and links tie steps across tracks.
//!
//! A step is a call that others may wait for, or that may wait for others. The time between steps
//! is the track's own work. Nothing here knows MPI or pthreads: a device queue is a track whose
//! activities follow their launches by [`Link::After`], and a parallel region is a birth or an
//! `After` for each thread, closed by a [`Link::Barrier`].
//!
//! The graph is never in memory. Its steps are spooled by track, and a [`sweep`] over all tracks
//! in the order of time finds the edges again for each analysis.

mod links;
pub mod listener;
mod loose;
mod matching;
mod steps;
pub mod sweep;
mod ties;

use self::links::Links;
use self::steps::Steps;
pub use self::steps::{Mark, StepReader, StepWriter};
use crate::layout::{CommIndex, ProcessIndex, TrackIndex};
use crate::sites::SiteIndex;
use crate::spool::{Spool, Stream};

/// Shorter delays are within the cost of a call, and count as no wait.
pub const SHORTEST_WAIT_NS: u64 = 1000;

/// Numbers each communicator, sender and receiver that had a message.
pub type Channel = u32;
/// That of a message whose other end is not in the trace, and of a receive that never matched.
pub const NO_CHANNEL: Channel = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Envelope {
    pub channel: Channel,
    pub tag: u32,
}

/// Names a nonblocking operation within its process, until it completes. Numbers are small and
/// reused. 0 is for a blocking one.
pub type Request = u32;

/// How a member takes part in a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Others wait for it, and it waits for none.
    Gives,
    Takes,
    Both,
    /// Both, while the job starts. That wait is nobody's fault.
    Starts,
    /// It waits for the members before this position.
    Prefix(u32),
}

/// Why a step follows a moment on another track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The other track held a lock, which it took at this site.
    Lock(SiteIndex),
    /// The other track had to end, or to launch this one's work.
    Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Send {
        envelope: Envelope,
        request: Request,
        needs_receiver: bool,
    },
    Receive {
        envelope: Envelope,
        request: Request,
    },
    Probe {
        envelope: Envelope,
    },
    /// The next collective on a communicator. `seat` numbers this member of it.
    Collective {
        comm: CommIndex,
        seat: Channel,
        part: Part,
        request: Request,
    },
    /// The member has made so many collectives that are not on record.
    Skip {
        seat: Channel,
        count: u32,
    },
    Complete {
        request: Request,
    },
    /// Nobody will wait for the request.
    Forget {
        request: Request,
    },
    Barrier {
        object: u64,
    },
    /// A team of threads sets to work.
    Fork,
    Signal {
        object: u64,
    },
    /// It ends because of the latest signal, if that came meanwhile.
    Await {
        object: u64,
    },
    After {
        track: TrackIndex,
        time: u64,
        reason: Reason,
    },
    /// It is slow because it wakes those who wait for the lock taken at this site.
    Wake {
        lock_site: SiteIndex,
    },
}

impl Link {
    /// Whether tracks meet here, so that the work before it is what balancing moves.
    #[inline(always)]
    fn is_meeting(&self) -> bool {
        matches!(
            self,
            Link::Send { .. }
                | Link::Receive { .. }
                | Link::Probe { .. }
                | Link::Collective { .. }
                | Link::Complete { .. }
                | Link::Barrier { .. }
                | Link::Fork
        )
    }
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// A track's first is 1.
    pub number: u64,
    pub site: SiteIndex,
    /// Where the track's previous step ended.
    pub previous_end: u64,
    pub start: u64,
    pub end: u64,
    /// For a step where tracks meet, the time outside steps since the last such.
    pub work: Option<u64>,
    pub links: Links<'a>,
}

/// Puts a host's times on the first host's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Correction {
    pub offset_ns: f64,
    /// Nanoseconds per nanosecond.
    pub drift: f64,
}

impl Correction {
    #[inline(always)]
    pub fn apply(self, time: u64) -> u64 {
        time.saturating_add_signed(self.at(time) as i64)
    }

    /// What it adds to this time.
    #[inline(always)]
    pub fn at(self, time: u64) -> f64 {
        self.offset_ns + self.drift * time as i64 as f64
    }
}

/// One track's work before one site at which tracks meet.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub count: u64,
    pub ns: u64,
    /// Of the site's first collective.
    pub comm: Option<CommIndex>,
}

#[derive(Default)]
pub struct Track {
    pub steps: Steps,
    pub count: u64,
    /// The time in traced calls that are no steps: the next step's number, a site and its time.
    pub spent: Stream,
    pub work: Vec<(SiteIndex, Work)>,
    /// Before correction, as are the times in `steps`.
    pub start: u64,
    pub end: u64,
    /// The track that started this one, and when on that one's clock.
    pub birth: Option<(TrackIndex, u64)>,
    pub correction: Correction,
    /// Whether any step has a tie.
    pub is_tied: bool,
    /// Whether the run lasts until this track ends. An idle helper thread's end says nothing.
    pub is_final: bool,
}

pub struct Graph {
    pub spool: Spool,
    pub tracks: Vec<Track>,
    /// The sender and receiver of each channel.
    pub channels: Vec<[ProcessIndex; 2]>,
    /// Whether sends or receives are missing, so that messages cannot be matched by counting.
    pub is_loose: bool,
}

impl Graph {
    pub fn track(&self, index: TrackIndex) -> &Track {
        &self.tracks[index as usize]
    }

    pub fn start(&self, index: TrackIndex) -> u64 {
        self.track(index).correction.apply(self.track(index).start)
    }

    pub fn end(&self, index: TrackIndex) -> u64 {
        self.track(index).correction.apply(self.track(index).end)
    }

    pub fn final_tracks(&self) -> impl Iterator<Item = TrackIndex> {
        (0..self.tracks.len() as TrackIndex).filter(|&index| self.track(index).is_final)
    }

    /// From the first start to the last end of the tracks that make up the run.
    pub fn run_ns(&self) -> u64 {
        let start = self.final_tracks().map(|index| self.start(index)).min().unwrap_or(0);
        self.final_tracks().map(|index| self.end(index).saturating_sub(start)).max().unwrap_or(0)
    }
}
