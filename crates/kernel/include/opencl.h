// OpenCL C's common built-in functions in terms of clang's own, for where ROCm's library is missing.
#pragma clang system_header
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define HS_ static inline __attribute__((overloadable, always_inline, nodebug))
#define HS_AXIS(what, d, otherwise)                                                         \
    (d == 0 ? __builtin_amdgcn_##what##_x() : d == 1 ? __builtin_amdgcn_##what##_y() \
     : d == 2 ? __builtin_amdgcn_##what##_z() : otherwise)

HS_ size_t get_local_id(uint d) { return HS_AXIS(workitem_id, d, 0); }
HS_ size_t get_group_id(uint d) { return HS_AXIS(workgroup_id, d, 0); }
HS_ size_t get_local_size(uint d) { return HS_AXIS(workgroup_size, d, 1); }
HS_ size_t get_global_size(uint d) { return HS_AXIS(grid_size, d, 1); }
HS_ size_t get_global_id(uint d) { return get_group_id(d) * get_local_size(d) + get_local_id(d); }
HS_ size_t get_num_groups(uint d) { return (uint)get_global_size(d) / (uint)get_local_size(d); }
HS_ uint get_sub_group_size(void) { return __builtin_amdgcn_wavefrontsize(); }
HS_ uint get_sub_group_local_id(void) { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

HS_ void mem_fence(uint flags) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }
HS_ void barrier(uint flags) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
HS_ void work_group_barrier(uint flags) { barrier(flags); }

#define HS_WIDTHS(each, T) each(T) each(T##2) each(T##3) each(T##4) each(T##8) each(T##16)
#define HS_ONE(T, name, as) HS_ T name(T x) { return __builtin_elementwise_##as(x); }
#define HS_TWO(T, name, as) HS_ T name(T x, T y) { return __builtin_elementwise_##as(x, y); }
#define HS_ORDERED(T)                   \
    HS_TWO(T, min, min) HS_TWO(T, max, max) \
    HS_ T clamp(T x, T low, T high) { return min(max(x, low), high); }
#define HS_INTEGER(T)                                                                    \
    HS_ORDERED(T) HS_ONE(T, popcount, popcount)                                          \
    HS_ T mul24(T x, T y) { return x * y; }                                              \
    HS_ T mad24(T x, T y, T z) { return x * y + z; }                                     \
    HS_ T rotate(T x, T n) { return x << n | (x >> -n & (((T)1 << n) - (T)1)); }
#define HS_REAL(T)                                                                            \
    HS_ORDERED(T) HS_TWO(T, fmin, min) HS_TWO(T, fmax, max) HS_TWO(T, copysign, copysign)     \
    HS_ONE(T, fabs, abs) HS_ONE(T, floor, floor) HS_ONE(T, ceil, ceil) HS_ONE(T, trunc, trunc) \
    HS_ONE(T, round, round) HS_ONE(T, rint, roundeven) HS_ONE(T, sqrt, sqrt)                  \
    HS_ T rsqrt(T x) { return (T)1 / sqrt(x); }                                               \
    HS_ T fma(T x, T y, T z) { return __builtin_elementwise_fma(x, y, z); }                   \
    HS_ T mad(T x, T y, T z) { return x * y + z; }                                            \
    HS_ T mix(T x, T y, T part) { return x + (y - x) * part; }
#define HS_NATIVE(T, name) HS_ONE(T, name, name) HS_ONE(T, native_##name, name) HS_ONE(T, half_##name, name)
#define HS_FLOAT(T)                                                                          \
    HS_NATIVE(T, sin) HS_NATIVE(T, cos) HS_NATIVE(T, exp) HS_NATIVE(T, exp2) HS_NATIVE(T, log) \
    HS_NATIVE(T, log2) HS_NATIVE(T, log10) HS_ONE(T, native_sqrt, sqrt)                      \
    HS_ T native_rsqrt(T x) { return rsqrt(x); }                                             \
    HS_ T native_recip(T x) { return 1.0f / x; }                                             \
    HS_ T native_divide(T x, T y) { return x / y; }                                          \
    HS_ T pow(T x, T y) { return exp2(y * log2(x)); }                                        \
    HS_ T tanh(T x) { return 1.0f - 2.0f / (exp(2.0f * x) + 1.0f); }

HS_WIDTHS(HS_INTEGER, char) HS_WIDTHS(HS_INTEGER, uchar) HS_WIDTHS(HS_INTEGER, short) HS_WIDTHS(HS_INTEGER, ushort)
HS_WIDTHS(HS_INTEGER, int) HS_WIDTHS(HS_INTEGER, uint) HS_WIDTHS(HS_INTEGER, long) HS_WIDTHS(HS_INTEGER, ulong)
HS_WIDTHS(HS_REAL, half) HS_WIDTHS(HS_REAL, float) HS_WIDTHS(HS_REAL, double) HS_WIDTHS(HS_FLOAT, float)

HS_ uint abs(int x) { return x < 0 ? -x : x; }
HS_ uint clz(uint x) { return x ? __builtin_clz(x) : 32; }
HS_ uint mul_hi(uint x, uint y) { return (ulong)x * y >> 32; }
HS_ float dot(float2 a, float2 b) { return a.x * b.x + a.y * b.y; }
HS_ float dot(float3 a, float3 b) { return dot(a.xy, b.xy) + a.z * b.z; }
HS_ float dot(float4 a, float4 b) { return dot(a.xyz, b.xyz) + a.w * b.w; }
HS_ float3 cross(float3 a, float3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
#define length(v) ({ __auto_type v_ = (v); sqrt(dot(v_, v_)); })
#define distance(a, b) length((a) - (b))
#define normalize(v) ({ __auto_type v_ = (v); v_ * rsqrt(dot(v_, v_)); })

#define HS_VECTOR(T, n)                                                                      \
    typedef T##n hs_loose_##T##n __attribute__((aligned(sizeof(T))));                        \
    HS_ T##n vload##n(size_t i, const T *p) { return *(const hs_loose_##T##n *)(p + n * i); } \
    HS_ void vstore##n(T##n x, size_t i, T *p) { *(hs_loose_##T##n *)(p + n * i) = x; }
#define HS_VECTORS(T) HS_VECTOR(T, 2) HS_VECTOR(T, 4) HS_VECTOR(T, 8) HS_VECTOR(T, 16)
HS_VECTORS(char) HS_VECTORS(uchar) HS_VECTORS(short) HS_VECTORS(ushort) HS_VECTORS(int) HS_VECTORS(uint)
HS_VECTORS(long) HS_VECTORS(ulong) HS_VECTORS(half) HS_VECTORS(float) HS_VECTORS(double)
#define vload_half(i, p) ((float)(p)[i])
#define vstore_half(x, i, p) ((void)((p)[i] = (half)(x)))
#define convert_int(x) ((int)(x))
#define convert_uint(x) ((uint)(x))
#define convert_float(x) ((float)(x))
#define convert_int4(x) __builtin_convertvector(x, int4)
#define convert_uint4(x) __builtin_convertvector(x, uint4)
#define convert_uchar4(x) __builtin_convertvector(x, uchar4)
#define convert_float2(x) __builtin_convertvector(x, float2)
#define convert_float4(x) __builtin_convertvector(x, float4)

#define atomic_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_RELAXED)
#define atomic_sub(p, v) __atomic_fetch_sub(p, v, __ATOMIC_RELAXED)
#define atomic_min(p, v) __atomic_fetch_min(p, v, __ATOMIC_RELAXED)
#define atomic_max(p, v) __atomic_fetch_max(p, v, __ATOMIC_RELAXED)
#define atomic_and(p, v) __atomic_fetch_and(p, v, __ATOMIC_RELAXED)
#define atomic_or(p, v) __atomic_fetch_or(p, v, __ATOMIC_RELAXED)
#define atomic_xor(p, v) __atomic_fetch_xor(p, v, __ATOMIC_RELAXED)
#define atomic_xchg(p, v) __atomic_exchange_n(p, v, __ATOMIC_RELAXED)
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_dec(p) atomic_sub(p, 1)
#define atomic_cmpxchg(p, old, v) __sync_val_compare_and_swap(p, old, v)
