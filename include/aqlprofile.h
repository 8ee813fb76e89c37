/* libhsa-amd-aqlprofile64: AQL packets that work an AMD GPU's counters and thread traces.
 *
 * The library queues nothing. It fills packets, and you set their `header` and
 * `completion_signal` and put them in an HSA queue. Names and layouts are those of AMD's library.
 *
 * Every function may be called from any thread. After a failure,
 * hsa_ven_amd_aqlprofile_error_string gives that thread the cause and the remedy. */
#ifndef HETSCOPE_AQLPROFILE_H
#define HETSCOPE_AQLPROFILE_H

#include "aqlprofile_v1.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aqlprofile_version_t { uint32_t major, minor, patch; } aqlprofile_version_t;
hsa_status_t aqlprofile_get_version(aqlprofile_version_t *version);

/* Stands for packets and their buffers. One that has been deleted is never valid again. */
typedef struct { uint64_t handle; } aqlprofile_handle_t;

/* ---- Memory, which your callbacks provide ---- */

typedef enum {
    AQLPROFILE_MEMORY_HINT_NONE,
    AQLPROFILE_MEMORY_HINT_HOST,
    AQLPROFILE_MEMORY_HINT_DEVICE_UNCACHED,
    AQLPROFILE_MEMORY_HINT_DEVICE_COHERENT,
    AQLPROFILE_MEMORY_HINT_DEVICE_NONCOHERENT,
    AQLPROFILE_MEMORY_HINT_LAST
} aqlprofile_memory_hint_t;

typedef union {
    uint32_t raw;
    __extension__ struct { uint32_t device_access : 1, host_access : 1, memory_hint : 6, _reserved : 24; };
} aqlprofile_buffer_desc_flags_t;

/* A buffer starts at a multiple of 4 KiB, and has the same address for the GPU and the host. */
typedef hsa_status_t (*aqlprofile_memory_alloc_callback_t)(void **buffer, uint64_t bytes,
                                                           aqlprofile_buffer_desc_flags_t flags, void *user);
typedef void (*aqlprofile_memory_dealloc_callback_t)(void *buffer, void *user);
/* Either end may be on the GPU. */
typedef hsa_status_t (*aqlprofile_memory_copy_t)(void *to, const void *from, size_t bytes, void *user);

/* ---- GPUs ---- */

typedef struct { uint64_t handle; } aqlprofile_agent_handle_t;

/* The name is such as "gfx942". Engines and compute units are counted over all dies. */
typedef struct {
    const char *agent_gfxip;
    uint32_t xcc_num, se_num, cu_num, shader_arrays_per_se;
} aqlprofile_agent_info_t;

/* With the PCI address, by which the library asks the driver where the registers are. */
typedef struct {
    const char *agent_gfxip;
    uint32_t xcc_num, se_num, cu_num, shader_arrays_per_se, domain, location_id;
} aqlprofile_agent_info_v1_t;

typedef enum {
    AQLPROFILE_AGENT_VERSION_NONE,
    AQLPROFILE_AGENT_VERSION_V0, /* aqlprofile_agent_info_t */
    AQLPROFILE_AGENT_VERSION_V1, /* aqlprofile_agent_info_v1_t */
    AQLPROFILE_AGENT_VERSION_LAST
} aqlprofile_agent_version_t;

/* Any GPU can be registered. One that is not supported fails when it is used. */
hsa_status_t aqlprofile_register_agent(aqlprofile_agent_handle_t *agent, const aqlprofile_agent_info_t *info);
hsa_status_t aqlprofile_register_agent_info(aqlprofile_agent_handle_t *agent, const void *info,
                                            aqlprofile_agent_version_t version);

/* ---- Counters ---- */

/* These go on from hsa_ven_amd_aqlprofile_block_name_t. */
typedef enum {
    AQLPROFILE_BLOCK_NAME_CPG = 40,
    AQLPROFILE_BLOCK_NAME_RLC,
    AQLPROFILE_BLOCK_NAME_CHA,
    AQLPROFILE_BLOCK_NAME_CHC,
    AQLPROFILE_BLOCK_NAME_GC_CANE,
    AQLPROFILE_BLOCK_NAME_GC_FFBM,
    AQLPROFILE_BLOCK_NAME_GC_L2TLB,
    AQLPROFILE_BLOCK_NAME_GC_UTCL1,
    AQLPROFILE_BLOCK_NAME_GC_UTCL2,
    AQLPROFILE_BLOCK_NAME_GC_VML2,
    AQLPROFILE_BLOCK_NAME_GC_VML2_SPM,
    AQLPROFILE_BLOCK_NAME_GCEA_SE,
    AQLPROFILE_BLOCK_NAME_GRBMH,
    AQLPROFILE_BLOCK_NAME_SQG
} aqlprofile_block_name_t;

