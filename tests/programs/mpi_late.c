/* mpi_late [hang|exit]: rank 1 is 50 ms late in each of 20 turns. With `hang`, both ranks then
   receive for ever; with `exit`, rank 1 is killed. */
#include "common.h"
#include <mpi.h>
#include <signal.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < 20; turn++) {
        if (rank == 1) sleep_ms(50);
        for (int echo = 0; echo < 5; echo++) {
            if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* waits */
            if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
    }
    if (argc > 1) {
        if (rank == 1 && strcmp(argv[1], "exit") == 0) {
            sleep_ms(800);
            raise(SIGKILL);
        }
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* hangs */
    }
    MPI_Finalize();
}
