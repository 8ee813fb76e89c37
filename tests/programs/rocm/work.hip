// HIP as programs use it. The first argument chooses a case, which prints "ok" if its results are right.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (std::printf("wrong at line %d\n", __LINE__), std::exit(9)))
#define HIP(call) REQUIRE((call) == hipSuccess)

extern "C" {
int roctxRangePushA(const char *), roctxRangePop();
void roctxMarkA(const char *), roctxRangeStop(uint64_t);
uint64_t roctxRangeStartA(const char *);
}

constexpr int N = 1000;

__global__ void add(int *values, int amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] += amount; /* add */
}

__device__ __noinline__ int steps(int n) {
    int count = 0;
    for (; n > 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    return count;
}

__global__ void mirror(int *values) {
    __shared__ int shared[128];
    shared[threadIdx.x] = steps(blockIdx.x * 128 + threadIdx.x);
    __syncthreads();
    values[blockIdx.x * 128 + threadIdx.x] = shared[127 - threadIdx.x];
}

template <int WORDS> __global__ void spill(int *values) {
    volatile int own[WORDS];
    for (int i = 0; i < WORDS; i++) own[i] = i + threadIdx.x;
    values[threadIdx.x] = own[(values[threadIdx.x] + WORDS - 1) % WORDS];
}

__global__ void count(int *total) { atomicAdd_system(total, 1); }
__global__ void greet(int n) { printf("lane %d of %d\n", int(threadIdx.x), n); }
__global__ void insist(int n) { assert(n < 0); /* assert */ }
__global__ void branch(int *values) { if (values[threadIdx.x] == 7) values[64] = 1; /* branch */ }
__global__ void await(volatile int *flag) { while (!*flag) __builtin_amdgcn_s_sleep(1); /* await */ }

struct Padded { char tag; double value; };

// The sum and the maximum are loops of compare-and-swap on some targets.
__global__ void gather(Padded *all, bool waits) {
    __shared__ double sum;
    __shared__ float most;
    if (!threadIdx.x) sum = most = 0;
    int odd = __syncthreads_count(threadIdx.x % 2);
    atomicAdd(&sum, double(threadIdx.x));
    atomicMax(&most, float(threadIdx.x));
    if (waits) __syncthreads();
    all[threadIdx.x].tag = odd, all[threadIdx.x].value = sum + most; /* sum */
}
__global__ void duplicate(Padded *all) { all[threadIdx.x + 128] = all[threadIdx.x]; }

__device__ int table[4];

static int *zeros(int n = N) {
    int *values;
    HIP(hipMalloc(&values, n * sizeof(int)));
    HIP(hipMemset(values, 0, n * sizeof(int))); /* fill */
    return values;
}

static std::vector<int> fetch(const int *values, int n = N) {
    std::vector<int> host(n);
    HIP(hipMemcpy(host.data(), values, n * sizeof(int), hipMemcpyDeviceToHost)); /* fetch */
    return host;
}

static void usual() {
    roctxRangePushA("whole");
    uint64_t range = roctxRangeStartA("loose");
    int *values = zeros();
    std::vector<int> ones(N, 1);
    HIP(hipMemcpy(values, ones.data(), N * sizeof(int), hipMemcpyHostToDevice)); /* send */
    for (int i = 0; i < 3; i++) add<<<4, 256>>>(values, 2, N); /* launch */
    REQUIRE(fetch(values) == std::vector<int>(N, 7));
    roctxMarkA("half");
    mirror<<<3, 128>>>(values);
    HIP(hipDeviceSynchronize());
    REQUIRE(fetch(values)[100] == 111);
    REQUIRE(hipSetDevice(99) != hipSuccess); /* fails */
    roctxRangeStop(range);
    roctxRangePop();
}

static void memory() {
    // Large enough to be pinned where it is, at an odd address.
    std::vector<char> there(40 << 20), back(there.size());
    for (size_t i = 0; i < there.size(); i++) there[i] = char(i * 31 >> 8);
    char *device, *copy;
    HIP(hipMalloc(&device, there.size()));
    HIP(hipMalloc(&copy, 4096));
    HIP(hipMemcpy(device + 3, there.data() + 3, there.size() - 3, hipMemcpyHostToDevice));
    HIP(hipMemcpy(back.data() + 3, device + 3, there.size() - 3, hipMemcpyDeviceToHost));
    REQUIRE(there == back);
    char box[5][16] = {};
    HIP(hipMemcpy2D(copy, 64, there.data() + 1024, 256, 16, 5, hipMemcpyHostToDevice));
    HIP(hipMemcpy(device, copy, 320, hipMemcpyDeviceToDevice));
    HIP(hipMemcpy2D(box, 16, device, 64, 16, 5, hipMemcpyDeviceToHost));
    for (int row = 0; row < 5; row++) REQUIRE(!std::memcmp(box[row], &there[1024 + 256 * row], 16));

    std::vector<int> own(N, 5);
    int *registered, *managed, four[4] = {1, 2, 3, 4}, read[4];
    HIP(hipHostRegister(own.data(), N * sizeof(int), 0));
    HIP(hipHostGetDevicePointer((void **)&registered, own.data(), 0));
    HIP(hipMallocManaged(&managed, N * sizeof(int)));
    std::fill_n(managed, N, 1);
    add<<<4, 256>>>(registered, 3, N);
    count<<<2, 64>>>(registered);
    add<<<4, 256>>>(managed, 3, N);
    HIP(hipDeviceSynchronize());
    REQUIRE(own[0] == 136 && own[N - 1] == 8 && managed[N - 1] == 4);
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(table), four, sizeof four));
    HIP(hipMemcpyFromSymbol(read, HIP_SYMBOL(table), sizeof read));
    REQUIRE(read[3] == 4 && hipMalloc(&device, size_t(1) << 40) == hipErrorOutOfMemory);
}

