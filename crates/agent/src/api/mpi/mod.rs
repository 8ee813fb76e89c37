//! MPI's C interface, for Open MPI and for MPICH and its relatives, with no MPI header.
//!
//! Calls are recorded with the handles and ranks that the program gave. The reader pairs requests
//! with their completions and turns ranks into world ranks, so none of that costs the program time.

/// As `traced!`, for functions that also have a form with large counts.
macro_rules! counted {
    ($($symbol:ident $parameters:tt $role:ident $($arguments:literal)? => $shape:ident $values:tt;)*) => {$(
        counted!(@ stringify!($symbol), $parameters $role $($arguments)? => $shape $values);
    )*};
    (@ $symbol:expr, $($rest:tt)*) => {
        wrap!(Some(hetscope_trace::layout::Api::Mpi), $symbol, $symbol, [] $($rest)*);
        wrap!(Some(hetscope_trace::layout::Api::Mpi), concat!($symbol, "_c"), concat!($symbol, "_c"), [] $($rest)*);
    };
}

mod collectives;
mod comms;
mod files;
mod library;
mod messages;
mod neighbours;
mod requests;
mod windows;

use hetscope_trace::layout::Api;

use self::collectives::{creates, duplicates, frees};
pub use self::library::bind;
use self::library::library;
use self::messages::{exchanges, partitions, posts, probes, receives, sends, starts_exchange};
use self::requests::{Which, completes, frees_request, readies, starts};
use crate::call::{Call, Parameters, int, plain};
use crate::gate;

counted! {
    MPI_Send(buffer, count, kind, peer, tag, comm) SEND => sends(count, kind, peer, tag, comm, None);
    MPI_Ssend(buffer, count, kind, peer, tag, comm) SEND_SYNCHRONOUS => sends(count, kind, peer, tag, comm, None);
    MPI_Bsend(buffer, count, kind, peer, tag, comm) SEND => sends(count, kind, peer, tag, comm, None);
    MPI_Rsend(buffer, count, kind, peer, tag, comm) SEND => sends(count, kind, peer, tag, comm, None);
    MPI_Isend(buffer, count, kind, peer, tag, comm, out) SEND => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Issend(buffer, count, kind, peer, tag, comm, out) SEND_SYNCHRONOUS => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Ibsend(buffer, count, kind, peer, tag, comm, out) SEND => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Irsend(buffer, count, kind, peer, tag, comm, out) SEND => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Send_init(buffer, count, kind, peer, tag, comm, out) SEND_INIT => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Ssend_init(buffer, count, kind, peer, tag, comm, out) SEND_INIT => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Bsend_init(buffer, count, kind, peer, tag, comm, out) SEND_INIT => sends(count, kind, peer, tag, comm, Some(out));
    MPI_Rsend_init(buffer, count, kind, peer, tag, comm, out) SEND_INIT => sends(count, kind, peer, tag, comm, Some(out));

    MPI_Recv(buffer, count, kind, peer, tag, comm, status) RECEIVE => receives(peer, tag, comm);
    MPI_Irecv(buffer, count, kind, peer, tag, comm, out) POST => posts(peer, tag, comm, out);
    MPI_Recv_init(buffer, count, kind, peer, tag, comm, out) POST_INIT => posts(peer, tag, comm, out);
    MPI_Sendrecv(buffer, count, kind, peer, tag, into, room, into_kind, source, source_tag, comm, status)
        SEND_RECEIVE => exchanges([count, kind, peer, tag], [source, source_tag], comm);
    MPI_Sendrecv_replace(buffer, count, kind, peer, tag, source, source_tag, comm, status)
        SEND_RECEIVE => exchanges([count, kind, peer, tag], [source, source_tag], comm);
    MPI_Isendrecv(buffer, count, kind, peer, tag, into, room, into_kind, source, source_tag, comm, out)
        MESSAGES => starts_exchange([count, kind, peer, tag], [source, source_tag], comm, out);
    MPI_Isendrecv_replace(buffer, count, kind, peer, tag, source, source_tag, comm, out)
        MESSAGES => starts_exchange([count, kind, peer, tag], [source, source_tag], comm, out);
    MPI_Mrecv(buffer, count, kind, message, status) PLAIN "error" => timed();
    MPI_Imrecv(buffer, count, kind, message, out) PLAIN "error" => timed();
    MPI_Buffer_detach(buffer, size) PLAIN "error" => timed();
}