/* Adds a level, such as the waves in flight, up over time. It takes a second counter of SQ. */
typedef enum {
    AQLPROFILE_ACCUMULATION_NONE,
    AQLPROFILE_ACCUMULATION_LO_RES, /* every fourth cycle */
    AQLPROFILE_ACCUMULATION_HI_RES,
    AQLPROFILE_ACCUMULATION_LAST
} aqlprofile_accumulation_type_t;

typedef enum {
    AQLPROFILE_SPM_DEPTH_NONE, /* the only one that is supported */
    AQLPROFILE_SPM_DEPTH_16_BITS,
    AQLPROFILE_SPM_DEPTH_32_BITS,
    AQLPROFILE_SPM_DEPTH_64_BITS
} aqlprofile_spm_depth_t;

typedef union {
    uint32_t raw;
    struct { uint32_t accum : 3, _reserved : 25, depth : 4; } sq_flags;
    struct { uint32_t _reserved : 28, depth : 4; } spm_flags;
} aqlprofile_pmc_event_flags_t;

typedef struct {
    uint32_t block_index, event_id;
    aqlprofile_pmc_event_flags_t flags;
    hsa_ven_amd_aqlprofile_block_name_t block_name;
} aqlprofile_pmc_event_t;

typedef struct {
    aqlprofile_agent_handle_t agent;
    const aqlprofile_pmc_event_t *events;
    uint32_t event_count;
} aqlprofile_pmc_profile_t;

typedef enum {
    AQLPROFILE_INFO_BLOCK_COUNTERS = 4, /* uint32_t: how many the first event's block counts at a time */
    AQLPROFILE_INFO_BLOCK_ID = 5        /* hsa_ven_amd_aqlprofile_id_query_t, with its name set */
} aqlprofile_pmc_info_type_t;

hsa_status_t aqlprofile_get_pmc_info(const aqlprofile_pmc_profile_t *profile, aqlprofile_pmc_info_type_t attribute,
                                     void *value);

/* Whether the GPU has the event's block and instance. */
hsa_status_t aqlprofile_validate_pmc_event(aqlprofile_agent_handle_t agent, const aqlprofile_pmc_event_t *event,
                                           bool *result);

/* Queue start, your dispatches, read, and then stop. */
typedef struct { hsa_ext_amd_aql_pm4_packet_t start_packet, stop_packet, read_packet; } aqlprofile_pmc_aql_packets_t;

/* It fails if the events do not fit in one pass. `hetscope counters plan` splits them. */
hsa_status_t aqlprofile_pmc_create_packets(aqlprofile_handle_t *handle, aqlprofile_pmc_aql_packets_t *packets,
                                           aqlprofile_pmc_profile_t profile,
                                           aqlprofile_memory_alloc_callback_t alloc_cb,
                                           aqlprofile_memory_dealloc_callback_t dealloc_cb,
                                           aqlprofile_memory_copy_t memcpy_cb, void *user);
void aqlprofile_pmc_delete_packets(aqlprofile_handle_t handle);

/* An event has a value for each die, engine and so on. `sample` says which this is. */
typedef hsa_status_t (*aqlprofile_pmc_data_callback_t)(aqlprofile_pmc_event_t event, uint64_t sample, uint64_t value,
                                                       void *user);
hsa_status_t aqlprofile_pmc_iterate_data(aqlprofile_handle_t handle, aqlprofile_pmc_data_callback_t callback,
                                         void *user);

/* Names each axis along which samples can lie, such as XCD and SE. */
typedef hsa_status_t (*aqlprofile_eventname_callback_t)(int id, const char *name, void *user);
hsa_status_t aqlprofile_iterate_event_ids(aqlprofile_eventname_callback_t callback, void *user);

/* Gives a sample's place along each of its axes. */
typedef hsa_status_t (*aqlprofile_coordinate_callback_t)(int position, int id, int extent, int coordinate,
                                                         const char *name, void *user);
hsa_status_t aqlprofile_iterate_event_coord(aqlprofile_agent_handle_t agent, aqlprofile_pmc_event_t event,
                                            uint64_t sample, aqlprofile_coordinate_callback_t callback, void *user);

/* ---- Thread traces. They need the HSA runtime, initialised. ---- */

