//! Pairs sends with receives and gathers collectives, holding only those that are under way.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::listener::{Moment, Source, Stamp};
use super::{Channel, Envelope, Part};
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

/// How many messages a channel keeps in its own list, whatever their tags.
const SHORT_LIST: u32 = 8;
const NONE: u32 = u32::MAX;

pub struct Message<S> {
    /// Where the send and the receive started, as far as `has` says.
    sides: [Source<S>; 2],
    has: [bool; 2],
    done: u8,
    tag: u32,
    /// The next in its list.
    next: u32,
    /// Where the receive ended, if that was seen before the send.
    pub received: Option<Moment>,
}

impl<S> Message<S> {
    #[inline(always)]
    pub fn side(&self, side: usize) -> Option<&Source<S>> {
        self.has[side].then(|| &self.sides[side])
    }
}

/// Messages that have one side only, oldest first.
#[derive(Clone, Copy)]
struct List {
    first: u32,
    last: u32,
    length: u32,
}

const EMPTY: List = List { first: NONE, last: NONE, length: 0 };

/// MPI matches in order within one channel and tag. Few messages are usually open on a channel,
/// and a search of its list finds the oldest with a tag. The others wait in lists by tag.
pub struct Messages<S> {
    slab: Slab<Message<S>>,
    /// By channel: its list, and how many of its messages are in `by_tag`. Those are all newer.
    channels: Vec<(List, u32)>,
    by_tag: FxHashMap<(Channel, u32), List>,
}

impl List {
    /// The oldest message with the tag, and the one before it in the list.
    #[inline(always)]
    fn find<S>(&self, messages: &[Message<S>], tag: u32) -> Option<(u32, u32)> {
        let (mut index, mut before) = (self.first, NONE);
        loop {
            let message = messages.get(index as usize)?;
            if message.tag == tag {
                return Some((index, before));
            }
            (index, before) = (message.next, index);
        }
    }

    #[inline(always)]
    fn remove<S>(&mut self, messages: &mut [Message<S>], (index, before): (u32, u32)) {
        let next = messages[index as usize].next;
        *messages.get_mut(before as usize).map_or(&mut self.first, |before| &mut before.next) =
            next;
        if next == NONE {
            self.last = before;
        }
        self.length -= 1;
    }

    #[inline(always)]
    fn push<S>(&mut self, messages: &mut [Message<S>], index: u32) {
        *messages.get_mut(self.last as usize).map_or(&mut self.first, |last| &mut last.next) =
            index;
        (self.last, self.length) = (index, self.length + 1);
    }
}

impl<S: Stamp> Messages<S> {
    pub fn new(channels: usize) -> Messages<S> {
        Messages {
            slab: Slab::new(),
            channels: vec![(EMPTY, 0); channels],
            by_tag: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut Message<S> {
        &mut self.slab.values[index as usize]
    }

    /// Starts one side of a message. Unless `may_come`, the other side is there now or never.
    #[inline(always)]
    pub fn start(
        &mut self,
        side: usize,
        envelope: Envelope,
        source: &Source<S>,
        may_come: impl FnOnce() -> bool,
    ) -> Option<u32> {
        let (list, later) = &mut self.channels[envelope.channel as usize];
        let messages = &mut self.slab.values;
        let index = match list.find(messages, envelope.tag) {
            Some(found) if !messages[found.0 as usize].has[side] => {
                list.remove(messages, found);
                found.0
            }
            found if *later > 0 || list.length >= SHORT_LIST => {
                self.start_by_tag(side, envelope, source, found.is_none(), may_come())?
            }
            _ if may_come() => {
                let index = self.slab.open(envelope.tag, source);
                list.push(&mut self.slab.values, index);
                index
            }
            _ => return None,
        };
        let message = self.get(index);
        (message.sides[side], message.has[side]) = (*source, true);
        Some(index)
    }

    #[inline(never)]
    fn start_by_tag(
        &mut self,
        side: usize,
        envelope: Envelope,
        source: &Source<S>,
        may_match: bool,
        may_come: bool,
    ) -> Option<u32> {
        let (key, later) =
            ((envelope.channel, envelope.tag), &mut self.channels[envelope.channel as usize].1);
        if let Entry::Occupied(mut list) = self.by_tag.entry(key)
            && may_match
            && !self.slab.values[list.get().first as usize].has[side]
        {
            let index = list.get().first;
            list.get_mut().remove(&mut self.slab.values, (index, NONE));
            if list.get().length == 0 {
                list.remove();
            }
            *later -= 1;
            return Some(index);
        }
        let index = may_come.then(|| self.slab.open(envelope.tag, source))?;
        self.by_tag.entry(key).or_insert(EMPTY).push(&mut self.slab.values, index);
        *later += 1;
        Some(index)
    }

    /// The send that the next receive would match.
    pub fn peek(&self, envelope: Envelope) -> Option<&Source<S>> {
        let (list, messages) = (self.channels[envelope.channel as usize].0, &self.slab.values);
        let later = || self.by_tag.get(&(envelope.channel, envelope.tag)).map(|list| list.first);
        let index = list.find(messages, envelope.tag).map(|(index, _)| index).or_else(later)?;
        messages[index as usize].side(SENDER)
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

impl<S: Stamp> Slab<Message<S>> {
    /// A message with no side yet. `filler` stands in for both in a new one.
    #[inline(always)]
    fn open(&mut self, tag: u32, filler: &Source<S>) -> u32 {
        let Some(index) = self.free.pop() else {
            return self.insert(Message {
                sides: [*filler; 2],
                has: [false; 2],
                done: 0,
                tag,
                next: NONE,
                received: None,
            });
        };
        let message = &mut self.values[index as usize];
        (message.has, message.done, message.tag, message.next, message.received) =
            ([false; 2], 0, tag, NONE, None);
        index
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
    /// The one that was joined last, which the next member usually wants too.
    latest: u32,
}

/// Keeps barriers' keys apart from communicators'.
const BARRIER: u64 = 1 << 32;
/// More are open only if a member's calls are missing from the trace.
const MAX_OPEN: usize = 1 << 18;

impl<S: Stamp> Meetings<S> {
    pub fn new() -> Meetings<S> {
        Meetings { slab: Slab::new(), open: FxHashMap::default(), latest: NONE }
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut Meeting<S> {
        &mut self.slab.values[index as usize]
    }

    #[inline(never)]
    fn find(&mut self, key: (u64, u64), members: u32) -> Option<u32> {
        let has_room = self.open.len() < MAX_OPEN;
        Some(match self.open.entry(key) {
            Entry::Occupied(open) => *open.get(),
            Entry::Vacant(_) if !has_room => return None,
            Entry::Vacant(place) => {
                let (ordered, came, left) = Default::default();
                let meeting =
                    Meeting { key, latest: None, ordered, absent: members, inside: 0, came, left };
                *place.insert(self.slab.insert(meeting))
            }
        })
    }

    #[inline(always)]
    fn join(
        &mut self,
        key: (u64, u64),
        members: u32,
        part: Part,
        source: &Source<S>,
    ) -> Option<u32> {
        let latest = self.slab.values.get(self.latest as usize);
        if !latest.is_some_and(|meeting| meeting.key == key && meeting.absent > 0) {
            self.latest = self.find(key, members)?;
        }
        let index = self.latest;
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