traced! { Some(Api::Mpi);
    MPI_Init(argc, argv) MPI_INIT => initialises();
    MPI_Init_thread(argc, argv, wanted, given) MPI_INIT => initialises();
    MPI_Finalize() MPI_FINALIZE => finalises();
    MPI_Session_init(info, handler, session) PLAIN "error" => starts_session(session);
    MPI_Session_finalize(session) PLAIN "error" => timed();
    MPI_Abort(comm, code) PLAIN "code" => plain([int(code)], |_| [int(code)]);
    MPI_Pcontrol(level, a, b, c, d, e) PLAIN => controls(level);

    MPI_Probe(peer, tag, comm, status) PROBE => receives(peer, tag, comm);
    MPI_Iprobe(peer, tag, comm, flag, status) PROBE => probes(peer, tag, comm, flag);
    // A matched probe is where the message is matched, so it stands for the receive.
    MPI_Mprobe(peer, tag, comm, message, status) RECEIVE => receives(peer, tag, comm);
    MPI_Improbe(peer, tag, comm, flag, message, status) RECEIVE => probes(peer, tag, comm, flag);

    MPI_Psend_init(buffer, parts, count, kind, peer, tag, comm, info, out)
        SEND_INIT => partitions([parts, count, kind], peer, tag, comm, out);
    MPI_Precv_init(buffer, parts, count, kind, peer, tag, comm, info, out) POST_INIT => posts(peer, tag, comm, out);
    MPI_Pready(part, request) READY => readies(request, 1);
    MPI_Pready_range(low, high, request) READY => readies(request, high.wrapping_sub(low).wrapping_add(1));
    MPI_Pready_list(count, parts, request) READY => readies(request, count);
    MPI_Parrived(request, part, flag) PLAIN "error" => asks(flag);

    MPI_Wait(request, status) REQUESTS => completes(1, request, None, Which::One);
    MPI_Test(request, flag, status) REQUESTS => completes(1, request, Some(flag), Which::One);
    MPI_Waitall(count, requests, statuses) REQUESTS => completes(count, requests, None, Which::All);
    MPI_Testall(count, requests, flag, statuses) REQUESTS => completes(count, requests, Some(flag), Which::All);
    MPI_Waitany(count, requests, index, status) REQUESTS => completes(count, requests, None, Which::Any(index));
    MPI_Testany(count, requests, index, flag, status) REQUESTS => completes(count, requests, Some(flag), Which::Any(index));
    MPI_Waitsome(count, requests, done, indices, statuses) REQUESTS => completes(count, requests, None, Which::Some(done, indices));
    MPI_Testsome(count, requests, done, indices, statuses) REQUESTS => completes(count, requests, Some(done), Which::Some(done, indices));
    MPI_Request_get_status(request, flag, status) PLAIN "error" => asks(flag);
    MPI_Start(request) REQUESTS => starts(1, request);
    MPI_Startall(count, requests) REQUESTS => starts(count, requests);
    MPI_Request_free(request) REQUEST_FREE => frees_request(request);
    MPI_Cancel(request) PLAIN "error" => timed();

    MPI_Comm_dup(comm, new) ALL_TO_ALL => duplicates(comm, new, None);
    MPI_Comm_dup_with_info(comm, info, new) ALL_TO_ALL => duplicates(comm, new, None);
    MPI_Comm_idup(comm, new, out) ALL_TO_ALL => duplicates(comm, new, Some(out));
    MPI_Comm_split(comm, colour, key, new) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_split_type(comm, kind, key, info, new) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_create(comm, group, new) ALL_TO_ALL => creates(comm, new);
    MPI_Cart_create(comm, count, sizes, periodic, reorder, new) ALL_TO_ALL => creates(comm, new);
    MPI_Cart_sub(comm, kept, new) ALL_TO_ALL => creates(comm, new);
    MPI_Graph_create(comm, count, index, edges, reorder, new) ALL_TO_ALL => creates(comm, new);
    MPI_Dist_graph_create(comm, count, sources, degrees, targets, weights, info, reorder, new) ALL_TO_ALL => creates(comm, new);
    MPI_Dist_graph_create_adjacent(comm, ins, sources, in_weights, outs, targets, out_weights, info, reorder, new)
        ALL_TO_ALL => creates(comm, new);
    MPI_Intercomm_merge(comm, high, new) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_create_group(comm, group, tag, new) PLAIN "comm" => creates(comm, new);
    MPI_Intercomm_create(comm, leader, bridge, remote_leader, tag, new) PLAIN "comm" => creates(comm, new);
    MPI_Comm_idup_with_info(comm, info, new, out) ALL_TO_ALL => duplicates(comm, new, Some(out));
    MPI_Comm_spawn(command, arguments, count, info, root, comm, new, errors) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_spawn_multiple(count, commands, arguments, counts, infos, root, comm, new, errors) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_accept(port, info, root, comm, new) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_connect(port, info, root, comm, new) ALL_TO_ALL => creates(comm, new);
    MPI_Comm_create_from_group(group, tag, info, handler, new) PLAIN "comm,error" => founds(new);
    MPI_Intercomm_create_from_groups(group, leader, remote, remote_leader, tag, info, handler, new) PLAIN "comm,error" => founds(new);
    MPI_Comm_free(comm) PLAIN "comm,error" => frees(comm);
    MPI_Comm_disconnect(comm) PLAIN "comm,error" => frees(comm);
}

