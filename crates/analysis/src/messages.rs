//! The message matrix, from one rank's calls and notes at a time.

use std::collections::{BTreeMap, VecDeque};

use hetscope_trace::definition::CommId;
use hetscope_trace::event::{Call, Note, Outcome};
use hetscope_trace::read::Definitions;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::report::MessageRow;

#[derive(Default)]
pub struct Traffic {
    /// The count and bytes sent, less the count received, by communicator, sender and receiver.
    pairs: FxHashMap<(u64, u32, u32), (u64, u64, i64)>,
}

impl Traffic {
    pub fn merge(&mut self, other: Traffic) {
        for (pair, (count, bytes, balance)) in other.pairs {
            let sum = self.pairs.entry(pair).or_default();
            *sum = (sum.0 + count, sum.1.saturating_add(bytes), sum.2 + balance);
        }
    }

    pub fn rows(&self) -> Vec<MessageRow> {
        let mut rows = BTreeMap::new();
        for (&(_, from, to), &(count, bytes, _)) in self.pairs.iter().filter(|(_, sum)| sum.0 > 0) {
            let row = rows.entry((from, to)).or_insert(MessageRow { from, to, count: 0, bytes: 0 });
            (row.count, row.bytes) = (row.count + count, row.bytes.saturating_add(bytes));
        }
        rows.into_values().collect()
    }

    pub fn unmatched(&self) -> u64 {
        self.pairs.values().map(|&(_, _, balance)| balance.unsigned_abs()).sum()
    }
}

#[derive(Clone, Copy)]
struct Request {
    is_send: bool,
    comm: CommId,
    peer: i64,
    bytes: u64,
}

pub struct Messages<'a> {
    definitions: &'a Definitions,
    /// MPI can hand out one handle several times, for sends that are already complete.
    active: FxHashMap<u64, VecDeque<Request>>,
    persistent: FxHashMap<u64, Request>,
    pub traffic: Traffic,
}

impl<'a> Messages<'a> {
    pub fn new(definitions: &'a Definitions) -> Messages<'a> {
        let (active, persistent, traffic) = Default::default();
        Messages { definitions, active, persistent, traffic }
    }

    fn count(&mut self, request: Request, sign: i64) {
        let Some((rank, (key, peers))) =
            self.definitions.rank.zip(self.definitions.peers(request.comm))
        else {
            return;
        };
        let Some(peer) = peers.world_rank(request.peer) else { return };
        if request.is_send {
            let sum = self.traffic.pairs.entry((key, rank.rank, peer)).or_default();
            let bytes = sum.1.wrapping_add(request.bytes.wrapping_mul(sign as u64));
            *sum = (sum.0.wrapping_add(sign as u64), bytes, sum.2 + sign);
        } else {
            self.traffic.pairs.entry((key, peer, rank.rank)).or_default().2 -= 1;
        }
    }

    fn start(&mut self, request: Request, handle: u64) {
        if request.is_send || handle == 0 {
            self.count(request, 1);
        }
        if handle != 0 {
            self.active.entry(handle).or_default().push_back(request);
        }
    }

    fn take(&mut self, handle: u64) -> Option<Request> {
        self.active.get_mut(&handle)?.pop_front()
    }

    pub fn call(&mut self, role: Role, call: &Call) {
        let error = call.argument(if role == Role::SEND_RECEIVE { 7 } else { 5 });
        if call.outcome != Outcome::Returned || error != 0 {
            return;
        }
        let (comm, peer) = (CommId(call.argument(0) as u32), call.argument(1) as i64);
        let send = Request { is_send: true, comm, peer, bytes: call.argument(3) };
        let (receive, handle) = (Request { is_send: false, ..send }, call.argument(4));
        match role {
            Role::SEND | Role::SEND_SYNCHRONOUS => self.start(send, handle),
            Role::RECEIVE | Role::POST => self.start(receive, handle),
            Role::SEND_RECEIVE => {
                self.start(send, 0);
                self.start(Request { peer: call.argument(4) as i64, ..receive }, 0);
            }
            Role::SEND_INIT => drop(self.persistent.insert(handle, send)),
            Role::POST_INIT => drop(self.persistent.insert(handle, receive)),
            Role::REQUEST_FREE => {
                self.persistent.remove(&call.argument(0));
                self.take(call.argument(0));
            }
            _ => {}
        }
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Started { request: handle } => {
                if let Some(&request) = self.persistent.get(&handle) {
                    self.start(request, handle);
                }
            }
            Note::Completed { request, peer, .. } => {
                if let Some(request) = self.take(request).filter(|request| !request.is_send) {
                    self.count(Request { peer, ..request }, 1);
                }
            }
            Note::Cancelled { request } => {
                if let Some(request) = self.take(request).filter(|request| request.is_send) {
                    self.count(request, -1);
                }
            }
            _ => {}
        }
    }
}
