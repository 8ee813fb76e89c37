/* OpenCL programs with known answers. The argument picks one. */
#include "opencl.h"

/* Asks for no profiling and no events. */
static void kernels(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_kernel add = new_kernel("add", buffer, 256, NULL);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 100; i++) launch(queue, add, NULL);
        OK(clFinish(queue));
    }
    int data[ITEMS];
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, data, 0, NULL, NULL)); /* read */
    CHECK(data[0] == 10000 && data[ITEMS - 1] == 10000);
    OK(clReleaseKernel(add) | clReleaseMemObject(buffer) | clReleaseCommandQueue(queue));
}

/* Prints the device's own times for its kernels. */
static void timed(void) {
    cl_command_queue queue = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = new_buffer();
    int rounds = 40000000;
    cl_kernel spin = new_kernel("spin", buffer, sizeof rounds, &rounds);
    cl_ulong total = 0, start, end;
    while (total < 500000000) {
        cl_event event;
        OK(clEnqueueTask(queue, spin, 0, NULL, &event));
        OK(clWaitForEvents(1, &event));
        OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, NULL));
        OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, NULL));
        OK(clReleaseEvent(event));
        total += end - start;
        /* Only once, in the middle, so that all of it falls within the kernels' time. */
        if (getenv("SPEND") && total > 200000000) {
            OK(clEnqueueTask(queue, spin, 0, NULL, NULL));
            CHECK(system(getenv("SPEND")) == 0 && unsetenv("SPEND") == 0);
        }
    }
    printf("device_ns=%lu\n", total);
    OK(clFinish(queue) | clReleaseKernel(spin) | clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(queue));
}

