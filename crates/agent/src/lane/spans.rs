//! Calls that the agent is told of rather than wraps, so that no frame lasts as long as they do.

use hetscope_trace::definition::SiteId;
use hetscope_trace::record::MAX_DEPTH;

use super::{Lane, significant, threads};
use crate::arch::Caller;
use crate::clock;
use crate::process::Stopped;
use crate::site::{self, Key};

/// Stands for an open span's stack pointer. It is above any stack, so a span never seems left.
#[derive(Clone, Copy)]
pub struct Tag(pub(super) usize);

pub const DEVICE_CALL: Tag = Tag(1 << 62);

impl Tag {
    /// For the ranges of one domain, which nest among themselves.
    pub fn of_ranges(domain: u32) -> Tag {
        Tag(DEVICE_CALL.0 + 1 + domain as usize)
    }
}

#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    /// With its function, a long call gets a deeper stack: that of the end's caller.
    Ended(Option<SiteId>, &'a [u64]),
    FoundNothing,
}

pub fn begin(tag: Tag, function: SiteId, caller: Caller, user_frames: u32, arguments: &[u64]) {
    let Some(lane) = threads::claim_any(caller.sp) else { return };
    let open = || {
        lane.trim(caller.sp)?;
        if lane.state().depth() + 1 >= MAX_DEPTH {
            lane.count_lost_call();
            lane.release();
            return Ok(());
        }
        let site = site::of_call(function, caller, user_frames)?;
        lane.write_begin()?;
        lane.open(
            lane.state(),
            site,
            Key::new(function, 0),
            Caller { sp: tag.0, bp: 0 },
            arguments,
        );
        Ok(())
    };
    if let Err(Stopped) = open() {
        lane.stop();
        lane.count_lost_call();
    }
}

/// Ends the thread's innermost span with this tag, if it has one.
pub fn end(tag: Tag, caller: Caller, outcome: Outcome) {
    let now = clock::ticks();
    if let Some(lane) = threads::own_lanes().find(|lane| lane.try_claim(caller.sp)) {
        lane.finish(lane.end_span(tag, caller, now, outcome));
    }
}

impl Lane {
    fn end_span(
        &self,
        tag: Tag,
        caller: Caller,
        now: u64,
        outcome: Outcome,
    ) -> Result<(), Stopped> {
        match outcome {
            _ if !self.return_to(tag.0)? => Ok(()),
            Outcome::FoundNothing if self.state().is_pending() => {
                self.renew_clock(now);
                self.fold_poll(now)
            }
            Outcome::FoundNothing => self.write_end(None, now, &[]),
            Outcome::Ended(function, arguments) => {
                self.write_end(function.map(|it| (it, caller)), now, significant(arguments))
            }
        }
    }
}
