// Fills a GPU of 64 units with waves that never end.
#include <hip/hip_runtime.h>

#include <cstdio>

__device__ int mix(int value, int turn) { return value * 31 + turn; }

__global__ void crowd(volatile int *stops) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, value = i;
  for (int turn = 0; !*stops; turn++) {
    value = mix(value, turn);
    value ^= i;
  }
}

int main() {
  int *stops;
  if (hipMalloc(&stops, 4) || hipMemset(stops, 0, 4)) return 1;
  crowd<<<512, 128>>>(stops);
  return hipDeviceSynchronize();
}
