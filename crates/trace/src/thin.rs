//! Replaces a chunk's short calls by their sums.
//!
//! A call goes if all calls inside it have gone. A lock goes only with its unlock, and a block of
//! memory with its release, so what is left still pairs up. Until that is known a record is written
//! on trial, and it is taken back by shortening the output.

use zerocopy::FromBytes;

use crate::definition::ClockPoint;
use crate::event::Point;
use crate::layout::Api;
use crate::record::{DURATION_BITS, GAP_BITS, Head, Kind, MAX_DEPTH, Records, SITE_BITS};
use crate::ring::SLOT_WORDS;
use crate::role::Role;

/// A slot, and the records that a reader adds for its calls under way.
const MAX_WORDS: usize = SLOT_WORDS + 128;
/// A call of one word that becomes a sum of six.
const MAX_GROWTH: usize = 6;
const SITES: usize = 1 << SITE_BITS;

/// What may become of a function's short calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(pub u8);

impl Class {
    pub const KEPT: Class = Class(0);
    pub const ALONE: Class = Class(1);
    pub const LOCK: Class = Class(2);
    pub const ALLOCATION: Class = Class(3);
    pub const RELEASE: Class = Class(4);

    /// Calls that others are matched with stay.
    pub fn of(role: Role, api: &str) -> Class {
        match role {
            _ if api == Api::Mpi.name() => Class::KEPT,
            Role::PLAIN | Role::RANGE | Role::FUNCTION => Class::ALONE,
            Role::READ | Role::WRITE | Role::FILE => Class::ALONE,
            Role::LOCK | Role::LOCK_SHARED => Class::LOCK,
            Role::ALLOCATE => Class::ALLOCATION,
            Role::UNLOCK | Role::FREE => Class::RELEASE,
            _ => Class::KEPT,
        }
    }
}

/// How many ticks make `ns`, given two points of the clock.
pub fn ticks_in(ns: u64, first: ClockPoint, last: ClockPoint) -> u64 {
    let (ticks, span) = (last.ticks.saturating_sub(first.ticks), last.ns.saturating_sub(first.ns));
    (u128::from(ns) * u128::from(ticks.max(1)) / u128::from(span.max(1))) as u64
}

/// A record that may yet be taken back, and the output's state before it.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
struct Trial {
    length: usize,
    time: u64,
    hidden: u64,
    site: u32,
    start: u64,
    /// Of a lock or an allocation, as is `object`, which is 0 for a call that has begun.
    duration: u64,
    object: u64,
}

/// Large, and valid when zeroed. It allocates nothing.
#[derive(FromBytes)]
#[repr(C)]
pub struct Thinner {
    length: usize,
    /// The current time for a reader of the output.
    time: u64,
    depth: usize,
    /// The ticks of calls that have gone from the innermost open one, and are not on record yet.
    hidden: u64,
    trial_count: usize,
    site_count: usize,
    trials: [Trial; MAX_DEPTH],
    words: [u64; MAX_GROWTH * MAX_WORDS],
    /// By site: the count, the ticks in all, and those not in other calls.
    sums: [[u64; 3]; SITES],
    sites: [u16; SITES],
}

