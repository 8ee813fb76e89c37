// OpenCL through Khronos's C++ bindings.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

int main() {
    cl::Context context(CL_DEVICE_TYPE_ALL);
    cl::CommandQueue queue(context);
    cl::Program program(context, "kernel void set(global int *data) { data[0] = 1; }", true);
    cl::Buffer buffer(context, CL_MEM_READ_WRITE, 64);
    cl::KernelFunctor<cl::Buffer> set(program, "set");
    set(cl::EnqueueArgs(queue, cl::NDRange(8, 6), cl::NDRange(4, 2)), buffer); /* launch */
    queue.finish(); /* finish */
}
