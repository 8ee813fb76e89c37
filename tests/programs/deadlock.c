/* Two threads take two locks in opposite orders, and the main thread joins one of them.
   With an argument, they give up on the second lock after an hour. */
#include "common.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t holding;
static int is_timed;

static void *cross(void *first) {
    pthread_mutex_lock(&locks[first != NULL]); /* holds */
    pthread_barrier_wait(&holding);
    if (is_timed) pthread_mutex_timedlock(&locks[first == NULL], &(struct timespec){time(NULL) + 3600, 0});
    pthread_mutex_lock(&locks[first == NULL]); /* wants */
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[2];
    is_timed = argc > 1 && argv[1];
    pthread_barrier_init(&holding, NULL, 2);
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, cross, i ? locks : NULL) == 0);
    pthread_join(threads[0], NULL);
}
