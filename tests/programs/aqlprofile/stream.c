/* Streams counters from a double of the driver, which numbers its samples. */
#include "gpu.h"

enum { SAMPLES = 1000, HEADER = 32, DIES = 8 };
static uint64_t sample_bytes, made, seen[DIES], readings;
static atomic_int acquired, is_done;
static char *current;

hsa_status_t hsa_amd_spm_acquire(hsa_agent_t agent) { return acquired++, HSA_STATUS_SUCCESS; }
hsa_status_t hsa_amd_spm_release(hsa_agent_t agent) { return acquired--, HSA_STATUS_SUCCESS; }

hsa_status_t hsa_amd_spm_set_dest_buffer(hsa_agent_t agent, size_t bytes, uint32_t *timeout, uint32_t *copied,
                                         void *next, bool *has_lost) {
    uint64_t count = (bytes / DIES - HEADER) / sample_bytes;
    count = !current ? 0 : count < SAMPLES - made ? count : SAMPLES - made;
    for (int die = 0; current && die < DIES; die++) {
        char *part = current + die * (bytes / DIES);
        ((uint32_t *)part)[1] = count * sample_bytes;
        for (uint64_t at = 0; at < count; at++) {
            uint16_t *sample = (uint16_t *)(part + HEADER + at * sample_bytes);
            for (uint64_t place = 0; place < sample_bytes / 2; place++) sample[place] = made + at + die;
            memcpy(sample, &(uint64_t){made + at}, 8);
        }
    }
    made += count;
    is_done = made == SAMPLES;
    current = next;
    return HSA_STATUS_SUCCESS;
}

static aqlprofile_spm_buffer_desc_t layout;

static void on_reading(uint64_t time, uint64_t value, uint64_t event, int engine, void *die) {
    CHECK(value == time + (size_t)die && (event == 0 ? engine >= 0 && engine < 4 : engine == -1));
    CHECK(event == 0 || time == seen[(size_t)die]++);
    readings++;
}

/* It is slow, and must still see each sample once, in order and unchanged. */
static void on_samples(size_t die, void *samples, size_t bytes, int flags, void *user) {
    usleep(200);
    CHECK(flags == 0 && user == &layout);
    OK(aqlprofile_spm_decode_stream_v1(layout, on_reading, samples, bytes, (void *)die));
}

int main(void) {
    aqlprofile_pmc_event_t events[] = {{0, 4, {0}, BLOCK(SQ)}, {1, 3, {0}, BLOCK(TCC)}};
    aqlprofile_spm_parameter_t size = {AQLPROFILE_SPM_PARAMETER_TYPE_BUFFER_SIZE, 1 << 19};
    aqlprofile_spm_profile_t profile = {registered(MI300), {MI300}, events, 2, &size, 1, 0, give, take_back, copy};
    CHECK(aqlprofile_spm_is_event_supported(profile.aql_agent, events[0]));
    CHECK(!aqlprofile_spm_is_event_supported(registered(NAVI3), events[0]));

    aqlprofile_handle_t handle;
    aqlprofile_spm_aql_packets_t packets;
    OK(aqlprofile_spm_create_packets(&handle, &layout, &packets, profile, 0));
    run(&packets.start_packet, NULL);
    uint64_t dies, count;
    OK(aqlprofile_spm_decode_query(layout, AQLPROFILE_SPM_DECODE_QUERY_SEG_SIZE, &sample_bytes));
    OK(aqlprofile_spm_decode_query(layout, AQLPROFILE_SPM_DECODE_QUERY_NUM_XCC, &dies));
    OK(aqlprofile_spm_decode_query(layout, AQLPROFILE_SPM_DECODE_QUERY_EVENT_COUNT, &count));
    CHECK(dies == DIES && count == 2);

    FAILS(aqlprofile_spm_stop(handle), "not been started");
    OK(aqlprofile_spm_start(handle, on_samples, &layout));
    FAILS(aqlprofile_spm_start(handle, on_samples, &layout), "running already");
    while (!is_done) usleep(1000);
    run(&packets.stop_packet, NULL);
    OK(aqlprofile_spm_stop(handle));
    CHECK(readings == DIES * SAMPLES * (4 + 1) && acquired == 0);
    FAILS(aqlprofile_spm_decode_stream_v1(layout, on_reading, events, 3, NULL), "inside a sample");
    aqlprofile_spm_delete_packets(handle);

    profile.aql_agent = registered(MI200);
    FAILS(aqlprofile_spm_create_packets(&handle, &layout, &packets, profile, 0), "gfx90a");
    profile.aql_agent = registered(NAVI3);
    FAILS(aqlprofile_spm_create_packets(&handle, &layout, &packets, profile, 0), "only on gfx9");
    CHECK(buffers == 0);
}
