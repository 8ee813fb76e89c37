//! Turns one process's calls on locks, barriers, threads and children into steps.
//!
//! A lock that nobody waited for makes none.

use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::Context;
use super::chains::Chain;
use crate::graph::{Link, Reason};
use crate::layout::{ProcessIndex, TrackIndex};
use crate::sites::SiteIndex;

/// Free locks are forgotten when there are this many more locks than after the last time.
const LOCKS_BETWEEN_PURGES: usize = 1 << 16;

/// A call on a lock that takes this long has met another thread, if only in the cache.
const SLOW_NS: u64 = 150;

/// A thread's hold on a lock, which it took at `site`.
#[derive(Clone, Copy)]
struct Hold {
    track: usize,
    site: SiteIndex,
    is_shared: bool,
    /// `None` while it lasts.
    released: Option<u64>,
}

#[derive(Clone, Copy)]
struct Lock {
    /// The hold that began last, or once one has ended, that one.
    last: Hold,
    /// The last hold that was not shared, which is what readers wait for.
    exclusive: Option<Hold>,
    /// How many hold it: readers, or the levels of a recursive lock.
    holds: u32,
}

pub struct Threads<'a> {
    context: &'a Context<'a>,
    process: ProcessIndex,
    first_track: TrackIndex,
    is_alone: bool,
    locks: FxHashMap<u64, Lock>,
    purge_at: usize,
    /// By handle: the creating track, and the start and end of its call.
    created: FxHashMap<u64, Vec<(usize, u64, u64)>>,
    /// By handle: the last thread that ended with it, and when.
    ended: FxHashMap<u64, (usize, u64)>,
}

