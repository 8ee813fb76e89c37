//! Calls that come through a door. They keep the arguments that they began with.

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;

use super::spans::{Opening, Origin};
use super::{Word, threads};
use crate::arch::Caller;
use crate::site::Key;

/// `on_stack` is the return address that the callee will have. Returns whether it is recorded.
#[inline]
pub fn begin(
    function: SiteId,
    api: Api,
    caller: Caller,
    on_stack: usize,
    origin: Origin,
    arguments: &[u64],
) -> bool {
    let opening =
        Opening { sp: caller.sp, key: Key::new(function, on_stack), api: Some(api), origin };
    threads::claim_any(caller.sp).is_some_and(|lane| lane.open_claimed(&opening, caller, arguments))
}

/// Ends the innermost call at the caller's place, and returns its function. If that `has_failed`,
/// its second argument says so.
#[inline]
pub fn end(caller: Caller, now: u64, has_failed: impl Fn(SiteId) -> bool) -> Option<SiteId> {
    let lane = threads::own_lanes().find(|lane| lane.try_claim(caller.sp))?;
    let mut function = None;
    lane.finish(lane.return_to(caller.sp).and_then(|is_open| {
        function = lane.innermost().filter(|_| is_open).map(|open| open.key.site());
        match function {
            Some(function) if has_failed(function) => {
                lane.write_end(None, now, Some(&[lane.control.arguments[0].get(), 1]))
            }
            Some(_) => lane.write_end(None, now, None),
            None => Ok(()),
        }
    }));
    function
}

/// Whether another call is open at the same place, as after a tail call.
#[inline]
pub fn is_innermost(caller: Caller) -> bool {
    threads::own_lanes().any(|lane| lane.innermost().is_some_and(|open| open.sp == caller.sp))
}
