/* malloc_loop N: N malloc and free pairs of mixed sizes, which is two traced calls an iteration. */
#include "common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    long iterations = atol(argv[1]);
    double start = now_ns();
    for (long i = 0; i < iterations; i++) {
        void *volatile memory = malloc(16 + i % 16 * 24);
        free(memory);
    }
    printf("loop_ns=%.0f\n", now_ns() - start);
}
