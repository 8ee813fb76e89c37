//! Starts and completes a rank's requests, as the notes after its calls say.

use hetscope_trace::event::{Act, Call, Message, Note};
use hetscope_trace::role::Role;

use super::collectives::Collective;
use super::{Operation, Rank, Transfer, transfer_of};
use crate::graph::{Envelope, Link};
use crate::scan::chains::Chain;
use crate::traffic::Flow;

/// What a persistent request does when it is started.
pub(super) enum Persistent {
    Transfers(Vec<Transfer>),
    /// The send goes once no partition is left `unready`.
    Partitioned {
        transfer: Transfer,
        partitions: u64,
        unready: u64,
    },
    Collective(Collective),
}

impl Rank<'_> {
    /// For a note that follows a call for which [`Rank::call`] returned true.
    #[inline(always)]
    pub fn note(&mut self, chains: &mut [Chain], track: usize, note: Note) {
        match note {
            Note::Completed { request, peer, tag, .. } if self.further.is_empty() => {
                self.complete(chains, track, request, None, peer, tag);
            }
            _ => self.rarer_note(chains, track, note),
        }
    }

    /// `comm` is given for a receive that was posted with none.
    #[inline(always)]
    fn complete(
        &mut self,
        chains: &mut [Chain],
        track: usize,
        handle: u64,
        comm: Option<u32>,
        peer: i64,
        tag: i64,
    ) {
        let Some((request, operation)) = self.requests.take(handle, self.current.end) else {
            return;
        };
        self.begin_step(&mut chains[track]);
        chains[track].steps.link(Link::Complete { request });
        let end = match operation {
            Operation::Receive { end, .. } => end,
            Operation::Wildcard { end, track: poster, mark, .. } => {
                let end =
                    self.end_of(false, comm.unwrap_or(self.ends[end as usize].comm), peer as i32);
                let envelope =
                    Envelope { channel: self.ends[end as usize].channel, tag: tag as u32 };
                chains[poster as usize].steps.settle(self.context.spool, mark, envelope);
                end
            }
            _ => return,
        };
        self.ends[end as usize].flow.balance -= 1;
    }

    #[inline(never)]
    fn rarer_note(&mut self, chains: &mut [Chain], track: usize, note: Note) {
        match note {
            Note::Completed { request, peer, tag, .. } => {
                for _ in 0..=self.further.remove(&request).unwrap_or(0) {
                    self.complete(chains, track, request, None, peer, tag);
                }
            }
            Note::Cancelled { request } => {
                for _ in 0..=self.further.remove(&request).unwrap_or(0) {
                    self.cancel(chains, track, request);
                }
            }
            Note::Started { request } => self.start_persistent(&mut chains[track], track, request),
            Note::Message(message) => self.message(chains, track, message),
            Note::Text(_) => {}
        }
    }

    fn message(&mut self, chains: &mut [Chain], track: usize, message: Message) {
        let Message { act, request, comm, peer, tag, bytes } = message;
        let is_send = matches!(act, Act::Send | Act::PrepareSend);
        let transfer = Transfer {
            is_send,
            needs_receiver: false,
            comm,
            peer: peer as i32,
            tag: tag as i32,
            bytes,
        };
        let is_further =
            request != 0 && std::mem::replace(&mut self.current.request, request) == request;
        match (act, self.persistent.get_mut(&request)) {
            (Act::Arrive, _) => self.complete(chains, track, request, Some(comm), peer, tag),
            (Act::Send | Act::Receive, _) => {
                if is_further {
                    *self.further.entry(request).or_default() += 1;
                }
                self.begin_step(&mut chains[track]);
                self.start(&mut chains[track], track, transfer, request);
            }
            (_, Some(Persistent::Transfers(all))) if is_further => all.push(transfer),
            _ => drop(self.persistent.insert(request, Persistent::Transfers(vec![transfer]))),
        }
    }

    /// For the calls that make a persistent request.
    #[inline(never)]
    pub(super) fn prepare(&mut self, role: Role, call: &Call) {
        let (transfer, partitions) = (transfer_of(role, call), call.argument(6));
        let (handle, persistent) = match role {
            Role::COLLECTIVE_INIT => {
                let collective = self.collective_of(Role(call.argument(5) as u8), call);
                (call.argument(3), Persistent::Collective(Collective { skipped: 0, ..collective }))
            }
            _ if partitions > 0 => {
                (call.argument(4), Persistent::Partitioned { transfer, partitions, unready: 0 })
            }
            _ => (call.argument(4), Persistent::Transfers(vec![transfer])),
        };
        self.persistent.insert(handle, persistent);
    }

    fn start_persistent(&mut self, chain: &mut Chain, track: usize, handle: u64) {
        match self.persistent.get_mut(&handle) {
            Some(Persistent::Transfers(all)) => {
                let all = std::mem::take(all);
                self.begin_step(chain);
                all.iter().for_each(|&transfer| self.start(chain, track, transfer, handle));
                self.further.extend((all.len() > 1).then(|| (handle, all.len() - 1)));
                self.persistent.insert(handle, Persistent::Transfers(all));
            }
            Some(Persistent::Partitioned { partitions, unready, .. }) => *unready = *partitions,
            Some(&mut Persistent::Collective(collective)) => {
                self.begin_step(chain);
                self.start_collective(chain, collective, handle);
            }
            None => {}
        }
    }

    /// Returns whether the call hands over a send's last partition, and so is a step.
    #[inline(never)]
    pub(super) fn make_ready(&mut self, chain: &mut Chain, track: usize, call: &Call) -> bool {
        let handle = call.argument(0);
        let Some(Persistent::Partitioned { transfer, unready: unready @ 1.., .. }) =
            self.persistent.get_mut(&handle)
        else {
            return false;
        };
        *unready = unready.saturating_sub(call.argument(1));
        let (transfer, is_last) = (*transfer, *unready == 0);
        if is_last {
            self.begin_step(chain);
            self.start(chain, track, transfer, handle);
        }
        is_last
    }

    fn cancel(&mut self, chains: &mut [Chain], track: usize, handle: u64) {
        let Some((request, operation)) = self.requests.take(handle, self.current.end) else {
            return;
        };
        self.begin_step(&mut chains[track]);
        chains[track].steps.link(Link::Forget { request });
        match operation {
            Operation::Receive { track, step, .. } => {
                chains[track as usize].steps.cancel(step, request)
            }
            Operation::Send { end, bytes, .. } => {
                let flow = &mut self.ends[end as usize].flow;
                let (count, bytes) =
                    (flow.count.saturating_sub(1), flow.bytes.saturating_sub(bytes));
                *flow = Flow { count, bytes, balance: flow.balance - 1 };
            }
            _ => {}
        }
    }
}
