/* The first version of libhsa-amd-aqlprofile64's interface, in which you own all buffers.
 *
 * It is an extension of HSA, so the runtime's headers declare it. Where there are none, this does. */
#ifndef HETSCOPE_AQLPROFILE_V1_H
#define HETSCOPE_AQLPROFILE_V1_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(AQLPROFILE_WITHOUT_HSA) && __has_include(<hsa/hsa_ven_amd_aqlprofile.h>)
#include <hsa/hsa_ven_amd_aqlprofile.h>
#else

#ifdef __cplusplus
extern "C" {
#endif

/* Those that the library gives or takes. A callback's own failure is passed on as it is. */
typedef enum {
    HSA_STATUS_SUCCESS = 0,
    HSA_STATUS_INFO_BREAK = 1,
    HSA_STATUS_ERROR = 0x1000,
    HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001,
    HSA_STATUS_ERROR_INVALID_AGENT = 0x1004,
    HSA_STATUS_ERROR_OUT_OF_RESOURCES = 0x1008,
    HSA_STATUS_ERROR_NOT_INITIALIZED = 0x100b,
    HSA_STATUS_ERROR_EXCEPTION = 0x1016
} hsa_status_t;

typedef struct hsa_agent_s { uint64_t handle; } hsa_agent_t;
typedef struct hsa_signal_s { uint64_t handle; } hsa_signal_t;

typedef struct {
    uint16_t header;
    uint16_t pm4_command[27];
    hsa_signal_t completion_signal;
} hsa_ext_amd_aql_pm4_packet_t;

uint32_t hsa_ven_amd_aqlprofile_version_major(void);
uint32_t hsa_ven_amd_aqlprofile_version_minor(void);

/* The text stays until this thread's next failure. */
hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char **text);

/* The blocks that some supported GPU has. */
typedef enum {
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_CPC = 0,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_CPF = 1,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GDS = 2,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GRBM = 3,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GRBMSE = 4,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SPI = 5,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ = 6,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQCS = 7,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SX = 9,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TA = 10,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCA = 11,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCC = 12,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCP = 13,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TD = 14,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_MCVML2 = 19,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_ATC = 21,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_ATCL2 = 22,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GCEA = 23,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_RPB = 24,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SDMA = 25,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GL1A = 26,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GL1C = 27,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GL2A = 28,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GL2C = 29,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GCR = 30,
    HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GUS = 31,
    HSA_VEN_AMD_AQLPROFILE_BLOCKS_NUMBER = 34
} hsa_ven_amd_aqlprofile_block_name_t;

typedef struct {
    hsa_ven_amd_aqlprofile_block_name_t block_name;
    uint32_t block_index, counter_id;
} hsa_ven_amd_aqlprofile_event_t;

hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t agent, const hsa_ven_amd_aqlprofile_event_t *event,
                                                   bool *result);

/* Of a thread trace. Those with "v1" are refused by the second version. */
typedef enum {
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_COMPUTE_UNIT_TARGET, /* 0 to 15 */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_VM_ID_MASK,          /* v1 */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_MASK,                /* v1: gfx9's registers, if all three are given */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK,
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK2,
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SE_MASK,
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SAMPLE_RATE,    /* v1: the cycles between streamed samples */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_K_CONCURRENT,   /* v1: start without waiting for earlier work */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SIMD_SELECTION, /* a mask on gfx9, and later a number */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_OCCUPANCY_MODE, /* only the starts and ends of waves */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_ATT_BUFFER_SIZE,
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_MASK = 240, /* gfx9: the compute units that count */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_CTRL,       /* the period */
    HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_NAME        /* an event of SQ, up to 8 times */
} hsa_ven_amd_aqlprofile_parameter_name_t;

typedef struct {
    hsa_ven_amd_aqlprofile_parameter_name_t parameter_name;
    uint32_t value;
} hsa_ven_amd_aqlprofile_parameter_t;

/* A trace that has events streams them. */
typedef enum {
    HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC,
    HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE
} hsa_ven_amd_aqlprofile_event_type_t;

typedef struct { void *ptr; uint32_t size; } hsa_ven_amd_aqlprofile_descriptor_t;

