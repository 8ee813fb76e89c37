/* Takes a thread trace of two engines, and one that goes round three buffers. */
#include "gpu.h"

enum { BASE = 0xc330, POINTER = 0xc339, STATUS = 0xc33a, USERDATA = 0xc342, BYTES = 1 << 20 };
static uint32_t status;

/* Each engine has written 32 bytes more than the one before. */
static uint32_t answer(uint32_t address, uint32_t die, uint32_t index) {
    return address == POINTER ? 1 + (index >> 16 & 0xff) : address == STATUS ? status : 0;
}

static hsa_status_t on_data(uint32_t engine, void *data, uint64_t bytes, void *seen) {
    uint64_t header = *(uint64_t *)data;
    CHECK(bytes == 8 + 32 * (1 + engine) && (header & 0x1fff) == 0x11);
    CHECK((header >> 20 & 31) == 3 && (header >> 26 & 63) == engine);
    *(int *)seen |= 1 << engine;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t create(aqlprofile_handle_t *handle, uint64_t gpu, uint32_t engines, uint32_t count) {
    aqlprofile_att_parameter_t parameters[] = {
        {PARAMETER(COMPUTE_UNIT_TARGET), {3}},
        {PARAMETER(SE_MASK), {engines}},
        {PARAMETER(ATT_BUFFER_SIZE), {BYTES}},
        {(hsa_ven_amd_aqlprofile_parameter_name_t)AQLPROFILE_ATT_PARAMETER_NAME_NUM_BUFFERS, {count}}};
    aqlprofile_att_control_aql_packets_t packets;
    aqlprofile_att_profile_t profile = {{gpu}, parameters, 4};
    hsa_status_t result = aqlprofile_att_create_packets(handle, &packets, profile, give, take_back, copy, NULL);
    if (result == HSA_STATUS_SUCCESS) {
        run(&packets.start_packet, answer);
        run(&packets.stop_packet, answer);
    }
    return result;
}

static void two_engines(uint32_t at_stop, hsa_status_t expected) {
    aqlprofile_handle_t handle;
    int seen = 0;
    status = at_stop;
    OK(create(&handle, MI200, 5, 1));
    CHECK(aqlprofile_att_iterate_data(handle, on_data, &seen) == expected && seen == 5);
    aqlprofile_att_delete_packets(handle);
}

static void three_buffers(void) {
    aqlprofile_handle_t handle;
    OK(create(&handle, MI200, 2, 3));
    Packet poll, all[6], *swaps[6] = {all, all + 1, all + 2, all + 3, all + 4, all + 5};
    uint64_t header, count = 1;
    FAILS(aqlprofile_att_get_buffer_packets(&header, &poll, swaps, &count, handle, 1, 0), "too few");
    count = 6;
    FAILS(aqlprofile_att_get_buffer_packets(&header, &poll, swaps, &count, handle, 0, 0), "swaps no buffers");
    OK(aqlprofile_att_get_buffer_packets(&header, &poll, swaps, &count, handle, 1, 0));
    CHECK(header >> 32 == 1 && count % 3 == 0);

    aqlprofile_att_buffer_status_t now;
    void *full[7];
    for (uint64_t turn = 0; turn < 7; turn++) {
        for (int is_full = 0; is_full < 2; is_full++) {
            status = (uint32_t)is_full << 31;
            run(&poll, answer);
            OK(aqlprofile_att_update_buffer_status(&now, handle, 1, 0));
            CHECK(now.needs_swap == is_full);
        }
        CHECK(now.num_swaps == turn && now.read_size == BYTES);
        full[turn] = now.data;
        CHECK(turn < 3 || full[turn] == full[turn - 3]);
        run(swaps[turn % count], answer);
        /* The hardware must never be given the buffer that is being read. */
        CHECK(written[BASE] != (uint32_t)((uint64_t)now.data >> 12));
    }
    CHECK(full[0] != full[1] && full[1] != full[2] && full[0] != full[2]);
    aqlprofile_att_delete_packets(handle);
    FAILS(create(&handle, MI200, 3, 2), "one shader engine");
}

static void markers(void) {
    aqlprofile_handle_t handle;
    Packet packet;
    aqlprofile_att_codeobj_data_t object = {.id = 9, .addr = 0x7000, .size = 64, .agent = {NAVI3}, .fromStart = 1};
    OK(aqlprofile_att_codeobj_marker(&packet, &handle, object, give, take_back, NULL));
    run(&packet, answer);
    CHECK(written[USERDATA] == (9 << 2 | 2));
    aqlprofile_att_delete_packets(handle);

    uint32_t commands[64];
    hsa_ven_amd_aqlprofile_profile_t profile = {.agent = {MI200}, .command_buffer = {commands, sizeof commands}};
    OK(hsa_ven_amd_aqlprofile_att_marker(&profile, &packet, 77, HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_2));
    run(&packet, answer);
    CHECK(written[USERDATA] == 77);
}

int main(void) {
    two_engines(0, HSA_STATUS_SUCCESS);
    two_engines(1u << 31, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    two_engines(1u << 28, HSA_STATUS_ERROR_EXCEPTION);
    three_buffers();
    markers();
    CHECK(buffers == 0);
}
