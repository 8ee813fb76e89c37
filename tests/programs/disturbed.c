/* disturbed MODE: does, while busy, what a debugger's stops could upset, and checks the outcome. */
#include "burn.h"
#include <signal.h>
#include <sys/mman.h>

static volatile int received;
static void count(int signal) { received += signal > 0; }

static void signals(void) {
    int sent = 0;
    signal(SIGUSR1, count);
    FOR_CPU_MS(300) sent += raise(SIGUSR1) == 0;
    CHECK(received == sent);
}

static void stops(void) {
    volatile long *turns = mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    while (child == 0) ++*turns;
    int status;
    for (int round = 0; round < 40; round++) {
        for (long before = *turns; *turns == before;) sleep_ms(4);
        kill(child, SIGSTOP);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        long before = *turns;
        sleep_ms(3);
        CHECK(*turns == before);
        kill(child, SIGCONT);
    }
    kill(child, SIGTERM);
    CHECK(waitpid(child, &status, 0) == child && status == SIGTERM);
}

static void *busy(void *unused) {
    for (;;) BURN(1);
    return unused;
}

/* Each exits while another of its threads is busy. */
static void children(void) {
    for (int code = 0, status; code < 15; code++) {
        pid_t child = fork();
        if (child == 0) {
            pthread_t other;
            pthread_create(&other, NULL, busy, NULL);
            BURN(25);
            _exit(code);
        }
        CHECK(waitpid(child, &status, WUNTRACED) == child && status == code << 8);
    }
}

/* Replaces the program, from its first thread and from another by turns. */
static void *again(void *left) {
    char number[20];
    BURN(25);
    sprintf(number, "%ld", (long)left - 1);
    execl("./disturbed", "disturbed", "exec", number, NULL);
    CHECK(!"replaced");
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "signals") == 0) signals();
    if (strcmp(argv[1], "stops") == 0) stops();
    if (strcmp(argv[1], "children") == 0) children();
    long left = argc > 2 ? atol(argv[2]) : 0;
    if (left > 0) {
        pthread_t other;
        pthread_create(&other, NULL, busy, NULL);
        pthread_create(&other, NULL, left % 2 ? busy : again, (void *)left);
        (left % 2 ? again : busy)((void *)left);
    }
    BURN(50);
    if (strcmp(argv[1], "dies") == 0) raise(SIGTERM);
    return 7;
}
