/* Ways to start a child. Each makes its own power of ten of locks, mostly through ./locks. */
#include "cases.h"
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>

#define IN_CHILD(fork, work)  \
    do {                      \
        pid_t child = fork;   \
        if (child == 0) {     \
            work;             \
            _exit(0);         \
        }                     \
        reap(child);          \
    } while (0)
#define LOCKS(count) ((char *[]){"locks", #count, NULL})

static int cloned(void *count) {
    lock_pairs((long)count);
    return 0;
}

static void raw_forks(void) {
    static char stack[1 << 16] __attribute__((aligned(16)));
    lock_pairs(1);
    IN_CHILD(_Fork(), lock_pairs(10));
    IN_CHILD(syscall(SYS_fork), lock_pairs(100));
    reap(clone(cloned, stack + sizeof stack, SIGCHLD, (void *)1000));
    reap(clone(cloned, stack + sizeof stack, SIGCHLD | CLONE_FILES, (void *)10000));
    lock_pairs(100000);
}

static void vforks(void) {
    for (int i = 0; i < 3; i++) {
        IN_CHILD(vfork(), (dup2(1, 9), close(9), execv("./locks", LOCKS(10))));
        lock_pairs(100000);
    }
    IN_CHILD(vfork(), execv("./missing", LOCKS(0)));
}

static void empty_environments(void) {
    char *none[] = {NULL};
    pid_t spawned;
    IN_CHILD(fork(), execve("./locks", LOCKS(1), none));
    IN_CHILD(fork(), execve("./locks", LOCKS(10), NULL));
    IN_CHILD(vfork(), execle("./locks", "locks", "100", "0", "a", "b", "c", "d", NULL, none));
    IN_CHILD(fork(), fexecve(open("locks", O_RDONLY), LOCKS(1000), none));
    IN_CHILD(fork(), (clearenv(), execlp("./locks", "locks", "10000", NULL)));
    CHECK(posix_spawnp(&spawned, "./locks", NULL, NULL, LOCKS(100000), none) == 0);
    reap(spawned);
}

static void own_environment(void) {
    static char *many[3001] = {"MINE=kept", "LD_PRELOAD=libm.so.6"};
    for (int i = 2; i < 3000; i++) CHECK(asprintf(&many[i], "V%d=%d", i, i) > 0);
    char *script = "test $MINE$V2999 = kept2999 && grep -q libm.so /proc/$$/maps && ./locks 7";
    IN_CHILD(vfork(), execle("/bin/sh", "sh", "-c", script, NULL, many));
}

static void shells_after_clearenv(void) {
    char line[32];
    unsetenv("LD_PRELOAD");
    CHECK(system("./locks 1 3") == 3 << 8);
    clearenv();
    setenv("MINE", "it's kept", 1);
    CHECK(system(NULL) && system("./locks 10") == 0);
    FILE *output = popen("./locks 100; echo \"$0 $MINE\"", "r");
    CHECK(output && fgets(line, sizeof line, output) && pclose(output) == 0);
    CHECK(strcmp(line, "sh it's kept\n") == 0);
    setenv("LD_PRELOAD", "libm.so.6", 1);
    CHECK(system("./locks 1000 && grep -q libm.so /proc/self/maps") == 0);
}

static void *forks_often(void *unused) {
    for (int i = 0; i < 20; i++) {
        lock_pairs(5000);
        IN_CHILD(fork(), lock_pairs(1));
    }
    return unused;
}

static void forks_from_threads(void) {
    pthread_t threads[] = {start_thread(forks_often), start_thread(forks_often)};
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void one_lock(void) { lock_pairs(1); }

static void fork_handlers(void) {
    pthread_atfork(one_lock, one_lock, one_lock);
    IN_CHILD(fork(), IN_CHILD(fork(), lock_pairs(10)));
}

int main(int argc, char **argv) {
    CASE(raw_forks) CASE(vforks) CASE(empty_environments) CASE(own_environment)
    CASE(shells_after_clearenv) CASE(forks_from_threads) CASE(fork_handlers)
    return 2;
}
