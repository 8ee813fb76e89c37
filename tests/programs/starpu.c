/* Twelve tasks of one codelet, each of which adds to one variable. */
#include "common.h"
#include <starpu.h>

static void add(void *buffers[], void *unused) {
    ++*(int *)STARPU_VARIABLE_GET_PTR(buffers[0]);
    sleep_ms(5);
}

static struct starpu_codelet codelet = {
    .cpu_funcs = {add}, .nbuffers = 1, .modes = {STARPU_RW}, .name = "add one"};

int main(void) {
    int value = 0;
    starpu_data_handle_t handle;
    CHECK(starpu_init(NULL) == 0);
    starpu_variable_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)&value, sizeof value);
    for (int i = 0; i < 12; i++) CHECK(starpu_task_insert(&codelet, STARPU_RW, handle, 0) == 0);
    starpu_task_wait_for_all();
    starpu_data_unregister(handle);
    starpu_shutdown();
    CHECK(value == 12);
}
