/* mutex_loop N: N uncontended lock and unlock pairs, which is two traced calls an iteration. */
#include "common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    long iterations = atol(argv[1]);
    double start = now_ns();
    lock_pairs(iterations);
    printf("loop_ns=%.0f\n", now_ns() - start);
}
