/* attached [private]: has one thread waiting. Once the file `go` exists, that one and a new one
   burn CPU time, and the program ends. With `private`, it forbids debuggers. */
#include "burn.h"
#include <sys/prctl.h>

static void await_go(void) {
    while (access("go", F_OK) != 0) sleep_ms(5);
}

FRAME void *early(void *unused) {
    printf("pid=%d\ntid=%d\n", getpid(), gettid());
    fflush(stdout);
    await_go();
    BURN(300);
    return unused;
}

FRAME void *late(void *unused) {
    BURN(200);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t both[2];
    if (argc > 1) prctl(PR_SET_DUMPABLE, 0);
    pthread_create(&both[0], NULL, early, NULL);
    await_go();
    pthread_create(&both[1], NULL, late, NULL);
    for (int i = 0; i < 2; i++) pthread_join(both[i], NULL);
}
