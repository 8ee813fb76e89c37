//! A link as two words.

use super::{Envelope, Link, Part, Reason};
use crate::sites::SiteIndex;

/// The first word has a code in its low bits, a detail above it, and a request or track in its
/// high half.
pub type Words = [u64; 2];

const CODE_BITS: u32 = 4;
const SEND: u64 = 0;
const RECEIVE: u64 = 1;
const COMPLETE: u64 = 2;
const COLLECTIVE: u64 = 3;
const PROBE: u64 = 4;
const FORGET: u64 = 5;
const BARRIER: u64 = 6;
const SIGNAL: u64 = 7;
const AWAIT: u64 = 8;
const AFTER: u64 = 9;
const WAKE: u64 = 10;
const FORK: u64 = 11;
const SKIP: u64 = 12;

const PARTS: [Part; 4] = [Part::Gives, Part::Takes, Part::Both, Part::Starts];

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl Envelope {
    #[inline(always)]
    pub(super) fn word(self) -> u64 {
        pair(self.channel, self.tag)
    }
}

impl Link {
    #[inline(always)]
    pub(super) fn words(self, step_end: u64) -> Words {
        let first = |code: u64, detail: u32, high: u32| code | pair(detail << CODE_BITS, high);
        match self {
            Link::Send { envelope, request, needs_receiver } => {
                [first(SEND, needs_receiver.into(), request), envelope.word()]
            }
            Link::Receive { envelope, request } => [first(RECEIVE, 0, request), envelope.word()],
            Link::Probe { envelope } => [PROBE, envelope.word()],
            Link::Collective { comm, seat, part, request } => {
                let part = match part {
                    Part::Prefix(position) => PARTS.len() as u32 + position,
                    _ => PARTS.iter().take_while(|&&other| other != part).count() as u32,
                };
                [first(COLLECTIVE, part, request), pair(comm, seat)]
            }
            Link::Complete { request } => [first(COMPLETE, 0, request), 0],
            Link::Forget { request } => [first(FORGET, 0, request), 0],
            Link::Skip { seat, count } => [SKIP, pair(seat, count)],
            Link::Barrier { object } => [BARRIER, object],
            Link::Fork => [FORK, 0],
            Link::Signal { object } => [SIGNAL, object],
            Link::Await { object } => [AWAIT, object],
            Link::After { track, time, reason } => {
                let reason = match reason {
                    Reason::Order => 0,
                    Reason::Lock(site) => 1 + site.0,
                };
                [first(AFTER, reason, track), step_end.saturating_sub(time)]
            }
            Link::Wake { lock_site } => [first(WAKE, 0, lock_site.0), 0],
        }
    }
}

/// A step's links, decoded as they are wanted.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    pub(super) words: &'a [Words],
    pub(super) step_end: u64,
}

impl Iterator for Links<'_> {
    type Item = Link;

    #[inline(always)]
    fn next(&mut self) -> Option<Link> {
        let &[first, second] = self.words.split_off_first()?;
        let (detail, request) = (first as u32 >> CODE_BITS, (first >> 32) as u32);
        let (low, high) = (second as u32, (second >> 32) as u32);
        let envelope = Envelope { channel: low, tag: high };
        Some(match first % (1 << CODE_BITS) {
            SEND => Link::Send { envelope, request, needs_receiver: detail != 0 },
            RECEIVE => Link::Receive { envelope, request },
            COMPLETE => Link::Complete { request },
            COLLECTIVE => {
                let prefix = || Part::Prefix(detail - PARTS.len() as u32);
                let part = PARTS.get(detail as usize).copied().unwrap_or_else(prefix);
                Link::Collective { comm: low, seat: high, part, request }
            }
            PROBE => Link::Probe { envelope },
            FORGET => Link::Forget { request },
            SKIP => Link::Skip { seat: low, count: high },
            FORK => Link::Fork,
            BARRIER => Link::Barrier { object: second },
            SIGNAL => Link::Signal { object: second },
            AWAIT => Link::Await { object: second },
            AFTER => {
                let lock = detail.checked_sub(1).map(|site| Reason::Lock(SiteIndex(site)));
                // Drift over the length of one step is too small to matter.
                let time = self.step_end.saturating_sub(second);
                Link::After { track: request, time, reason: lock.unwrap_or(Reason::Order) }
            }
            _ => Link::Wake { lock_site: SiteIndex(request) },
        })
    }
}
