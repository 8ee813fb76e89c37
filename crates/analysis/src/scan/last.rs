//! Where each thread was when its process ended.

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::Role;

use super::Scan;
use crate::stuck::{Last, Need, Want};

impl Scan<'_> {
    /// What a track that had not ended was doing at its process's end.
    pub(super) fn last(&mut self, track: usize, end: u64) -> Option<Last> {
        /// A recorder sees a process die within this time.
        const NOTICED_NS: u64 = 250_000_000;

        let scan = &self.tracks[track];
        let (latest, since) = scan.latest.filter(|_| scan.ended.is_none())?;
        let uses_mpi = scan.uses_mpi;
        let polling = scan.polling.filter(|polls| {
            end.saturating_sub(polls.until) < NOTICED_NS && polls.until >= scan.settled
        });
        let (site, start, arguments, outcome) = match (polling, &scan.unfinished) {
            (Some(polls), unfinished)
                if unfinished.as_ref().is_none_or(|&(site, ..)| site == polls.site) =>
            {
                (polls.site, polls.since, Vec::new(), Outcome::Polled)
            }
            (_, Some((site, start, arguments))) => {
                (*site, *start, arguments.clone(), Outcome::Unfinished)
            }
            (_, None) => {
                return Some(Last {
                    site: latest,
                    since,
                    is_inside: false,
                    uses_mpi,
                    wants: Vec::new(),
                    need: Need::Nothing,
                });
            }
        };
        let role = self.context.sites.facts(site).role;
        let call = Call {
            site: Default::default(),
            start,
            end,
            total_ns: 0,
            self_ns: 0,
            count: 1,
            depth: 0,
            outcome,
            arguments: &arguments,
        };
        let mut wants = self.rank.as_mut().map_or_else(Vec::new, |rank| rank.wants(role, &call));
        let wanted = self.threads.wanted(role, &call, |track| self.tracks[track].ended.is_none());
        wants.extend(wanted.map(|(track, lock_site)| Want::Thread { track, lock_site }));
        let need = match role {
            _ if outcome == Outcome::Polled && polling.is_some_and(|polls| !polls.is_busy) => {
                Need::Nothing
            }
            Role::LOCK | Role::LOCK_SHARED | Role::THREAD_JOIN if call.argument(2) != 0 => {
                Need::Nothing
            }
            // If more are active than the call was given, it may be any of them that it wants.
            Role::REQUESTS if call.argument(3) != 0 || wants.len() as u64 > call.argument(1) => {
                Need::Any
            }
            _ => Need::All,
        };
        Some(Last { site, since: start, is_inside: true, uses_mpi, wants, need })
    }
}
