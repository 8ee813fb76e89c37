/* A double of libcuda.so.1, with two devices. A stream's handle is its id, and null is stream 7. */
#include "double.h"
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEVICES = 2, STREAMS = 512, TRANSFER_NS = 20000 };

static const struct listener *listener;
static _Atomic int has_started;
static _Atomic uint32_t correlations;
static __thread uint32_t depth, correlation, device;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t busy_until[STREAMS];

void double_listen(const struct listener *new) { listener = new; }

int double_device(int new) { return device = new; }

/* A driver's call inside the runtime's has the same id, unless DOUBLE_OWN_IDS is set. */
static int has_own_ids;

void double_enter(struct call *call) {
    if (depth++ == 0 || has_own_ids) correlation = ++correlations;
    call->correlation = correlation;
    if (listener) listener->call(call, NULL);
}

int double_exit(struct call *call, int result) {
    if (listener) listener->call(call, &result);
    depth--;
    return result;
}

static unsigned id_of(void *stream) { return stream ? (uintptr_t)stream % STREAMS : 7; }

void double_submit(struct work work, void *stream) {
    work.device = device, work.stream = id_of(stream), work.correlation = correlation;
    uint64_t soonest = calendar_ns() + 5000, *until = &busy_until[work.stream];
    pthread_mutex_lock(&mutex);
    work.start = *until > soonest ? *until : soonest;
    work.end = *until = work.start + (work.kind == KERNEL ? work.kernel->ns : TRANSFER_NS);
    if (listener) listener->work(&work);
    pthread_mutex_unlock(&mutex);
}

#define CALL(function, result)                                                                \
    struct call call = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##function, #function}; \
    double_enter(&call);                                                                      \
    return double_exit(&call, result)

static void start(void) {
    has_own_ids = getenv("DOUBLE_OWN_IDS") != NULL;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = tool ? dlsym(tool, "InitializeInjection") : NULL;
    if (path && !(initialise && initialise() == 1)) abort();
    has_started = 1;
}

CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CALL(cuInit, pthread_once(&once, start));
}

CUresult cuDriverGetVersion(int *version) { CALL(cuDriverGetVersion, (*version = CUDA_VERSION, 0)); }

CUresult cuDeviceGetCount(int *count) {
    CALL(cuDeviceGetCount, has_started ? (*count = DEVICES, 0) : CUDA_ERROR_NOT_INITIALIZED);
}

CUresult cuDeviceGet(CUdevice *handle, int ordinal) { CALL(cuDeviceGet, (*handle = ordinal, 0)); }

CUresult cuDeviceGetName(char *name, int room, CUdevice handle) {
    CALL(cuDeviceGetName, snprintf(name, room, "Double %d", handle) < 0);
}

CUresult cuDeviceGetPCIBusId(char *bus, int room, CUdevice handle) {
    CALL(cuDeviceGetPCIBusId, snprintf(bus, room, "0000:%02X:00.0", 0xCA + handle) < 0);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                        void **arguments, void **extra) {
    struct work work = {KERNEL, (void *)function, {x, y, z}, {block_x, block_y, block_z}, shared_bytes};
    CALL(cuLaunchKernel, (double_submit(work, stream), 0));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    struct work work = {COPY, .direction = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .bytes = bytes};
    CALL(cuMemcpyHtoDAsync_v2, (double_submit(work, stream), 0));
}

static int is_busy(unsigned first, unsigned last) {
    int is_busy = 0;
    uint64_t now = calendar_ns();
    pthread_mutex_lock(&mutex);
    for (unsigned id = first; id <= last; id++) is_busy |= busy_until[id] > now;
    pthread_mutex_unlock(&mutex);
    return is_busy;
}

static int wait_for(unsigned first, unsigned last) {
    while (is_busy(first, last)) nanosleep(&(struct timespec){0, 20000}, NULL);
    return 0;
}

CUresult cuCtxSynchronize(void) { CALL(cuCtxSynchronize, wait_for(0, STREAMS - 1)); }

CUresult cuStreamSynchronize(CUstream stream) {
    CALL(cuStreamSynchronize, wait_for(id_of(stream), id_of(stream)));
}

CUresult cuStreamQuery(CUstream stream) {
    CALL(cuStreamQuery, is_busy(id_of(stream), id_of(stream)) ? CUDA_ERROR_NOT_READY : 0);
}
