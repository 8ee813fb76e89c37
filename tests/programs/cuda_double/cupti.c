/* A double of libcupti.so. It fills NVIDIA's own structures, and poisons the fields that it does
 * not set. With DOUBLE_DROP=N it drops N records, and with DOUBLE_REFUSE=N enabling gives error N. */
#include "double.h"
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#if CUDA_VERSION >= 13000
typedef CUpti_ActivityKernel13 Kernel;
typedef CUpti_ActivityMemcpy7 Copy;
typedef CUpti_ActivityMemcpyPtoP5 PeerCopy;
typedef CUpti_ActivityMemset5 Fill;
#else
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityMemcpy6 Copy;
typedef CUpti_ActivityMemcpyPtoP4 PeerCopy;
typedef CUpti_ActivityMemset4 Fill;
#endif

static CUpti_CallbackFunc callback;
static void *callback_data;
static char domains[CUPTI_CB_DOMAIN_SIZE], kinds[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic size_t dropped;
static long to_drop;

/* The last is being filled. */
static struct buffer { uint8_t *bytes; size_t size, used; uint64_t end; } buffers[4096];
static size_t first, count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void on_call(const struct call *call, int *result) {
    CUpti_CallbackData data = {
        .callbackSite = result ? CUPTI_API_EXIT : CUPTI_API_ENTER,
        .functionName = call->name,
        .functionReturnValue = result,
        .contextUid = 0xA5A5,
        .correlationId = call->correlation,
    };
    if (callback && domains[call->domain]) callback(callback_data, call->domain, call->id, &data);
}

static void *room_for(CUpti_ActivityKind kind, size_t size, uint64_t end) {
    if (!kinds[kind]) return NULL;
    struct buffer *last = count > first ? &buffers[count - 1] : NULL;
    if (!last || last->used + size > last->size) {
        size_t most;
        if (count == sizeof buffers / sizeof *buffers) abort();
        last = &buffers[count++];
        request(&last->bytes, &last->size, &most);
        if ((uintptr_t)last->bytes % 8 || most) abort();
    }
    if (to_drop-- > 0) {
        dropped++;
        return NULL;
    }
    CUpti_Activity *record = memset(last->bytes + last->used, 0xA5, size);
    record->kind = kind, last->used += size, last->end = end > last->end ? end : last->end;
    return record;
}

#define RECORD(Type, kind)                                                                       \
    Type *it = room_for(CUPTI_ACTIVITY_KIND_##kind, sizeof *it, work->end);                      \
    if (it && (it->start = work->start, it->end = work->end, it->deviceId = work->device,        \
               it->streamId = work->stream, it->correlationId = work->correlation))

static void on_work(const struct work *work) {
    pthread_mutex_lock(&mutex);
    if (work->kind == KERNEL) {
        RECORD(Kernel, CONCURRENT_KERNEL) {
            it->name = work->kernel->name, it->registersPerThread = work->kernel->registers;
            it->gridX = work->grid[0], it->gridY = work->grid[1], it->gridZ = work->grid[2];
            it->blockX = work->block[0], it->blockY = work->block[1], it->blockZ = work->block[2];
            it->staticSharedMemory = work->kernel->shared_bytes;
            it->dynamicSharedMemory = work->shared_bytes;
        }
    } else if (work->kind == COPY) {
        RECORD(Copy, MEMCPY) it->bytes = work->bytes, it->copyKind = work->direction;
    } else if (work->kind == PEER_COPY) {
        RECORD(PeerCopy, MEMCPY2) it->bytes = work->bytes, it->copyKind = work->direction;
    } else {
        RECORD(Fill, MEMSET) it->bytes = work->bytes;
    }
    pthread_mutex_unlock(&mutex);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data) {
    static const struct listener listener = {on_call, on_work};
    if (callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    callback = function, callback_data = data, *handle = (void *)&callback;
    to_drop = getenv("DOUBLE_DROP") ? atol(getenv("DOUBLE_DROP")) : 0;
    double_listen(&listener);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    if (handle != (void *)&callback) abort();
    callback = NULL, memset(domains, 0, sizeof domains);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
    if (handle != (void *)&callback) abort();
    return domains[domain] = enable, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc asks,
                                           CUpti_BuffersCallbackCompleteFunc gives) {
    return request = asks, complete = gives, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (getenv("DOUBLE_REFUSE")) return atoi(getenv("DOUBLE_REFUSE"));
    return kinds[kind] = 1, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return kinds[kind] = 0, CUPTI_SUCCESS; }

CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t used, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record : bytes;
    if (*record) {
        CUpti_ActivityKind kind = (*record)->kind;
        next += kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(Kernel)
                : kind == CUPTI_ACTIVITY_KIND_MEMCPY          ? sizeof(Copy)
                : kind == CUPTI_ACTIVITY_KIND_MEMCPY2         ? sizeof(PeerCopy)
                                                              : sizeof(Fill);
    }
    if (next >= bytes + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return *record = (void *)next, CUPTI_SUCCESS;
}

/* A forced flush also gives the kernels that have not ended, with no times. */
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    for (;;) {
        pthread_mutex_lock(&mutex);
        uint64_t now = calendar_ns();
        int gives = first < count && (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || buffers[first].end <= now);
        struct buffer *buffer = gives ? &buffers[first++] : NULL;
        pthread_mutex_unlock(&mutex);
        if (!buffer) return CUPTI_SUCCESS;
        for (CUpti_Activity *it = NULL; !cuptiActivityGetNextRecord(buffer->bytes, buffer->used, &it);) {
            Kernel *kernel = (Kernel *)it;
            if (it->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > now)
                kernel->start = kernel->end = 0;
        }
        complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    }
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *records) {
    *records = dropped;
    dropped -= *records;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *ns) { return *ns = calendar_ns(), CUPTI_SUCCESS; }