/* These go on from hsa_ven_amd_aqlprofile_parameter_name_t. */
typedef enum aqlprofile_att_parameter_name_ext_t {
    AQLPROFILE_ATT_PARAMETER_NAME_BUFFER_SIZE_HIGH = 11, /* the upper 32 bits */
    AQLPROFILE_ATT_PARAMETER_NAME_RT_TIMESTAMP,
    AQLPROFILE_ATT_PARAMETER_NAME_NUM_BUFFERS /* 1 to 256; several take one engine of gfx9 or gfx12 */
} aqlprofile_att_parameter_name_ext_t;

typedef enum aqlprofile_att_parameter_rt_timestamp_t {
    AQLPROFILE_ATT_PARAMETER_RT_TIMESTAMP_DEFAULT,
    AQLPROFILE_ATT_PARAMETER_RT_TIMESTAMP_ENABLE,
    AQLPROFILE_ATT_PARAMETER_RT_TIMESTAMP_DISABLE
} aqlprofile_att_parameter_rt_timestamp_t;

typedef struct {
    hsa_ven_amd_aqlprofile_parameter_name_t parameter_name;
    __extension__ union {
        uint32_t value;
        __extension__ struct { uint32_t counter_id : 28, simd_mask : 4; };
    };
} aqlprofile_att_parameter_t;

typedef struct {
    hsa_agent_t agent;
    const aqlprofile_att_parameter_t *parameters;
    uint32_t parameter_count;
} aqlprofile_att_profile_t;

typedef struct { hsa_ext_amd_aql_pm4_packet_t start_packet, stop_packet; } aqlprofile_att_control_aql_packets_t;

hsa_status_t aqlprofile_att_create_packets(aqlprofile_handle_t *handle, aqlprofile_att_control_aql_packets_t *packets,
                                           aqlprofile_att_profile_t profile,
                                           aqlprofile_memory_alloc_callback_t alloc_cb,
                                           aqlprofile_memory_dealloc_callback_t dealloc_cb,
                                           aqlprofile_memory_copy_t memcpy_cb, void *user);
/* Also for the handle of a marker. */
void aqlprofile_att_delete_packets(aqlprofile_handle_t handle);

/* Gives each engine's stream, as an .att file holds it, for the length of the callback. If a buffer
 * was too small, you get what it holds and then HSA_STATUS_ERROR_OUT_OF_RESOURCES. */
typedef hsa_status_t (*aqlprofile_att_data_callback_t)(uint32_t engine, void *data, uint64_t bytes, void *user);
hsa_status_t aqlprofile_att_iterate_data(aqlprofile_handle_t handle, aqlprofile_att_data_callback_t callback,
                                         void *user);

/* For a trace with several buffers. `*count` is the room in `swaps`, and becomes the number filled.
 * Queue `poll` from time to time, and the next of `swaps`, in a circle, when the status asks for it.
 * Unless `*header` is 0, it goes before the data. */
hsa_status_t aqlprofile_att_get_buffer_packets(uint64_t *header, hsa_ext_amd_aql_pm4_packet_t *poll,
                                               hsa_ext_amd_aql_pm4_packet_t **swaps, uint64_t *count,
                                               aqlprofile_handle_t handle, int engine, int flags);

typedef struct aqlprofile_att_buffer_status_t {
    uint64_t _size;
    void *data; /* the buffer that is full */
    uint64_t read_size;
    uint64_t num_swaps; /* before this one */
    bool needs_swap;
    bool is_too_late; /* tokens have been lost */
    bool error;
} aqlprofile_att_buffer_status_t;

/* Call it once after each `poll` has run. */
hsa_status_t aqlprofile_att_update_buffer_status(aqlprofile_att_buffer_status_t *status, aqlprofile_handle_t handle,
                                                 int engine, int flags);

typedef struct {
    uint64_t id, addr, size;
    hsa_agent_t agent;
    uint32_t isUnload : 1;
    uint32_t fromStart : 1; /* it was loaded before the trace began */
} aqlprofile_att_codeobj_data_t;

/* A packet that tells the trace's decoder where a code object lies. */
hsa_status_t aqlprofile_att_codeobj_marker(hsa_ext_amd_aql_pm4_packet_t *packet, aqlprofile_handle_t *handle,
                                           aqlprofile_att_codeobj_data_t object,
                                           aqlprofile_memory_alloc_callback_t alloc_cb,
                                           aqlprofile_memory_dealloc_callback_t dealloc_cb, void *user);

/* ---- Streamed counters, on gfx9. They need the HSA runtime, initialised. ---- */

