/* A function, a thread and a source line whose names and text a browser could take for HTML. */
#include "common.h"

static pthread_barrier_t barrier;

void meet(void) __asm__("\"<img src=function>\"");
__attribute__((noinline)) void meet(void) {
    pthread_barrier_wait(&barrier); /* </script><!--<script><img src=line> */
}

static void *early(void *unused) {
    CHECK(pthread_setname_np(pthread_self(), "<img src=name>") == 0);
    meet();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, early, NULL) == 0);
    sleep_ms(200);
    meet();
    CHECK(pthread_join(thread, NULL) == 0);
}
