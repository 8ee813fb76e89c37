//! Turns one rank's MPI calls into steps and its part of the message matrix.

use std::collections::{BTreeMap, VecDeque};

use hetscope_trace::event::{Call, Note, Outcome};
use hetscope_trace::read::Group;
use hetscope_trace::role::{ANY, NOBODY, Role};
use rustc_hash::FxHashMap;

use super::Context;
use super::chains::Chain;
use crate::graph::{Envelope, Link, NO_PROCESS, Part, Request};
use crate::layout::{CommIndex, ProcessIndex};
use crate::sites::SiteIndex;
use crate::spool::{Mark, Spool};
use crate::stuck::Want;
use crate::traffic::Traffic;

/// No MPI library sends more than this without waiting for the receive, by default.
const EAGER_BYTES: u64 = 64 << 10;

struct Comm<'a> {
    index: CommIndex,
    peers: &'a Group,
    is_bridge: bool,
    collectives: u32,
    own_position: Option<u32>,
}

/// One end of a message, as the call gave it.
#[derive(Clone, Copy)]
struct Transfer {
    is_send: bool,
    needs_receiver: bool,
    comm: u64,
    peer: i64,
    tag: i64,
    bytes: u64,
}

#[derive(Clone, Copy)]
enum Operation {
    Send(Transfer),
    /// With the track that posted it, and where its peer and tag are in that track's steps.
    Receive(Transfer, usize, Mark),
    Collective(CommIndex, u32),
}

pub struct Rank<'a> {
    spool: &'a Spool,
    job: &'a BTreeMap<u32, ProcessIndex>,
    /// Set if the job's ranks are this process and the next ones, which spares a search.
    first_process: Option<ProcessIndex>,
    rank: u32,
    comms: FxHashMap<u64, Comm<'a>>,
    /// The first communicator that a rank defines is its world.
    world: u64,
    /// By handle. MPI gives the same one to all sends that are complete at once, so the oldest
    /// operation under each is in `active`, and the rest in `queued`.
    active: FxHashMap<u64, (Request, Operation)>,
    queued: FxHashMap<u64, VecDeque<(Request, Operation)>>,
    persistent: FxHashMap<u64, Transfer>,
    requests: Request,
    /// Whether the filter selects the call that notes now belong to.
    is_selected: bool,
    pub traffic: Traffic,
}

