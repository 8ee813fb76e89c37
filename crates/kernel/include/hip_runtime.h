// HIP's common device functions in terms of clang's own, for where ROCm is missing. Host code only
// has to parse, so the runtime's functions take anything.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HS_BOUNDS(threads, waves, ...) \
    __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) HS_BOUNDS(__VA_ARGS__, 1, 1)
#define HS_ static __device__ inline __attribute__((always_inline, nodebug))

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// Clang's wrapper of <new> asks for these.
extern "C" __device__ void *malloc(size_t);
extern "C" __device__ void free(void *);
extern "C" __device__ inline __attribute__((always_inline, nodebug)) void
__assert_fail(const char *, const char *, unsigned, const char *) { __builtin_trap(); }
// It costs nothing here. Clang would make calls into ROCm of a real one.
template <class... T> HS_ int printf(const char *, T...) { return 0; }

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
#define HS_AXES(what) \
    dim3(__builtin_amdgcn_##what##_x(), __builtin_amdgcn_##what##_y(), __builtin_amdgcn_##what##_z())
HS_ dim3 hs_thread() { return HS_AXES(workitem_id); }
HS_ dim3 hs_block() { return HS_AXES(workgroup_id); }
HS_ dim3 hs_block_size() { return HS_AXES(workgroup_size); }
HS_ dim3 hs_grid_size() {
    dim3 all = HS_AXES(grid_size), block = hs_block_size();
    return dim3(all.x / block.x, all.y / block.y, all.z / block.z);
}
// Objects, so that host code may have variables of the same names.
#define HS_VARIABLE(name, from)                                   \
    struct hs_##name {                                            \
        __declspec(property(get = get_x)) unsigned x;             \
        __declspec(property(get = get_y)) unsigned y;             \
        __declspec(property(get = get_z)) unsigned z;             \
        HS_ unsigned get_x() { return from().x; }                 \
        HS_ unsigned get_y() { return from().y; }                 \
        HS_ unsigned get_z() { return from().z; }                 \
    };                                                            \
    extern const __device__ __attribute__((weak)) hs_##name name;
HS_VARIABLE(threadIdx, hs_thread) HS_VARIABLE(blockIdx, hs_block)
HS_VARIABLE(blockDim, hs_block_size) HS_VARIABLE(gridDim, hs_grid_size)
static constexpr struct {
    __device__ operator int() const { return __builtin_amdgcn_wavefrontsize(); }
} warpSize;

#define HS_VECTORS(name, T)                                                                    \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                       \
    struct name##3 { T x, y, z; };                                                             \
    struct __align__(4 * sizeof(T)) name##4 { T x, y, z, w; };                                 \
    constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                              \
    constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                      \
    constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HS_VECTORS(float, float) HS_VECTORS(double, double) HS_VECTORS(int, int) HS_VECTORS(uint, unsigned)
HS_VECTORS(short, short) HS_VECTORS(ushort, unsigned short) HS_VECTORS(char, char) HS_VECTORS(uchar, unsigned char)

HS_ void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HS_ void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
HS_ void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

