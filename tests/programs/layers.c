/* Two threads whose nested calls are long enough to span the chunks of a trace. */
#include <pthread.h>

__attribute__((noinline)) void inner(int count) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (count--) pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
}

__attribute__((noinline)) void outer(int depth) {
    inner(9000 >> depth);
    if (depth) outer(depth - 1);
    inner(3);
}

static void *run(void *unused) {
    outer(4), outer(1);
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, 0, run, 0);
    run(0);
    return pthread_join(other, 0);
}