impl<'a> Rank<'a> {
    pub fn new(context: &'a Context<'a>, process: ProcessIndex) -> Option<Rank<'a>> {
        let (layout, definitions) = (context.layout, &context.layout.process(process).definitions);
        let job_index = layout.job_of(process)?;
        let comms = definitions.communicators.iter().filter_map(|(&id, (_, [_, remote]))| {
            let (key, peers) = definitions.peers(id)?;
            let (index, is_bridge) = (layout.comm(job_index, key)?, remote.size() > 0);
            Some((
                u64::from(id.0),
                Comm { index, peers, is_bridge, collectives: 0, own_position: None },
            ))
        });
        let comms: FxHashMap<_, _> = comms.collect();
        let job = &layout.jobs[job_index];
        let (first, last) = (*job.ranks.first_key_value()?.1, *job.ranks.last_key_value()?.1);
        let is_whole = job.ranks.len() == job.size as usize && last - first + 1 == job.size;
        Some(Rank {
            spool: context.spool,
            job: &job.ranks,
            first_process: (is_whole && job.ranks.contains_key(&(job.size - 1))).then_some(first),
            rank: definitions.rank?.rank,
            world: comms.keys().copied().min().unwrap_or(0),
            comms,
            active: FxHashMap::default(),
            queued: FxHashMap::default(),
            persistent: FxHashMap::default(),
            requests: 0,
            is_selected: true,
            traffic: Traffic::default(),
        })
    }

    /// The envelope, and the peer's world rank if it has one.
    #[inline]
    fn address(&self, transfer: &Transfer) -> Option<(Envelope, Option<u32>)> {
        let comm = self.comms.get(&transfer.comm)?;
        let rank = comm.peers.world_rank(transfer.peer);
        let process = rank.and_then(|rank| match self.first_process {
            Some(first) => ((rank as usize) < self.job.len()).then(|| first + rank),
            None => self.job.get(&rank).copied(),
        });
        Some((
            Envelope {
                comm: comm.index,
                peer: process.unwrap_or(NO_PROCESS),
                tag: transfer.tag as u32,
            },
            rank,
        ))
    }

    #[inline]
    fn new_request(&mut self, handle: u64) -> Request {
        if handle == 0 {
            return 0;
        }
        self.requests = self.requests.wrapping_add(1).max(1);
        self.requests
    }

    #[inline]
    fn activate(&mut self, handle: u64, request: Request, operation: Operation) {
        match self.active.entry(handle) {
            std::collections::hash_map::Entry::Vacant(place) => {
                place.insert((request, operation));
            }
            _ => self.queued.entry(handle).or_default().push_back((request, operation)),
        }
    }

    #[inline]
    fn take(&mut self, handle: u64) -> Option<(Request, Operation)> {
        let oldest = self.active.remove(&handle)?;
        if let Some(next) = self.queued.get_mut(&handle).and_then(VecDeque::pop_front) {
            self.active.insert(handle, next);
        }
        Some(oldest)
    }

    /// Adds a message's end to the track's current step. `handle` is 0 for a blocking call.
    #[inline]
    fn start(&mut self, chains: &mut [Chain], track: usize, transfer: Transfer, handle: u64) {
        let Some((mut envelope, rank)) =
            self.address(&transfer).filter(|_| transfer.peer != NOBODY)
        else {
            return;
        };
        let (steps, request) = (&mut chains[track].steps, self.new_request(handle));
        if transfer.is_send {
            let shown = self.is_selected.then_some(transfer.bytes);
            rank.inspect(|&to| self.traffic.sent(envelope.comm, self.rank, to, shown));
            let needs_receiver = transfer.needs_receiver || transfer.bytes > EAGER_BYTES;
            steps.link(Link::Send { envelope, request, needs_receiver });
            if handle != 0 {
                self.activate(handle, request, Operation::Send(transfer));
            }
        } else if handle == 0 {
            rank.inspect(|&from| self.traffic.received(envelope.comm, from, self.rank));
            steps.link(Link::Receive { envelope, request });
        } else {
            // MPI matches in the order of posting, so what arrives is written back to here.
            if transfer.tag == ANY {
                envelope.peer = NO_PROCESS;
            }
            let mark = steps.link_open_receive(envelope, request);
            self.activate(handle, request, Operation::Receive(transfer, track, mark));
        }
    }

    /// Returns whether the call is a step.
    #[inline]
    pub fn call(
        &mut self,
        chains: &mut [Chain],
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
        self.is_selected = is_selected;
        let (transfer, handle) = (transfer_of(role, call), call.argument(4));
        if matches!(role, Role::SEND_INIT | Role::POST_INIT) {
            self.persistent.insert(handle, transfer);
            return false;
        }
        let ends_polls = matches!(role, Role::REQUESTS | Role::PROBE | Role::RECEIVE);
        let start = if ends_polls { chains[track].polling_since(call.start) } else { call.start };
        let steps = chains[track].begin(self.spool, site, start, call.end);
        match role {
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::POST => {
                self.start(chains, track, transfer, handle)
            }
            Role::SEND_RECEIVE => {
                self.start(chains, track, transfer, 0);
                self.start(chains, track, received_by(call), 0);
            }
            Role::PROBE => {
                if let Some((envelope, Some(_))) = self.address(&transfer) {
                    steps.link(Link::Probe { envelope });
                }
            }
            Role::REQUEST_FREE => {
                self.persistent.remove(&call.argument(0));
                if let Some((request, operation)) = self.take(call.argument(0)) {
                    steps.link(Link::Forget { request });
                    // It still arrives, though the program will not hear of it.
                    if let Operation::Receive(asked, ..) = operation {
                        self.count_received(&asked);
                    }
                }
            }
            Role::REQUESTS => {}
            _ => self.collective(role, call).into_iter().for_each(|link| steps.link(link)),
        }
        true
    }

    fn count_received(&mut self, transfer: &Transfer) -> Option<Envelope> {
        let (envelope, rank) = self.address(transfer)?;
        self.traffic.received(envelope.comm, rank?, self.rank);
        Some(envelope)
    }

    /// Counts a collective call, whether or not it returned.
    fn next_collective(&mut self, role: Role, call: &Call) -> Option<(CommIndex, u32, Part)> {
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
        Some((comm.index, comm.collectives, part))
    }

    fn collective(&mut self, role: Role, call: &Call) -> Option<Link> {
        let (comm, nth, part) = self.next_collective(role, call)?;
        let (handle, request) = (call.argument(3), self.new_request(call.argument(3)));
        if handle != 0 {
            self.activate(handle, request, Operation::Collective(comm, nth));
        }
        Some(Link::Collective { comm, nth, part, request })
    }

    /// For a note that follows a step.
    #[inline]
    pub fn note(&mut self, chains: &mut [Chain], track: usize, note: Note) {
        match note {
            Note::Started { request: handle } => {
                if let Some(&transfer) = self.persistent.get(&handle) {
                    self.start(chains, track, transfer, handle);
                }
            }
            Note::Completed { request: handle, peer, tag, .. } => {
                let Some((request, operation)) = self.take(handle) else { return };
                chains[track].steps.link(Link::Complete { request });
                if let Operation::Receive(asked, poster, mark) = operation
                    && let Some(envelope) = self.count_received(&Transfer { peer, tag, ..asked })
                    && (asked.peer, asked.tag) != (peer, tag)
                {
                    chains[poster].steps.settle(self.spool, mark, envelope.peer, envelope.tag);
                }
            }
            Note::Cancelled { request: handle } => {
                let Some((request, operation)) = self.take(handle) else { return };
                chains[track].steps.link(Link::Forget { request });
                match operation {
                    Operation::Receive(_, poster, mark) => {
                        chains[poster].steps.settle(self.spool, mark, NO_PROCESS, 0)
                    }
                    Operation::Send(transfer) => {
                        if let Some((envelope, Some(to))) = self.address(&transfer) {
                            self.traffic.cancelled(envelope.comm, self.rank, to, transfer.bytes);
                        }
                    }
                    Operation::Collective(..) => {}
                }
            }
            _ => {}
        }
    }

    fn want_of(&self, transfer: &Transfer) -> Option<Want> {
        let (envelope, _) = self.address(transfer).filter(|_| transfer.peer != NOBODY)?;
        let peer = (transfer.peer != ANY).then_some(envelope.peer);
        let tag = (transfer.tag != ANY).then_some(envelope.tag);
        Some(Want::Message { is_send: transfer.is_send, comm: envelope.comm, peer, tag })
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
                let active = self.active.iter().filter(|(handle, _)| is_given(**handle));
                let wants = active.filter_map(|(_, (_, operation))| match operation {
                    Operation::Send(transfer) | Operation::Receive(transfer, ..) => {
                        self.want_of(transfer)
                    }
                    &Operation::Collective(comm, nth) => Some(Want::Collective { comm, nth }),
                });
                wants.collect()
            }
            Role::ALL_TO_ALL
            | Role::ONE_TO_ALL
            | Role::ALL_TO_ONE
            | Role::PREFIX
            | Role::MPI_FINALIZE => {
                let next = self.next_collective(role, call);
                next.map(|(comm, nth, _)| Want::Collective { comm, nth }).into_iter().collect()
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
        comm: call.argument(0),
        peer: call.argument(1) as i64,
        tag: call.argument(2) as i64,
        bytes: call.argument(3),
    }
}

/// The receiving half of an exchange.
fn received_by(call: &Call) -> Transfer {
    Transfer {
        peer: call.argument(4) as i64,
        tag: call.argument(5) as i64,
        ..transfer_of(Role::RECEIVE, call)
    }
}
