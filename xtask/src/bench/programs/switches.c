/* Two threads on one core hand it to each other. */
#include "common.h"

#include <sched.h>

enum { TURNS = 100000 };

static void *take_turns(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) sched_yield();
    return unused;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t other;
    double start = now_ns();
    pthread_create(&other, NULL, take_turns, NULL);
    take_turns(NULL);
    pthread_join(other, NULL);
    printf("switch_ns=%f\n", (now_ns() - start) / (2 * TURNS));
}
