/* For programs that hold several cases, of which the first argument names one. */
#pragma once
#include "common.h"
#include <string.h>

#define CASE(name)                                 \
    if (argc > 1 && strcmp(argv[1], #name) == 0) { \
        name();                                    \
        puts("done");                              \
        return 0;                                  \
    }

static inline pthread_t start_thread(void *(*routine)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}
