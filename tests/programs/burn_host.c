/* burn_host COMMAND...: after each command, loads ./plugin.so, calls its `work` and unloads it. */
#include "common.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        CHECK(system(argv[i]) == 0);
        void *library = dlopen("./plugin.so", RTLD_NOW);
        CHECK(library);
        ((void (*)(void))dlsym(library, "work"))();
        dlclose(library);
    }
}
