/* The main thread looks in on its worker by waits that time out. */
#include "common.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int is_done;

static void *work(void *unused) {
    sleep_ms(400);
    pthread_mutex_lock(&mutex), is_done = 1, pthread_cond_signal(&changed), pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_mutex_lock(&mutex);
    for (struct timespec until; !is_done; pthread_cond_timedwait(&changed, &mutex, &until)) {
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec += 20000000) / 1000000000, until.tv_nsec %= 1000000000;
    }
    pthread_mutex_unlock(&mutex);
    return pthread_join(worker, NULL);
}
