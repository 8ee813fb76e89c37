/* Two threads spin for two seconds under 16 frames, and add up the time that is taken from them. */
#include "common.h"

enum { GAP_NS = 1000, DEPTH = 16 };
static const long RUN_NS = 2000000000;

__attribute__((noinline)) static long spin(int depth) {
    volatile char frame[256] = {0};
    if (depth > 0) return spin(depth - 1) + frame[0];
    long stolen = 0;
    for (long last = (long)now_ns(), end = last + RUN_NS; last < end;) {
        long gap = (long)now_ns() - last;
        if (gap > GAP_NS) stolen += gap;
        last += gap;
    }
    return stolen;
}

static void *run(void *stolen) {
    *(long *)stolen = spin(DEPTH);
    return NULL;
}

int main(void) {
    long stolen[2];
    pthread_t other;
    pthread_create(&other, NULL, run, &stolen[1]);
    run(&stolen[0]);
    pthread_join(other, NULL);
    printf("stolen_percent=%f\n", 50.0 * (stolen[0] + stolen[1]) / RUN_NS);
}
