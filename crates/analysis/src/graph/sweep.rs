//! Walks all tracks in the order of time, and tells a listener what each step waited for.
//!
//! A step's start is published as soon as its track gets there. Its end is taken up in the order
//! of ends, when every start before it has been published. So the sweep never blocks, and missing
//! data or a wrong clock can only hide a dependency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;

use super::matching::{Meetings, Messages, RECEIVER, SENDER};
use super::{Envelope, Graph, Link, NO_PROCESS, Part, Reason, Request, Step, StepReader};
use crate::Progress;
use crate::layout::{Layout, ProcessIndex, TrackIndex};
use crate::sites::SiteIndex;

/// How many steps a track may take out of turn, when all that they depend on is known.
pub const RUN_AHEAD: usize = 8;
/// A small send that takes longer than this to meet its receive was held up by it.
const HELD_UP_NS: u64 = 5_000;
/// A start this long after another member's end is a clock's error. A later one shows that the
/// collective did not wait.
const CLOCK_ERROR_NS: u64 = 50_000;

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

/// What a step or a request is waiting for.
#[derive(Clone, Copy)]
enum Pending {
    Send { message: u32, needs_receiver: bool },
    Receive { message: u32 },
    Probe(Envelope),
    Collective { meeting: u32, part: Part },
    Barrier { meeting: u32 },
    Await { object: u64 },
    After { at: Moment, reason: Reason },
}

struct Walker<'a> {
    reader: StepReader<'a>,
    process: ProcessIndex,
    /// With no other tied track in its process, its order against them does not matter.
    is_alone: bool,
    turn: Turn,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Birth,
    Start,
    End,
}

struct Sweep<'a, L: Listener> {
    layout: &'a Layout<'a>,
    listener: &'a mut L,
    messages: Messages<L::Stamp>,
    meetings: Meetings<L::Stamp>,
    requests: Vec<FxHashMap<Request, Pending>>,
    signals: FxHashMap<(ProcessIndex, u64), Source<L::Stamp>>,
    /// For each process, its tied tracks that have steps left to start.
    active: Vec<u32>,
}

pub fn run<L: Listener>(graph: &Graph, layout: &Layout, listener: &mut L, progress: Progress) {
    const PROGRESS_EVERY: u64 = 1 << 16;

    let mut active = vec![0; layout.processes.len()];
    let tracks = 0..graph.tracks.len() as TrackIndex;
    tracks
        .clone()
        .for_each(|t| active[layout.owner(t) as usize] += u32::from(graph.track(t).is_tied));
    let walker = |track| Walker {
        reader: StepReader::new(graph, track),
        process: layout.owner(track),
        is_alone: active[layout.owner(track) as usize] <= 1,
        turn: Turn::Birth,
        pending: Vec::new(),
    };
    let mut walkers: Vec<_> = tracks.clone().map(walker).collect();
    let birth = |track| {
        let (parent, time) = graph.track(track).birth?;
        Some(Moment { track: parent, time: graph.track(parent).correction.apply(time) })
    };
    let first_turn = |track| birth(track).map_or(0, |parent| parent.time);
    let mut due: BinaryHeap<_> =
        tracks.map(|track| Reverse(turn_key(first_turn(track), Turn::Birth, track))).collect();
    let mut sweep = Sweep {
        layout,
        listener,
        messages: Messages::new(),
        meetings: Meetings::new(),
        requests: vec![FxHashMap::default(); layout.processes.len()],
        signals: FxHashMap::default(),
        active,
    };

    let mut steps = 0;
    while let Some(mut first) = due.peek_mut() {
        let track = first.0 as TrackIndex;
        let walker = &mut walkers[track as usize];
        if let Some(parent) = Some(track).filter(|_| walker.turn == Turn::Birth).and_then(birth) {
            sweep.listener.born(track, parent);
        }
        let left = walker.reader.left;
        match sweep.take_turn(track, walker, graph.track(track).is_tied) {
            Some(time) => *first = Reverse(turn_key(time, walker.turn, track)),
            None => drop(PeekMut::pop(first)),
        }
        steps += left - walker.reader.left;
        if steps >= PROGRESS_EVERY {
            progress(std::mem::take(&mut steps));
        }
    }
    progress(steps);
}

/// At equal times, starts come before ends.
#[inline(always)]
fn turn_key(time: u64, turn: Turn, track: TrackIndex) -> u128 {
    u128::from(time) << 64 | (turn as u128) << 32 | u128::from(track)
}

