// Kernels for the debugger. The first argument chooses one.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <cstring>

#define APART __device__ __attribute__((noinline))

enum Colour { red, green = 5 };
struct Base { short small; };
struct Point : Base { float x, y; int tags[2]; unsigned flag : 1; int level : 5; Colour colour; };

__device__ int calls = 40;

APART int inner(int value) {
  int doubled = value * 2; /* inner */
  return doubled; /* inner returns */
}

APART int middle(const Point &point, int depth) {
  int sum = point.tags[0] + depth; /* middle */
  sum += inner(sum); /* calls inner */
  return sum; /* middle returns */
}

APART int outer(Point point) {
  int shifted = middle(point, 3); /* calls middle */
  return shifted + point.tags[1];
}

__global__ void deep(int *out, int offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x; /* first */
  Point point = {{-2}, 1.5f * i, 2, {i, offset}, 1, -3, green};
  float4 corner = make_float4(1, 2, 3, i);
  int result = 0; /* before the branch */
  if (i % 2) { /* branch */
    result = outer(point); /* odd */
  } else {
    result = -i; /* even */
  }
  out[i] = result + (corner.x > 5) + calls - 40; /* joined */
} /* last */

__device__ __forceinline__ int mirrored(int index) {
  int other = 127 - index; /* inlined */
  return other;
}

__global__ void reverse(int *out, int offset) {
  __shared__ int zebra[128];
  __shared__ int apple[128];
  __shared__ short flags[4];
  int t = threadIdx.x;
  zebra[t] = t + offset; /* fills */
  apple[t] = 1000 + t;
  flags[t % 4] = 9;
  __syncthreads(); /* barrier */
  int other = mirrored(t); /* mirrors */
  out[blockIdx.x * 128 + t] = zebra[other] + apple[t] + flags[1]; /* reads */
}

APART int factorial(int n) {
  if (n <= 1) /* tests */
    return 1; /* bottom */
  int rest = factorial(n - 1); /* recurses */
  return n * rest; /* multiplies */
}

__global__ void loops(int *out, int offset) {
  int total = 0;
  for (int k = 0; k < threadIdx.x % 4; k++) /* loop */
    total += k + offset; /* body */
  out[threadIdx.x] = total + factorial(3); /* after the loop */
}

__global__ void wild(int *out, long far) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i == 70 ? far : i] = i; /* stray */
}

__global__ void asserts(int *out, int offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  assert(i != 133); /* assertion */
  out[i] = i;
}

__global__ void spins(volatile int *out, int offset) {
  while (out[0] == 0) {} /* spins */
}

int main(int count, char **words) {
  auto is = [&](const char *name) { return !std::strcmp(count > 1 ? words[1] : "deep", name); };
  int *device, host[256];
  if (hipMalloc(&device, sizeof host) || hipMemset(device, 0, sizeof host)) return 2;
  if (is("deep")) deep<<<2, 128>>>(device, 7);
  if (is("reverse")) reverse<<<2, 128>>>(device, 7);
  if (is("loops")) loops<<<1, 8>>>(device, 7);
  if (is("wild")) wild<<<2, 128>>>(device, 1L << 33);
  if (is("stray")) wild<<<2, 128>>>(device, 256);
  if (is("asserts")) asserts<<<2, 128>>>(device, 7);
  if (is("spins")) std::puts("spinning"), std::fflush(stdout), spins<<<2, 128>>>(device, 7);
  if (hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost)) return 2; /* host */
  std::printf("results %d %d\n", host[2], host[201]);
  return count > 2;
}
