/* Preloaded, it sets the clocks of the host `far` 90 s ahead and makes them gain 2 ms a second. */
#include "common.h"
#include <dlfcn.h>
#include <string.h>
#include <sys/utsname.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    static int is_far;
    if (!real) {
        struct utsname host;
        is_far = uname(&host) == 0 && strcmp(host.nodename, "far") == 0;
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = real(clock, time);
    if (is_far && (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME)) {
        struct timespec steady;
        real(CLOCK_MONOTONIC_RAW, &steady);
        long gain = (steady.tv_sec - 5000) * 2000000L + steady.tv_nsec / 500;
        long ns = time->tv_sec * 1000000000L + time->tv_nsec + 90000000000L + gain;
        *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return result;
}
