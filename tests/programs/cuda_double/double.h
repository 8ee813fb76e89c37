/* What the test doubles of NVIDIA's driver, runtime and CUPTI share. They are written from the
 * public headers. No work is run: each piece just takes its stream for a stated time. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Stands for a kernel's function. */
struct kernel {
    const char *name;
    uint16_t registers;
    int shared_bytes;
    uint64_t ns;
};

enum work_kind { KERNEL, COPY, PEER_COPY, FILL };

struct work {
    enum work_kind kind;
    const struct kernel *kernel;
    unsigned grid[3], block[3], shared_bytes;
    /* A CUpti_ActivityMemcpyKind. */
    int direction;
    size_t bytes;
    uint32_t device, stream, correlation;
    uint64_t start, end;
};

/* Stands for a graph, and its executable form. */
struct graph {
    int count;
    struct work nodes[4];
};

struct call {
    int domain, id;
    const char *name;
    uint32_t correlation;
};

struct listener {
    void (*call)(const struct call *, int *result_at_exit);
    void (*work)(const struct work *);
};

#ifdef __cplusplus
extern "C" {
#endif
void double_listen(const struct listener *);
void double_enter(struct call *);
int double_exit(struct call *, int result);
void double_submit(struct work, void *stream);
int double_device(int new_device);
#ifdef __cplusplus
}
#endif

/* CUPTI's clock. */
static inline uint64_t calendar_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}
