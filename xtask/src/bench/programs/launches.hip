// Launches so many empty kernels, in batches that fit the queue, and then sleeps for so many seconds.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void nothing() {}

int main(int, char **arguments) {
    const int batches = atoi(arguments[1]), each = 500;
    std::chrono::duration<double, std::nano> best(1e18);
    nothing<<<1, 1>>>();
    for (int batch = 0; batch < batches; batch++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < each; i++) nothing<<<1, 1>>>();
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
        if (hipDeviceSynchronize() != hipSuccess) return 1;
    }
    printf("ns %.1f\n", best.count() / each);
    sleep(atoi(arguments[2]));
    return hipDeviceSynchronize();
}
