/* Counts on several GPUs from several threads, through both versions of the interface. */
#include "gpu.h"

/* Both halves of each counter say where they were read. */
static uint32_t place(uint32_t address, uint32_t die, uint32_t index) { return die << 8 | (index >> 16 & 0xff); }

typedef struct { aqlprofile_agent_handle_t agent; uint32_t place, samples; } Seen;

static hsa_status_t on_axis(int position, int id, int extent, int at, const char *name, void *seen) {
    CHECK(at < extent);
    ((Seen *)seen)->place |= !strcmp(name, "XCD") ? at << 8 : !strcmp(name, "SE") ? at : 0;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t on_value(aqlprofile_pmc_event_t event, uint64_t sample, uint64_t value, void *user) {
    Seen *seen = user;
    seen->place = 0;
    seen->samples++;
    OK(aqlprofile_iterate_event_coord(seen->agent, event, sample, on_axis, seen));
    CHECK(event.event_id == 4 && (uint32_t)value == seen->place);
    return HSA_STATUS_SUCCESS;
}

static void *count(void *gpu) {
    for (int round = 0; round < 200; round++) {
        Seen seen = {registered((size_t)gpu), 0, 0};
        aqlprofile_pmc_event_t event = {0, 4, {0}, BLOCK(SQ)};
        aqlprofile_pmc_aql_packets_t packets;
        aqlprofile_handle_t handle;
        OK(aqlprofile_pmc_create_packets(&handle, &packets, (aqlprofile_pmc_profile_t){seen.agent, &event, 1}, give,
                                         take_back, copy, NULL));
        run(&packets.start_packet, place);
        run(&packets.read_packet, place);
        run(&packets.stop_packet, place);
        OK(aqlprofile_pmc_iterate_data(handle, on_value, &seen));
        CHECK(seen.samples == GPUS[(size_t)gpu].se_num);
        aqlprofile_pmc_delete_packets(handle);
        FAILS(aqlprofile_pmc_iterate_data(handle, on_value, &seen), "deleted");
    }
    return NULL;
}

static hsa_status_t create(int gpu, const aqlprofile_pmc_event_t *events, uint32_t count) {
    aqlprofile_pmc_aql_packets_t packets;
    aqlprofile_handle_t handle = {0};
    aqlprofile_pmc_profile_t profile = {registered(gpu), events, count};
    hsa_status_t status = aqlprofile_pmc_create_packets(&handle, &packets, profile, give, take_back, copy, NULL);
    aqlprofile_pmc_delete_packets(handle);
    return status;
}

static void refusals(void) {
    aqlprofile_pmc_event_t events[9];
    for (uint32_t at = 0; at < 9; at++) events[at] = (aqlprofile_pmc_event_t){0, at + 2, {0}, BLOCK(SQ)};
    OK(create(NAVI4, events, 8));
    FAILS(create(NAVI4, events, 9), "at most 8");
    FAILS(create(POLARIS, events, 1), "gfx803 is not supported");
    FAILS(create(MI200, events, 0), "at least one event");
    FAILS(create(MI200, NULL, 1), "`events` is null");
    FAILS(create(MI200, &(aqlprofile_pmc_event_t){99, 1, {0}, BLOCK(TCC)}, 1), "TCC has no instance 99");
    FAILS(create(MI200, &(aqlprofile_pmc_event_t){0, 1, {0}, BLOCK(GL2C)}, 1), "no block");
    FAILS(create(MI200, &(aqlprofile_pmc_event_t){0, 1, {AQLPROFILE_ACCUMULATION_HI_RES}, BLOCK(TA)}, 1), "only SQ");
    bool is_valid;
    FAILS(aqlprofile_validate_pmc_event((aqlprofile_agent_handle_t){999}, events, &is_valid), "not registered");
    FAILS(aqlprofile_register_agent(NULL, GPUS), "null");
    FAILS(aqlprofile_register_agent_info(&(aqlprofile_agent_handle_t){0}, GPUS, 7), "version");
    FAILS(aqlprofile_get_version(NULL), "null");
    FAILS(aqlprofile_iterate_event_ids(NULL, NULL), "null");
    FAILS(hsa_ven_amd_aqlprofile_start(NULL, NULL), "null");
    FAILS(hsa_ven_amd_aqlprofile_legacy_get_pm4(NULL, NULL), "before gfx9");
}

static void facts(void) {
    aqlprofile_version_t version;
    OK(aqlprofile_get_version(&version));
    CHECK(version.major == 1 && hsa_ven_amd_aqlprofile_version_major() == 2);
    CHECK(hsa_ven_amd_aqlprofile_version_minor() == 0);

    aqlprofile_agent_info_v1_t info = {"gfx942", 8, 32, 304, 1, 0xffff, 0xff00};
    aqlprofile_pmc_profile_t profile = {{0}, &(aqlprofile_pmc_event_t){0, 1, {0}, BLOCK(TCC)}, 1};
    OK(aqlprofile_register_agent_info(&profile.agent, &info, AQLPROFILE_AGENT_VERSION_V1));
    hsa_ven_amd_aqlprofile_id_query_t query = {"TCC", 0, 0};
    uint32_t counters;
    OK(aqlprofile_get_pmc_info(&profile, AQLPROFILE_INFO_BLOCK_ID, &query));
    OK(aqlprofile_get_pmc_info(&profile, AQLPROFILE_INFO_BLOCK_COUNTERS, &counters));
    CHECK(query.id == BLOCK(TCC) && query.instance_count == 16 && counters == 4);
}

static void first_version(void) {
    hsa_ven_amd_aqlprofile_event_t event = {BLOCK(SQ), 0, 4};
    hsa_ven_amd_aqlprofile_profile_t profile = {{MI200}, HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC, &event, 1};
    Packet packet;
    FAILS(hsa_ven_amd_aqlprofile_read(&profile, &packet), "start first");
    OK(hsa_ven_amd_aqlprofile_start(&profile, NULL));
    profile.command_buffer.ptr = malloc(profile.command_buffer.size);
    profile.output_buffer.ptr = malloc(profile.output_buffer.size--);
    FAILS(hsa_ven_amd_aqlprofile_start(&profile, &packet), "output buffer is too small");
    OK(hsa_ven_amd_aqlprofile_start(&profile, &packet));
    run(&packet, place);
    OK(hsa_ven_amd_aqlprofile_read(&profile, &packet));
    run(&packet, place);
    hsa_ven_amd_aqlprofile_info_data_t sum = {.sample_id = UINT32_MAX, .pmc_data.event = event};
    OK(hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &sum));
    CHECK((uint32_t)sum.pmc_data.result == 0 + 1 + 2 + 3 + 4 + 5 + 6 + 7);
}

int main(void) {
    pthread_t threads[6];
    for (size_t at = 0; at < 6; at++) pthread_create(&threads[at], NULL, count, (void *)(at % 3));
    for (size_t at = 0; at < 6; at++) pthread_join(threads[at], NULL);
    refusals();
    facts();
    first_version();
    CHECK(buffers == 0);
}
