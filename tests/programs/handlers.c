/* Signal handlers that make traced calls at any moment. Each case prints what it counted. */
#include "cases.h"
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

static sem_t semaphore;
static atomic_long posts;
static sigjmp_buf out;

static void post(int signal) {
    (void)signal;
    sem_post(&semaphore);
    posts++;
}

static void post_and_jump(int signal) {
    post(signal);
    siglongjmp(out, 1);
}

static timer_t on_timer(int signal, void (*handler)(int), int flags) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    return timer;
}

static void arm(timer_t timer, long first_ns, long every_ns) {
    timer_settime(timer, 0, &(struct itimerspec){{0, every_ns}, {0, first_ns}}, NULL);
}

static void print_posts(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    printf("posts=%ld\n", (long)posts);
}

static void storm(int flags) {
    long rounds = 0;
    for (int i = 0; i < 3; i++) arm(on_timer(SIGRTMIN + i, post, flags), 1000, 150000 + 700 * i);
    for (; posts < 6000; rounds++) lock_pairs(1000);
    print_posts();
    printf("locks=%ld\n", rounds * 1000);
}

static void nested(void) { storm(0); }

/* Room for the kernel's frame and 3 KiB more, above a page that faults. */
static void use_small_stack(void) {
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 3072;
    char *memory = mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, 4096, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = size}, NULL) == 0);
}

/* Every traced call is in the handler: the process's first, and those that fill a chunk. */
static void small_stack(void) {
    use_small_stack();
    on_timer(SIGUSR1, post, SA_ONSTACK);
    for (int i = 0; i < 50000; i++) raise(SIGUSR1);
    print_posts();
}

__attribute__((noinline)) static void spin_at_depth(int depth) {
    volatile char room[256];
    room[0] = 0;
    if (depth > 0) spin_at_depth(depth - 1);
    while (room[0] == 0) sem_trywait(&semaphore);
}

static void jump_about(int flags) {
    static int round;
    static timer_t timer;
    timer = on_timer(SIGUSR1, post_and_jump, flags);
    sigsetjmp(out, 1);
    if (round++ < 4000) {
        arm(timer, 20000 + round * 7919 % 20000, 0);
        spin_at_depth(round % 40);
    }
    lock_pairs(1000);
    print_posts();
}

static void jumps(void) { jump_about(0); }

static void jumps_from_own_stack(void) {
    use_small_stack();
    jump_about(SA_ONSTACK);
}

static pid_t (*forks)(void);
static volatile sig_atomic_t is_child;

/* The child goes on with whatever the signal interrupted. */
static void post_and_fork(int signal) {
    post(signal);
    pid_t child = forks();
    if (child == 0) is_child = 1;
    else reap(child);
}

static void forks_anywhere(void) {
    timer_t timer = on_timer(SIGUSR1, post_and_fork, 0);
    for (int round = 0; round < 100; round++) {
        forks = round % 2 ? fork : _Fork;
        arm(timer, 50000, 0);
        while (posts == round) lock_pairs(10);
        if (is_child) _exit(0);
    }
    print_posts();
}

int main(int argc, char **argv) {
    sem_init(&semaphore, 0, 0);
    CASE(nested) CASE(small_stack) CASE(jumps) CASE(jumps_from_own_stack)
    CASE(forks_anywhere)
    return 2;
}
