/* mpi_uneven computes|sleeps [COMMAND]: both ranks have 400 ms of shared work. Rank 1 also computes
   for 250 ms or sleeps, and runs the command halfway. */
#include "burn.h"
#include <mpi.h>
#include <sched.h>

FRAME void shared_work(void) { BURN(80); }
FRAME void extra_work(void) { BURN(50); /* extra */ }

/* On one CPU, other load slows both ranks alike. */
static void share_a_cpu(void) {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    for (int cpu = 0; CPU_COUNT(&set) > 1; cpu++) CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    share_a_cpu();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int step = 0; step < 5; step++) {
        shared_work();
        if (rank == 1 && strcmp(argv[1], "computes") == 0) extra_work();
        if (rank == 1 && strcmp(argv[1], "sleeps") == 0) sleep_ms(120);
        if (rank == 1 && step == 2 && argc > 2) CHECK(system(argv[2]) == 0);
        MPI_Barrier(MPI_COMM_WORLD); /* waits */
    }
    MPI_Finalize();
}
