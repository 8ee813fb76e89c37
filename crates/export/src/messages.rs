//! Says what each MPI call sends, posts, receives and completes, and what each lock call does.

use std::collections::VecDeque;

use hetscope_analysis::sites::SiteIndex;
use hetscope_trace::definition::CommId;
use hetscope_trace::event::{Act, Message, Note};
use hetscope_trace::record::MAX_ARGUMENTS;
use hetscope_trace::role::{NEIGHBOURS, Role};
use rustc_hash::FxHashMap;

/// The peer is a rank in the communicator.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub comm: CommId,
    pub peer: u32,
    pub tag: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub comm: CommId,
    pub root: i64,
    pub bytes: u64,
    pub role: Role,
    /// Of the call whose name says which operation it is.
    pub site: SiteIndex,
}

/// A request's number is used once. A blocking call has none.
pub enum Exchange {
    Send(Envelope, Option<u64>),
    Sent(u64),
    Post(u64),
    Receive(Envelope, Option<u64>),
    Cancel(u64),
    Join(Collective, Option<u64>),
    Part(Collective, Option<u64>),
    Acquire(u64),
    Release(u64),
}

#[derive(Clone, Copy)]
enum Operation {
    Send(Envelope),
    Receive(CommId),
    Collective(Collective),
}

type Arguments = [u64; MAX_ARGUMENTS];
/// A process, and a handle of its.
type Handle = (usize, u64);

type Open = (u64, Operation, bool);

#[derive(Default)]
pub struct Requests {
    /// The oldest first, since MPI gives one handle to all sends that are complete at once. The
    /// flag says that an operation completes with the one before it.
    open: FxHashMap<Handle, VecDeque<Open>>,
    /// By track, those whose calls have not returned. Until then their handles may still stand for
    /// other threads' operations, even ones that begin later.
    starting: FxHashMap<usize, Vec<(Handle, Open)>>,
    persistent: FxHashMap<Handle, Operation>,
    count: u64,
}

/// None for a message to or from nobody, and for one that only stands for a collective.
fn envelope(comm: u64, peer: u64, tag: u64, bytes: u64) -> Option<Envelope> {
    let peer = u32::try_from(peer as i64).ok().filter(|_| tag as i64 != NEIGHBOURS)?;
    Some(Envelope { comm: CommId(comm as u32), peer, tag: tag as u32, bytes })
}

fn envelope_of(message: &Message) -> Option<Envelope> {
    envelope(message.comm.into(), message.peer as u64, message.tag as u64, message.bytes)
}

fn collective(site: SiteIndex, role: Role, &[comm, root, bytes, ..]: &Arguments) -> Collective {
    Collective { comm: CommId(comm as u32), root: root as i64, bytes, role, site }
}

/// The role of a call that has succeeded.
fn effect(role: Role, arguments: &Arguments) -> Role {
    let error = match role {
        Role::SEND_RECEIVE => 7,
        Role::LOCK | Role::LOCK_SHARED | Role::UNLOCK => 1,
        _ if role.is_collective() || role == Role::COLLECTIVE_INIT => 4,
        _ => 5,
    };
    if arguments[error] == 0 { role } else { Role::PLAIN }
}

impl Requests {
    fn begin(
        &mut self,
        track: usize,
        handle: Handle,
        operation: Operation,
        is_further: bool,
        out: &mut Vec<Exchange>,
    ) {
        let request = (handle.1 != 0).then(|| {
            self.count += 1;
            let open = (self.count, operation, is_further);
            self.starting.entry(track).or_default().push((handle, open));
            self.count
        });
        out.extend(match operation {
            Operation::Send(envelope) => Some(Exchange::Send(envelope, request)),
            Operation::Receive(_) => request.map(Exchange::Post),
            Operation::Collective(collective) => Some(Exchange::Join(collective, request)),
        });
    }

    /// Shows `each` the operations that a handle stands for, and forgets them.
    fn take(&mut self, handle: Handle, mut each: impl FnMut(u64, Operation)) {
        let Some(open) = self.open.get_mut(&handle) else { return };
        let count = 1 + open.iter().skip(1).take_while(|&&(.., is_further)| is_further).count();
        open.drain(..count).for_each(|(request, operation, _)| each(request, operation));
        if open.is_empty() {
            self.open.remove(&handle);
        }
    }

