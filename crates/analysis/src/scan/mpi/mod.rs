//! Turns one rank's MPI calls into steps and its part of the message matrix.

use hetscope_trace::event::{Call, Note, Outcome};
use hetscope_trace::read::Group;
use hetscope_trace::role::{ANY, NOBODY, Role};
use rustc_hash::FxHashMap;

use super::Context;
use super::chains::Chain;
use super::requests::Requests;
use crate::graph::{Channel, Envelope, Link, Mark, NO_CHANNEL, Part};
use crate::layout::{CommIndex, Job, ProcessIndex};
use crate::sites::SiteIndex;
use crate::stuck::{NO_PROCESS, Want};
use crate::traffic::{Flow, Traffic};

/// No MPI library sends more than this without waiting for the receive, by default.
const EAGER_BYTES: u64 = 64 << 10;

struct Comm<'a> {
    index: CommIndex,
    peers: &'a Group,
    is_bridge: bool,
    seat: Option<Channel>,
    collectives: u32,
    own_position: Option<u32>,
}

/// One end of a message, as the call gave it.
#[derive(Clone, Copy)]
struct Transfer {
    is_send: bool,
    needs_receiver: bool,
    comm: u32,
    peer: i32,
    tag: i32,
    bytes: u64,
}

/// This rank's end of its messages to or from one peer on one communicator.
struct End {
    channel: Channel,
    flow: Flow,
    is_send: bool,
    /// As calls give them.
    comm: u32,
    peer: i32,
    /// The peer's, unless it is a wildcard or outside the job.
    rank: Option<u32>,
}

/// `end` is an index into the rank's ends.
#[derive(Clone, Copy)]
enum Operation {
    Send {
        end: u32,
        tag: i32,
        bytes: u64,
    },
    /// With the track and the step that posted it.
    Receive {
        end: u32,
        tag: i32,
        track: u32,
        step: u64,
    },
    /// MPI matches in the order of posting, so what it gets is written back to the mark.
    Wildcard {
        end: u32,
        tag: i32,
        track: u32,
        mark: Mark,
    },
    Collective {
        comm: CommIndex,
        nth: u32,
    },
}

/// The call that notes now belong to.
#[derive(Clone, Copy, Default)]
struct Current {
    site: SiteIndex,
    start: u64,
    end: u64,
    is_selected: bool,
    /// A wait or test that does nothing is no step, so its step begins at its first note.
    has_step: bool,
}

pub struct Rank<'a> {
    context: &'a Context<'a>,
    job: &'a Job,
    process: ProcessIndex,
    rank: u32,
    comms: FxHashMap<u64, Comm<'a>>,
    /// The first communicator that a rank defines is its world.
    world: u64,
    ends: Vec<End>,
    /// For receives and for sends, by communicator and peer.
    end_indices: [FxHashMap<u64, u32>; 2],
    /// Some of those, with their keys, by the low bits of the peer.
    recent_ends: [Option<(u64, u32)>; 64],
    requests: Requests<Operation>,
    persistent: FxHashMap<u64, Transfer>,
    current: Current,
}

