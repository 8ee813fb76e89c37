/* thread_shapes lock|rwlock|barrier [fixed]: as shapes.c, for four threads. */
#include "common.h"
#include <string.h>

static pthread_mutex_t locks[4];
static pthread_rwlock_t shared[4];
static pthread_barrier_t barrier;
static int is_fixed;

/* The fix gives each thread its own lock. */
static void *contend(void *index) {
    pthread_mutex_t *lock = &locks[is_fixed ? (long)index : 0];
    for (int turn = 0; turn < 10; turn++) {
        sleep_ms(15);
        pthread_mutex_lock(lock); /* lock */
        sleep_ms(25);
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

/* One writer and three readers. */
static void *share(void *index) {
    pthread_rwlock_t *lock = &shared[is_fixed ? (long)index : 0];
    for (int turn = 0; turn < 10; turn++) {
        sleep_ms(5);
        if (index) pthread_rwlock_rdlock(lock); else pthread_rwlock_wrlock(lock); /* rwlock */
        sleep_ms(40);
        pthread_rwlock_unlock(lock);
    }
    return NULL;
}

static void *meet(void *index) {
    for (int turn = 0; turn < 10; turn++) {
        sleep_ms(is_fixed ? 40 : (long)index == 2 ? 100 : 20);
        pthread_barrier_wait(&barrier); /* barrier */
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[4];
    void *(*shape)(void *) = strcmp(argv[1], "lock") == 0 ? contend : strcmp(argv[1], "rwlock") == 0 ? share : meet;
    is_fixed = argc > 2;
    pthread_barrier_init(&barrier, NULL, 4);
    double start = now_ns();
    for (long i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, shape, (void *)i) == 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    printf("ns=%.0f\n", now_ns() - start);
}