impl<'a> Threads<'a> {
    pub fn new(context: &'a Context<'a>, process: ProcessIndex) -> Threads<'a> {
        let tracks = context.layout.tracks(process);
        let (locks, created, ended) = Default::default();
        let (first_track, is_alone) = (tracks.start, tracks.len() == 1);
        Threads {
            context,
            process,
            first_track,
            is_alone,
            locks,
            purge_at: LOCKS_BETWEEN_PURGES,
            created,
            ended,
        }
    }

    fn handle_of(&self, track: usize) -> Option<u64> {
        match self.context.layout.kind(self.first_track + track as TrackIndex)? {
            TrackKind::Thread { handle, .. } => Some(handle),
            _ => None,
        }
    }

    /// Returns whether the call is a step.
    #[inline(always)]
    pub fn call(
        &mut self,
        chain: &mut Chain,
        track: usize,
        site: SiteIndex,
        role: Role,
        call: &Call,
    ) -> bool {
        if (self.is_alone && role != Role::CHILD_WAIT) || call.outcome != Outcome::Returned {
            return false;
        }
        let link = self.link(track, site, role, call).filter(|_| self.context.sites[site].is_users);
        link.map(|link| chain.begin(self.context.spool, site, call.start, call.end).link(link))
            .is_some()
    }

    #[inline]
    fn link(&mut self, track: usize, site: SiteIndex, role: Role, call: &Call) -> Option<Link> {
        let (object, is_slow) = (call.argument(0), call.total_ns >= SLOW_NS);
        match role {
            Role::LOCK | Role::LOCK_SHARED => {
                let is_shared = role == Role::LOCK_SHARED;
                let before = match call.argument(1) {
                    0 => self.take_lock(object, Hold { track, site, is_shared, released: None }),
                    // A timed lock that gave up has waited too.
                    _ => self.locks.get(&object).copied(),
                };
                let hold = before
                    .filter(|_| is_slow)
                    .and_then(|lock| if is_shared { lock.exclusive } else { Some(lock.last) });
                let hold = hold.filter(|hold| hold.track != track)?;
                // The holder's unlock can return after this call has, and is then not seen yet.
                let time = hold.released.unwrap_or(call.end);
                let (track, reason) =
                    (self.first_track + hold.track as TrackIndex, Reason::Lock(hold.site));
                (time.saturating_add(call.total_ns) > call.start).then_some(Link::After {
                    track,
                    time,
                    reason,
                })
            }
            Role::UNLOCK => {
                let lock = self.locks.get_mut(&object)?;
                let released = Some(call.start);
                if let Some(hold) = lock
                    .exclusive
                    .as_mut()
                    .filter(|hold| hold.track == track && hold.released.is_none())
                {
                    hold.released = released;
                    if lock.last.track == track {
                        (lock.last.released, lock.holds) = (released, lock.holds.saturating_sub(1));
                    }
                } else if lock.last.is_shared || lock.last.track == track {
                    lock.holds = lock.holds.saturating_sub(1);
                    if lock.holds == 0 {
                        lock.last = Hold { track, released, ..lock.last };
                    }
                }
                is_slow.then_some(Link::Wake { lock_site: lock.last.site })
            }
            Role::CONDITION_WAIT => {
                self.release(call.argument(1), track);
                self.take_lock(
                    call.argument(1),
                    Hold { track, site, is_shared: false, released: None },
                );
                Some(Link::Await { object })
            }
            Role::SEMAPHORE_WAIT => is_slow.then_some(Link::Await { object }),
            Role::CONDITION_SIGNAL | Role::SEMAPHORE_POST => Some(Link::Signal { object }),
            Role::BARRIER => Some(Link::Barrier { object }),
            Role::THREAD_CREATE => {
                self.created
                    .entry(call.argument(1))
                    .or_default()
                    .push((track, call.start, call.end));
                None
            }
            Role::THREAD_JOIN if call.argument(1) == 0 => {
                let (joined, time) = self.ended.remove(&object)?;
                Some(Link::After {
                    track: self.first_track + joined as TrackIndex,
                    time,
                    reason: Reason::Order,
                })
            }
            Role::CHILD_WAIT => {
                let layout = self.context.layout;
                let child = layout.with_pid(self.process, u32::try_from(object).ok()?, call.end)?;
                let time = layout.process(child).end.min(call.end);
                Some(Link::After { track: layout.main_track(child)?, time, reason: Reason::Order })
            }
            _ => None,
        }
    }

    /// Returns the lock as it was before.
    #[inline]
    fn take_lock(&mut self, address: u64, hold: Hold) -> Option<Lock> {
        let mut new =
            Lock { last: hold, exclusive: Some(hold).filter(|_| !hold.is_shared), holds: 1 };
        if let Some(lock) = self.locks.get_mut(&address) {
            if (hold.is_shared && lock.last.is_shared) || lock.last.track == hold.track {
                new.holds = lock.holds.saturating_add(1);
            }
            new.exclusive = new.exclusive.or(lock.exclusive);
            return Some(std::mem::replace(lock, new));
        }
        if self.locks.len() >= self.purge_at {
            self.locks.retain(|_, lock| lock.holds > 0);
            self.purge_at = 2 * self.locks.len() + LOCKS_BETWEEN_PURGES;
        }
        self.locks.insert(address, new)
    }

    pub fn thread_ended(&mut self, track: usize, time: u64) {
        if let Some(handle) = self.handle_of(track) {
            self.ended.insert(handle, (track, time));
        }
    }

    /// The track that created this one, whose first event is at `first`, and when.
    pub fn birth(&self, track: usize, first: u64) -> Option<(TrackIndex, u64)> {
        let creations = self.created.get(&self.handle_of(track)?)?;
        let &(parent, _, end) =
            creations[..creations.partition_point(|&(_, start, _)| start <= first)].last()?;
        (parent != track).then(|| (self.first_track + parent as TrackIndex, end.min(first)))
    }

    /// The track that a call which never ended was waiting for, and where that took the lock.
    pub fn wanted(
        &self,
        role: Role,
        call: &Call,
        is_alive: impl Fn(usize) -> bool,
    ) -> Option<(TrackIndex, Option<SiteIndex>)> {
        let (track, site) = match role {
            Role::LOCK | Role::LOCK_SHARED => {
                let is_known = |lock: &&Lock| {
                    lock.holds > 0 && !(lock.last.is_shared && role == Role::LOCK_SHARED)
                };
                self.locks
                    .get(&call.argument(0))
                    .filter(is_known)
                    .map(|lock| (lock.last.track, Some(lock.last.site)))?
            }
            Role::THREAD_JOIN => {
                let mut tracks = (0..self.context.layout.tracks(self.process).len()).rev();
                (
                    tracks.find(|&track| {
                        is_alive(track) && self.handle_of(track) == Some(call.argument(0))
                    })?,
                    None,
                )
            }
            _ => return None,
        };
        Some((self.first_track + track as TrackIndex, site))
    }

    /// A thread that is in a condition wait does not hold its lock.
    pub fn release(&mut self, lock: u64, track: usize) {
        if let Some(lock) = self.locks.get_mut(&lock).filter(|lock| lock.last.track == track) {
            lock.holds = 0;
        }
    }
}
