//! Shapes for collective calls, those that make communicators among them.

use hetscope_trace::role::NOBODY;

use super::comms::{self, Comm};
use super::library::library;
use super::messages::{confirmed, failed, new_request};
use crate::call::{Call, Parameters, int, on, peek};

/// The size of a member's own part, from the parameters that are meaningful on every member.
#[derive(Clone, Copy)]
pub enum Size {
    None,
    /// A count and a datatype.
    Of(usize, usize),
    /// The same for each peer.
    Each(usize, usize),
    /// An array of counts, of which this member's is meant, and a datatype.
    Own(usize, usize),
    /// An array of counts and a datatype.
    Sum(usize, usize),
    /// An array of counts and an array of datatypes.
    Mixed(usize, usize),
}

impl Size {
    /// # Safety
    /// A call on `comm` has just accepted the parameters.
    #[inline(always)]
    unsafe fn bytes(self, comm: &Comm) -> u64 {
        let library = library();
        // SAFETY: the arrays have an element for each peer.
        unsafe {
            let nth = |counts: usize, index: usize| peek::<i32>(counts + 4 * index).max(0) as usize;
            let peers = 0..comm.peers();
            match self {
                Size::None => 0,
                Size::Of(count, datatype) => library.bytes(count, datatype),
                Size::Each(count, datatype) => library.bytes(count, datatype) * peers.len() as u64,
                Size::Own(counts, datatype) => library.bytes(nth(counts, comm.rank()), datatype),
                Size::Sum(counts, datatype) => {
                    let total: usize = peers.map(|peer| nth(counts, peer)).sum();
                    library.bytes(total.min(1), datatype).wrapping_mul(total as u64)
                }
                Size::Mixed(counts, datatypes) => peers
                    .map(|peer| {
                        library.bytes(nth(counts, peer), library.abi.handle_at(datatypes, peer))
                    })
                    .fold(0, u64::wrapping_add),
            }
        }
    }
}

#[inline(always)]
pub unsafe fn collective(
    call: Call<impl Parameters>,
    comm: usize,
    root: Option<usize>,
    size: Size,
    request: Option<usize>,
) -> usize {
    let id = comms::id(comm);
    let root = root.map_or(0, |root| library().abi.peer(root as i32));
    // SAFETY: the parameters are read only once the call has accepted them.
    unsafe {
        let returned = call.make([id, root as u64]);
        match int(returned.result) {
            0 if returned.is_recorded() => {
                let comm = comms::known(comm);
                // On the root's side of an intercommunicator most parameters mean nothing.
                let bytes = comm.filter(|_| root != NOBODY).map_or(0, |comm| size.bytes(comm));
                returned.record([
                    comm.map_or(0, Comm::id),
                    root as u64,
                    bytes,
                    new_request(request),
                ])
            }
            error => failed(returned, &[id, root as u64, 0, 0, error]),
        }
    }
}

#[inline(always)]
unsafe fn derives(
    call: Call<impl Parameters>,
    comm: usize,
    new: usize,
    is_copy: bool,
    request: Option<usize>,
) -> usize {
    let id = comms::id(comm);
    // SAFETY: on success the call has stored the new handle.
    unsafe {
        let returned = call.make([id]);
        match int(returned.result) {
            0 if returned.is_recorded() => {
                let id = confirmed(id, comm, &returned);
                comms::define(library().abi.handle_at(new, 0), Some(comm), is_copy);
                returned.record([id, 0, 0, new_request(request)])
            }
            error => failed(returned, &[id, 0, 0, 0, error]),
        }
    }
}

#[inline(always)]
pub unsafe fn creates(call: Call<impl Parameters>, comm: usize, new: usize) -> usize {
    // SAFETY: the same.
    unsafe { derives(call, comm, new, false, None) }
}

#[inline(always)]
pub unsafe fn duplicates(
    call: Call<impl Parameters>,
    comm: usize,
    new: usize,
    request: Option<usize>,
) -> usize {
    // SAFETY: the same.
    unsafe { derives(call, comm, new, true, request) }
}

#[inline(always)]
pub unsafe fn frees(call: Call<impl Parameters>, address: usize) -> usize {
    // SAFETY: it points to a handle.
    unsafe {
        let handle = if address == 0 { 0 } else { library().abi.handle_at(address, 0) };
        let id = comms::id(handle);
        // Forgotten first, since another thread may get the same handle the moment it is free.
        if handle != library().world {
            comms::forget(handle);
        }
        on(call, id)
    }
}
