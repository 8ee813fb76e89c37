/* Marks, ranges, counters and pauses for hetscope. MIT licence.

   There is nothing to link, but for -ldl before glibc 2.34. In a program that is not being
   recorded, each call tests one pointer. They are not for signal handlers. */
#ifndef HETSCOPE_H
#define HETSCOPE_H

#include <dlfcn.h>
#include <string.h>

#define HETSCOPE_INLINE static __inline__ __attribute__((no_instrument_function))

HETSCOPE_INLINE void hetscope_tell_(int code, const char *name, double value) {
    /* Null until it has been looked up, and then its own address if there is no recorder. */
    static void *known;
    void (*annotate)(int, const char *, const double *);
    void *found = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!found) {
        void *all = 0; /* RTLD_DEFAULT, which strict modes hide */
        found = dlsym(all, "hetscope_annotate");
        if (!found) {
            found = &known;
            dlerror();
        }
        __atomic_store_n(&known, found, __ATOMIC_RELAXED);
    }
    if (found != &known) {
        memcpy(&annotate, &found, sizeof annotate);
        annotate(code, name, &value);
    }
}

/* A moment on this thread. Names are copied. */
HETSCOPE_INLINE void hetscope_mark(const char *name) { hetscope_tell_(0, name, 0); }

/* A stretch of this thread. Ranges nest, and hetscope_end ends the innermost. */
HETSCOPE_INLINE void hetscope_begin(const char *name) { hetscope_tell_(1, name, 0); }
HETSCOPE_INLINE void hetscope_end(void) { hetscope_tell_(2, "", 0); }

/* A value of this process, which holds until the next one of that name. */
HETSCOPE_INLINE void hetscope_counter(const char *name, double value) { hetscope_tell_(3, name, value); }

/* For all threads of this process. */
HETSCOPE_INLINE void hetscope_pause(void) { hetscope_tell_(4, "", 0); }
HETSCOPE_INLINE void hetscope_resume(void) { hetscope_tell_(5, "", 0); }

#endif
