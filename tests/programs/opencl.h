/* Shared by the OpenCL programs: the first device, with a context and two kernels. */
#pragma once
#include "common.h"
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <string.h>

#define OK(call) CHECK((call) == CL_SUCCESS)
enum { ITEMS = 1024, BYTES = ITEMS * sizeof(int) };

static const char *SOURCE =
    "kernel void add(global int *data, local int *scratch) {"
    "    scratch[get_local_id(0)] = 1;"
    "    data[get_global_id(0)] += scratch[get_local_id(0)];"
    "}"
    "kernel void spin(global int *data, int rounds) {"
    "    uint x = data[0];"
    "    for (int i = 0; i < rounds; i++) x = x * x + i;"
    "    data[0] = x;"
    "}";

static cl_device_id device;
static cl_context context;
static cl_program program;

static inline void start(void) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    CHECK(program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL));
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
}

static inline void stop(void) {
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
}

static inline cl_command_queue new_queue(cl_queue_properties flags) {
    cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, flags, 0};
    return clCreateCommandQueueWithProperties(context, device, flags ? list : NULL, NULL);
}

static inline cl_mem new_buffer(void) {
    static int zeros[ITEMS];
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, zeros, NULL);
}

static inline cl_kernel new_kernel(const char *name, cl_mem buffer, size_t size, void *second) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clSetKernelArg(kernel, 1, size, second));
    return kernel;
}

static inline void launch(cl_command_queue queue, cl_kernel kernel, cl_event *event) {
    size_t global = ITEMS, local = 64;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, event)); /* launch */
}
