/* Two threads take two locks in opposite orders, and the main thread joins one of them. */
#include "common.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t holding;

static void *cross(void *first) {
    pthread_mutex_lock(&locks[first != NULL]); /* holds */
    pthread_barrier_wait(&holding);
    pthread_mutex_lock(&locks[first == NULL]); /* wants */
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    pthread_barrier_init(&holding, NULL, 2);
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, cross, i ? locks : NULL) == 0);
    pthread_join(threads[0], NULL);
}
