/* As cases.h, between MPI_Init_thread and MPI_Finalize. */
#pragma once
#include "cases.h"
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void finalize(void) { MPI_Finalize(); }

static inline void initialize(int threads) {
    int given;
    MPI_Init_thread(NULL, NULL, threads, &given);
    CHECK(given >= threads);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    atexit(finalize);
}
