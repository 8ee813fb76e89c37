/* With -DFIRST or -DSECOND, two libraries of one layout. Otherwise a host that loads them in turn. */
#include "common.h"
#include <dlfcn.h>

#if defined FIRST || defined SECOND
static pthread_mutex_t mutex;

void plugin_main(void) {
#ifdef FIRST
    pthread_mutex_lock(&mutex); /* first */
#else
    pthread_mutex_lock(&mutex); /* second */
#endif
    pthread_mutex_unlock(&mutex);
}
#else
int main(void) {
    void (*previous)(void) = NULL;
    int reused = 0;
    lock_pairs(1);
    for (int i = 0; i < 9; i++) {
        void *library = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_NOW);
        void (*plugin_main)(void) = (void (*)(void))dlsym(library, "plugin_main");
        reused += plugin_main == previous;
        (previous = plugin_main)();
        CHECK(dlclose(library) == 0);
    }
    CHECK(reused > 0);
}
#endif
