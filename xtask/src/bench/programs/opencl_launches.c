/* opencl_launches plain|timed N: enqueues an empty kernel N times, and prints the time in those
 * calls. Each batch waits behind an event, so that PoCL's threads do not compete for the cores. */
#include "common.h"
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <string.h>

enum { BATCH = 100 };

int main(int count, char **words) {
    const char *source = "kernel void nothing(void) {}";
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_platform_id platform;
    cl_device_id device;
    CHECK(count == 3 && !clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue =
        clCreateCommandQueueWithProperties(context, device, strcmp(words[1], "timed") ? NULL : timed, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(!clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);

    double total = 0;
    size_t one = 1;
    for (long left = atol(words[2]); left > 0; left -= BATCH) {
        cl_event gate = clCreateUserEvent(context, NULL);
        CHECK(!clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
        double start = now_ns();
        for (int i = 0; i < BATCH; i++)
            CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
        total += now_ns() - start;
        CHECK(!clSetUserEventStatus(gate, CL_COMPLETE) && !clFinish(queue) && !clReleaseEvent(gate));
    }
    printf("loop_ns=%.0f\n", total);
    return 0;
}
