/* Communicators and collectives on three ranks. */
#include "mpi_cases.h"

static int out[64], in[64];

/* Sends `bytes` from the first member of `comm` to the second, then frees it. */
static void first_to_second(MPI_Comm *comm, int bytes) {
    int member, members;
    if (*comm == MPI_COMM_NULL) return;
    MPI_Comm_rank(*comm, &member);
    MPI_Comm_size(*comm, &members);
    if (member == 0 && members > 1) MPI_Send(out, bytes, MPI_BYTE, 1, 0, *comm);
    if (member == 1) MPI_Recv(in, 256, MPI_BYTE, MPI_ANY_SOURCE, 0, *comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(comm);
}

static void communicators(void) {
    MPI_Comm reversed, side, bridge, comm;
    MPI_Group all, some;
    MPI_Request request;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_dup(reversed, &comm);
    first_to_second(&comm, 1); /* 2 to 1 */
    MPI_Comm_idup(reversed, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    first_to_second(&comm, 2); /* 2 to 1 */
    MPI_Cart_create(reversed, 1, (int[]){2}, (int[]){0}, 0, &comm);
    first_to_second(&comm, 4); /* 2 to 1 */
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0, rank, &comm);
    first_to_second(&comm, 8); /* 0 to 2 */
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 2, (int[]){1, 0}, &some);
    MPI_Comm_create(WORLD, some, &comm);
    first_to_second(&comm, 16); /* 1 to 0 */

    MPI_Comm_split(WORLD, rank == 1, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 1 ? 0 : 1, 5, &bridge);
    MPI_Comm_dup(bridge, &comm);
    if (rank == 1) MPI_Send(out, 32, MPI_BYTE, 1, 0, comm); /* 1 to 2 */
    if (rank == 2) MPI_Recv(in, 32, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Bcast(out, 1, MPI_INT, rank == 1 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, comm);
    MPI_Intercomm_merge(bridge, rank != 1, &comm);
    first_to_second(&comm, 64); /* 1 to 0 */
}

#define BOTH(blocking, nonblocking, ...)      \
    do {                                      \
        MPI_Request request;                  \
        blocking(__VA_ARGS__);                \
        nonblocking(__VA_ARGS__, &request);   \
        MPI_Wait(&request, MPI_STATUS_IGNORE); \
    } while (0)

/* What MPI ignores is null, so a tracer that reads it crashes. */
static void collectives(void) {
    int ones[] = {1, 1, 1}, at[] = {0, 1, 2}, bytes[] = {0, 4, 8};
    MPI_Datatype none = MPI_DATATYPE_NULL, kinds[] = {MPI_INT, MPI_INT, MPI_INT};
    int is_root = rank == 1, *counts = is_root ? ones : NULL, *offsets = is_root ? at : NULL;
    void *own = is_root ? MPI_IN_PLACE : out;
    MPI_Datatype roots = is_root ? MPI_INT : none, others = is_root ? none : MPI_INT;
    BOTH(MPI_Barrier, MPI_Ibarrier, WORLD);
    BOTH(MPI_Bcast, MPI_Ibcast, out, 1, MPI_INT, 1, WORLD);
    BOTH(MPI_Reduce, MPI_Ireduce, own, in, 1, MPI_INT, MPI_SUM, 1, WORLD);
    in[0] = 1;
    BOTH(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(in[0] == 9);
    BOTH(MPI_Scan, MPI_Iscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Exscan, MPI_Iexscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, ones, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Gather, MPI_Igather, own, 1, others, in, 1, roots, 1, WORLD);
    BOTH(MPI_Gatherv, MPI_Igatherv, own, 1, others, in, counts, offsets, roots, 1, WORLD);
    BOTH(MPI_Scatter, MPI_Iscatter, in, 1, roots, own, 1, others, 1, WORLD);
    BOTH(MPI_Scatterv, MPI_Iscatterv, in, counts, offsets, roots, own, 1, others, 1, WORLD);
    BOTH(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 1, none, in, 1, MPI_INT, WORLD);
    BOTH(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 1, none, in, ones, at, MPI_INT, WORLD);
    BOTH(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 1, none, in, 1, MPI_INT, WORLD);
    BOTH(MPI_Alltoallv, MPI_Ialltoallv, MPI_IN_PLACE, NULL, NULL, none, in, ones, at, MPI_INT, WORLD);
    BOTH(MPI_Alltoallw, MPI_Ialltoallw, out, ones, bytes, kinds, in, ones, bytes, kinds, WORLD);

    MPI_Comm ring;
    MPI_Aint far[] = {0, 4};
    MPI_Cart_create(WORLD, 1, &size, ones, 0, &ring);
    BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, &rank, 1, MPI_INT, in, 1, MPI_INT, ring);
    CHECK(in[1] == (rank + 1) % 3);
    BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 1, MPI_INT, in, ones, at, MPI_INT, ring);
    BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, ring);
    BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, ones, at, MPI_INT, in, ones, at, MPI_INT, ring);
    BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, ones, far, kinds, in, ones, far, kinds, ring);
}

int main(int argc, char **argv) {
    initialize(MPI_THREAD_SINGLE);
    CASE(communicators) CASE(collectives)
    return 2;
}
