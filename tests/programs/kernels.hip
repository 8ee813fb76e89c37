// A template and a plain kernel, with host code that launches them.
#include <hip/hip_runtime.h>
#include <vector>

template <class T> __global__ void __launch_bounds__(256) reduce(const T *in, T *out, int n) {
    __shared__ T partial[256];
    T sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i]; /* strides */
    partial[threadIdx.x] = sum + __shfl_down(sum, 1);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(out, partial[n % 256]);
}

__global__ void scale(float4 *data) { data[threadIdx.x].x *= sqrtf(data[threadIdx.x].y); }

int main() {
    std::vector<float> values(1024);
    float *data;
    hipMalloc(&data, 4096);
    hipMemcpy(data, values.data(), 4096, hipMemcpyHostToDevice);
    reduce<<<4, 256>>>(data, data, 1024);
    hipLaunchKernelGGL(scale, dim3(1), dim3(64), 0, 0, (float4 *)data);
    return hipDeviceSynchronize();
}
