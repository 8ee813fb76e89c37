/* What MPI 4 adds, on two ranks. */
#include "mpi_cases.h"

static int data[64], other[64];

static void large_counts(void) {
    MPI_Request request;
    if (rank == 0) MPI_Send_c(data, 5, MPI_INT, 1, 0, WORLD);
    else MPI_Recv_c(data, 64, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Isend_c(data, 7, MPI_INT, 0, 0, WORLD, &request);
    else MPI_Irecv_c(data, 64, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Count counts[] = {1, 1};
    MPI_Aint places[] = {0, 1};
    MPI_Alltoallv_c(data, counts, places, MPI_INT, other, counts, places, MPI_INT, WORLD);
    MPI_Bcast_c(data, 3, MPI_INT, 0, WORLD);
}

static void partitions(void) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 4, 8, MPI_INT, 1, 5, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 4, 8, MPI_INT, 0, 5, WORLD, MPI_INFO_NULL, &request);
    for (int step = 0; step < 3; step++) {
        MPI_Start(&request);
        for (int part = 0; part < 4 && rank == 0; part++) MPI_Pready(part, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void exchanges(void) {
    MPI_Request request;
    MPI_Isendrecv(data, 2 + rank, MPI_INT, 1 - rank, 1, other, 64, MPI_INT, 1 - rank, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent_collectives(void) {
    MPI_Request request;
    MPI_Allreduce_init(data, other, 4, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int step = 0; step < 3; step++) {
        if (rank == 1) sleep_ms(100);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static int session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Comm_rank(all, &rank);
    if (rank == 0) MPI_Send(data, 6, MPI_INT, 1, 0, all);
    else MPI_Recv(data, 6, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE);
    MPI_Comm_free(&all);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "session") == 0) return session();
    initialize(MPI_THREAD_SINGLE);
    CASE(large_counts) CASE(partitions) CASE(exchanges) CASE(persistent_collectives)
    return 2;
}
