/* Threads that cause known numbers of page faults and of switches. Each prints its own counts. */
#include "burn.h"
#include <sys/mman.h>
#include <sys/resource.h>

/* Spread over time, so that samples see them. */
#define TOUCH(pages)                                                                       \
    for (int batch = 0; batch < (pages) / 100; batch++) {                                  \
        char *at = mmap(0, 100 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);     \
        for (int page = 0; page < 100; page++) {                                           \
            *(volatile char *)(at + (page << 12)) = 1;                                     \
            for (volatile int turn = 0; turn < 5000; turn++) continue;                     \
        }                                                                                  \
        munmap(at, 100 << 12);                                                             \
    }

FRAME void touch_many(void) { TOUCH(30000); }
FRAME void touch_few(void) { TOUCH(10000); }
FRAME void touch_none(void) { BURN(100); }

FRAME void naps(void) {
    for (int nap = 0; nap < 200; nap++) sleep_ms(1);
}

static void *work(void *name) {
    pthread_setname_np(pthread_self(), name);
    if (strcmp(name, "toucher") == 0) touch_many(), touch_few(), touch_none();
    else naps();
    struct rusage used;
    getrusage(RUSAGE_THREAD, &used);
    printf("%s switches=%ld\n", (char *)name, used.ru_nvcsw + used.ru_nivcsw);
    return NULL;
}

int main(void) {
    pthread_t both[2];
    pthread_create(&both[0], NULL, work, "toucher");
    pthread_create(&both[1], NULL, work, "sleeper");
    for (int i = 0; i < 2; i++) pthread_join(both[i], NULL);
}
