//! What a rank's call that never ended was waiting for.

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::{ANY, NOBODY, Role};

use super::{Operation, Rank, Transfer, received_by, transfer_of};
use crate::stuck::{NO_PROCESS, Want};

impl Rank<'_> {
    fn want_at(&self, end: u32, tag: i64) -> Option<Want> {
        let end = Some(&self.ends[end as usize]).filter(|end| i64::from(end.peer) != NOBODY)?;
        let process =
            end.rank.and_then(|rank| self.job.ranks.get(&rank)).copied().unwrap_or(NO_PROCESS);
        Some(Want::Message {
            is_send: end.is_send,
            comm: self.comms.get(&end.comm.into())?.index,
            peer: (i64::from(end.peer) != ANY).then_some(process),
            tag: (tag != ANY).then_some(tag as u32),
        })
    }

    fn want_of(&mut self, transfer: &Transfer) -> Option<Want> {
        let end = self.end_of(transfer.is_send, transfer.comm, transfer.peer);
        self.want_at(end, transfer.tag.into())
    }

    /// What a call that never ended, or a loop of polls, was waiting for.
    pub fn wants(&mut self, role: Role, call: &Call) -> Vec<Want> {
        match role {
            // Folded polls keep no arguments.
            Role::PROBE | Role::RECEIVE if call.outcome == Outcome::Polled => Vec::new(),
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::PROBE => {
                self.want_of(&transfer_of(role, call)).into_iter().collect()
            }
            Role::SEND_RECEIVE => [transfer_of(role, call), received_by(call)]
                .iter()
                .filter_map(|end| self.want_of(end))
                .collect(),
            // Only a call's first request is on record, so one with more may want any that is active.
            Role::REQUESTS => {
                let is_given = |handle: u64| call.argument(1) != 1 || handle == call.argument(0);
                let active = self.requests.iter().filter(|&(handle, _)| is_given(handle));
                let wants = active.filter_map(|(_, operation)| match operation {
                    Operation::Send { end, tag, .. }
                    | Operation::Receive { end, tag, .. }
                    | Operation::Wildcard { end, tag, .. } => self.want_at(end, tag.into()),
                    Operation::Collective { comm, nth } => Some(Want::Collective { comm, nth }),
                });
                wants.collect()
            }
            Role::ALL_TO_ALL
            | Role::ONE_TO_ALL
            | Role::ALL_TO_ONE
            | Role::PREFIX
            | Role::MPI_FINALIZE => {
                let next = self.next_collective(self.collective_of(role, call));
                next.map(|(comm, nth, ..)| Want::Collective { comm, nth }).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
