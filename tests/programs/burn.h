/* Work of a known CPU time, however loaded the machine is. */
#pragma once
#include "common.h"
#include <string.h>

static inline double cpu_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

#define FOR_CPU_MS(ms) for (double end = cpu_ms() + (ms); cpu_ms() < end;)
/* A macro, so that the time is that of the line that uses it. */
#define BURN(ms) FOR_CPU_MS(ms) for (volatile int turn = 0; turn < 200000; turn = turn + 1)
/* A function that keeps its own frame and name. Build with -fno-optimize-sibling-calls. */
#define FRAME __attribute__((noipa))
