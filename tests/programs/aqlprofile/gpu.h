/* Doubles of the HSA runtime, and of a command processor that knows registers and copies. */
#define AQLPROFILE_WITHOUT_HSA
#include <aqlprofile.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) \
    ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #holds, why()), exit(1)))
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define FAILS(call, text) CHECK((call) != HSA_STATUS_SUCCESS && strstr(why(), text))
#define BLOCK(name) HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_##name
#define PARAMETER(name) HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_##name

typedef hsa_ext_amd_aql_pm4_packet_t Packet;

static const char *why(void) {
    const char *text = "";
    hsa_ven_amd_aqlprofile_error_string(&text);
    return text;
}

enum { MI100, MI200, MI300, NAVI2, NAVI3, NAVI4, POLARIS };
static const aqlprofile_agent_info_t GPUS[] = {
    {"gfx908", 1, 8, 120, 1}, {"gfx90a:xnack-", 1, 8, 104, 1}, {"gfx942", 8, 32, 304, 1}, {"gfx1030", 1, 4, 80, 2},
    {"gfx1100", 1, 6, 96, 2}, {"gfx1201", 1, 4, 64, 2},        {"gfx803", 1, 4, 36, 1}};

static aqlprofile_agent_handle_t registered(int gpu) {
    aqlprofile_agent_handle_t agent;
    OK(aqlprofile_register_agent(&agent, &GPUS[gpu]));
    return agent;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, unsigned attribute, void *value) {
    const aqlprofile_agent_info_t *gpu = &GPUS[agent.handle];
    switch (attribute) {
    case 0: strcpy(value, gpu->agent_gfxip); break;
    case 0xa002: *(uint32_t *)value = gpu->cu_num; break;
    case 0xa00c: *(uint32_t *)value = gpu->se_num; break;
    case 0xa00d: *(uint32_t *)value = gpu->shader_arrays_per_se; break;
    case 0xa016: *(uint64_t *)value = 100000000; break;
    case 0xa111: *(uint32_t *)value = gpu->xcc_num; break;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    return HSA_STATUS_SUCCESS;
}

static atomic_int buffers;

static hsa_status_t give(void **buffer, uint64_t bytes, aqlprofile_buffer_desc_flags_t flags, void *user) {
    CHECK(flags.host_access || flags.device_access);
    CHECK(posix_memalign(buffer, 4096, bytes) == 0);
    memset(*buffer, 0xee, bytes);
    buffers++;
    return HSA_STATUS_SUCCESS;
}

static void take_back(void *buffer, void *user) {
    free(buffer);
    buffers--;
}

static hsa_status_t copy(void *to, const void *from, size_t bytes, void *user) {
    memcpy(to, from, bytes);
    return HSA_STATUS_SUCCESS;
}

/* A register reads as what `answer` makes of it, of the die, and of GRBM_GFX_INDEX. */
typedef uint32_t Answer(uint32_t address, uint32_t die, uint32_t index);
static _Thread_local uint32_t written[0x10000];
enum { GRBM_GFX_INDEX = 0xc200 };

static void run(const Packet *packet, Answer *answer) {
    uint32_t words[14], die = 0;
    memcpy(words, packet, sizeof words);
    CHECK(words[0] >> 16 == 1 && words[1] == 0xc0023f00);
    const uint32_t *at = (const uint32_t *)((uint64_t)words[3] << 32 | words[2]), *end = at + (words[4] & 0xfffff);
    for (; at < end; at += ((*at >> 16) + 2) & 0x3fff) {
        CHECK(*at >> 30 == 3);
        uint32_t opcode = *at >> 8 & 0xff;
        if (opcode == 0x23) die = __builtin_ctz(at[1] >> 24);
        if (opcode == 0x79) written[0xc000 + at[1]] = at[2];
        if (opcode == 0x40 && ((at[1] >> 8 & 15) == 2 || (at[1] >> 8 & 15) == 5))
            *(uint32_t *)((uint64_t)at[5] << 32 | at[4]) = answer(at[2], die, written[GRBM_GFX_INDEX]);
    }
    CHECK(at == end);
}
