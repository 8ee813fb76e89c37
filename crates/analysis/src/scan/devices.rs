//! Ties a thread's calls of a device's API to the work that they waited for.

use hetscope_trace::event::Call;
use hetscope_trace::role::Role;

use super::Scan;
use crate::graph::{Link, Reason};
use crate::layout::TrackIndex;
use crate::sites::SiteIndex;

impl Scan<'_> {
    /// Returns whether the call is a step: a call that may block returns right after the work that
    /// it has waited for, so that work is the last to have ended.
    #[inline(never)]
    pub(super) fn device_call(
        &mut self,
        track: usize,
        site: SiteIndex,
        call: &Call,
        is_shown: bool,
    ) -> bool {
        /// Work that ends longer before a call does was not what held that up.
        const WAKING_NS: u64 = 100_000;

        let role = self.context.sites.facts(site).role;
        match call.argument(0) {
            0 => self.objects.call(site, role, call),
            code if is_shown => self.mistakes.fail(site, code),
            _ => {}
        }
        let has_waited = |&(_, end, launch): &(usize, u64, u64)| match role {
            Role::LAUNCH if launch == call.argument(1) => end > call.start,
            Role::DEVICE_WAIT => end > call.start,
            Role::LAUNCH | Role::RELEASE => {
                call.total_ns > WAKING_NS && call.end.saturating_sub(end) < WAKING_NS
            }
            _ => false,
        };
        let Some((queue, time, _)) = self.device_done.filter(has_waited) else { return false };
        let link = Link::After {
            track: self.first_track + queue as TrackIndex,
            time,
            reason: Reason::Order,
        };
        self.chains[track].begin(self.context.spool, site, call.start, call.end).link(link);
        true
    }
}
