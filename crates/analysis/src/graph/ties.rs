//! Follows a step's links: publishes its start, and gathers what its end depended on.

use rustc_hash::FxHashMap;

use super::listener::{Cause, Listener, Moment, Source, Stamp, Tie};
use super::loose::Recent;
use super::matching::{Meetings, Messages, RECEIVER, SENDER};
use super::{Channel, Envelope, Graph, Link, NO_CHANNEL, Part, Reason, Request, Step};
use crate::layout::{CommIndex, Layout, ProcessIndex, TrackIndex};
use crate::sites::SiteIndex;

/// A small send that takes longer than this to meet its receive was held up by it.
const HELD_UP_NS: u64 = 5_000;
/// A start this long after another member's end is a clock's error. A later one shows that the
/// collective did not wait.
const CLOCK_ERROR_NS: u64 = 50_000;

/// What a step or a request is waiting for: a message or a meeting, by its index.
#[derive(Clone, Copy)]
pub enum Pending {
    Send(u32),
    SendToReceiver(u32),
    Receive(u32),
    /// In a loose graph, these two have the index of an envelope.
    AnySend(u32),
    AnyReceive(u32),
    Gives(u32),
    Takes(u32),
    Starts(u32),
    Prefix(u32),
    Barrier(u32),
    /// One of the step's other links, which are read again at its end.
    Other,
}

pub struct Ties<'a, L: Listener> {
    layout: &'a Layout<'a>,
    graph: &'a Graph,
    pub listener: &'a mut L,
    messages: Messages<L::Stamp>,
    recent: Recent<L::Stamp>,
    meetings: Meetings<L::Stamp>,
    /// By seat, the collectives that it has started.
    collectives: Vec<u32>,
    has_cancelled: bool,
    pub requests: Vec<Vec<Option<Pending>>>,
    signals: FxHashMap<(ProcessIndex, u64), Source<L::Stamp>>,
    /// For each process, its tied tracks that have steps left to start.
    pub active: Vec<u32>,
}

/// The dependencies of one step, as they are gathered.
struct Gathered<S> {
    step_end: u64,
    cause: Option<Cause<S>>,
}

impl<S: Stamp> Gathered<S> {
    #[inline(always)]
    fn add(&mut self, tie: Tie, source: &Source<S>) {
        match &mut self.cause {
            _ if source.at.time > self.step_end.saturating_add(CLOCK_ERROR_NS) => {}
            None => self.cause = Some(Cause { tie, source: *source }),
            Some(cause) => {
                // Where both ends of an exchange are late together, it is the data that is missed.
                let led = |tie, time: u64| {
                    time.saturating_add(if tie == Tie::Receiver { 0 } else { HELD_UP_NS })
                };
                if led(tie, source.at.time) > led(cause.tie, cause.source.at.time) {
                    cause.tie = tie;
                }
                cause.source.merge(source);
            }
        }
    }
}

impl<'a, L: Listener> Ties<'a, L> {
    pub fn new(
        graph: &'a Graph,
        layout: &'a Layout<'a>,
        listener: &'a mut L,
        active: Vec<u32>,
    ) -> Self {
        Ties {
            layout,
            listener,
            graph,
            messages: Messages::new(graph.channels.len()),
            recent: Recent::new(),
            meetings: Meetings::new(),
            collectives: vec![0; graph.channels.len()],
            has_cancelled: graph.tracks.iter().any(|track| track.steps.has_cancelled()),
            requests: vec![Vec::new(); layout.processes.len()],
            signals: FxHashMap::default(),
            active,
        }
    }

    #[inline(always)]
    pub fn start(
        &mut self,
        track: TrackIndex,
        process: ProcessIndex,
        step: &Step,
        pending: &mut Vec<Pending>,
    ) {
        let stamp = self.listener.arrive(track, step);
        let source = Source { at: Moment { track, time: step.start }, site: step.site, stamp };
        for link in step.links {
            let (awaited, request) = match link {
                Link::Send { request, .. } | Link::Receive { request, .. }
                    if self.graph.is_loose =>
                {
                    (self.start_loosely(link, &source), request)
                }
                Link::Send { envelope, request, needs_receiver } => {
                    let send = if needs_receiver { Pending::SendToReceiver } else { Pending::Send };
                    (self.start_message(SENDER, envelope, &source).map(send), request)
                }
                Link::Receive { request, .. }
                    if self.has_cancelled
                        && self.graph.track(track).steps.is_cancelled(step.number, request) =>
                {
                    (None, request)
                }
                Link::Receive { envelope, request } => {
                    (self.start_message(RECEIVER, envelope, &source).map(Pending::Receive), request)
                }
                Link::Collective { comm, seat, part, request } => {
                    (self.start_collective(comm, seat, part, &source), request)
                }
                Link::Complete { request } => (self.take_request(process, request), 0),
                Link::Forget { request } => {
                    self.forget(process, request);
                    continue;
                }
                Link::Barrier { object } => {
                    (self.meetings.join_barrier(process, object, &source).map(Pending::Barrier), 0)
                }
                Link::Signal { object } => {
                    self.signal(process, object, &source);
                    continue;
                }
                Link::Probe { .. } | Link::Await { .. } | Link::After { .. } => {
                    (Some(Pending::Other), 0)
                }
                Link::Skip { seat, count } => {
                    self.collectives[seat as usize] =
                        self.collectives[seat as usize].wrapping_add(count);
                    continue;
                }
                Link::Wake { .. } | Link::Fork => continue,
            };
            if request == 0 {
                pending.extend(awaited);
            } else {
                let requests = &mut self.requests[process as usize];
                if requests.len() <= request as usize {
                    requests.resize(request as usize + 1, None);
                }
                requests[request as usize] = awaited;
            }
        }
    }

