/* 23 threads wait at a barrier while the main thread works, which is sleep, for 400 ms. */
#include "common.h"
#include <stdatomic.h>

enum { WAITERS = 23 };
static pthread_barrier_t barrier;
static atomic_int started;

static void *waiter(void *unused) {
    started++;
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void) {
    pthread_t threads[WAITERS];
    pthread_barrier_init(&barrier, NULL, WAITERS + 1);
    for (int i = 0; i < WAITERS; i++) CHECK(pthread_create(&threads[i], NULL, waiter, NULL) == 0);
    while (started < WAITERS) sleep_ms(1);
    sleep_ms(400);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < WAITERS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}
