/* startup: the time from exec until the first traced calls have returned.
 * It replaces itself, passing on the time, so that no tool's own work before the exec counts. */
#include "common.h"

int main(int argc, char **argv) {
    if (argc == 1) {
        char start[32];
        snprintf(start, sizeof start, "%.0f", now_ns());
        CHECK(execl(argv[0], argv[0], start, NULL) == 0);
    }
    lock_pairs(1);
    printf("startup_ns=%.0f\n", now_ns() - atof(argv[1]));
}
