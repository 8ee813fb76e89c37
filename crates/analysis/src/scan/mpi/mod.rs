//! Turns one rank's MPI calls into steps and its part of the message matrix.

mod collectives;
mod notes;
mod wants;

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::read::Group;
use hetscope_trace::role::{ANY, NEIGHBOURS, NOBODY, Role};
use rustc_hash::FxHashMap;

use self::notes::Persistent;
use super::Context;
use super::chains::Chain;
use super::requests::Requests;
use crate::graph::{Channel, Envelope, Link, Mark, NO_CHANNEL};
use crate::layout::{CommIndex, Job, ProcessIndex};
use crate::ledger::{Ledger, Sent};
use crate::sites::SiteIndex;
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
    /// That of its latest message.
    request: u64,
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
    persistent: FxHashMap<u64, Persistent>,
    /// By handle: how many operations it stands for beyond one.
    further: FxHashMap<u64, usize>,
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
            further: FxHashMap::default(),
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

    #[cold]
    fn itemise(&self, ledger: &Ledger, track: usize, own: &End, tag: i32, bytes: u64) {
        if let Some((comm, to)) = self.comms.get(&own.comm.into()).zip(own.rank) {
            let (Current { site, start, end, .. }, first) =
                (self.current, self.context.layout.tracks(self.process).start);
            ledger.add_send(
                first + track as u32,
                Sent { site, start, end, to, comm: comm.index, tag, bytes },
            );
        }
    }

    /// Adds a message's end to the track's current step. `handle` is 0 for a blocking call.
    #[inline(always)]
    fn start(&mut self, chain: &mut Chain, track: usize, transfer: Transfer, handle: u64) {
        let Transfer { is_send, tag, bytes, .. } = transfer;
        let index = self.end_of(is_send, transfer.comm, transfer.peer);
        if let Some(ledger) = self.context.ledger.filter(|_| is_send) {
            self.itemise(ledger, track, &self.ends[index as usize], tag, bytes);
        }
        let (end, steps, start) =
            (&mut self.ends[index as usize], &mut chain.steps, self.current.start);
        let envelope = Envelope { channel: end.channel, tag: tag as u32 };
        if is_send {
            end.flow.balance += 1;
            if self.current.is_selected && i64::from(tag) != NEIGHBOURS {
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
            Role::COLLECTIVE_INIT => call.argument(4),
            Role::MESSAGES | Role::READY => call.argument(2),
            Role::MPI_INIT | Role::MPI_FINALIZE | Role::REQUESTS | Role::REQUEST_FREE => 0,
            _ => return false,
        };
        if call.outcome != Outcome::Returned || error != 0 {
            return false;
        }
        let ends_polls = matches!(role, Role::REQUESTS | Role::PROBE | Role::RECEIVE);
        let start = if ends_polls { chain.polling_since(call.start) } else { call.start };
        self.current =
            Current { site, start, end: call.end, is_selected, has_step: false, request: 0 };
        let (transfer, handle) = (transfer_of(role, call), call.argument(4));
        if role == Role::REQUESTS || (ends_polls && i64::from(transfer.peer) == NOBODY) {
            chain.prolong_polls(call.start, call.end);
            return role == Role::REQUESTS;
        }
        match role {
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::POST => {
                self.begin_step(chain);
                self.start(chain, track, transfer, handle)
            }
            Role::SEND_INIT | Role::POST_INIT | Role::COLLECTIVE_INIT => {
                self.prepare(role, &{ *call });
                return false;
            }
            Role::READY => return self.make_ready(chain, track, &{ *call }),
            Role::MESSAGES => {}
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
        self.begin_step(chain);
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
                let handle = if role.is_collective() { call.argument(3) } else { 0 };
                self.start_collective(chain, self.collective_of(role, call), handle);
            }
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
