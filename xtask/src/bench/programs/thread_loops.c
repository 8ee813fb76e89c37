/* thread_loops T W N: T threads each make W lock and unlock pairs to warm up, then N timed ones,
 * on a mutex of their own. Prints their CPU time, and the resident memory with all still alive. */
#include "common.h"

static long warm_up, iterations;
static _Atomic long cpu_ns;
static pthread_barrier_t all;

static void *work(void *unused) {
    lock_pairs(warm_up);
    pthread_barrier_wait(&all);
    double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    lock_pairs(iterations);
    cpu_ns += (long)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    return unused;
}

/* This file counts pages one by one, where /proc/self/status may lag. */
static long resident_kib(void) {
    long kib;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file && fscanf(file, "%*[^\n] Rss: %ld", &kib) == 1);
    fclose(file);
    return kib;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    int count = atoi(argv[1]);
    warm_up = atol(argv[2]);
    iterations = atol(argv[3]);
    pthread_t threads[count];
    pthread_barrier_init(&all, NULL, count + 1);
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    printf("cpu_ns=%ld resident_kib=%ld\n", (long)cpu_ns, resident_kib());
    pthread_barrier_wait(&all);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
