// An error handler throws through the traced call, ten times on each of two ranks.
#define OMPI_SKIP_MPICXX
#include "mpi_cases.h"

static void fail(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler handler;
    int caught = 0, value = 0;
    initialize(MPI_THREAD_SINGLE);
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (int i = 0; i < 10; i++) {
        try {
            MPI_Send(&value, 1, MPI_INT, 7, 0, WORLD);
        } catch (int) {
            caught++;
        }
    }
    CHECK(caught == 10);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}
