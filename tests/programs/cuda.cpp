// CUDA programs with known answers, for the doubles in cuda_double. The argument picks one.
#include "common.h"
#include "cuda_double/double.h"
#include <cuda_runtime.h>
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <string.h>

#define OK(call) CHECK((call) == 0)

static const kernel SCALE = {"_Z5scalePfi", 40, 1024, 30000}, STEP = {"step", 16, 0, 10000},
                    REDUCE = {"_Z24ncclDevKernel_AllReduce_Pv", 96, 0, 50000},
                    SLOW = {"slow", 8, 0, 200000000}, ENDLESS = {"endless", 8, 0, 1000000000000};

// `scale<<<grid, block, 512>>>(…)` comes to these two functions, as nvcc names them.
static dim3 grid(4, 3, 2), block(32, 2);
static __attribute__((noinline)) void __device_stub__Z5scalePfi(float *data, int count) {
    void *arguments[] = {&data, &count};
    cudaLaunchKernel(&SCALE, grid, block, arguments, 512, 0);
}
__attribute__((noinline)) void scale(float *data, int count) { __device_stub__Z5scalePfi(data, count); }

static cudaStream_t stream(long id) { return (cudaStream_t)id; }

static void launch(const kernel &kernel, long id = 0) {
    OK(cudaLaunchKernel((const void *)&kernel, 1, 1, nullptr, 0, stream(id))); /* launch */
}

static void all() {
    void *memory;
    CHECK(cudaMalloc(&memory, 1ul << 50) == cudaErrorMemoryAllocation); /* too much */
    CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
    OK(cudaMemcpy(0, 0, 1000, cudaMemcpyHostToDevice));
    OK(cuMemcpyHtoDAsync(0, 0, 24, stream(13))); /* driver */
    for (int i = 0; i < 100; i++) scale(nullptr, i); /* scale */
    block.x = 2000;
    scale(nullptr, 0); /* too wide */
    launch(REDUCE, 13);
    OK(cudaMemsetAsync(0, 0, 2000, 0));
    OK(cudaMemcpy(0, 0, 3000, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(0, 0, 4000, cudaMemcpyDeviceToHost));
    OK(cudaMemcpy(0, 0, 5000, cudaMemcpyHostToHost));
    OK(cudaMemcpyPeer(0, 1, 0, 0, 6000)); /* peer */
    graph nodes = {3, {{KERNEL, &STEP, {1, 1, 1}, {1, 1, 1}}, {KERNEL, &STEP, {1, 1, 1}, {1, 1, 1}}, {FILL}}};
    for (int i = 0; i < 5; i++) OK(cudaGraphLaunch((cudaGraphExec_t)&nodes, 0)); /* graph */
    OK(cudaSetDevice(1));
    launch(SLOW, 20);
    long polls = 1;
    while (cudaStreamQuery(stream(20)) == cudaErrorNotReady) polls++;
    OK(cudaDeviceSynchronize()); /* wait */
    printf("polls=%ld\n", polls);
}

static void *launch_many(void *first) {
    for (long i = 0; i < 10000; i++) launch(STEP, (long)first + i / 100);
    OK(cudaDeviceSynchronize());
    return nullptr;
}

// Three threads, with a hundred streams each, and a child that must not write to them.
static void threads() {
    pthread_t threads[3];
    for (long i = 0; i < 3; i++) OK(pthread_create(&threads[i], 0, launch_many, (void *)(100 * i + 100)));
    for (auto thread : threads) OK(pthread_join(thread, 0));
    pid_t child = fork();
    if (child == 0) exit(0);
    reap(child);
}

static __attribute__((noinline)) void push(const char *name) { printf("%d\n", nvtxRangePushA(name)); }

static void ranges() {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxRangePop();
    push("outer");
    nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartW(L"zwölf"); /* start */
    for (int i = 0; i < 3; i++) {
        nvtxDomainRangePushEx(domain, &event); /* push */
        launch(STEP);
        nvtxDomainRangePop(domain);
    }
    nvtxMarkA("mark");
    nvtxRangeEnd(first);
    nvtxRangeEnd(second);
    nvtxRangePop();
    OK(cudaDeviceSynchronize());
}

static void ten() {
    for (int i = 0; i < 10; i++) launch(STEP);
    OK(cudaDeviceSynchronize());
}

static void unfinished() { ten(), launch(ENDLESS), nvtxRangeStartA("open"); }

static void abrupt() { ten(), _exit(0); }

static void waiting() { ten(), printf("pid=%d\n", getpid()), fflush(stdout), pause(); }

#ifdef PROFILER
// Uses CUPTI as PyTorch's profiler does, and prints how many records it got.
static void profiler() {
    static int records;
    CUpti_SubscriberHandle subscriber;
    ten();
    OK(cuptiSubscribe(&subscriber, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, 0));
    OK(cuptiActivityRegisterCallbacks(
        [](uint8_t **bytes, size_t *size, size_t *most) { *bytes = new uint8_t[*size = 1 << 16], *most = 0; },
        [](CUcontext, uint32_t, uint8_t *bytes, size_t, size_t used) {
            for (CUpti_Activity *it = nullptr; !cuptiActivityGetNextRecord(bytes, used, &it);) records++;
            delete[] bytes;
        }));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    ten(), ten();
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    printf("records=%d\n", records);
}
#endif

int main(int count, char **words) {
    CHECK(count == 2);
    OK(cudaSetDevice(0));
#define CASE(name) if (!strcmp(words[1], #name)) name();
    CASE(all) CASE(threads) CASE(ranges) CASE(ten) CASE(unfinished) CASE(abrupt) CASE(waiting)
#ifdef PROFILER
    CASE(profiler)
#endif
}