impl<L: Listener> Sweep<'_, L> {
    /// Returns the time of the track's next turn, if it has one.
    #[inline]
    fn take_turn(&mut self, track: TrackIndex, walker: &mut Walker, is_tied: bool) -> Option<u64> {
        for _ in 0..RUN_AHEAD {
            if walker.turn == Turn::End {
                self.end(track, walker);
            }
            if walker.turn != Turn::Start {
                if !walker.reader.advance() {
                    return None;
                }
                if !walker.is_alone {
                    walker.turn = Turn::Start;
                    return Some(walker.reader.step.start);
                }
            }
            self.start(track, walker);
            walker.turn = Turn::End;
            if walker.reader.left == 0 && is_tied {
                self.active[walker.process as usize] -= 1;
            }
            let step = &walker.reader.step;
            let process = walker.process;
            if !walker.is_alone
                || step.work.is_none()
                || !walker.pending.iter().all(|&p| self.is_known(p, process, step))
            {
                break;
            }
        }
        Some(walker.reader.step.end)
    }

    #[inline]
    fn start(&mut self, track: TrackIndex, walker: &mut Walker) {
        let (step, process) = (&walker.reader.step, walker.process);
        let stamp = self.listener.arrive(track, step);
        let source = Source { at: Moment { track, time: step.start }, site: step.site, stamp };
        for &link in &step.links {
            let (pending, request) = match link {
                Link::Send { envelope, request, needs_receiver } => {
                    let message = self.start_message(SENDER, process, envelope, &source);
                    (message.map(|message| Pending::Send { message, needs_receiver }), request)
                }
                Link::Receive { envelope, request } => {
                    let message = self.start_message(RECEIVER, process, envelope, &source);
                    (message.map(|message| Pending::Receive { message }), request)
                }
                Link::Probe { envelope } => (Some(Pending::Probe(envelope)), 0),
                Link::Collective { comm, nth, part, request } => {
                    let members = self.layout.members(comm).len();
                    let meeting = self.meetings.join_collective(comm, nth, members, part, &source);
                    if let Some(meeting) =
                        meeting.filter(|_| L::WANTS_MEETINGS && part != Part::Takes)
                    {
                        self.meetings.get(meeting).came.push(source.at);
                    }
                    (meeting.map(|meeting| Pending::Collective { meeting, part }), request)
                }
                Link::Complete { request } => (self.requests[process as usize].remove(&request), 0),
                Link::Forget { request } => {
                    match self.requests[process as usize].remove(&request) {
                        Some(Pending::Send { message, .. } | Pending::Receive { message }) => {
                            self.messages.finish(message)
                        }
                        Some(Pending::Collective { meeting, .. }) => {
                            self.meetings.leave(meeting);
                        }
                        _ => {}
                    }
                    continue;
                }
                Link::Barrier { object } => {
                    let meeting = self.meetings.join_barrier(process, object, &source);
                    (meeting.map(|meeting| Pending::Barrier { meeting }), 0)
                }
                Link::Signal { object } => {
                    self.signal(process, object, source);
                    continue;
                }
                Link::Await { object } => (Some(Pending::Await { object }), 0),
                Link::After { track, time, reason } => {
                    (Some(Pending::After { at: Moment { track, time }, reason }), 0)
                }
                Link::Wake { .. } | Link::Spent { .. } => continue,
            };
            match (pending, request) {
                (Some(pending), 0) => walker.pending.push(pending),
                (Some(pending), _) => {
                    self.requests[process as usize].insert(request, pending);
                }
                (None, _) => {}
            }
        }
    }

    #[inline(always)]
    fn start_message(
        &mut self,
        side: usize,
        own: ProcessIndex,
        envelope: Envelope,
        source: &Source<L::Stamp>,
    ) -> Option<u32> {
        let may_come = envelope.peer != NO_PROCESS && self.active[envelope.peer as usize] > 0;
        let index = self.messages.start(side, own, envelope, source, may_come)?;
        if let Some(received) = self.messages.get(index).received {
            self.listener.delivered(source.at, received);
        }
        Some(index)
    }

    fn signal(&mut self, process: ProcessIndex, object: u64, source: Source<L::Stamp>) {
        /// Programs that make a condition for each task never reuse most of them.
        const MAX_SIGNALS: usize = 1 << 16;
        if self.signals.len() >= MAX_SIGNALS {
            self.signals.clear();
        }
        self.signals.insert((process, object), source);
    }

    /// Whether taking the step's end now gives the same answer as in its turn.
    #[inline(always)]
    fn is_known(&mut self, pending: Pending, process: ProcessIndex, step: &Step) -> bool {
        match pending {
            Pending::Send { message, needs_receiver } => {
                (!needs_receiver && step.end - step.start <= HELD_UP_NS)
                    || self.messages.get(message).sides[RECEIVER].is_some()
            }
            Pending::Receive { message } => self.messages.get(message).sides[SENDER].is_some(),
            Pending::Probe(envelope) => self.messages.peek(process, envelope).is_some(),
            Pending::Collective { meeting, part } => {
                part == Part::Gives || self.meetings.get(meeting).absent == 0
            }
            Pending::Barrier { .. } | Pending::Await { .. } | Pending::After { .. } => false,
        }
    }

    #[inline]
    fn end(&mut self, track: TrackIndex, walker: &mut Walker) {
        let step = &walker.reader.step;
        let here = Moment { track, time: step.end };
        let mut cause: Option<Cause<L::Stamp>> = None;
        // Kept apart, since a small send's receive is a cause only if nothing else explains it.
        let mut receiver: Option<Source<L::Stamp>> = None;
        let mut depend = |tie, source: &Source<L::Stamp>| match &mut cause {
            _ if source.at.time > step.end.saturating_add(CLOCK_ERROR_NS) => {}
            None => cause = Some(Cause { tie, source: *source }),
            Some(cause) => {
                // Where both ends of an exchange are late together, it is the data that is missed.
                let lead = |tie| if tie == Tie::Receiver { 0 } else { HELD_UP_NS };
                if source.at.time.saturating_add(lead(tie))
                    > cause.source.at.time.saturating_add(lead(cause.tie))
                {
                    cause.tie = tie;
                }
                cause.source.merge(source);
            }
        };

        for pending in walker.pending.drain(..) {
            match pending {
                Pending::Send { message, needs_receiver } => {
                    match &self.messages.get(message).sides[RECEIVER] {
                        Some(posted) if posted.at.time > step.end => {}
                        Some(posted) if needs_receiver => depend(Tie::Receiver, posted),
                        Some(posted)
                            if receiver.as_ref().is_none_or(|r| r.at.time < posted.at.time) =>
                        {
                            receiver = Some(*posted)
                        }
                        _ => {}
                    }
                    self.messages.finish(message);
                }
                Pending::Receive { message } => {
                    match self.messages.get(message) {
                        super::matching::Message { sides: [Some(sent), _], .. } => {
                            self.listener.delivered(sent.at, here);
                            depend(Tie::Sender, sent);
                        }
                        unsent => unsent.received = Some(here),
                    }
                    self.messages.finish(message);
                }
                Pending::Probe(envelope) => {
                    self.messages
                        .peek(walker.process, envelope)
                        .into_iter()
                        .for_each(|sent| depend(Tie::Sender, sent));
                }
                Pending::Collective { meeting: index, part } => {
                    let meeting = self.meetings.get(index);
                    match (part, &meeting.latest) {
                        (Part::Prefix(own), _) => {
                            let before =
                                meeting.ordered.iter().filter(|(position, _)| *position < own);
                            before.for_each(|(_, source)| depend(Tie::Collective, source));
                        }
                        (Part::Gives, _) | (_, None) => {}
                        (_, Some(latest)) => {
                            depend(
                                if part == Part::Starts { Tie::Order } else { Tie::Collective },
                                latest,
                            );
                        }
                    }
                    if L::WANTS_MEETINGS && matches!(part, Part::Takes | Part::Both | Part::Starts)
                    {
                        meeting.left.push(here);
                    }
                    if let Some(over) = self.meetings.leave(index).filter(|_| L::WANTS_MEETINGS) {
                        self.listener.met(&over.came, &over.left);
                    }
                }
                Pending::Barrier { meeting } => {
                    self.meetings.close(meeting);
                    self.meetings
                        .get(meeting)
                        .latest
                        .iter()
                        .for_each(|latest| depend(Tie::Barrier, latest));
                    self.meetings.leave(meeting);
                }
                Pending::Await { object } => {
                    let signal = self.signals.get(&(walker.process, object));
                    signal
                        .into_iter()
                        .filter(|s| s.at.time >= step.start)
                        .for_each(|s| depend(Tie::Order, s));
                }
                Pending::After { at, reason } => {
                    let (tie, site) = match reason {
                        Reason::Lock(site) => (Tie::Lock, site),
                        Reason::Order => (Tie::Order, SiteIndex::default()),
                    };
                    depend(tie, &Source { at, site, stamp: self.listener.stamp(at) });
                }
            }
        }

        let explained = cause.as_ref().map_or(0, |cause| cause.source.at.time).max(step.start);
        if let Some(mut source) =
            receiver.filter(|posted| posted.at.time > explained.saturating_add(HELD_UP_NS))
        {
            cause.iter().for_each(|cause| source.merge(&cause.source));
            cause = Some(Cause { tie: Tie::Receiver, source });
        }
        if let Some(cause) = &mut cause {
            cause.source.at.time = cause.source.at.time.min(step.end);
        }
        self.listener.leave(track, step, cause.as_ref());
    }
}