impl<'a> Rank<'a> {
    pub fn new(context: &'a Context<'a>, process: ProcessIndex) -> Option<Rank<'a>> {
        let (layout, definitions) = (context.layout, &context.layout.process(process).definitions);
        let job = layout.job_of(process)?;
        let comms = definitions.communicators.iter().filter_map(|(&id, (_, [_, remote]))| {
            let (key, peers) = definitions.peers(id)?;
            let (index, is_bridge) = (layout.comm(job, key)?, remote.size() > 0);
            Some((
                u64::from(id.0),
                Comm { index, peers, is_bridge, seat: None, collectives: 0, own_position: None },
            ))
        });
        let comms: FxHashMap<_, _> = comms.collect();
        Some(Rank {
            context,
            job: &layout.jobs[job],
            process,
            rank: definitions.rank?.rank,
            world: comms.keys().copied().min().unwrap_or(0),
            comms,
            ends: Vec::new(),
            end_indices: Default::default(),
            recent_ends: [None; 64],
            requests: Requests::new(),
            persistent: FxHashMap::default(),
            current: Current::default(),
        })
    }

    #[inline(always)]
    fn end_of(&mut self, is_send: bool, comm: u32, peer: i32) -> u32 {
        let key = u64::from(comm) << 32 | u64::from(peer as u32);
        let slot = (peer as u32 as usize * 2 + usize::from(is_send)) % self.recent_ends.len();
        match self.recent_ends[slot] {
            Some((known, index)) if known == key => index,
            _ => {
                let index = self.find_end(key, is_send, comm, peer);
                self.recent_ends[slot] = Some((key, index));
                index
            }
        }
    }

    #[inline(never)]
    fn find_end(&mut self, key: u64, is_send: bool, comm: u32, peer: i32) -> u32 {
        if let Some(&index) = self.end_indices[usize::from(is_send)].get(&key) {
            return index;
        }
        let known = self.comms.get(&comm.into());
        let rank = known.and_then(|comm| comm.peers.world_rank(peer.into()));
        let channel = known.zip(rank.and_then(|rank| self.job.ranks.get(&rank))).map_or(
            NO_CHANNEL,
            |(comm, &other)| {
                self.context.channels.number(
                    comm.index,
                    if is_send { [self.process, other] } else { [other, self.process] },
                )
            },
        );
        self.ends.push(End { channel, flow: Flow::default(), is_send, comm, peer, rank });
        self.end_indices[usize::from(is_send)].insert(key, self.ends.len() as u32 - 1);
        self.ends.len() as u32 - 1
    }

    /// Adds a message's end to the track's current step. `handle` is 0 for a blocking call.
    #[inline(always)]
    fn start(&mut self, chain: &mut Chain, track: usize, transfer: Transfer, handle: u64) {
        let Transfer { is_send, tag, bytes, .. } = transfer;
        let index = self.end_of(is_send, transfer.comm, transfer.peer);
        let (end, steps, start) =
            (&mut self.ends[index as usize], &mut chain.steps, self.current.start);
        let envelope = Envelope { channel: end.channel, tag: tag as u32 };
        if is_send {
            end.flow.balance += 1;
            if self.current.is_selected {
                (end.flow.count, end.flow.bytes) =
                    (end.flow.count + 1, end.flow.bytes.saturating_add(bytes));
            }
            let request = match handle {
                0 => 0,
                _ => {
                    self.requests.add(handle, start, |_| Operation::Send { end: index, tag, bytes })
                }
            };
            steps.link(Link::Send {
                envelope,
                request,
                needs_receiver: transfer.needs_receiver || bytes > EAGER_BYTES,
            });
        } else if handle == 0 {
            end.flow.balance -= 1;
            steps.link(Link::Receive { envelope, request: 0 });
        } else {
            let (end, track) = (index, track as u32);
            let posted = |request| {
                if is_wildcard(transfer.peer, tag) {
                    return Operation::Wildcard {
                        end,
                        tag,
                        track,
                        mark: steps.link_wildcard(request),
                    };
                }
                steps.link(Link::Receive { envelope, request });
                Operation::Receive { end, tag, track, step: steps.number() }
            };
            self.requests.add(handle, start, posted);
        }
    }

    /// Returns whether the call is a step, or may become one by its notes.
    #[inline(always)]
    pub fn call(
        &mut self,
        chain: &mut Chain,
        track: usize,
        site: SiteIndex,
        role: Role,
        call: &Call,
        is_selected: bool,
    ) -> bool {
        let error = match role {
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::POST | Role::PROBE => {
                call.argument(5)
            }
            Role::SEND_INIT | Role::POST_INIT => call.argument(5),
            Role::SEND_RECEIVE => call.argument(7),
            Role::ALL_TO_ALL | Role::ONE_TO_ALL | Role::ALL_TO_ONE | Role::PREFIX => {
                call.argument(4)
            }
            Role::MPI_INIT | Role::MPI_FINALIZE | Role::REQUESTS | Role::REQUEST_FREE => 0,
            _ => return false,
        };
        if call.outcome != Outcome::Returned || error != 0 {
            return false;
        }
        let ends_polls = matches!(role, Role::REQUESTS | Role::PROBE | Role::RECEIVE);
        let start = if ends_polls { chain.polling_since(call.start) } else { call.start };
        self.current = Current { site, start, end: call.end, is_selected, has_step: false };
        let (transfer, handle) = (transfer_of(role, call), call.argument(4));
        if role == Role::REQUESTS || (ends_polls && i64::from(transfer.peer) == NOBODY) {
            chain.prolong_polls(call.start, call.end);
            return role == Role::REQUESTS;
        }
        if matches!(role, Role::SEND_INIT | Role::POST_INIT) {
            self.persistent.insert(handle, transfer);
            return false;
        }
        self.begin_step(chain);
        match role {
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::POST => {
                self.start(chain, track, transfer, handle)
            }
            _ => self.rarer_call(chain, track, role, &{ *call }),
        }
        true
    }

    #[inline(always)]
    fn begin_step(&mut self, chain: &mut Chain) {
        if !std::mem::replace(&mut self.current.has_step, true) {
            chain.begin(
                self.context.spool,
                self.current.site,
                self.current.start,
                self.current.end,
            );
        }
    }

    #[inline(never)]
    fn rarer_call(&mut self, chain: &mut Chain, track: usize, role: Role, call: &Call) {
        let transfer = transfer_of(role, call);
        match role {
            Role::SEND_RECEIVE => [transfer, received_by(call)]
                .into_iter()
                .for_each(|end| self.start(chain, track, end, 0)),
            Role::PROBE => {
                let end = self.end_of(false, transfer.comm, transfer.peer);
                let envelope =
                    Envelope { channel: self.ends[end as usize].channel, tag: transfer.tag as u32 };
                chain.steps.link(Link::Probe { envelope });
            }
            Role::REQUEST_FREE => {
                self.persistent.remove(&call.argument(0));
                let Some((request, operation)) = self.requests.take(call.argument(0), call.end)
                else {
                    return;
                };
                chain.steps.link(Link::Forget { request });
                // It still arrives, though the program will not hear of it.
                if let Operation::Receive { end, .. } | Operation::Wildcard { end, .. } = operation
                {
                    self.ends[end as usize].flow.balance -= 1;
                }
            }
            _ => {
                let Some((comm, nth, seat, part)) = self.next_collective(role, call) else {
                    return;
                };
                let request = match call.argument(3) {
                    0 => 0,
                    handle => self
                        .requests
                        .add(handle, call.start, |_| Operation::Collective { comm, nth }),
                };
                chain.steps.link(Link::Collective { comm, seat, part, request });
            }
        }
    }

    /// Counts a collective call, whether or not it returned.
    fn next_collective(
        &mut self,
        role: Role,
        call: &Call,
    ) -> Option<(CommIndex, u32, Channel, Part)> {
        let is_on_world = matches!(role, Role::MPI_INIT | Role::MPI_FINALIZE);
        let comm = self.comms.get_mut(&if is_on_world { self.world } else { call.argument(0) })?;
        let root = call.argument(1) as i64;
        let is_root = if comm.is_bridge {
            root == NOBODY
        } else {
            comm.peers.world_rank(root) == Some(self.rank)
        };
        let part = match role {
            Role::MPI_INIT => Part::Starts,
            Role::ONE_TO_ALL | Role::ALL_TO_ONE if is_root == (role == Role::ONE_TO_ALL) => {
                Part::Gives
            }
            Role::ONE_TO_ALL | Role::ALL_TO_ONE => Part::Takes,
            Role::PREFIX => {
                let is_own =
                    |&member: &u32| comm.peers.world_rank(member.into()) == Some(self.rank);
                let search = || (0..comm.peers.size().min(1 << 24)).find(is_own).unwrap_or(0);
                Part::Prefix(*comm.own_position.get_or_insert_with(search))
            }
            _ => Part::Both,
        };
        comm.collectives = comm.collectives.wrapping_add(1);
        let number = || self.context.channels.number(comm.index, [self.process, NO_PROCESS]);
        Some((comm.index, comm.collectives, *comm.seat.get_or_insert_with(number), part))
    }

    /// For a note that follows a call for which [`Rank::call`] returned true.
    #[inline(always)]
    pub fn note(&mut self, chains: &mut [Chain], track: usize, note: Note) {
        let Note::Completed { request: handle, peer, tag, .. } = note else {
            return self.rarer_note(chains, track, note);
        };
        let Some((request, operation)) = self.requests.take(handle, self.current.end) else {
            return;
        };
        self.begin_step(&mut chains[track]);
        chains[track].steps.link(Link::Complete { request });
        let end = match operation {
            Operation::Receive { end, .. } => end,
            Operation::Wildcard { end, track: poster, mark, .. } => {
                let end = self.end_of(false, self.ends[end as usize].comm, peer as i32);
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
            Note::Started { request: handle } => {
                let Some(&transfer) = self.persistent.get(&handle) else { return };
                self.begin_step(&mut chains[track]);
                self.start(&mut chains[track], track, transfer, handle);
            }
            Note::Cancelled { request: handle } => {
                let Some((request, operation)) = self.requests.take(handle, self.current.end)
                else {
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
                        *flow = Flow {
                            count: flow.count.saturating_sub(1),
                            bytes: flow.bytes.saturating_sub(bytes),
                            balance: flow.balance - 1,
                        };
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    pub fn add_traffic(&self, traffic: &mut Traffic) {
        for end in &self.ends {
            if let Some((comm, peer)) = self.comms.get(&end.comm.into()).zip(end.rank) {
                let (from, to) = if end.is_send { (self.rank, peer) } else { (peer, self.rank) };
                traffic.add(comm.index, from, to, end.flow);
            }
        }
    }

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
                let next = self.next_collective(role, call);
                next.map(|(comm, nth, ..)| Want::Collective { comm, nth }).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// How many collectives it has begun on each communicator.
    pub fn collectives(&self) -> FxHashMap<CommIndex, u32> {
        self.comms.values().map(|comm| (comm.index, comm.collectives)).collect()
    }
}

#[inline(always)]
fn transfer_of(role: Role, call: &Call) -> Transfer {
    Transfer {
        is_send: matches!(
            role,
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::SEND_INIT | Role::SEND_RECEIVE
        ),
        needs_receiver: role == Role::SEND_SYNCHRONOUS,
        comm: call.argument(0) as u32,
        peer: call.argument(1) as i32,
        tag: call.argument(2) as i32,
        bytes: call.argument(3),
    }
}

/// The receiving half of an exchange.
fn received_by(call: &Call) -> Transfer {
    Transfer {
        peer: call.argument(4) as i32,
        tag: call.argument(5) as i32,
        ..transfer_of(Role::RECEIVE, call)
    }
}

#[inline(always)]
fn is_wildcard(peer: i32, tag: i32) -> bool {
    i64::from(peer) == ANY || i64::from(tag) == ANY
}