typedef struct {
    hsa_agent_t agent;
    hsa_ven_amd_aqlprofile_event_type_t type;
    const hsa_ven_amd_aqlprofile_event_t *events;
    uint32_t event_count;
    const hsa_ven_amd_aqlprofile_parameter_t *parameters;
    uint32_t parameter_count;
    hsa_ven_amd_aqlprofile_descriptor_t output_buffer, command_buffer;
} hsa_ven_amd_aqlprofile_profile_t;

/* Without a command buffer, it only sets the sizes that the buffers need. Call it before the others. */
hsa_status_t hsa_ven_amd_aqlprofile_start(hsa_ven_amd_aqlprofile_profile_t *profile,
                                          hsa_ext_amd_aql_pm4_packet_t *packet);
hsa_status_t hsa_ven_amd_aqlprofile_stop(const hsa_ven_amd_aqlprofile_profile_t *profile,
                                         hsa_ext_amd_aql_pm4_packet_t *packet);
hsa_status_t hsa_ven_amd_aqlprofile_read(const hsa_ven_amd_aqlprofile_profile_t *profile,
                                         hsa_ext_amd_aql_pm4_packet_t *packet);

/* Always fails: only GPUs before gfx9 need it. */
hsa_status_t hsa_ven_amd_aqlprofile_legacy_get_pm4(const hsa_ext_amd_aql_pm4_packet_t *packet, void *data);

typedef enum {
    HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_0,
    HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_1,
    HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_2,
    HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_3
} hsa_ven_amd_aqlprofile_att_marker_channel_t;

/* A packet that puts a word into a trace. It takes the profile's command buffer for itself. */
hsa_status_t hsa_ven_amd_aqlprofile_att_marker(hsa_ven_amd_aqlprofile_profile_t *profile,
                                               hsa_ext_amd_aql_pm4_packet_t *packet, uint32_t word,
                                               hsa_ven_amd_aqlprofile_att_marker_channel_t channel);

typedef struct {
    uint32_t sample_id; /* of a trace, the engine */
    __extension__ union {
        struct {
            hsa_ven_amd_aqlprofile_event_t event;
            uint64_t result;
        } pmc_data;
        hsa_ven_amd_aqlprofile_descriptor_t trace_data;
    };
} hsa_ven_amd_aqlprofile_info_data_t;

typedef struct { const char *name; uint32_t id, instance_count; } hsa_ven_amd_aqlprofile_id_query_t;

typedef enum {
    HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE, /* uint32_t */
    HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA_SIZE,       /* uint32_t */
    HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA,            /* info_data_t; a sample of all ones gives the sum */
    HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA,          /* info_data_t */
    HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS,      /* uint32_t, of the first event's block */
    HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID,            /* id_query_t, with its name set */
    HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD,          /* a packet; it takes the command buffer for itself */
    HSA_VEN_AMD_AQLPROFILE_INFO_DISABLE_CMD
} hsa_ven_amd_aqlprofile_info_type_t;

hsa_status_t hsa_ven_amd_aqlprofile_get_info(const hsa_ven_amd_aqlprofile_profile_t *profile,
                                             hsa_ven_amd_aqlprofile_info_type_t attribute, void *value);

typedef hsa_status_t (*hsa_ven_amd_aqlprofile_data_callback_t)(hsa_ven_amd_aqlprofile_info_type_t type,
                                                               hsa_ven_amd_aqlprofile_info_data_t *data, void *user);
hsa_status_t hsa_ven_amd_aqlprofile_iterate_data(const hsa_ven_amd_aqlprofile_profile_t *profile,
                                                 hsa_ven_amd_aqlprofile_data_callback_t callback, void *user);

typedef hsa_status_t (*hsa_ven_amd_aqlprofile_eventname_callback_t)(int id, const char *name);
hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_ids(hsa_ven_amd_aqlprofile_eventname_callback_t callback);

typedef hsa_status_t (*hsa_ven_amd_aqlprofile_coordinate_callback_t)(int position, int id, int extent, int coordinate,
                                                                     const char *name, void *user);
hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_coord(hsa_agent_t agent, hsa_ven_amd_aqlprofile_event_t event,
                                                        uint32_t sample,
                                                        hsa_ven_amd_aqlprofile_coordinate_callback_t callback,
                                                        void *user);

#ifdef __cplusplus
}
#endif
#endif
#endif
