/* The program that client.c debugs. In each turn it fills a ring exactly, with a kernel at its head that waits. */
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdlib.h>
#include <unistd.h>

#define HSA(call) ((call) == HSA_STATUS_SUCCESS ? (void)0 : abort())
#define SLOTS 64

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

static hsa_kernel_dispatch_packet_t load(void) {
    hsa_kernel_dispatch_packet_t packet = {HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << 8, 1, 128, 1, 1, 0, 128, 1, 1};
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    HSA(hsa_code_object_reader_create_from_file(open("k.co", O_RDONLY), &reader));
    HSA(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    HSA(hsa_executable_load_agent_code_object(executable, agents[1], reader, NULL, NULL));
    HSA(hsa_executable_freeze(executable, NULL));
    HSA(hsa_executable_get_symbol_by_name(executable, "spin.kd", &agents[1], &symbol));
    HSA(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    HSA(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet.group_segment_size));
    HSA(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size));
    return packet;
}

/* The first packet, and then barriers. The last of them all counts the signal down. */
static void submit(hsa_queue_t *queue, hsa_kernel_dispatch_packet_t packet, int count, hsa_signal_t done) {
    uint64_t first = hsa_queue_load_write_index_relaxed(queue);
    hsa_signal_store_relaxed(done, 1);
    for (int i = 0; i < count; i++) {
        packet.completion_signal.handle = i + 1 == count ? done.handle : 0;
        ((hsa_kernel_dispatch_packet_t *)queue->base_address)[(first + i) % SLOTS] = packet;
        packet = (hsa_kernel_dispatch_packet_t){HSA_PACKET_TYPE_BARRIER_AND | 1 << 8};
    }
    hsa_queue_store_write_index_screlease(queue, first + count);
    hsa_signal_store_screlease(queue->doorbell_signal, first + count - 1);
}

static void await(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED)) {}
}

/* It writes the address of the kernel's words to `told` in each turn, and ends with the last lane's result. */
int fill_rings(int turns, int told) {
    hsa_queue_t *queue;
    hsa_signal_t done;
    int *words;
    HSA(hsa_init());
    HSA(hsa_iterate_agents(take_agent, NULL));
    HSA(hsa_queue_create(agents[1], SLOTS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, -1, -1, &queue));
    HSA(hsa_signal_create(1, 0, NULL, &done));
    HSA(hsa_amd_memory_pool_allocate(pools[0], 4096, 0, (void **)&words));
    HSA(hsa_amd_agents_allow_access(1, &agents[1], NULL, words));
    hsa_kernel_dispatch_packet_t packet = load();
    packet.kernarg_address = words + 512;
    *(int **)(words + 512) = words;
    for (int turn = 1; turn <= turns; turn++) {
        words[514] = turn;
        submit(queue, packet, SLOTS, done);
        if (queue->size != SLOTS || write(told, &words, sizeof words) < 0) abort();
        await(done);
        /* So the next turn starts one slot further on. */
        submit(queue, (hsa_kernel_dispatch_packet_t){HSA_PACKET_TYPE_BARRIER_AND}, 1, done);
        await(done);
    }
    return words[64 + 127] - (627 + 1627);
}
