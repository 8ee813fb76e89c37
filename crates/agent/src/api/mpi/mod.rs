//! MPI's C interface, for Open MPI and for MPICH and its relatives, with no MPI header.
//!
//! Calls are recorded with the handles and ranks that the program gave. The reader pairs requests
//! with their completions and turns ranks into world ranks, so none of that costs the program time.

mod collectives;
mod comms;
mod library;
mod messages;
mod requests;

use hetscope_trace::layout::Api;

use self::collectives::{Size, collective, creates, duplicates, frees};
pub use self::library::bind;
use self::library::library;
use self::messages::{exchanges, posts, probes, receives, sends};
use self::requests::{Which, completes, frees_request, starts};
use crate::call::{Call, Parameters, int, plain};

traced! { Some(Api::Mpi);
    MPI_Init(argc, argv) MPI_INIT => initialises();
    MPI_Init_thread(argc, argv, wanted, given) MPI_INIT => initialises();
    MPI_Finalize() MPI_FINALIZE => timed();
    MPI_Abort(comm, code) PLAIN "code" => plain([int(code)], |_| [int(code)]);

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
    MPI_Probe(peer, tag, comm, status) PROBE => receives(peer, tag, comm);
    MPI_Iprobe(peer, tag, comm, flag, status) PROBE => probes(peer, tag, comm, flag);
    // A matched probe is where the message is matched, so it stands for the receive.
    MPI_Mprobe(peer, tag, comm, message, status) RECEIVE => receives(peer, tag, comm);
    MPI_Improbe(peer, tag, comm, flag, message, status) RECEIVE => probes(peer, tag, comm, flag);
    MPI_Mrecv(buffer, count, kind, message, status) PLAIN "error" => timed();
    MPI_Imrecv(buffer, count, kind, message, out) PLAIN "error" => timed();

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
    MPI_Buffer_detach(buffer, size) PLAIN "error" => timed();

    MPI_Barrier(comm) ALL_TO_ALL => collective(comm, None, Size::None, None);
    MPI_Ibarrier(comm, out) ALL_TO_ALL => collective(comm, None, Size::None, Some(out));
    MPI_Bcast(buffer, count, kind, root, comm) ONE_TO_ALL => collective(comm, Some(root), Size::Of(count, kind), None);
    MPI_Ibcast(buffer, count, kind, root, comm, out) ONE_TO_ALL => collective(comm, Some(root), Size::Of(count, kind), Some(out));
    MPI_Reduce(from, to, count, kind, op, root, comm) ALL_TO_ONE => collective(comm, Some(root), Size::Of(count, kind), None);
    MPI_Ireduce(from, to, count, kind, op, root, comm, out) ALL_TO_ONE => collective(comm, Some(root), Size::Of(count, kind), Some(out));
    MPI_Allreduce(from, to, count, kind, op, comm) ALL_TO_ALL => collective(comm, None, Size::Of(count, kind), None);
    MPI_Iallreduce(from, to, count, kind, op, comm, out) ALL_TO_ALL => collective(comm, None, Size::Of(count, kind), Some(out));
    MPI_Scan(from, to, count, kind, op, comm) PREFIX => collective(comm, None, Size::Of(count, kind), None);
    MPI_Iscan(from, to, count, kind, op, comm, out) PREFIX => collective(comm, None, Size::Of(count, kind), Some(out));
    MPI_Exscan(from, to, count, kind, op, comm) PREFIX => collective(comm, None, Size::Of(count, kind), None);
    MPI_Iexscan(from, to, count, kind, op, comm, out) PREFIX => collective(comm, None, Size::Of(count, kind), Some(out));
    MPI_Reduce_scatter(from, to, counts, kind, op, comm) ALL_TO_ALL => collective(comm, None, Size::Own(counts, kind), None);
    MPI_Ireduce_scatter(from, to, counts, kind, op, comm, out) ALL_TO_ALL => collective(comm, None, Size::Own(counts, kind), Some(out));
    MPI_Reduce_scatter_block(from, to, count, kind, op, comm) ALL_TO_ALL => collective(comm, None, Size::Of(count, kind), None);
    MPI_Ireduce_scatter_block(from, to, count, kind, op, comm, out) ALL_TO_ALL => collective(comm, None, Size::Of(count, kind), Some(out));
    MPI_Gather(from, count, kind, to, n, k, root, comm) ALL_TO_ONE
        => collective(comm, Some(root), in_place(from, Size::Of(n, k), count, kind), None);
    MPI_Igather(from, count, kind, to, n, k, root, comm, out) ALL_TO_ONE
        => collective(comm, Some(root), in_place(from, Size::Of(n, k), count, kind), Some(out));
    MPI_Gatherv(from, count, kind, to, ns, at, k, root, comm) ALL_TO_ONE
        => collective(comm, Some(root), in_place(from, Size::Own(ns, k), count, kind), None);
    MPI_Igatherv(from, count, kind, to, ns, at, k, root, comm, out) ALL_TO_ONE
        => collective(comm, Some(root), in_place(from, Size::Own(ns, k), count, kind), Some(out));
    MPI_Scatter(from, n, k, to, count, kind, root, comm) ONE_TO_ALL
        => collective(comm, Some(root), in_place(to, Size::Of(n, k), count, kind), None);
    MPI_Iscatter(from, n, k, to, count, kind, root, comm, out) ONE_TO_ALL
        => collective(comm, Some(root), in_place(to, Size::Of(n, k), count, kind), Some(out));
    MPI_Scatterv(from, ns, at, k, to, count, kind, root, comm) ONE_TO_ALL
        => collective(comm, Some(root), in_place(to, Size::Own(ns, k), count, kind), None);
    MPI_Iscatterv(from, ns, at, k, to, count, kind, root, comm, out) ONE_TO_ALL
        => collective(comm, Some(root), in_place(to, Size::Own(ns, k), count, kind), Some(out));
    MPI_Allgather(from, count, kind, to, n, k, comm) ALL_TO_ALL
        => collective(comm, None, in_place(from, Size::Of(n, k), count, kind), None);
    MPI_Iallgather(from, count, kind, to, n, k, comm, out) ALL_TO_ALL
        => collective(comm, None, in_place(from, Size::Of(n, k), count, kind), Some(out));
    MPI_Allgatherv(from, count, kind, to, ns, at, k, comm) ALL_TO_ALL
        => collective(comm, None, in_place(from, Size::Own(ns, k), count, kind), None);
    MPI_Iallgatherv(from, count, kind, to, ns, at, k, comm, out) ALL_TO_ALL
        => collective(comm, None, in_place(from, Size::Own(ns, k), count, kind), Some(out));
    MPI_Alltoall(from, count, kind, to, n, k, comm) ALL_TO_ALL => collective(comm, None, Size::Each(n, k), None);
    MPI_Ialltoall(from, count, kind, to, n, k, comm, out) ALL_TO_ALL => collective(comm, None, Size::Each(n, k), Some(out));
    MPI_Alltoallv(from, counts, offsets, kind, to, ns, at, k, comm) ALL_TO_ALL => collective(comm, None, Size::Sum(ns, k), None);
    MPI_Ialltoallv(from, counts, offsets, kind, to, ns, at, k, comm, out) ALL_TO_ALL => collective(comm, None, Size::Sum(ns, k), Some(out));
    MPI_Alltoallw(from, counts, offsets, kinds, to, ns, at, ks, comm) ALL_TO_ALL => collective(comm, None, Size::Mixed(ns, ks), None);
    MPI_Ialltoallw(from, counts, offsets, kinds, to, ns, at, ks, comm, out) ALL_TO_ALL => collective(comm, None, Size::Mixed(ns, ks), Some(out));

    // These wait for some members only, which no role describes.
    MPI_Neighbor_allgather(from, count, kind, to, n, k, comm) PLAIN "comm" => collective(comm, None, Size::None, None);
    MPI_Ineighbor_allgather(from, count, kind, to, n, k, comm, out) PLAIN "comm" => collective(comm, None, Size::None, Some(out));
    MPI_Neighbor_allgatherv(from, count, kind, to, ns, at, k, comm) PLAIN "comm" => collective(comm, None, Size::None, None);
    MPI_Ineighbor_allgatherv(from, count, kind, to, ns, at, k, comm, out) PLAIN "comm" => collective(comm, None, Size::None, Some(out));
    MPI_Neighbor_alltoall(from, count, kind, to, n, k, comm) PLAIN "comm" => collective(comm, None, Size::None, None);
    MPI_Ineighbor_alltoall(from, count, kind, to, n, k, comm, out) PLAIN "comm" => collective(comm, None, Size::None, Some(out));
    MPI_Neighbor_alltoallv(from, counts, offsets, kind, to, ns, at, k, comm) PLAIN "comm" => collective(comm, None, Size::None, None);
    MPI_Ineighbor_alltoallv(from, counts, offsets, kind, to, ns, at, k, comm, out) PLAIN "comm" => collective(comm, None, Size::None, Some(out));
    MPI_Neighbor_alltoallw(from, counts, offsets, kinds, to, ns, at, ks, comm) PLAIN "comm" => collective(comm, None, Size::None, None);
    MPI_Ineighbor_alltoallw(from, counts, offsets, kinds, to, ns, at, ks, comm, out) PLAIN "comm" => collective(comm, None, Size::None, Some(out));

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

/// `count` of `kind`, unless `buffer` is `MPI_IN_PLACE`, which makes both meaningless.
#[inline(always)]
fn in_place(buffer: usize, otherwise: Size, count: usize, kind: usize) -> Size {
    if buffer == library().abi.in_place { otherwise } else { Size::Of(count, kind) }
}