static void transfers(void) {
    cl_command_queue q = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem a = new_buffer(), b = new_buffer();
    static char host[BYTES];
    size_t zero[3] = {0}, box[3] = {16, 4, 2}, pixels[3] = {8, 4, 1}, row;
    OK(clEnqueueWriteBuffer(q, a, CL_FALSE, 0, 1000, host, 0, NULL, NULL));
    OK(clEnqueueWriteBufferRect(q, a, CL_TRUE, zero, zero, box, 0, 0, 0, 0, host, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(q, a, b, 0, 0, 2000, 0, NULL, NULL));
    OK(clEnqueueCopyBufferRect(q, a, b, zero, zero, box, 0, 0, 0, 0, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(q, b, "1234", 4, 0, 400, 0, NULL, NULL));
    cl_event event;
    OK(clEnqueueReadBufferRect(q, b, CL_TRUE, zero, zero, box, 0, 0, 0, 0, host, 0, NULL, &event));
    CHECK(!memcmp(host + 124, "1234", 4));
    OK(clReleaseEvent(event));
    void *mapped = clEnqueueMapBuffer(q, a, CL_TRUE, CL_MAP_READ, 0, 512, 0, NULL, NULL, NULL);
    OK(clEnqueueUnmapMemObject(q, a, mapped, 0, NULL, NULL));

    /* A pixel takes 16 bytes. */
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    OK(clEnqueueWriteImage(q, image, CL_TRUE, zero, pixels, 0, 0, host, 0, NULL, NULL));
    OK(clEnqueueFillImage(q, image, host, zero, pixels, 0, NULL, NULL));
    OK(clEnqueueCopyImageToBuffer(q, image, a, zero, pixels, 0, 0, NULL, NULL));
    OK(clEnqueueReadImage(q, image, CL_TRUE, zero, pixels, 0, 0, host, 0, NULL, NULL));
    mapped = clEnqueueMapImage(q, image, CL_TRUE, CL_MAP_READ, zero, pixels, &row, NULL, 0, NULL, NULL, NULL);
    OK(clEnqueueUnmapMemObject(q, image, mapped, 0, NULL, NULL));

    void *shared[2] = {clSVMAlloc(context, 0, BYTES, 0), clSVMAlloc(context, 0, BYTES, 0)};
    OK(clEnqueueSVMMemFill(q, shared[0], "12", 2, 64, 0, NULL, NULL));
    OK(clEnqueueSVMMemcpy(q, CL_TRUE, shared[1], shared[0], 300, 0, NULL, NULL));
    OK(clEnqueueSVMFree(q, 2, shared, NULL, NULL, 0, NULL, NULL));
    OK(clFinish(q));
    OK(clReleaseMemObject(a) | clReleaseMemObject(b) | clReleaseMemObject(image));
    OK(clReleaseCommandQueue(q));
}

/* Each launch has its own buffer, so that they may overlap. */
static void *out_of_order(void *unused) {
    for (int round = 0; round < 25; round++) {
        cl_command_queue queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        for (int i = 0; i < 8; i++) {
            int rounds = 100000 * (8 - i);
            cl_mem buffer = new_buffer();
            cl_kernel spin = new_kernel("spin", buffer, sizeof rounds, &rounds);
            OK(clEnqueueTask(queue, spin, 0, NULL, NULL));
            OK(clReleaseKernel(spin) | clReleaseMemObject(buffer));
        }
        OK(clFinish(queue) | clReleaseCommandQueue(queue));
    }
    return unused;
}

static void threads(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) CHECK(!pthread_create(&threads[i], NULL, out_of_order, NULL));
    for (int i = 0; i < 3; i++) CHECK(!pthread_join(threads[i], NULL));
}

/* Prints what tracing could change. */
static void looks(void) {
    cl_queue_properties empty[] = {0}, plain[] = {CL_QUEUE_PROPERTIES, 0, 0};
    cl_command_queue queues[] = {
        new_queue(0),
        new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
        new_queue(CL_QUEUE_PROFILING_ENABLE),
        clCreateCommandQueueWithProperties(context, device, empty, NULL),
        clCreateCommandQueueWithProperties(context, device, plain, NULL),
        clCreateCommandQueue(context, device, 0, NULL),
    };
    cl_mem buffer = new_buffer();
    for (int i = 0; i < 6; i++) {
        cl_ulong flags, list[8] = {7, 7, 7}, time = 0;
        size_t size = 99;
        OK(clGetCommandQueueInfo(queues[i], CL_QUEUE_PROPERTIES, 8, &flags, NULL));
        OK(clGetCommandQueueInfo(queues[i], CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
        printf("%lu, %zu: %lu %lu %lu", flags, size, list[0], list[1], list[2]);

        cl_event gate = clCreateUserEvent(context, NULL), event;
        cl_uint references;
        errno = 1234;
        OK(clEnqueueFillBuffer(queues[i], buffer, "1", 1, 0, 8, 1, &gate, &event));
        printf(", errno %d", errno);
        OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &references, NULL));
        OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(queues[i]));
        cl_int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &time, NULL);
        printf(", %u references, %d %d\n", references, status, time != 0);
        OK(clReleaseEvent(event) | clReleaseEvent(gate) | clReleaseCommandQueue(queues[i]));
    }
    OK(clReleaseMemObject(buffer));
}

static void mistakes(void) {
    cl_command_queue queue = new_queue(0);
    CHECK(!clCreateBuffer(context, 0, 0, NULL, NULL)); /* empty buffer */
    cl_mem kept = clCreateBuffer(context, 0, 5000, NULL, NULL); /* kept buffer */
    OK(clRetainMemObject(kept) | clReleaseMemObject(kept));
    cl_kernel both[2];
    OK(clCreateKernelsInProgram(program, 2, both, NULL)); /* kept kernel */
    for (int i = 0; i < 3; i++)
        CHECK(clEnqueueTask(queue, both[0], 0, NULL, NULL) != CL_SUCCESS); /* no arguments */
    cl_event event;
    OK(clEnqueueFillBuffer(queue, kept, "1", 1, 0, 8, 0, NULL, &event)); /* kept event */
    OK(clFinish(queue) | clReleaseKernel(both[1]) | clReleaseCommandQueue(queue));
}

/* Of five commands, three can never start. */
static void unfinished(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_event gate = clCreateUserEvent(context, NULL);
    for (int i = 0; i < 5; i++) {
        OK(clEnqueueFillBuffer(queue, buffer, "1", 1, 0, 8, i >= 2, i >= 2 ? &gate : NULL, NULL));
        if (i < 2) OK(clFinish(queue));
    }
}

int main(int count, char **words) {
    CHECK(count == 2);
    start();
#define CASE(name) if (!strcmp(words[1], #name)) name();
    CASE(kernels) CASE(timed) CASE(transfers) CASE(threads) CASE(looks) CASE(mistakes) CASE(unfinished)
    stop();
    return 0;
}
