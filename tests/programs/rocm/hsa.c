/* HSA without HIP: twice over, it starts the runtime, copies, launches three times and shuts it down. */
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HSA(call) ((call) == HSA_STATUS_SUCCESS ? (void)0 : (printf("wrong at line %d\n", __LINE__), exit(9)))

/* By their types: the CPU's, and then the GPU's. */
static hsa_agent_t agents[2];
static hsa_amd_memory_pool_t pools[2];

static hsa_status_t take_pool(hsa_amd_memory_pool_t pool, void *place) {
    *(hsa_amd_memory_pool_t *)place = pool;
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t take_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    HSA(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    agents[type] = agent;
    hsa_amd_agent_iterate_memory_pools(agent, take_pool, &pools[type]);
    return HSA_STATUS_SUCCESS;
}

static void await(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED)) {}
}

static uint64_t load(const char *path) {
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    uint64_t kernel;
    HSA(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    HSA(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    HSA(hsa_executable_load_agent_code_object(executable, agents[1], reader, NULL, NULL));
    HSA(hsa_executable_freeze(executable, NULL));
    HSA(hsa_executable_get_symbol_by_name(executable, "twice.kd", &agents[1], &symbol));
    HSA(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    return kernel;
}

/* A `mistake` spoils the packets. */
static void once(const char *path, const char *mistake) {
    hsa_queue_t *queue;
    hsa_signal_t done;
    int *host, *device;
    HSA(hsa_init());
    HSA(hsa_iterate_agents(take_agent, NULL));
    HSA(hsa_queue_create(agents[1], 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, -1, -1, &queue));
    HSA(hsa_signal_create(1, 0, NULL, &done));
    HSA(hsa_amd_memory_pool_allocate(pools[0], 4096, 0, (void **)&host));
    HSA(hsa_amd_memory_pool_allocate(pools[1], 256, 0, (void **)&device));
    HSA(hsa_amd_agents_allow_access(1, &agents[1], NULL, host));
    for (int i = 0; i < 64; i++) host[i] = i;
    *(int **)(host + 64) = device;
    HSA(hsa_amd_memory_async_copy(device, agents[1], host, agents[0], 256, 0, NULL, done));
    await(done);

    /* All three count one signal down. */
    uint64_t kernel = load(path);
    hsa_signal_store_relaxed(done, 3);
    for (int i = 0; i < 3; i++) {
        uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
        hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + index;
        *packet = (hsa_kernel_dispatch_packet_t){HSA_PACKET_TYPE_INVALID, 1, 64, 1, 1, 0, 64, 1, 1};
        packet->kernel_object = kernel, packet->kernarg_address = host + 64, packet->completion_signal = done;
        if (!strcmp(mistake, "kernel")) packet->kernel_object = 64;
        if (!strcmp(mistake, "group")) packet->workgroup_size_x = 2000;
        if (!strcmp(mistake, "signal")) packet->completion_signal.handle = 4096;
        int type = strcmp(mistake, "type") ? HSA_PACKET_TYPE_KERNEL_DISPATCH : 77;
        __atomic_store_n(&packet->header, type | 1 << 8 | 2 << 9 | 2 << 11, __ATOMIC_RELEASE);
        hsa_signal_store_screlease(queue->doorbell_signal, index); /* ring */
    }
    await(done);
    hsa_signal_store_relaxed(done, 1);
    HSA(hsa_amd_memory_async_copy(host, agents[0], device, agents[1], 256, 0, NULL, done));
    await(done);
    printf("%d\n", host[63]);
    HSA(hsa_signal_destroy(done));
    HSA(hsa_queue_destroy(queue));
    HSA(hsa_shut_down());
}

int main(int count, char **arguments) {
    for (int i = 0; i < 2; i++) once(arguments[1], count > 2 ? arguments[2] : "");
}
