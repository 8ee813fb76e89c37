/* Marks, ranges, counters and pauses, and runs that are to be kept small. */
#include "cases.h"
#include <eztrace.h>

static void ranges(void) {
    char name[16];
    for (int step = 0; step < 4; step++) {
        hetscope_begin("step"); /* step */
        snprintf(name, sizeof name, "phase %d", step % 2);
        hetscope_begin(name);
        sleep_ms(10);
        hetscope_end();
        hetscope_mark("checkpoint");
        hetscope_counter("residual", 8.0 / (1 << step));
        hetscope_end();
    }
    hetscope_end();
    hetscope_mark(NULL);
}

static void pauses(void) {
    lock_pairs(1);
    hetscope_pause();
    lock_pairs(10);
    sleep_ms(100);
    hetscope_resume();
    lock_pairs(100);
}

#ifdef EZTRACE
static void starts(void) {
    lock_pairs(1);
    eztrace_start();
    lock_pairs(10);
    eztrace_stop();
    lock_pairs(100);
}
#else
static void starts(void) {}
#endif

static void mixed(void) {
    for (int step = 0; step < 5; step++) {
        hetscope_begin("long");
        for (int i = 0; i < 20000; i++) {
            hetscope_begin("short");
            lock_pairs(1);
            hetscope_end();
        }
        sleep_ms(60);
        hetscope_end();
    }
}

/* Marks at the start, after a second, and after two. */
static void slow(void) {
    hetscope_mark("early");
    sleep_ms(1000);
    hetscope_mark("middle");
    sleep_ms(1000);
    hetscope_mark("late");
}

static void flood(void) {
    for (int i = 0; i < 20; i++) lock_pairs(500000), sleep_ms(20);
}

int main(int argc, char **argv) {
    CASE(ranges) CASE(pauses) CASE(starts) CASE(mixed) CASE(slow) CASE(flood)
    return 2;
}
