//! One-sided communication. A window is recorded as a communicator of its own.

use hetscope_trace::layout::Api;

use super::collectives::{Size, closes, duplicates, together};
use super::library::{elements, library};
use super::messages::new_request;
use super::{asks, comms};
use crate::call::{Call, Parameters, int, on, plain};

counted! {
    MPI_Win_create(base, size, unit, info, comm, new) ALL_TO_ALL => duplicates(comm, new, None);
    MPI_Win_allocate(size, unit, info, comm, base, new) ALL_TO_ALL => duplicates(comm, new, None);
    MPI_Win_allocate_shared(size, unit, info, comm, base, new) ALL_TO_ALL => duplicates(comm, new, None);

    MPI_Put(from, count, kind, peer, at, n, k, window) REMOTE => accesses(window, peer, n, k, None);
    MPI_Rput(from, count, kind, peer, at, n, k, window, out) REMOTE => accesses(window, peer, n, k, Some(out));
    MPI_Get(to, count, kind, peer, at, n, k, window) REMOTE => accesses(window, peer, n, k, None);
    MPI_Rget(to, count, kind, peer, at, n, k, window, out) REMOTE => accesses(window, peer, n, k, Some(out));
    MPI_Accumulate(from, count, kind, peer, at, n, k, op, window) REMOTE => accesses(window, peer, n, k, None);
    MPI_Raccumulate(from, count, kind, peer, at, n, k, op, window, out) REMOTE => accesses(window, peer, n, k, Some(out));
    MPI_Get_accumulate(from, count, kind, to, room, to_kind, peer, at, n, k, op, window)
        REMOTE => accesses(window, peer, n, k, None);
    MPI_Rget_accumulate(from, count, kind, to, room, to_kind, peer, at, n, k, op, window, out)
        REMOTE => accesses(window, peer, n, k, Some(out));
}

traced! { Some(Api::Mpi);
    MPI_Win_create_dynamic(info, comm, new) ALL_TO_ALL => duplicates(comm, new, None);
    MPI_Win_free(window) ALL_TO_ALL => closes(window);
    MPI_Win_fence(assertion, window) ALL_TO_ALL => together(window, Size::None, None);
    MPI_Fetch_and_op(from, to, kind, peer, at, op, window) REMOTE => accesses(window, peer, 1, kind, None);
    MPI_Compare_and_swap(from, expected, to, kind, peer, at, window) REMOTE => accesses(window, peer, 1, kind, None);

    MPI_Win_lock(kind, peer, assertion, window) PLAIN "comm,peer,error" => towards(window, peer);
    MPI_Win_unlock(peer, window) PLAIN "comm,peer,error" => towards(window, peer);
    MPI_Win_flush(peer, window) PLAIN "comm,peer,error" => towards(window, peer);
    MPI_Win_flush_local(peer, window) PLAIN "comm,peer,error" => towards(window, peer);
    MPI_Win_lock_all(assertion, window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_unlock_all(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_flush_all(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_flush_local_all(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_sync(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_post(group, assertion, window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_start(group, assertion, window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_complete(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_wait(window) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_test(window, flag) PLAIN "error" => asks(flag);
    MPI_Win_attach(window, base, size) PLAIN "comm,error" => on(comms::id(window));
    MPI_Win_detach(window, base) PLAIN "comm,error" => on(comms::id(window));
}

#[inline(always)]
unsafe fn accesses(
    call: Call<impl Parameters>,
    window: usize,
    peer: usize,
    count: usize,
    datatype: usize,
    request: Option<usize>,
) -> usize {
    let (id, peer) = (comms::id(window), library().abi.peer(peer as i32));
    // An access to nobody may have any datatype.
    let count = if peer < 0 { 0 } else { elements(count, call.entry.is_large) };
    // SAFETY: the parameters are read only once the call has accepted them.
    unsafe {
        plain(call, [id, peer as u64], |error| match int(error) {
            0 => [id, peer as u64, library().bytes(count, datatype), new_request(request), 0],
            error => [id, peer as u64, 0, 0, error],
        })
    }
}

#[inline(always)]
unsafe fn towards(call: Call<impl Parameters>, window: usize, peer: usize) -> usize {
    let (id, peer) = (comms::id(window), library().abi.peer(peer as i32) as u64);
    // SAFETY: reads nothing.
    unsafe { plain(call, [id, peer], |error| [id, peer, int(error)]) }
}
