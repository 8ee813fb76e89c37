//! Calls that the agent is told of rather than wraps, so that no frame lasts as long as they do.

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;
use hetscope_trace::record::MAX_DEPTH;
use hetscope_trace::role::Role;

use super::nesting::Open;
use super::{Lane, Word, significant, threads};
use crate::arch::Caller;
use crate::process::Stopped;
use crate::site::{self, Key};
use crate::{api, clock, gate};

/// Stands for an open span's stack pointer. Most are above any stack, so that they never seem left.
#[derive(Clone, Copy)]
pub struct Tag(pub usize);

pub const DEVICE_CALL: Tag = Tag(1 << 62);
const SCRIPT_FRAME: usize = 1 << 61;
const ROLE: usize = 1 << 60;

impl Tag {
    /// For the ranges of one of NVTX's domains, which nest among themselves.
    pub fn of_ranges(domain: u32) -> Tag {
        Tag(DEVICE_CALL.0 + 1 + domain as usize)
    }

    pub const fn of(api: Api, role: Role) -> Tag {
        Tag(ROLE | (api as usize) << 8 | role.0 as usize)
    }

    pub fn of_script_frame(frame: usize) -> Tag {
        Tag(SCRIPT_FRAME | frame)
    }

    /// For the function that `caller` is in: above its calls, and below its caller's. It is odd,
    /// since no return address is there.
    pub fn of_calling_function(caller: Caller) -> Tag {
        Tag(caller.sp + size_of::<usize>() + 1)
    }
}

/// Where a call's site comes from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// The stack, up to so many of the user's frames.
    Caller(u32),
    /// A return address.
    Place(usize),
    Nowhere,
}

#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    /// With its function, a long call gets a deeper stack: that of the end's caller.
    Ended(Option<SiteId>, &'a [u64]),
    /// With the arguments that it began with.
    AsBegun,
    FoundNothing,
}

/// Which open span has ended.
#[derive(Clone, Copy)]
pub enum Which {
    /// The innermost with this tag. Calls inside it were left.
    Tagged(Tag),
    /// The innermost call of all, if it has this tag.
    Innermost(Tag),
    Calling(SiteId),
}

pub(super) struct Opening {
    pub sp: usize,
    pub key: Key,
    pub api: Option<Api>,
    pub origin: Origin,
}

/// Returns whether it is recorded. It must be ended either way.
#[inline]
pub fn begin(
    tag: Tag,
    function: SiteId,
    caller: Caller,
    origin: Origin,
    arguments: &[u64],
) -> bool {
    let is_wanted = function != site::EXCLUDED && gate::is_open();
    let Some(lane) = threads::claim_any(caller.sp) else { return false };
    let api = (tag.0 & SCRIPT_FRAME != 0).then_some(Api::Python);
    let opening = Opening { sp: tag.0, key: Key::new(function, 0), api, origin };
    let is_recorded = is_wanted && lane.open_claimed(&opening, caller, arguments);
    if !is_recorded && (!is_wanted || lane.try_claim(caller.sp)) {
        let trimmed = lane.trim(caller.sp);
        lane.skipped().set(lane.skipped().get() + 1);
        lane.finish(trimmed);
    }
    is_recorded
}

/// Returns whether a recorded span has ended.
#[inline]
pub fn end(which: Which, caller: Caller, outcome: Outcome) -> bool {
    let now = clock::ticks();
    let Some(lane) = threads::own_lanes().find(|lane| lane.try_claim(caller.sp)) else {
        return false;
    };
    let ended = lane.end_span(which, caller, now, outcome);
    let has_ended = matches!(ended, Ok(true));
    lane.finish(ended.map(drop));
    has_ended
}

/// A span with next to no length.
pub fn instant(function: SiteId, caller: Caller, origin: Origin, arguments: &[u64]) {
    const TAG: Tag = Tag::of(Api::User, Role::MARK);
    begin(TAG, function, caller, origin, arguments);
    end(Which::Innermost(TAG), caller, Outcome::AsBegun);
}

impl Lane {
    /// Returns whether the call is being recorded. The lane is released unless it has stopped.
    #[inline]
    pub(super) fn open_claimed(
        &self,
        opening: &Opening,
        caller: Caller,
        arguments: &[u64],
    ) -> bool {
        match self.trim(caller.sp) {
            Ok(()) => self.open_trimmed(opening, caller, arguments),
            Err(Stopped) => self.give_up_call(),
        }
    }

    pub(super) fn give_up_call(&self) -> bool {
        self.stop();
        self.count_lost_call();
        false
    }

    /// The same, once the calls that were left have been ended.
    #[inline]
    pub(super) fn open_trimmed(
        &self,
        opening: &Opening,
        caller: Caller,
        arguments: &[u64],
    ) -> bool {
        let &Opening { sp, key, api, origin } = opening;
        let open = || {
            if self.state().depth() + 1 >= MAX_DEPTH {
                self.count_lost_call();
                self.release();
                return Ok(false);
            }
            let site = match self.script_line(api).map_or(origin, Origin::Place) {
                Origin::Caller(frames) => site::of_call(key.site(), caller, frames)?,
                Origin::Place(address) => site::at(key.site(), address)?,
                Origin::Nowhere => key.site(),
            };
            self.write_begin()?;
            self.open(self.state(), site, key, Caller { sp, bp: 0 }, significant(arguments));
            Ok(true)
        };
        open().unwrap_or_else(|Stopped| self.give_up_call())
    }

    /// The place in a script, if a call is made right inside one of its functions. Finding it may
    /// allocate, so it is not for the functions that signal handlers call.
    #[inline]
    fn script_line(&self, api: Option<Api>) -> Option<usize> {
        let frame = self.innermost().filter(|open| open.sp & SCRIPT_FRAME != 0)?.sp - SCRIPT_FRAME;
        let is_safe = matches!(
            api?,
            Api::Mpi
                | Api::OpenCl
                | Api::Hip
                | Api::Hsa
                | Api::Python
                | Api::Blas
                | Api::NetCdf
                | Api::PnetCdf
        );
        is_safe.then(|| api::python::current_line(frame))?
    }

    #[inline]
    fn end_span(
        &self,
        which: Which,
        caller: Caller,
        now: u64,
        outcome: Outcome,
    ) -> Result<bool, Stopped> {
        if let Some(fewer) = self.skipped().get().checked_sub(1) {
            self.skipped().set(fewer);
            return Ok(false);
        }
        let is_open = match which {
            Which::Tagged(tag) => self.return_to(tag.0)?,
            Which::Innermost(tag) => self.innermost().is_some_and(|open| open.sp == tag.0),
            Which::Calling(function) => {
                self.unwind_to(|open: Open| open.key == Key::new(function, 0))?
            }
        };
        match outcome {
            _ if !is_open => Ok(()),
            Outcome::FoundNothing if self.state().is_pending() => {
                self.renew_clock(now);
                self.fold_poll(now)
            }
            Outcome::FoundNothing => self.write_end(None, now, Some(&[])),
            Outcome::AsBegun => self.write_end(None, now, None),
            Outcome::Ended(function, arguments) => {
                self.write_end(function.map(|it| (it, caller)), now, Some(significant(arguments)))
            }
        }
        .map(|()| is_open)
    }
}
