/* Reaches OpenCL without linking to it: through a plug-in, or by looking its functions up. */
#include "opencl.h"
#include <dlfcn.h>

#define LOOK_UP(name) ((typeof(&name))dlsym(library, #name))

int main(int count, char **words) {
    CHECK(!dlsym(RTLD_DEFAULT, "clFinish") && dlerror());
    void *library = dlopen(count > 1 ? words[1] : "libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    if (count > 1) return LOOK_UP(main)(count - 1, words + 1);

    CHECK(!dlsym(library, "clNothing") && dlerror() && LOOK_UP(clFinish) && !dlerror());
    cl_platform_id platform;
    OK(LOOK_UP(clGetPlatformIDs)(1, &platform, NULL));
    OK(LOOK_UP(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = LOOK_UP(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = LOOK_UP(clCreateCommandQueue)(context, device, 0, NULL);
    cl_mem buffer = LOOK_UP(clCreateBuffer)(context, 0, BYTES, NULL, NULL);
    OK(LOOK_UP(clEnqueueFillBuffer)(queue, buffer, "1", 1, 0, BYTES, 0, NULL, NULL)); /* fill */
    OK(LOOK_UP(clFinish)(queue));
    return 0;
}