#[inline(always)]
unsafe fn timed(call: Call<impl Parameters>) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [], |error| [int(error)]) }
}

#[inline(always)]
unsafe fn initialises(call: Call<impl Parameters>) -> usize {
    // SAFETY: MPI is ready once the call has succeeded.
    unsafe {
        let result = timed(call);
        if int(result) == 0 {
            comms::known(library().world);
        }
        result
    }
}

/// For a poll that completes nothing.
#[inline(always)]
unsafe fn asks(call: Call<impl Parameters>, flag: usize) -> usize {
    // SAFETY: on success the call has set the flag.
    unsafe {
        let returned = call.make([]);
        match int(returned.result) {
            0 if crate::call::peek::<i32>(flag) == 0 => returned.record_failed_poll(&[]),
            error => returned.record([error]),
        }
    }
}

#[inline(always)]
unsafe fn finalises(call: Call<impl Parameters>) -> usize {
    let (_, skipped) = comms::begin_collective(library().world);
    // SAFETY: reads nothing.
    unsafe { plain(call, [0, skipped], |error| [int(error), skipped]) }
}

#[inline(always)]
unsafe fn starts_session(call: Call<impl Parameters>, session: usize) -> usize {
    // SAFETY: on success the call has stored the handle.
    unsafe {
        let result = timed(call);
        if int(result) == 0 {
            comms::use_session(library().abi.handle_at(session, 0));
        }
        result
    }
}

/// For a communicator that has no parent.
#[inline(always)]
unsafe fn founds(call: Call<impl Parameters>, new: usize) -> usize {
    // SAFETY: on success the call has stored the handle.
    unsafe {
        plain(call, [], |error| match int(error) {
            0 => [comms::known(library().abi.handle_at(new, 0)).map_or(0, comms::Comm::id), 0],
            error => [0, error],
        })
    }
}

/// The standard's own way to pause and resume a profiler.
#[inline(always)]
unsafe fn controls(call: Call<impl Parameters>, level: usize) -> usize {
    if let level @ (0 | 1) = int(level) {
        gate::set_paused(level == 0);
    }
    // SAFETY: it is the program's own call.
    unsafe { call.pass() }
}
