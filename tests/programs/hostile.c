/* Programs that leave a tracer little to work with, or would notice one. */
#include "cases.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <ucontext.h>

static atomic_int finished;

static void *work(void *unused) {
    lock_pairs(100000);
    finished++;
    return unused;
}

static void *work_on_little(void *unused) {
    volatile char used[5000];
    used[0] = 0;
    work(unused);
    return used[0] ? NULL : unused;
}

static void tiny_stacks(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, work_on_little, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *outlive_main(void *unused) {
    sleep_ms(50);
    pthread_join(start_thread(work), NULL);
    work(NULL);
    puts("done");
    return unused;
}

static void main_exits_first(void) {
    start_thread(outlive_main);
    pthread_exit(NULL);
}

/* The agent must neither take the lowest number nor write to a file of ours. */
static void closes_in_a_loop(void) {
    struct stat about;
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) threads[i] = start_thread(work);
    while (finished < 3) {
        closefrom(3);
        CHECK(open("mine", O_WRONLY | O_CREAT, 0600) == 3);
    }
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    CHECK(stat("mine", &about) == 0 && about.st_size == 0);
}

static void no_descriptors(void) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (fcntl(1, F_DUPFD, 0) >= 0) {
    }
    work(NULL);
    pthread_join(start_thread(work), NULL);
    pid_t child = fork();
    if (child == 0) _exit(work(NULL) != NULL);
    reap(child);
}

/* In a user namespace there is no other user to become, so it gives up the file system. */
static void give_up_rights(void) {
    CHECK(setuid(65534) == 0 || (mkdir("empty", 0700) == 0 && chroot("empty") == 0));
}

static void drops_rights(void) {
    give_up_rights();
    work(NULL);
    pthread_join(start_thread(work), NULL);
}

static void forks_without_rights(void) {
    give_up_rights();
    pid_t child = fork();
    if (child == 0) _exit(work(NULL) != NULL);
    reap(child);
}

static void loader_errors(void) {
    CHECK(errno == 0 && dlerror() == NULL);
    CHECK(dlopen("./missing.so", RTLD_NOW) == NULL);
    work(NULL);
    char *text = dlerror();
    close(-1);
    CHECK(errno == EBADF && text && strstr(text, "missing.so") && dlerror() == NULL);
}

static void bad_pointers(void) {
    char *volatile nowhere = (char *)8;
    CHECK(open(nowhere, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(execv(nowhere, (char *[]){"x", NULL}) == -1 && errno == EFAULT);
}

static void deletes_itself(void) {
    CHECK(unlink("hostile") == 0);
    lock_pairs(5);
}

static ucontext_t outer, inner;

static void coroutine(void) {
    for (;;) {
        lock_pairs(10);
        swapcontext(&inner, &outer);
    }
}

static void coroutines(void) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(16384), .ss_size = 16384};
    makecontext(&inner, coroutine, 0);
    for (int i = 0; i < 5000; i++) {
        swapcontext(&outer, &inner);
        lock_pairs(10);
    }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void unlock(void *held) { pthread_mutex_unlock(held); }

static void *wait_for_ever(void *unused) {
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(1);
    return unused;
}

static void cancels(void) {
    for (int i = 0; i < 100; i++) {
        void *result;
        pthread_t thread = start_thread(wait_for_ever);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
}

static void *spin_for_ever(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) {
        lock_pairs(100);
        finished = 1;
    }
    return unused;
}

static void cancels_anywhere(void) {
    for (int i = 0; i < 100; i++) {
        finished = 0;
        pthread_t thread = start_thread(spin_for_ever);
        while (!finished) usleep(100);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    }
}

int main(int argc, char **argv) {
    CASE(tiny_stacks) CASE(main_exits_first) CASE(closes_in_a_loop) CASE(no_descriptors)
    CASE(drops_rights) CASE(forks_without_rights) CASE(loader_errors) CASE(bad_pointers)
    CASE(coroutines) CASE(cancels) CASE(cancels_anywhere) CASE(deletes_itself)
    return 2;
}