bool aqlprofile_spm_is_event_supported(aqlprofile_agent_handle_t agent, aqlprofile_pmc_event_t event);

typedef enum {
    AQLPROFILE_SPM_PARAMETER_TYPE_BUFFER_SIZE,     /* bytes; 64 MiB unless given */
    AQLPROFILE_SPM_PARAMETER_TYPE_SAMPLE_INTERVAL, /* cycles, rounded to a multiple of 32; 8,192 */
    AQLPROFILE_SPM_PARAMETER_TYPE_TIMEOUT,         /* the longest wait for data, in milliseconds; 100 */
    AQLPROFILE_SPM_PARAMETER_TYPE_SAMPLE_MODE,
    AQLPROFILE_SPM_PARAMETER_TYPE_LAST
} aqlprofile_spm_parameter_type_t;

typedef enum {
    AQLPROFILE_SPM_PARAMETER_SAMPLE_MODE_SCLK, /* the only one that is supported */
    AQLPROFILE_SPM_PARAMETER_SAMPLE_MODE_REFCLK
} aqlprofile_spm_parameter_interval_mode_t;

typedef struct { aqlprofile_spm_parameter_type_t type; uint64_t value; } aqlprofile_spm_parameter_t;

typedef struct {
    aqlprofile_agent_handle_t aql_agent;
    hsa_agent_t hsa_agent;
    const aqlprofile_pmc_event_t *events;
    size_t event_count;
    aqlprofile_spm_parameter_t *parameters;
    size_t parameter_count, reserved;
    aqlprofile_memory_alloc_callback_t alloc_cb;
    aqlprofile_memory_dealloc_callback_t dealloc_cb;
    aqlprofile_memory_copy_t memcpy_cb;
    void *userdata;
} aqlprofile_spm_profile_t;

typedef struct { hsa_ext_amd_aql_pm4_packet_t start_packet, stop_packet; } aqlprofile_spm_aql_packets_t;

/* Says how samples are laid out. It lasts as long as the handle; copy it to decode later. */
typedef struct { void *data; size_t size; } aqlprofile_spm_buffer_desc_t;

hsa_status_t aqlprofile_spm_create_packets(aqlprofile_handle_t *handle, aqlprofile_spm_buffer_desc_t *layout,
                                           aqlprofile_spm_aql_packets_t *packets, aqlprofile_spm_profile_t profile,
                                           size_t flags);
/* It stops the stream first. */
void aqlprofile_spm_delete_packets(aqlprofile_handle_t handle);

typedef size_t aqlprofile_spm_buffer_handle_t;
/* The number of a bit in `flags`. */
typedef enum { AQLPROFILE_SPM_DATA_FLAGS_DATA_LOSS } aqlprofile_spm_data_flags_t;
/* Called on a thread of the library. The samples stay until it returns. */
typedef void (*aqlprofile_spm_data_callback_t)(aqlprofile_spm_buffer_handle_t die, void *samples, size_t bytes,
                                               int flags, void *user);

/* Call start before the start packet is queued, and stop after the stop packet has run. */
hsa_status_t aqlprofile_spm_start(aqlprofile_handle_t handle, aqlprofile_spm_data_callback_t callback, void *user);
hsa_status_t aqlprofile_spm_stop(aqlprofile_handle_t handle);

/* `event` is an index into the profile's. `engine` is -1 for a block that engines do not have. */
typedef void (*aqlprofile_spm_decode_callback_v1_t)(uint64_t time, uint64_t value, uint64_t event, int engine,
                                                    void *user);
hsa_status_t aqlprofile_spm_decode_stream_v1(aqlprofile_spm_buffer_desc_t layout,
                                             aqlprofile_spm_decode_callback_v1_t callback, void *samples,
                                             size_t bytes, void *user);

typedef enum aqlprofile_spm_decode_query_t {
    AQLPROFILE_SPM_DECODE_QUERY_SEG_SIZE, /* the bytes of one die's sample */
    AQLPROFILE_SPM_DECODE_QUERY_NUM_XCC,
    AQLPROFILE_SPM_DECODE_QUERY_EVENT_COUNT,
    AQLPROFILE_SPM_DECODE_QUERY_COUNTER_MAP_BYTE_OFFSET,
    AQLPROFILE_SPM_DECODE_QUERY_LAST
} aqlprofile_spm_decode_query_t;

hsa_status_t aqlprofile_spm_decode_query(aqlprofile_spm_buffer_desc_t layout, aqlprofile_spm_decode_query_t query,
                                         uint64_t *answer);

#ifdef __cplusplus
}
#endif
#endif