HS_ unsigned __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
HS_ unsigned long long __ballot(int holds) { return __builtin_amdgcn_ballot_w64(holds); }
HS_ int __any(int holds) { return __ballot(holds) != 0; }
HS_ int __all(int holds) { return __ballot(!holds) == 0; }
template <class T> HS_ T __shfl(T value, int lane, int width = warpSize) {
    int words[(sizeof value + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (int &word : words) word = __builtin_amdgcn_ds_bpermute(4 * ((lane & (width - 1)) + (__lane_id() & -width)), word);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}
template <class T> HS_ T __shfl_xor(T value, int mask, int width = warpSize) { return __shfl(value, __lane_id() ^ mask, width); }
template <class T> HS_ T __shfl_down(T value, unsigned by, int width = warpSize) {
    return __shfl(value, __lane_id() + ((__lane_id() & (width - 1)) + by < width ? by : 0), width);
}
template <class T> HS_ T __shfl_up(T value, unsigned by, int width = warpSize) {
    return __shfl(value, __lane_id() - ((__lane_id() & (width - 1)) >= by ? by : 0), width);
}

#define HS_ATOMIC(name, as)                                  \
    template <class T, class U> HS_ T name(T *place, U value) { \
        return __hip_atomic_##as(place, (T)value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    }
HS_ATOMIC(atomicAdd, fetch_add) HS_ATOMIC(atomicMin, fetch_min) HS_ATOMIC(atomicMax, fetch_max) HS_ATOMIC(atomicAnd, fetch_and)
HS_ATOMIC(atomicOr, fetch_or) HS_ATOMIC(atomicXor, fetch_xor) HS_ATOMIC(atomicExch, exchange)
template <class T, class U> HS_ T atomicSub(T *place, U value) { return atomicAdd(place, -(T)value); }
template <class T, class U, class V> HS_ T atomicCAS(T *place, U old, V value) { return __sync_val_compare_and_swap(place, (T)old, (T)value); }

#define HS_FLOAT(name) HS_ float name##f(float x) { return __builtin_##name##f(x); } HS_ float name(float x) { return name##f(x); }
#define HS_ONE(name) HS_FLOAT(name) HS_ double name(double x) { return __builtin_##name(x); }
#define HS_TWO(name)                                                         \
    HS_ float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
    HS_ double name(double x, double y) { return __builtin_##name(x, y); }
HS_ONE(sqrt) HS_ONE(fabs) HS_ONE(floor) HS_ONE(ceil) HS_ONE(trunc) HS_ONE(round) HS_ONE(rint)
HS_FLOAT(sin) HS_FLOAT(cos) HS_FLOAT(exp) HS_FLOAT(exp2) HS_FLOAT(log) HS_FLOAT(log2)
HS_TWO(fmin) HS_TWO(fmax) HS_TWO(copysign)
HS_ float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
HS_ double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
HS_ float rsqrtf(float x) { return __builtin_amdgcn_rsqf(x); }
HS_ double rsqrt(double x) { return 1 / sqrt(x); }
HS_ float powf(float x, float y) { return exp2f(y * log2f(x)); }
HS_ float tanhf(float x) { return 1 - 2 / (expf(2 * x) + 1); }
HS_ float __expf(float x) { return __builtin_amdgcn_exp2f(1.44269504f * x); }
HS_ int abs(int x) { return x < 0 ? -x : x; }
HS_ int __popc(unsigned x) { return __builtin_popcount(x); }
HS_ int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
HS_ int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HS_ int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
HS_ float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
template <class T> HS_ T __ldg(const T *place) { return *place; }
template <class T, class U> __host__ __device__ inline auto min(T a, U b) { return a < b ? a : b; }
template <class T, class U> __host__ __device__ inline auto max(T a, U b) { return a < b ? b : a; }

enum hipError_t { hipSuccess };
enum hipMemcpyKind { hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault };
typedef struct hs_stream *hipStream_t;
typedef struct hs_event *hipEvent_t;
const char *hipGetErrorString(hipError_t), *hipGetErrorName(hipError_t);
hipError_t hipMalloc(...), hipHostMalloc(...), hipMallocManaged(...), hipFree(...), hipHostFree(...), hipMemcpy(...),
    hipMemcpyAsync(...), hipMemcpyToSymbol(...), hipMemcpyFromSymbol(...), hipMemset(...), hipMemsetAsync(...),
    hipDeviceSynchronize(), hipGetLastError(), hipSetDevice(...), hipGetDevice(...), hipGetDeviceCount(...),
    hipStreamCreate(...), hipStreamCreateWithFlags(...), hipEventCreateWithFlags(...),
    hipStreamDestroy(...), hipStreamSynchronize(...), hipStreamWaitEvent(...), hipEventCreate(...),
    hipEventDestroy(...), hipEventRecord(...), hipEventSynchronize(...), hipEventElapsedTime(...);
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" hipError_t hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
enum { hipStreamDefault, hipStreamNonBlocking, hipEventDisableTiming };
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];
#define HIP_SYMBOL(name) name
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) (kernel)<<<grid, block, shared, stream>>>(__VA_ARGS__)