// The host and the waves add to one word at the same time.
static void atomics() {
    int *total, own = 0;
    HIP(hipHostMalloc(&total, sizeof(int), hipHostMallocCoherent));
    *total = 0;
    count<<<2000, 256>>>(total);
    for (; hipStreamQuery(0) == hipErrorNotReady; own += 1000)
        for (int i = 0; i < 1000; i++) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
    REQUIRE(*total == 2000 * 256 + own);
}

static void scratch() {
    int *values = zeros();
    spill<100><<<1, 64>>>(values);
    REQUIRE(fetch(values)[5] == 104);
    // So much that the runtime lends it for one launch only.
    for (int i = 0; i < 2; i++) {
        HIP(hipMemset(values, 0, 256));
        spill<20000><<<1, 64>>>(values);
        REQUIRE(fetch(values)[5] == 20004);
    }
}

// One stream's kernel waits while another's runs, and the rings wrap around.
static void streams() {
    int *flag, *values = zeros();
    hipStream_t waiting, working;
    hipEvent_t start, stop;
    HIP(hipHostMalloc(&flag, sizeof(int), hipHostMallocCoherent));
    HIP(hipDeviceSynchronize());
    *flag = 0;
    for (hipStream_t *it : {&waiting, &working}) HIP(hipStreamCreateWithFlags(it, hipStreamNonBlocking));
    for (hipEvent_t *it : {&start, &stop}) HIP(hipEventCreate(it));
    await<<<1, 1, 0, waiting>>>(flag);
    HIP(hipEventRecord(start, working));
    std::thread other([&] { for (int i = 0; i < 2500; i++) add<<<1, 64, 0, working>>>(values, 1, 64); });
    for (int i = 0; i < 2500; i++) add<<<1, 64, 0, working>>>(values, 1, 64);
    other.join();
    HIP(hipEventRecord(stop, working));
    HIP(hipEventSynchronize(stop));
    float milliseconds;
    HIP(hipEventElapsedTime(&milliseconds, start, stop));
    REQUIRE(milliseconds > 0 && hipStreamQuery(waiting) == hipErrorNotReady);
    *flag = 1;
    HIP(hipDeviceSynchronize());
    REQUIRE(fetch(values)[63] == 5000);
}

int main(int, char **arguments) {
    std::string name = arguments[1];
    int *values = nullptr;
    if (name == "usual") usual();
    if (name == "memory") memory();
    if (name == "atomics") atomics();
    if (name == "scratch") scratch();
    if (name == "streams") streams();
    if (name == "idioms" || name == "racy") {
        Padded *all, last;
        HIP(hipMalloc(&all, 256 * sizeof last));
        gather<<<1, 128>>>(all, name == "idioms");
        duplicate<<<1, 128>>>(all);
        HIP(hipMemcpy(&last, all + 255, sizeof last, hipMemcpyDeviceToHost));
        REQUIRE(name == "racy" || (last.tag == 64 && last.value == 127 * 64 + 127));
    }
    if (name == "long") mirror<<<100, 128>>>(zeros(12800));
    if (name == "print") greet<<<1, 2>>>(2);
    if (name == "overrun") add<<<4, 256>>>(zeros(), 1, N + 1);
    if (name == "freed") {
        HIP(hipFree(values = zeros()));
        zeros();
        add<<<1, 64>>>(values, 1, 1);
    }
    if (name == "unwritten") {
        HIP(hipMalloc(&values, 400));
        HIP(hipMemset(values, 0, 40));
        branch<<<1, 64>>>(values);
    }
    if (name == "null") add<<<1, 64>>>(nullptr, 1, 1);
    if (name == "assert") insist<<<1, 1>>>(1);
    if (name == "endless") await<<<1, 1>>>(zeros());
    if (name == "crash") fetch(zeros()), sleep(1), std::abort();
    if (name == "fork") {
        values = zeros();
        if (!fork()) _exit(0);
        wait(nullptr);
        REQUIRE(fetch(values)[0] == 0);
    }
    if (name == "idle") {
        fetch(zeros());
        std::printf("pid=%d\n", getpid()), std::fflush(stdout), sleep(60);
    }
    HIP(hipDeviceSynchronize());
    std::puts("ok");
}
