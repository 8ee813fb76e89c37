/* function_loop N: N calls of a function of the program's own. */
#include "common.h"

static volatile long sum;

__attribute__((noipa)) void step(long n) { sum += n; }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    long iterations = atol(argv[1]);
    double start = now_ns();
    for (long i = 0; i < iterations; i++) step(i);
    printf("loop_ns=%.0f\n", now_ns() - start);
}
