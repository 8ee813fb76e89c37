/* A double of ROCTx, which Debian lacks. As the real one with no tool, it only counts. */
#include <stdint.h>

static int depth;
static uint64_t last_id;

int roctxRangePushA(const char *name) { return depth++; }
int roctxRangePop(void) { return --depth; }
void roctxMarkA(const char *name) {}
uint64_t roctxRangeStartA(const char *name) { return ++last_id; }
void roctxRangeStop(uint64_t id) {}