    #[inline(always)]
    fn take_request(&mut self, process: ProcessIndex, request: Request) -> Option<Pending> {
        self.requests[process as usize].get_mut(request as usize)?.take()
    }

    #[inline(never)]
    fn forget(&mut self, process: ProcessIndex, request: Request) {
        use Pending::*;
        match self.take_request(process, request) {
            Some(Send(message) | SendToReceiver(message) | Receive(message)) => {
                self.messages.finish(message)
            }
            Some(Gives(meeting) | Takes(meeting) | Starts(meeting) | Prefix(meeting)) => {
                self.meetings.leave(meeting);
            }
            Some(AnySend(_) | AnyReceive(_) | Barrier(_) | Other) | None => {}
        }
    }

    #[inline(always)]
    fn start_message(
        &mut self,
        side: usize,
        envelope: Envelope,
        source: &Source<L::Stamp>,
    ) -> Option<u32> {
        if envelope.channel == NO_CHANNEL {
            return None;
        }
        let may_come =
            || self.active[self.graph.channels[envelope.channel as usize][1 - side] as usize] > 0;
        let index = self.messages.start(side, envelope, source, may_come)?;
        if let Some(received) = self.messages.get(index).received {
            self.listener.delivered(source.at, received);
        }
        Some(index)
    }

