/* Two ranks with a little of everything that the tables hold: messages of several sizes and tags, one
   that nobody receives, recursion, a counter, and names that a spreadsheet would run. */
#include "common.h"
#include <hetscope.h>
#include <mpi.h>

__attribute__((noinline)) int descend(int depth) {
    sleep_ms(1);
    return depth ? descend(depth - 1) + 1 : 0;
}

int main(int count, char **words) {
    static char data[100];
    int rank;
    MPI_Request requests[2];
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < 10; turn++) {
        hetscope_begin("=1+2 \"a,b\"\n");
        hetscope_counter("residual", 0.5 * turn);
        if (rank == 0) {
            descend(9);
            MPI_Send(data, 10, MPI_CHAR, 1, 7, MPI_COMM_WORLD); /* first */
            MPI_Send(data, 20, MPI_CHAR, 1, 8, MPI_COMM_WORLD);
        } else {
            MPI_Irecv(data + 50, 50, MPI_CHAR, 0, 8, MPI_COMM_WORLD, requests);
            MPI_Wait(requests, MPI_STATUS_IGNORE); /* waits */
            MPI_Recv(data, 50, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        hetscope_end();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 1) MPI_Send(data, 5, MPI_CHAR, 0, 9, MPI_COMM_WORLD);
    MPI_Finalize();
}
