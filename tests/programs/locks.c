/* locks COUNT [STATUS]: makes that many pairs of calls, and nothing else. */
#include "common.h"

int main(int argc, char **argv) {
    lock_pairs(atol(argv[1]));
    return argc > 2 ? atoi(argv[2]) : 0;
}