    #[inline(never)]
    fn start_loosely(&mut self, link: Link, source: &Source<L::Stamp>) -> Option<Pending> {
        match link {
            Link::Send { envelope, needs_receiver, .. } if envelope.channel != NO_CHANNEL => {
                Some(Pending::AnyReceive(self.recent.start(SENDER, envelope, source)))
                    .filter(|_| needs_receiver)
            }
            Link::Receive { envelope, .. } if envelope.channel != NO_CHANNEL => {
                Some(Pending::AnySend(self.recent.start(RECEIVER, envelope, source)))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn end_loosely(
        &mut self,
        index: u32,
        side: usize,
        here: Moment,
        gathered: &mut Gathered<L::Stamp>,
    ) {
        match self.recent.take(index, side, here.time) {
            Some(sent) if side == SENDER => {
                self.listener.delivered(sent.at, here);
                gathered.add(Tie::Sender, &sent);
            }
            Some(posted) => gathered.add(Tie::Receiver, &posted),
            None => {}
        }
    }

    #[inline]
    fn start_collective(
        &mut self,
        comm: CommIndex,
        seat: Channel,
        part: Part,
        source: &Source<L::Stamp>,
    ) -> Option<Pending> {
        let nth = &mut self.collectives[seat as usize];
        *nth = nth.wrapping_add(1);
        let meeting = self.meetings.join_collective(
            comm,
            *nth,
            self.layout.members(comm).len(),
            part,
            source,
        )?;
        if L::WANTS_MEETINGS && part != Part::Takes {
            self.meetings.get(meeting).came.push(source.at);
        }
        Some(match part {
            Part::Gives => Pending::Gives(meeting),
            Part::Takes | Part::Both => Pending::Takes(meeting),
            Part::Starts => Pending::Starts(meeting),
            Part::Prefix(_) => Pending::Prefix(meeting),
        })
    }

    #[inline(never)]
    fn signal(&mut self, process: ProcessIndex, object: u64, source: &Source<L::Stamp>) {
        /// Programs that make a condition for each task never reuse most of them.
        const MAX_SIGNALS: usize = 1 << 16;
        if self.signals.len() >= MAX_SIGNALS {
            self.signals.clear();
        }
        self.signals.insert((process, object), *source);
    }

    /// Whether taking the step's end now gives the same answer as in its turn.
    #[inline(always)]
    pub fn is_known(&mut self, pending: Pending, step: &Step) -> bool {
        match pending {
            Pending::Send(_) if step.end - step.start <= HELD_UP_NS => true,
            Pending::Send(message) | Pending::SendToReceiver(message) => {
                self.messages.get(message).side(RECEIVER).is_some()
            }
            Pending::Receive(message) => self.messages.get(message).side(SENDER).is_some(),
            Pending::Gives(_) => true,
            Pending::Takes(meeting) | Pending::Starts(meeting) | Pending::Prefix(meeting) => {
                self.meetings.get(meeting).absent == 0
            }
            Pending::AnySend(_) | Pending::AnyReceive(_) | Pending::Barrier(_) | Pending::Other => {
                false
            }
        }
    }

    #[inline(always)]
    pub fn end(
        &mut self,
        track: TrackIndex,
        process: ProcessIndex,
        step: &Step,
        pending: &mut Vec<Pending>,
    ) {
        let here = Moment { track, time: step.end };
        let mut gathered = Gathered { step_end: step.end, cause: None };
        // A small send's receive is a cause only if nothing else explains the step's length.
        let (mut receiver, mut posted_at) = (None, step.start.saturating_add(HELD_UP_NS));
        for &awaited in pending.iter() {
            match awaited {
                Pending::Send(message) | Pending::SendToReceiver(message) => {
                    match self
                        .messages
                        .get(message)
                        .side(RECEIVER)
                        .filter(|posted| posted.at.time <= step.end)
                    {
                        Some(posted) if matches!(awaited, Pending::SendToReceiver(_)) => {
                            gathered.add(Tie::Receiver, posted)
                        }
                        Some(posted) if posted.at.time > posted_at => {
                            (receiver, posted_at) = (Some(message), posted.at.time)
                        }
                        _ => {}
                    }
                    self.messages.finish(message);
                }
                Pending::Receive(index) => {
                    let message = self.messages.get(index);
                    match message.side(SENDER) {
                        Some(sent) => {
                            self.listener.delivered(sent.at, here);
                            gathered.add(Tie::Sender, sent);
                        }
                        None => message.received = Some(here),
                    }
                    self.messages.finish(index);
                }
                Pending::AnySend(index) => self.end_loosely(index, SENDER, here, &mut gathered),
                Pending::AnyReceive(index) => {
                    self.end_loosely(index, RECEIVER, here, &mut gathered)
                }
                Pending::Other => self.end_others(process, step, &mut gathered),
                _ => self.end_meeting(awaited, here, &mut gathered),
            }
        }
        pending.clear();

        let explained = gathered.cause.as_ref().map_or(0, |cause| cause.source.at.time);
        // The message is finished, but nothing has taken its place yet.
        if let Some(message) = receiver.filter(|_| posted_at > explained.saturating_add(HELD_UP_NS))
        {
            self.messages
                .get(message)
                .side(RECEIVER)
                .into_iter()
                .for_each(|posted| gathered.add(Tie::Receiver, posted));
        }
        if let Some(cause) = &mut gathered.cause {
            cause.source.at.time = cause.source.at.time.min(step.end);
        }
        self.listener.leave(track, step, gathered.cause.as_ref());
    }

    #[inline(always)]
    fn end_meeting(&mut self, awaited: Pending, here: Moment, gathered: &mut Gathered<L::Stamp>) {
        let (index, tie) = match awaited {
            Pending::Takes(index) => (index, Some(Tie::Collective)),
            Pending::Starts(index) => (index, Some(Tie::Order)),
            Pending::Barrier(index) => {
                self.meetings.close(index);
                (index, Some(Tie::Barrier))
            }
            Pending::Prefix(index) => {
                let (layout, members) = (self.layout, &self.meetings.get(index).ordered);
                let own = members
                    .iter()
                    .rfind(|(_, source)| layout.owner(source.at.track) == layout.owner(here.track));
                let before = members
                    .iter()
                    .filter(|(position, _)| own.is_some_and(|(own, _)| position < own));
                before.for_each(|(_, source)| gathered.add(Tie::Collective, source));
                (index, None)
            }
            Pending::Gives(index) => (index, None),
            _ => return,
        };
        let meeting = self.meetings.get(index);
        if let Some((tie, latest)) = tie.zip(meeting.latest.as_ref()) {
            gathered.add(tie, latest);
        }
        if L::WANTS_MEETINGS && tie.is_some() {
            meeting.left.push(here);
        }
        if let Some(over) = self.meetings.leave(index).filter(|_| L::WANTS_MEETINGS) {
            self.listener.met(&over.came, &over.left);
        }
    }

    #[inline(never)]
    fn end_others(
        &mut self,
        process: ProcessIndex,
        step: &Step,
        gathered: &mut Gathered<L::Stamp>,
    ) {
        for link in step.links {
            match link {
                Link::Probe { envelope } => self
                    .messages
                    .peek(envelope)
                    .into_iter()
                    .for_each(|sent| gathered.add(Tie::Sender, sent)),
                Link::Await { object } => {
                    let signal = self
                        .signals
                        .get(&(process, object))
                        .filter(|signal| signal.at.time >= step.start);
                    signal.into_iter().for_each(|signal| gathered.add(Tie::Order, signal));
                }
                Link::After { track, time, reason } => {
                    let (tie, site) = match reason {
                        Reason::Lock(site) => (Tie::Lock, site),
                        Reason::Order => (Tie::Order, SiteIndex::default()),
                    };
                    let at = Moment { track, time };
                    gathered.add(tie, &Source { at, site, stamp: self.listener.stamp(at) });
                }
                _ => {}
            }
        }
    }
}