    /// What happens as a call starts.
    pub fn start(
        &mut self,
        (process, track): (usize, usize),
        (site, role): (SiteIndex, Role),
        arguments: &Arguments,
        notes: &[Note],
        out: &mut Vec<Exchange>,
    ) {
        let &[comm, peer, tag, bytes, request, ..] = arguments;
        let (send, receive) = (
            envelope(comm, peer, tag, bytes).map(Operation::Send),
            Operation::Receive(CommId(comm as u32)),
        );
        let (operation, handle) = match effect(role, arguments) {
            Role::SEND | Role::SEND_SYNCHRONOUS | Role::SEND_INIT => (send, request),
            Role::SEND_RECEIVE => (send, 0),
            Role::POST | Role::POST_INIT => (Some(receive), request),
            Role::COLLECTIVE_INIT => (
                Some(Operation::Collective(collective(site, Role(arguments[5] as u8), arguments))),
                arguments[3],
            ),
            role if role.is_collective() => {
                (Some(Operation::Collective(collective(site, role, arguments))), arguments[3])
            }
            Role::UNLOCK => return out.push(Exchange::Release(arguments[0])),
            _ => (None, 0),
        };
        match operation {
            Some(operation) if role.is_structural() => {
                self.persistent.insert((process, handle), operation);
            }
            Some(operation) => self.begin(track, (process, handle), operation, false, out),
            None => {}
        }
        let mut latest = 0;
        for note in notes {
            let (handle, operation) = match *note {
                Note::Started { request } => {
                    (request, self.persistent.get(&(process, request)).copied())
                }
                Note::Message(ref message) if message.tag != NEIGHBOURS => match message.act {
                    Act::Send => (message.request, envelope_of(message).map(Operation::Send)),
                    Act::Receive => {
                        (message.request, Some(Operation::Receive(CommId(message.comm))))
                    }
                    _ => continue,
                },
                _ => continue,
            };
            if let Some(operation) = operation {
                self.begin(
                    track,
                    (process, handle),
                    operation,
                    std::mem::replace(&mut latest, handle) == handle,
                    out,
                );
            }
        }
    }

    /// What happens as it ends.
    pub fn end(
        &mut self,
        (process, track): (usize, usize),
        (site, role): (SiteIndex, Role),
        arguments: &Arguments,
        notes: &[Note],
        out: &mut Vec<Exchange>,
    ) {
        let &[comm, peer, tag, bytes, source, source_tag, source_bytes, _] = arguments;
        let received = |envelope| Exchange::Receive(envelope, None);
        for (handle, open) in self.starting.get_mut(&track).into_iter().flat_map(|it| it.drain(..))
        {
            self.open.entry(handle).or_default().push_back(open);
        }
        match effect(role, arguments) {
            Role::RECEIVE => out.extend(envelope(comm, peer, tag, bytes).map(received)),
            Role::SEND_RECEIVE => {
                out.extend(envelope(comm, source, source_tag, source_bytes).map(received))
            }
            role if role.is_collective() && arguments[3] == 0 => {
                out.push(Exchange::Part(collective(site, role, arguments), None))
            }
            Role::LOCK | Role::LOCK_SHARED => out.push(Exchange::Acquire(arguments[0])),
            Role::REQUEST_FREE => {
                self.persistent.remove(&(process, arguments[0]));
                self.take((process, arguments[0]), |request, operation| {
                    out.extend(
                        matches!(operation, Operation::Send(_)).then_some(Exchange::Sent(request)),
                    );
                });
            }
            _ => {}
        }
        for &note in notes {
            let (handle, comm, peer, tag, bytes) = match note {
                Note::Completed { request, peer, tag, bytes } => (request, None, peer, tag, bytes),
                Note::Message(Message { act: Act::Arrive, request, comm, peer, tag, bytes }) => {
                    (request, Some(comm), peer, tag, bytes)
                }
                Note::Message(ref message @ Message { act: Act::Receive, request: 0, .. }) => {
                    out.extend(envelope_of(message).map(received));
                    continue;
                }
                Note::Cancelled { request } => {
                    self.take((process, request), |request, _| out.push(Exchange::Cancel(request)));
                    continue;
                }
                _ => continue,
            };
            self.take((process, handle), |request, operation| {
                out.push(match operation {
                    Operation::Send(_) => Exchange::Sent(request),
                    Operation::Receive(posted) => {
                        envelope(comm.unwrap_or(posted.0).into(), peer as u64, tag as u64, bytes)
                            .map_or(Exchange::Cancel(request), |envelope| {
                                Exchange::Receive(envelope, Some(request))
                            })
                    }
                    Operation::Collective(collective) => Exchange::Part(collective, Some(request)),
                });
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_belongs_to_a_call_only_once_it_has_returned() {
        const HANDLE: u64 = 7;
        let (mut requests, mut out) = (Requests::default(), Vec::new());
        let (post, wait) =
            ((SiteIndex::default(), Role::POST), (SiteIndex::default(), Role::REQUESTS));
        let arguments = std::array::from_fn(|index| if index == 4 { HANDLE } else { 0 });
        // The first thread is held up inside its call, while the second uses the handle and frees it.
        requests.start((0, 0), post, &arguments, &[], &mut out);
        requests.start((0, 1), post, &arguments, &[], &mut out);
        requests.end((0, 1), post, &arguments, &[], &mut out);
        let completed = [Note::Completed { request: HANDLE, peer: 0, tag: 0, bytes: 4 }];
        requests.end((0, 1), wait, &Arguments::default(), &completed, &mut out);
        assert!(matches!(
            out[..],
            [Exchange::Post(1), Exchange::Post(2), Exchange::Receive(_, Some(2))]
        ));
    }
}
