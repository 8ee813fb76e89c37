/* Makes 1,600,008 calls of the pthread module, from threads and a child that start late. */
#include "cases.h"

static void *work(void *unused) {
    lock_pairs(100000);
    return unused;
}

int main(void) {
    lock_pairs(300000);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) threads[i] = start_thread(work);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (child == 0) _exit(work(NULL) != NULL);
        reap(child);
    }
    puts("done");
}
