/* OpenMP's constructs, under either runtime. */
#include "cases.h"
#include <omp.h>
#ifdef HYBRID
#include <mpi.h>
#endif

static void constructs(void) {
    omp_lock_t lock;
    long sum = 0, order = 0;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 100; i++) sum += i;
#pragma omp for schedule(guided) ordered
        for (int i = 0; i < 6; i++) {
#pragma omp ordered
            order = 10 * order + i;
        }
#pragma omp sections
        {
#pragma omp section
            sleep_ms(1);
#pragma omp section
            sleep_ms(1);
        }
        omp_set_lock(&lock);
        sum++;
        omp_unset_lock(&lock);
    }
    CHECK(sum == 4952 && order == 12345);
}

static long fib(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fib(n - 1);
#pragma omp task shared(b)
    b = fib(n - 2);
#pragma omp taskwait
    return a + b;
}

/* fib(10) makes 176 tasks. Those of the task loop get a copy of an array. */
static void tasks(void) {
    long result = 0, sum = 0, weights[40] = {[39] = 2};
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        result = fib(10);
#pragma omp taskloop num_tasks(4) firstprivate(weights) shared(sum)
        for (int i = 0; i < 12; i++) __atomic_fetch_add(&sum, i * weights[39], __ATOMIC_RELAXED);
    }
    CHECK(result == 55 && sum == 132);
}

static void nested(void) {
    int count = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
    __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
    CHECK(count == 4);
}

/* Even shares would take 120 ms a step instead of 200. */
static void uneven(void) {
    for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2) /* uneven */
        sleep_ms(omp_get_thread_num() ? 200 : 40);
#ifdef HYBRID
        MPI_Barrier(MPI_COMM_WORLD);
#endif
    }
}

static void even(void) {
    for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2)
        sleep_ms(150);
    }
}

static void contended(void) {
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 5; step++) {
#pragma omp critical
        sleep_ms(80);
#pragma omp barrier
    }
}

#ifdef HYBRID
static void finalize(void) { MPI_Finalize(); }
#endif

int main(int argc, char **argv) {
#ifdef HYBRID
    int given;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &given);
    atexit(finalize);
#endif
    omp_set_dynamic(0);
    CASE(constructs) CASE(tasks) CASE(nested) CASE(uneven) CASE(even) CASE(contended)
    return 2;
}
