// Kernels whose shared arrays have the same sizes, and can be taken for each other.
#include <hip/hip_runtime.h>

__shared__ int common[64];
__device__ int *staged(int t) {
  __shared__ int stage[64];
  stage[t] = 300 + t;
  return stage; /* stages */
}

__global__ void idle(int *out) {
  __shared__ int unused[64];
  common[threadIdx.x] = 200 + threadIdx.x;
  out[threadIdx.x] = common[threadIdx.x]; /* idles */
}

__global__ void mixed(int *out) {
  __shared__ int own[64];
  extern __shared__ int rest[];
  int t = threadIdx.x;
  own[t] = 100 + t, rest[t] = 400 + t; /* fills */
  out[t] = *staged(t);
  out[t] += own[t] + rest[t]; /* mixes */
}
