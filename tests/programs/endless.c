/* Programs that go on until they are killed. They print their process id once under way. */
#include "cases.h"
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>

static void announce(void) {
    printf("pid=%d\n", getpid());
    fflush(stdout);
}

/* The file `count` holds how many calls of sem_trywait have returned. */
static void counts(void) {
    sem_t empty;
    sem_init(&empty, 0, 0);
    int fd = open("count", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(fd, 8) == 0);
    volatile long *count = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    for (;;) {
        sem_trywait(&empty);
        if (++*count == 1000) announce();
        if (*count % 50000 == 0) sleep_ms(1);
    }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *block(void *unused) {
    pthread_mutex_lock(&mutex); /* blocked */
    return unused;
}

static void hangs(void) {
    lock_pairs(50000);
    pthread_mutex_lock(&mutex);
    pthread_t thread = start_thread(block);
    announce();
    pthread_join(thread, NULL); /* joining */
    abort();
}

/* Makes 100,000 locks before the file `go` appears, and as many after. */
static void pauses(void) {
    lock_pairs(100000);
    announce();
    while (access("go", F_OK) != 0) sleep_ms(5);
    lock_pairs(100000);
}

int main(int argc, char **argv) {
    CASE(counts) CASE(hangs) CASE(pauses)
    return 2;
}
