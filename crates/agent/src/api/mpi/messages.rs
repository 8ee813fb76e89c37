//! Shapes for sends, receives and probes. Each reads its results only after success.

use hetscope_trace::event::{Act, Message, Note};
use hetscope_trace::role::NOBODY;

use super::comms::{self, Comm};
use super::library::{StatusRoom, elements, library};
use crate::call::{Call, Parameters, Returned, int, peek};

/// The communicator, peer and tag as the program gave them.
#[inline(always)]
fn envelope(comm: usize, peer: usize, tag: usize) -> [u64; 3] {
    [comms::id(comm), library().abi.peer(peer as i32) as u64, int(tag)]
}

/// The communicator's id after a call that succeeded, given the one from before it.
#[inline(always)]
unsafe fn confirmed(id: u64, comm: usize, returned: &Returned) -> u64 {
    match id {
        // SAFETY: the call has accepted it.
        0 if returned.is_recorded() => unsafe { comms::known(comm) }.map_or(0, Comm::id),
        id => id,
    }
}

/// The request that a call has stored at `address`, or 0 if it is a blocking one.
#[inline(always)]
pub unsafe fn new_request(address: Option<usize>) -> u64 {
    // SAFETY: the call has succeeded.
    address.map_or(0, |address| unsafe { library().abi.handle_at(address, 0) } as u64)
}

/// Puts `room` in the place of an ignored status, the last parameter, and returns the one in use.
#[inline(always)]
pub fn keep_status(call: &mut Call<impl Parameters>, room: *mut StatusRoom) -> usize {
    let Some(status) = call.parameters.as_mut().last_mut() else { return room as usize };
    if *status == library().abi.no_status {
        *status = room as usize;
    }
    *status
}

#[inline(always)]
pub unsafe fn sends(
    call: Call<impl Parameters>,
    count: usize,
    datatype: usize,
    peer: usize,
    tag: usize,
    comm: usize,
    request: Option<usize>,
) -> usize {
    let ([id, peer, tag], count) =
        (envelope(comm, peer, tag), elements(count, call.entry.is_large));
    // SAFETY: see the top.
    unsafe {
        let returned = call.make([id, peer, tag]);
        match int(returned.result) {
            0 => {
                let (id, bytes) =
                    (confirmed(id, comm, &returned), library().bytes(count, datatype));
                returned.record([id, peer, tag, bytes, new_request(request)])
            }
            error => failed(returned, &[id, peer, tag, 0, 0, error]),
        }
    }
}

#[cold]
pub fn failed(returned: Returned, arguments: &[u64]) -> usize {
    returned.record_with(arguments, std::iter::empty())
}

#[inline(always)]
pub unsafe fn posts(
    call: Call<impl Parameters>,
    peer: usize,
    tag: usize,
    comm: usize,
    request: usize,
) -> usize {
    // MPICH completes a receive from `MPI_PROC_NULL` with a status that names rank 0. With no
    // request on record, nothing can be taken to have arrived.
    let request = Some(request).filter(|_| library().abi.peer(peer as i32) != NOBODY);
    // SAFETY: with no elements, it asks for no datatype.
    unsafe { sends(call, 0, 0, peer, tag, comm, request) }
}

#[inline(always)]
pub unsafe fn receives(call: Call<impl Parameters>, peer: usize, tag: usize, comm: usize) -> usize {
    // SAFETY: the same, with no flag.
    unsafe { matches(call, envelope(comm, peer, tag), comm, None) }
}

#[inline(always)]
pub unsafe fn probes(
    call: Call<impl Parameters>,
    peer: usize,
    tag: usize,
    comm: usize,
    flag: usize,
) -> usize {
    // SAFETY: the same.
    unsafe { matches(call, envelope(comm, peer, tag), comm, Some(flag)) }
}

