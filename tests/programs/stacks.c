/* stacks MODE: burns CPU time under stacks of many shapes. */
#include "burn.h"
#include <signal.h>

FRAME void leaf(int ms) { BURN(ms); }

FRAME void aligned(int ms) {
    volatile char room[ms] __attribute__((aligned(64)));
    room[0] = 0;
    leaf(ms + room[0]);
}

FRAME void lines(void) {
    BURN(300); /* hot */
    BURN(100); /* warm */
}

static inline __attribute__((always_inline)) void inner(void) { BURN(200); }
static inline __attribute__((always_inline)) void outer(void) { inner(); }
FRAME void inlines(void) { outer(); }

static volatile int handled;
FRAME void handler(int signal) {
    leaf(200);
    handled = signal;
}

FRAME void interrupted(void) {
    signal(SIGALRM, handler);
    ualarm(5000, 0);
    while (!handled) {
    }
}

FRAME void clocks(void) {
    FOR_CPU_MS(200) for (int turn = 0; turn < 5000; turn++) now_ns();
}

FRAME void locks(void) { FOR_CPU_MS(200) lock_pairs(2000); }

FRAME void *worker(void *ms) {
    pthread_setname_np(pthread_self(), (long)ms == 100 ? "light" : "heavy");
    leaf((long)ms);
    return NULL;
}

FRAME void threads(void) {
    pthread_t both[2];
    for (long i = 0; i < 2; i++) pthread_create(&both[i], NULL, worker, (void *)(100 + 200 * i));
    for (long i = 0; i < 2; i++) pthread_join(both[i], NULL);
}

FRAME void forks(void) {
    pid_t child = fork();
    if (child == 0) {
        leaf(200);
        _exit(0);
    }
    reap(child);
}

FRAME void recurse(int depth) {
    if (depth == 0) leaf(200);
    else recurse(depth - 1);
}

FRAME void huge(void) {
    volatile char room[1 << 20];
    room[0] = 0;
    leaf(200 + room[0]);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
#define IS(mode) (strcmp(argv[1], mode) == 0)
    if (IS("plain")) aligned(200);
    if (IS("lines")) lines();
    if (IS("inlines")) inlines();
    if (IS("signal")) interrupted();
    if (IS("clocks")) clocks();
    if (IS("locks")) locks();
    if (IS("threads")) threads();
    if (IS("fork")) forks();
    if (IS("recurse")) recurse(atoi(argv[2]));
    if (IS("huge")) huge();
    if (IS("exec")) {
        leaf(200);
        execv(argv[2], argv + 2);
    }
    if (IS("endless")) {
        printf("pid=%d\n", getpid());
        fflush(stdout);
        for (;;) aligned(100);
    }
}
