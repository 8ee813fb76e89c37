//! From the messages within an MPI region to the call that made them.

use hetscope_otf2::codes::COLLECTIVES;
use hetscope_trace::event::{Act, Message, Note};
use hetscope_trace::record::MAX_ARGUMENTS;
use hetscope_trace::role::{NOBODY, Role};

pub type Arguments = [u64; MAX_ARGUMENTS];

pub fn arguments<const N: usize>(given: [u64; N]) -> Arguments {
    std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
}

/// An id may be 0, which stands for no request in a trace.
pub fn handle(request: u64) -> u64 {
    request.wrapping_add(1)
}

pub fn collective(
    operation: u8,
    comm: u32,
    root: u32,
    bytes: u64,
    request: u64,
) -> (Role, Arguments) {
    let role = match COLLECTIVES.get(usize::from(operation)).copied() {
        Some("bcast" | "scatter" | "scatterv") => Role::ONE_TO_ALL,
        Some("gather" | "gatherv" | "reduce") => Role::ALL_TO_ONE,
        Some("scan" | "exscan") => Role::PREFIX,
        _ => Role::ALL_TO_ALL,
    };
    let root = i32::try_from(root).map_or(NOBODY, i64::from);
    (role, arguments([comm.into(), root as u64, bytes, request]))
}

/// The role and arguments of a call. It takes the notes that those stand for.
pub fn summarise(name: &str, notes: &mut Vec<Note>) -> Option<(Role, Arguments)> {
    let envelope =
        |it: Message| [it.comm.into(), it.peer as u64, it.tag as u64, it.bytes, it.request];
    let is_completion =
        |note: &Note| !matches!(note, Note::Message(message) if message.act != Act::Arrive);
    let summary = match notes[..] {
        [] => return None,
        _ if notes.iter().all(is_completion) => {
            return Some((Role::REQUESTS, arguments([0, notes.len() as u64])));
        }
        [Note::Message(sent @ Message { act: Act::Send, .. })] => (
            if name.to_lowercase().contains("ssend") { Role::SEND_SYNCHRONOUS } else { Role::SEND },
            arguments(envelope(sent)),
        ),
        [Note::Message(got)] => {
            (if got.request == 0 { Role::RECEIVE } else { Role::POST }, arguments(envelope(got)))
        }
        [Note::Message(sent), Note::Message(got)]
            if (sent.act, got.act, sent.request | got.request, sent.comm)
                == (Act::Send, Act::Receive, 0, got.comm) =>
        {
            let [comm, peer, tag, bytes, _] = envelope(sent);
            (
                Role::SEND_RECEIVE,
                arguments([comm, peer, tag, bytes, got.peer as u64, got.tag as u64, got.bytes]),
            )
        }
        _ => return Some((Role::MESSAGES, Arguments::default())),
    };
    notes.clear();
    Some(summary)
}
