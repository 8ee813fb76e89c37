/* mpi_pingpong N: N round trips of 8 bytes between two ranks; each rank makes N sends. */
#include "common.h"
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    double ball = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(argc == 2);
    long iterations = atol(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now_ns();
    for (long i = 0; i < iterations; i++) {
        if (rank == 0) MPI_Send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("loop_ns=%.0f\n", now_ns() - start);
    MPI_Finalize();
}
