/* A double of cudart, to be linked statically or as a library. */
#include "double.h"
#include <cuda_runtime_api.h>
#include <cupti.h>
#include <pthread.h>

static __thread int last_error;

/* NVIDIA's static library gives its inner functions such names. A call's start and end come from
 * different frames, neither of which lasts as long as the call. */
static __attribute__((noinline)) void libcudart_static_enter(struct call *call) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic int has_started;
    double_enter(call);
    if (!has_started) has_started = cuInit(0) == CUDA_SUCCESS;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

#define CALL(function, version, result)                                                          \
    struct call call = {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##function##_##version, \
                        #function};                                                              \
    libcudart_static_enter(&call);                                                               \
    int status = double_exit(&call, result);                                                     \
    return status

cudaError_t cudaSetDevice(int device) { CALL(cudaSetDevice, v3020, (double_device(device), 0)); }

cudaError_t cudaGetLastError(void) { CALL(cudaGetLastError, v3020, last_error); }

cudaError_t cudaMalloc(void **address, size_t bytes) {
    CALL(cudaMalloc, v3020, last_error = bytes >> 40 ? cudaErrorMemoryAllocation : cudaSuccess);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    CALL(cudaLaunchKernel, v7000,
         block.x > 1024 ? (int)cudaErrorInvalidConfiguration
                        : (int)cuLaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                              block.z, shared_bytes, stream, arguments, NULL));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    static const int directions[] = {
        [cudaMemcpyHostToHost] = CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
        [cudaMemcpyHostToDevice] = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        [cudaMemcpyDeviceToHost] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        [cudaMemcpyDeviceToDevice] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
    };
    struct work work = {COPY, .direction = directions[kind], .bytes = bytes};
    CALL(cudaMemcpy, v3020, (double_submit(work, NULL), cuStreamSynchronize(NULL)));
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    struct work work = {PEER_COPY, .direction = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = bytes};
    CALL(cudaMemcpyPeer, v4000, (double_submit(work, NULL), 0));
}

cudaError_t cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream) {
    struct work work = {FILL, .bytes = bytes};
    CALL(cudaMemsetAsync, v3020, (double_submit(work, stream), 0));
}

static inline int submit_all(const struct graph *graph, cudaStream_t stream) {
    for (int i = 0; i < graph->count; i++) double_submit(graph->nodes[i], stream);
    return 0;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    CALL(cudaGraphLaunch, v10000, submit_all((struct graph *)graph, stream));
}

cudaError_t cudaDeviceSynchronize(void) { CALL(cudaDeviceSynchronize, v3020, cuCtxSynchronize()); }

cudaError_t cudaStreamQuery(cudaStream_t stream) { CALL(cudaStreamQuery, v3020, cuStreamQuery(stream)); }