impl Thinner {
    /// The chunk without its calls of under `shortest` ticks.
    pub fn thin<'a>(
        &'a mut self,
        words: &'a [u64],
        shortest: u64,
        class: impl Fn(u32) -> Class,
    ) -> &'a [u64] {
        let Some(&first) = words.get(1).filter(|_| words.len() <= MAX_WORDS) else { return words };
        (self.length, self.depth, self.hidden, self.trial_count) = (0, 0, 0, 0);
        let class = |site: u32| if (site as usize) < SITES { class(site) } else { Class::KEPT };
        let mut now = first;
        for (head, body) in Records(words) {
            let site = head.id();
            match (head.kind(), body) {
                _ if head.is_short() => {
                    let start = now.wrapping_add(head.gap());
                    now = start.wrapping_add(head.duration());
                    self.call(site, class(site), [start, now], body, shortest);
                }
                (Kind::CALL, &[start, end, ref arguments @ ..]) => {
                    now = end;
                    self.call(site, class(site), [start, end], arguments, shortest);
                }
                (Kind::BEGIN, &[start, ..]) => {
                    now = start;
                    self.begin(class(site), head, body);
                }
                (Kind::END | Kind::LEFT, &[end, ..]) => {
                    now = end;
                    self.end(head, body, shortest);
                }
                (kind, _) => {
                    let time = match kind {
                        Kind::TIME => body.first().copied(),
                        Kind::POLLS => body.get(1).copied(),
                        _ => Point::decode(head, body).map(|(time, _)| time),
                    };
                    (now, self.time) = time.map_or((now, self.time), |time| (time, time));
                    self.depth += usize::from(kind == Kind::OPEN);
                    self.trial_count = 0;
                    self.put(head, &[], body);
                }
            }
        }
        self.state_hidden();
        for index in 0..std::mem::take(&mut self.site_count) {
            let site = self.sites[index];
            let sums = std::mem::take(&mut self.sums[usize::from(site)]);
            self.put(Head::long(Kind::COUNTED, site.into(), 5), &[first, now], &sums);
        }
        &self.words[..self.length]
    }

    fn put(&mut self, head: Head, times: &[u64], rest: &[u64]) {
        let values = [head.0].into_iter().chain(times.iter().chain(rest).copied());
        for (word, value) in self.words[self.length..].iter_mut().zip(values) {
            *word = value;
            self.length += 1;
        }
    }

    fn state_hidden(&mut self) {
        let hidden = std::mem::take(&mut self.hidden);
        if hidden > 0 && self.depth > 0 {
            self.put(Head::long(Kind::HIDDEN, 0, 1), &[hidden], &[]);
        }
    }

    fn count(&mut self, site: u32, total: u64, own: u64) {
        let sums = &mut self.sums[site as usize];
        if sums[0] == 0 {
            self.sites[self.site_count] = site as u16;
            self.site_count += 1;
        }
        *sums = [sums[0] + 1, sums[1].wrapping_add(total), sums[2].wrapping_add(own)];
        self.hidden = self.hidden.wrapping_add(total);
    }

    /// Puts the next record on trial. Past the limit, all stay.
    fn try_next(&mut self, site: u32, start: u64, duration: u64, object: u64) {
        let Thinner { length, time, hidden, .. } = *self;
        match self.trials.get_mut(self.trial_count) {
            Some(trial) => {
                *trial = Trial { length, time, hidden, site, start, duration, object };
                self.trial_count += 1;
            }
            None => self.trial_count = 0,
        }
    }

    /// Takes the latest trial back, if it is of this object and began under `shortest` before `end`.
    fn take_back(&mut self, object: u64, end: u64, shortest: u64) -> Option<Trial> {
        let trial = self.trials[self.trial_count.checked_sub(1)?];
        (trial.object == object && end.wrapping_sub(trial.start) < shortest).then(|| {
            (self.length, self.time) = (trial.length, trial.time);
            self.trial_count -= 1;
            trial
        })
    }

    fn call(&mut self, site: u32, class: Class, times: [u64; 2], arguments: &[u64], shortest: u64) {
        let [start, end] = times;
        let duration = end.wrapping_sub(start);
        let [first, second] = [0, 1].map(|index| arguments.get(index).copied().unwrap_or(0));
        // A failed call holds nothing.
        let object = match class {
            Class::LOCK if second == 0 => first,
            Class::ALLOCATION => second,
            Class::RELEASE => first,
            _ => 0,
        };
        match class {
            _ if class == Class::KEPT || duration >= shortest => self.trial_count = 0,
            _ if object == 0 => return self.count(site, duration, duration),
            Class::RELEASE => match self.take_back(object, end, shortest) {
                Some(taken) => {
                    self.count(taken.site, taken.duration, taken.duration);
                    return self.count(site, duration, duration);
                }
                None => self.trial_count = 0,
            },
            _ => self.try_next(site, start, duration, object),
        }
        let gap = start.wrapping_sub(std::mem::replace(&mut self.time, end));
        let spill = gap >> GAP_BITS | duration >> DURATION_BITS | u64::from(site) >> SITE_BITS;
        match spill == 0 && arguments.len() <= crate::record::MAX_ARGUMENTS {
            true => self.put(Head::short(site, gap, duration, arguments.len()), &[], arguments),
            false => self.put(Head::long(Kind::CALL, site, 2 + arguments.len()), &times, arguments),
        }
    }

    fn begin(&mut self, class: Class, head: Head, body: &[u64]) {
        match class {
            Class::ALONE => self.try_next(head.id(), body[0], 0, 0),
            _ => self.trial_count = 0,
        }
        self.state_hidden();
        self.put(head, &[], body);
        (self.time, self.depth) = (body[0], self.depth + 1);
    }

    fn end(&mut self, head: Head, body: &[u64], shortest: u64) {
        match self.take_back(0, body[0], shortest) {
            Some(begun) => {
                let total = body[0].wrapping_sub(begun.start);
                let inner = std::mem::replace(&mut self.hidden, begun.hidden);
                self.count(begun.site, total, total.saturating_sub(inner));
            }
            None => {
                self.state_hidden();
                self.put(head, &[], body);
                (self.time, self.trial_count) = (body[0], 0);
            }
        }
        self.depth = self.depth.saturating_sub(1);
    }
}
