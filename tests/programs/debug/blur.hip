#include <hip/hip_runtime.h>

__global__ void blur(const float *in, float *out) {
  __shared__ float tile[66];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  tile[t + 1] = in[i + 1];
  if (t == 0) tile[0] = in[i];
  if (t == 63) tile[64] = in[i + 2];
  __syncthreads();
  out[i] = (tile[t] + tile[t + 1] + tile[t + 2]) / 3;
}

// The manual's example. Its bug is meant.
int main() {
  float *in, *out;
  if (hipHostMalloc(&in, 258 * sizeof *in) || hipHostMalloc(&out, 256 * sizeof *out)) return 2;
  for (int i = 0; i < 258; i++) in[i] = i;
  blur<<<4, 64>>>(in, out);
  if (hipDeviceSynchronize()) return 2;
  for (int i = 0; i < 256; i++)
    if (out[i] != i + 1) return printf("out[%d] is %g, not %d\n", i, out[i], i + 1), 1;
}
