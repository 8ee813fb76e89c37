/* cuda_launches N: launches a kernel N times on the tests' double of CUDA, and prints the time. */
#include "common.h"
#include "../../../../tests/programs/cuda_double/double.h"
#include <cuda_runtime_api.h>

int main(int count, char **words) {
    static const struct kernel nothing = {"nothing", 8, 0, 10};
    dim3 one = {1, 1, 1};
    CHECK(count == 2 && !cudaSetDevice(0));
    double start = now_ns();
    for (long left = atol(words[1]); left > 0; left--)
        CHECK(!cudaLaunchKernel(&nothing, one, one, NULL, 0, NULL));
    printf("loop_ns=%.0f\n", now_ns() - start);
    return cudaDeviceSynchronize();
}
