//! Pairs sends with receives and gathers collectives, holding only those that are under way.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::sweep::{Moment, Source, Stamp};
use super::{Envelope, Part};
use crate::layout::{CommIndex, ProcessIndex};

/// Values that are referred to by index, and whose places are reused.
struct Slab<T> {
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T> Slab<T> {
    const fn new() -> Slab<T> {
        Slab { values: Vec::new(), free: Vec::new() }
    }

    #[inline(always)]
    fn insert(&mut self, value: T) -> u32 {
        match self.free.pop() {
            Some(index) => {
                self.values[index as usize] = value;
                index
            }
            None => {
                self.values.push(value);
                self.values.len() as u32 - 1
            }
        }
    }
}

pub const SENDER: usize = 0;
pub const RECEIVER: usize = 1;

pub struct Message<S> {
    /// Where the send and the receive started.
    pub sides: [Option<Source<S>>; 2],
    /// Where the receive ended, if that was seen before the send.
    pub received: Option<Moment>,
    done: u8,
    /// The next in its channel's queue.
    next: u32,
}

/// MPI matches in order within one communicator, sender, receiver and tag.
type Channel = (u64, u64);

pub struct Messages<S> {
    slab: Slab<Message<S>>,
    /// The first and last message that has one side only. In a queue, that is the same side.
    queues: FxHashMap<Channel, (u32, u32)>,
}

#[inline(always)]
fn channel(side: usize, own: ProcessIndex, envelope: Envelope) -> Channel {
    let (from, to) = if side == SENDER { (own, envelope.peer) } else { (envelope.peer, own) };
    (
        u64::from(envelope.comm) << 32 | u64::from(envelope.tag),
        u64::from(from) << 32 | u64::from(to),
    )
}

impl<S: Stamp> Messages<S> {
    pub fn new() -> Messages<S> {
        Messages { slab: Slab::new(), queues: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut Message<S> {
        &mut self.slab.values[index as usize]
    }

    /// Starts one side of a message. With `may_come` false, the other side is there or never.
    #[inline]
    pub fn start(
        &mut self,
        side: usize,
        own: ProcessIndex,
        envelope: Envelope,
        source: &Source<S>,
        may_come: bool,
    ) -> Option<u32> {
        let slab = &mut self.slab;
        let new = || {
            let mut message = Message { sides: [None, None], received: None, done: 0, next: 0 };
            message.sides[side] = Some(*source);
            message
        };
        match self.queues.entry(channel(side, own, envelope)) {
            Entry::Occupied(mut queue)
                if slab.values[queue.get().0 as usize].sides[side].is_none() =>
            {
                let (first, last) = *queue.get();
                let message = &mut slab.values[first as usize];
                message.sides[side] = Some(*source);
                if first == last {
                    queue.remove();
                } else {
                    queue.get_mut().0 = message.next;
                }
                Some(first)
            }
            _ if !may_come => None,
            Entry::Occupied(mut queue) => {
                let index = slab.insert(new());
                slab.values[std::mem::replace(&mut queue.get_mut().1, index) as usize].next = index;
                Some(index)
            }
            Entry::Vacant(place) => {
                let index = slab.insert(new());
                place.insert((index, index));
                Some(index)
            }
        }
    }

    /// The send that the next receive would match.
    pub fn peek(&self, own: ProcessIndex, envelope: Envelope) -> Option<&Source<S>> {
        let &(first, _) = self.queues.get(&channel(RECEIVER, own, envelope))?;
        self.slab.values[first as usize].sides[SENDER].as_ref()
    }

    /// One side has no more use for the message.
    #[inline(always)]
    pub fn finish(&mut self, index: u32) {
        let message = self.get(index);
        message.done += 1;
        if message.done == 2 {
            self.slab.free.push(index);
        }
    }
}

/// One collective call or one round of a barrier, over all its members.
pub struct Meeting<S> {
    key: (u64, u64),
    /// The last of those that others wait for. Its stamp stands for all of them.
    pub latest: Option<Source<S>>,
    /// For a prefix, each member with its position.
    pub ordered: Vec<(u32, Source<S>)>,
    /// How many members have not come yet. For a barrier, that is unknown.
    pub absent: u32,
    inside: u32,
    /// For those who ask: where each member came, and where it left, if it waits for all.
    pub came: Vec<Moment>,
    pub left: Vec<Moment>,
}

pub struct Meetings<S> {
    slab: Slab<Meeting<S>>,
    open: FxHashMap<(u64, u64), u32>,
}

/// Keeps barriers' keys apart from communicators'.
const BARRIER: u64 = 1 << 32;
/// More are open only if a member's calls are missing from the trace.
const MAX_OPEN: usize = 1 << 18;

impl<S: Stamp> Meetings<S> {
    pub fn new() -> Meetings<S> {
        Meetings { slab: Slab::new(), open: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut Meeting<S> {
        &mut self.slab.values[index as usize]
    }

    #[inline]
    fn join(
        &mut self,
        key: (u64, u64),
        members: u32,
        part: Part,
        source: &Source<S>,
    ) -> Option<u32> {
        let has_room = self.open.len() < MAX_OPEN;
        let index = match self.open.entry(key) {
            Entry::Occupied(open) => *open.get(),
            Entry::Vacant(_) if !has_room => return None,
            Entry::Vacant(place) => {
                let (ordered, came, left) = Default::default();
                let meeting =
                    Meeting { key, latest: None, ordered, absent: members, inside: 0, came, left };
                *place.insert(self.slab.insert(meeting))
            }
        };
        let meeting = &mut self.slab.values[index as usize];
        match (part, &mut meeting.latest) {
            (Part::Takes, _) => {}
            (Part::Prefix(position), _) => meeting.ordered.push((position, *source)),
            (_, Some(latest)) => latest.merge(source),
            (_, none) => *none = Some(*source),
        }
        meeting.inside += 1;
        meeting.absent -= 1;
        if meeting.absent == 0 {
            self.open.remove(&key);
        }
        Some(index)
    }

    #[inline]
    pub fn join_collective(
        &mut self,
        comm: CommIndex,
        nth: u32,
        members: usize,
        part: Part,
        source: &Source<S>,
    ) -> Option<u32> {
        self.join((comm.into(), nth.into()), members.max(1) as u32, part, source)
    }

    pub fn join_barrier(
        &mut self,
        process: ProcessIndex,
        object: u64,
        source: &Source<S>,
    ) -> Option<u32> {
        self.join((BARRIER | u64::from(process), object), u32::MAX, Part::Both, source)
    }

    /// The first to leave a barrier shows that all have come, so later ones start a new round.
    pub fn close(&mut self, index: u32) {
        let meeting = &mut self.slab.values[index as usize];
        if std::mem::take(&mut meeting.absent) > 0 {
            self.open.remove(&meeting.key);
        }
    }

    /// Returns the meeting one last time if this was its last member.
    #[inline]
    pub fn leave(&mut self, index: u32) -> Option<&mut Meeting<S>> {
        let meeting = &mut self.slab.values[index as usize];
        meeting.inside -= 1;
        let is_over = meeting.inside == 0 && meeting.absent == 0;
        if is_over {
            self.slab.free.push(index);
        }
        is_over.then_some(meeting)
    }
}
