// Functions to be traced by name, and the ways of calling and leaving them that must keep working.
#include "cases.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <immintrin.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdexcept>

#define OWN extern "C" __attribute__((noipa))

extern "C" int own_shared(int n);

static volatile long sink;
static jmp_buf landing;

struct Grid {
    long cells;
    __attribute__((noipa)) long step(int n) { return sink = sink + cells * n + 1000; }
};

struct Large {
    long values[5];
};

OWN long own_leaf(long n) { return sink = sink + n + 1000; }

OWN long own_tail(long n) {
    sink = sink + 1000;
    return own_leaf(n);
}

OWN long own_deep(int n) {
    sink = sink + 1;
    long below = n ? own_deep(n - 1) : (sleep_ms(100), 0);
    return sink = below + 1;
}

OWN double own_many(int a, int b, int c, int d, int e, int f, int g, long h, double x, float y) {
    return a + b + c + d + e + f + 100 * g + 1000 * h + x * y;
}

OWN double own_variadic(int count, ...) {
    va_list list;
    double sum = 0;
    va_start(list, count);
    while (count--) sum += va_arg(list, double);
    va_end(list);
    return sum;
}

OWN Large own_large(Large given) {
    given.values[4] += given.values[0];
    return given;
}

OWN long double own_extended(long double x) { return x * x + sink; }

OWN __attribute__((target("avx"))) __m256d own_wide(__m256d a, __m256d b) {
    sink = sink + 1000;
    return a * b;
}

OWN int own_errno(void) {
    int before = errno;
    errno = ERANGE;
    return before;
}

OWN void own_throws(int depth) {
    if (depth == 0) throw std::runtime_error("thrown");
    own_throws(depth - 1);
    sink = sink + 1;
}

OWN void own_jumps(int depth) {
    if (depth == 0) longjmp(landing, 1);
    own_jumps(depth - 1);
    sink = sink + 1;
}

OWN int own_frames(void) {
    void *frames[64];
    int count = backtrace(frames, 64);
    Dl_info last;
    CHECK(dladdr(frames[count - 1], &last) && strcmp(last.dli_sname, "_start") == 0);
    return count;
}

OWN pid_t own_forks(void) {
    sink = sink + 1000;
    return fork();
}

OWN void own_burns(void) {
    for (double end = now_ns() + 400e6; now_ns() < end;)
        for (int i = 0; i < 10000; i++) sink = sink + 1;
}

OWN void own_exits(void) {
    sink = sink + 1000;
    pthread_exit(NULL);
}

// One is too short for a jump, and one loops back into its first bytes.
asm(R"(
    .text
    .globl odd_short, odd_loop
    .type odd_short, @function
    .type odd_loop, @function
odd_short:
    ret
    .size odd_short, . - odd_short
odd_loop:
    xor %eax, %eax
1:  inc %eax
    dec %edi
    jnz 1b
    ret
    .size odd_loop, . - odd_loop
)");
extern "C" void odd_short(void);
extern "C" int odd_loop(int n);

static void calls() {
    Grid grid{3};
    for (int i = 0; i < 10; i++) own_leaf(i); /* leaf */
    for (int i = 0; i < 4; i++) own_tail(i), grid.step(i), own_shared(i);
    CHECK(own_deep(3000) == 3001);
}

__attribute__((target("avx"))) static void wide() {
    __m256d product = own_wide(_mm256_set_pd(4, 3, 2, 1), _mm256_set1_pd(2));
    CHECK(product[0] == 2 && product[3] == 8);
}

static void arguments() {
    // Enough calls to fill buffers, whose replacement runs much more of the agent.
    for (int i = 0; i < 50000; i++) {
        CHECK(own_many(1, 2, 3, 4, 5, 6, 7, 8, 0.5, 3) == 8722.5);
        CHECK(own_variadic(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
        CHECK(own_large(Large{{1, 2, 3, 4, 5}}).values[4] == 6);
        sink = 0;
        CHECK(own_extended(3) == 9);
        errno = EDOM;
        CHECK(own_errno() == EDOM && errno == ERANGE);
        if (__builtin_cpu_supports("avx")) wide();
    }
}

static void leaves() {
    for (int i = 0; i < 3; i++) {
        try {
            own_throws(4);
            CHECK(false);
        } catch (const std::runtime_error &) {
        }
        if (!setjmp(landing)) own_jumps(4);
        own_leaf(1);
    }
    pthread_join(start_thread([](void *) -> void * { return own_exits(), nullptr; }), NULL);
    sleep_ms(300);
}

static void frames() { CHECK(own_frames() > 3); }

static void forks() {
    pid_t child = own_forks();
    own_leaf(1);
    if (child == 0) exit(0);
    reap(child);
}

static void odd() {
    odd_short();
    CHECK(odd_loop(7) == 7);
    own_leaf(1);
}

static void loaded() {
    for (int i = 0; i < 3; i++) {
        void *library = dlopen("./late.so", RTLD_NOW | RTLD_LOCAL);
        CHECK(library && ((int (*)(int))dlsym(library, "own_late"))(2) == 2003);
        dlclose(library);
    }
}

static void templated() {
    for (int i = 0; i < 3; i++) own_many(-1, 2, 3, 4, 5, 6, 10 + i, 8, 0.5, 3);
}

int main(int argc, char **argv) {
    CASE(calls) CASE(arguments) CASE(leaves) CASE(frames) CASE(forks) CASE(odd) CASE(loaded)
    CASE(templated) CASE(own_burns)
    return 2;
}
