/* shapes NAME [fixed]: four ranks whose work, which is sleep, is uneven in a known way. With
   `fixed`, the cause is removed. It prints how long the shape took. */
#include "common.h"
#include <mpi.h>
#include <string.h>

enum { TURNS = 10 };
static int rank, is_fixed, value, sum;

static void work(const int uneven[4], const int even[4]) { sleep_ms((is_fixed ? even : uneven)[rank]); }

static void collective(void) {
    work((int[]){20, 20, 100, 20}, (int[]){40, 40, 40, 40});
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* collective */
}

static void pipeline(void) {
    if (rank > 0) MPI_Recv(&value, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* pipeline */
    work((int[]){20, 100, 20, 20}, (int[]){40, 40, 40, 40});
    if (rank < 3) MPI_Send(&value, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
}

static void halo(void) {
    MPI_Request requests[2];
    work((int[]){10, 10, 10, 90}, (int[]){30, 30, 30, 30});
    MPI_Irecv(&sum, 1, MPI_INT, (rank + 3) % 4, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&value, 1, MPI_INT, (rank + 1) % 4, 0, MPI_COMM_WORLD, &requests[1]);
    sleep_ms(10);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* halo */
}

static void polling(void) {
    MPI_Request request;
    work((int[]){100, 20, 20, 20}, (int[]){40, 40, 40, 40});
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* polling */
}

/* Rank 3 waits most of the time for rank 2, but the other pair takes longer anyway. */
static void sideline(void) {
    work((int[]){80, 80, 60, 0}, (int[]){80, 80, 30, 30});
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* sideline */
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*turn)(void); } shapes[] = {
        {"collective", collective}, {"pipeline", pipeline}, {"halo", halo}, {"polling", polling}, {"sideline", sideline},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    is_fixed = argc > 2;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now_ns();
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        for (int turn = 0; turn < TURNS && strcmp(argv[1], shapes[i].name) == 0; turn++) shapes[i].turn();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("ns=%.0f\n", now_ns() - start);
    MPI_Finalize();
}
