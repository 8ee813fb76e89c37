//! What a sweep tells an analysis of each step, and what the analysis may attach to it.

use super::Step;
use crate::layout::TrackIndex;
use crate::sites::SiteIndex;

/// What a listener attaches to a start, and gets back at the ends that depend on it.
pub trait Stamp: Copy {
    /// Makes this stand for both.
    fn merge(&mut self, other: &Self);
}

impl Stamp for () {
    fn merge(&mut self, _: &()) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub track: TrackIndex,
    pub time: u64,
}

#[derive(Clone, Copy)]
pub struct Source<S> {
    pub at: Moment,
    pub site: SiteIndex,
    pub stamp: S,
}

impl<S: Stamp> Source<S> {
    /// Becomes the later of the two, with a stamp that stands for both.
    #[inline(always)]
    pub fn merge(&mut self, other: &Source<S>) {
        self.stamp.merge(&other.stamp);
        if other.at.time > self.at.time {
            (self.at, self.site) = (other.at, other.site);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tie {
    Sender,
    Receiver,
    Collective,
    Lock,
    Barrier,
    /// Start-up, a signal, or the end of a thread or child: waits that are meant to be.
    Order,
}

/// The last of what a step depends on. Its time is not after the step's end.
#[derive(Clone, Copy)]
pub struct Cause<S> {
    pub tie: Tie,
    pub source: Source<S>,
}

pub trait Listener {
    type Stamp: Stamp;
    /// Whether it wants [`Listener::met`].
    const WANTS_MEETINGS: bool = false;

    /// The track's turn is near, or with `is_next`, about to come.
    fn expect(&self, _track: TrackIndex, _is_next: bool) {}
    fn born(&mut self, _track: TrackIndex, _parent: Moment) {}
    fn arrive(&mut self, track: TrackIndex, step: &Step) -> Self::Stamp;
    /// A stamp for a recent moment on a track.
    fn stamp(&self, at: Moment) -> Self::Stamp;
    fn leave(&mut self, track: TrackIndex, step: &Step, cause: Option<&Cause<Self::Stamp>>);
    /// A message was sent and received, in whatever order the clocks say.
    fn delivered(&mut self, _sent: Moment, _received: Moment) {}
    /// All of `came` were before all of `left`, whatever the clocks say.
    fn met(&mut self, _came: &[Moment], _left: &[Moment]) {}
}