#[inline(always)]
unsafe fn matches(
    mut call: Call<impl Parameters>,
    [id, peer, tag]: [u64; 3],
    comm: usize,
    flag: Option<usize>,
) -> usize {
    let mut room = StatusRoom::default();
    let status = keep_status(&mut call, &raw mut room);
    // SAFETY: see the top.
    unsafe {
        let returned = call.make([id, peer, tag]);
        match library().abi.receive_error(returned.result) {
            0 if flag.is_some_and(|flag| peek::<i32>(flag) == 0) => {
                returned.record_failed_poll(&[id, NOBODY as u64, tag])
            }
            0 => {
                let (id, got) =
                    (confirmed(id, comm, &returned), library().abi.status_at(status, 0));
                returned.record([id, got.peer as u64, got.tag as u64, got.bytes])
            }
            error => failed(returned, &[id, peer, tag, 0, 0, error]),
        }
    }
}

#[inline(always)]
pub unsafe fn exchanges(
    mut call: Call<impl Parameters>,
    [count, datatype, peer, tag]: [usize; 4],
    [source, source_tag]: [usize; 2],
    comm: usize,
) -> usize {
    let [id, peer, tag] = envelope(comm, peer, tag);
    let count = elements(count, call.entry.is_large);
    let (source, source_tag) = (library().abi.peer(source as i32) as u64, int(source_tag));
    let mut room = StatusRoom::default();
    let status = keep_status(&mut call, &raw mut room);
    // SAFETY: see the top.
    unsafe {
        let returned = call.make([id, peer, tag, 0, source, source_tag]);
        match library().abi.receive_error(returned.result) {
            0 => {
                let (id, bytes) =
                    (confirmed(id, comm, &returned), library().bytes(count, datatype));
                let got = library().abi.status_at(status, 0);
                returned.record([id, peer, tag, bytes, got.peer as u64, got.tag as u64, got.bytes])
            }
            error => failed(returned, &[id, peer, tag, 0, source, source_tag, 0, error]),
        }
    }
}

#[inline(always)]
pub unsafe fn starts_exchange(
    call: Call<impl Parameters>,
    [count, datatype, peer, tag]: [usize; 4],
    [source, source_tag]: [usize; 2],
    comm: usize,
    request: usize,
) -> usize {
    let ([id, peer, tag], count) =
        (envelope(comm, peer, tag), elements(count, call.entry.is_large));
    let [_, source, source_tag] = envelope(comm, source, source_tag);
    // SAFETY: see the top.
    unsafe {
        let returned = call.make([id]);
        if let error @ 1.. = int(returned.result) {
            return failed(returned, &[id, 0, error]);
        }
        let (id, request) = (confirmed(id, comm, &returned), new_request(Some(request)));
        let ends = [
            (Act::Send, peer, tag, library().bytes(count, datatype)),
            (Act::Receive, source, source_tag, 0),
        ];
        let notes =
            ends.into_iter().filter(|end| end.1 as i64 != NOBODY).map(|(act, peer, tag, bytes)| {
                Note::Message(Message {
                    act,
                    request,
                    comm: id as u32,
                    peer: peer as i64,
                    tag: tag as i64,
                    bytes,
                })
            });
        returned.record_with(&[id, request], notes)
    }
}

#[inline(always)]
pub unsafe fn partitions(
    call: Call<impl Parameters>,
    [parts, count, datatype]: [usize; 3],
    peer: usize,
    tag: usize,
    comm: usize,
    request: usize,
) -> usize {
    let ([id, peer, tag], parts) = (envelope(comm, peer, tag), elements(parts, false));
    // SAFETY: see the top.
    unsafe {
        let returned = call.make([id, peer, tag]);
        match int(returned.result) {
            0 => {
                let bytes = library().bytes(elements(count, true).wrapping_mul(parts), datatype);
                let (id, request) = (confirmed(id, comm, &returned), new_request(Some(request)));
                returned.record([id, peer, tag, bytes, request, 0, parts])
            }
            error => failed(returned, &[id, peer, tag, 0, 0, error]),
        }
    }
}
