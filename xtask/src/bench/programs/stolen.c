/* Two threads spin under 16 frames, and add up the time that is taken from them in each tenth of a
   second. The median tenth leaves out a shared host's own hiccups. */
#include "common.h"

enum { GAP_NS = 1000, WINDOW_NS = 100000000, WINDOWS = 20, DEPTH = 16 };
static double stolen_ns[WINDOWS][2];

__attribute__((noinline)) static int spin(long thread, int depth) {
    volatile char frame[256] = {0};
    if (depth > 0) return spin(thread, depth - 1) + frame[0];
    for (int window = 0; window < WINDOWS; window++)
        for (double last = now_ns(), end = last + WINDOW_NS, now; last < end; last = now)
            if ((now = now_ns()) - last > GAP_NS) stolen_ns[window][thread] += now - last;
    return 0;
}

static void *run(void *thread) {
    spin((long)thread, DEPTH);
    return NULL;
}

static int by_sum(const void *one, const void *other) {
    const double *a = one, *b = other;
    return (a[0] + a[1] > b[0] + b[1]) - (a[0] + a[1] < b[0] + b[1]);
}

int main(void) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, run, (void *)1) == 0);
    run(NULL);
    pthread_join(other, NULL);
    qsort(stolen_ns, WINDOWS, sizeof *stolen_ns, by_sum);
    const double *median = stolen_ns[WINDOWS / 2];
    printf("stolen_percent=%f\n", 50 * (median[0] + median[1]) / WINDOW_NS);
}
