/* hetscope's librocm-dbgapi: control of waves on AMD GPUs, with the interface of ROCdbgapi 0.77.
 *
 * Rules for all functions:
 * - A handle of 0 stands for none. No handle is used twice, so a stale one gets its kind's INVALID status.
 * - `value_size` must be the size of the type beside the query, or the status is INVALID_ARGUMENT_COMPATIBILITY.
 * - Strings, lists and bytes come from the client's `allocate_memory`, and are the client's to free.
 * - A list's `changed` may be null. If it is not, and the list is as it was last time, there is no list.
 * - Calls must not overlap, and those for a live process must come from the thread that ptraces it. */

#ifndef AMD_DBGAPI_H
#define AMD_DBGAPI_H 1

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define AMD_DBGAPI_VERSION_MAJOR 0
#define AMD_DBGAPI_VERSION_MINOR 77

#ifdef __cplusplus
#define AMD_DBGAPI_HANDLE_LITERAL(type, value) (type{value})
extern "C" {
#else
#define AMD_DBGAPI_HANDLE_LITERAL(type, value) ((type){value})
#endif

/* Handles and numbers */

typedef struct { uint64_t handle; } amd_dbgapi_address_class_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_address_space_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_agent_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_architecture_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_breakpoint_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_code_object_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_dispatch_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_displaced_stepping_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_event_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_process_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_queue_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_register_class_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_register_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_watchpoint_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_wave_id_t;
typedef struct { uint64_t handle; } amd_dbgapi_workgroup_id_t;

#define AMD_DBGAPI_ADDRESS_CLASS_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_address_class_id_t, 0)
#define AMD_DBGAPI_ADDRESS_SPACE_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_address_space_id_t, 0)
#define AMD_DBGAPI_ADDRESS_SPACE_GLOBAL AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_address_space_id_t, 1)
#define AMD_DBGAPI_AGENT_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_agent_id_t, 0)
#define AMD_DBGAPI_ARCHITECTURE_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_architecture_id_t, 0)
#define AMD_DBGAPI_BREAKPOINT_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_breakpoint_id_t, 0)
#define AMD_DBGAPI_CODE_OBJECT_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_code_object_id_t, 0)
#define AMD_DBGAPI_DISPATCH_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_dispatch_id_t, 0)
#define AMD_DBGAPI_DISPLACED_STEPPING_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_displaced_stepping_id_t, 0)
#define AMD_DBGAPI_EVENT_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_event_id_t, 0)
#define AMD_DBGAPI_PROCESS_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_process_id_t, 0)
#define AMD_DBGAPI_QUEUE_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_queue_id_t, 0)
#define AMD_DBGAPI_REGISTER_CLASS_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_register_class_id_t, 0)
#define AMD_DBGAPI_REGISTER_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_register_id_t, 0)
#define AMD_DBGAPI_WATCHPOINT_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_watchpoint_id_t, 0)
#define AMD_DBGAPI_WAVE_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_wave_id_t, 0)
#define AMD_DBGAPI_WORKGROUP_NONE AMD_DBGAPI_HANDLE_LITERAL(amd_dbgapi_workgroup_id_t, 0)

/* The client's own, which the library only hands back. */
typedef struct amd_dbgapi_client_process_s *amd_dbgapi_client_process_id_t;
typedef struct amd_dbgapi_client_thread_s *amd_dbgapi_client_thread_id_t;
typedef struct amd_dbgapi_symbolizer_id_s *amd_dbgapi_symbolizer_id_t;

typedef uint64_t amd_dbgapi_global_address_t, amd_dbgapi_segment_address_t, amd_dbgapi_size_t;
typedef uint64_t amd_dbgapi_os_agent_id_t, amd_dbgapi_os_queue_id_t, amd_dbgapi_os_queue_packet_id_t;
typedef pid_t amd_dbgapi_os_process_id_t;
/* A descriptor that is readable when there may be events. Empty it, and then take all events. */
typedef int amd_dbgapi_notifier_t;
typedef uint32_t amd_dbgapi_lane_id_t;
#define AMD_DBGAPI_LANE_NONE ((amd_dbgapi_lane_id_t)-1)

typedef enum { AMD_DBGAPI_CHANGED_NO, AMD_DBGAPI_CHANGED_YES } amd_dbgapi_changed_t;

typedef enum {
    AMD_DBGAPI_STATUS_SUCCESS = 0,
    AMD_DBGAPI_STATUS_ERROR = -1,
    AMD_DBGAPI_STATUS_FATAL = -2,
    AMD_DBGAPI_STATUS_ERROR_NOT_IMPLEMENTED = -3,
    AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE = -4,
    AMD_DBGAPI_STATUS_ERROR_NOT_SUPPORTED = -5,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ARGUMENT = -6,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ARGUMENT_COMPATIBILITY = -7,
    AMD_DBGAPI_STATUS_ERROR_ALREADY_INITIALIZED = -8,
    AMD_DBGAPI_STATUS_ERROR_NOT_INITIALIZED = -9,
    AMD_DBGAPI_STATUS_ERROR_RESTRICTION = -10,
    AMD_DBGAPI_STATUS_ERROR_ALREADY_ATTACHED = -11,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ARCHITECTURE_ID = -12,
    AMD_DBGAPI_STATUS_ERROR_ILLEGAL_INSTRUCTION = -13,
    AMD_DBGAPI_STATUS_ERROR_INVALID_CODE_OBJECT_ID = -14,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ELF_AMDGPU_MACHINE = -15,
    AMD_DBGAPI_STATUS_ERROR_INVALID_PROCESS_ID = -16,
    AMD_DBGAPI_STATUS_ERROR_PROCESS_EXITED = -17,
    AMD_DBGAPI_STATUS_ERROR_INVALID_AGENT_ID = -18,
    AMD_DBGAPI_STATUS_ERROR_INVALID_QUEUE_ID = -19,
    AMD_DBGAPI_STATUS_ERROR_INVALID_DISPATCH_ID = -20,
    AMD_DBGAPI_STATUS_ERROR_INVALID_WAVE_ID = -21,
    AMD_DBGAPI_STATUS_ERROR_WAVE_NOT_STOPPED = -22,
    AMD_DBGAPI_STATUS_ERROR_WAVE_STOPPED = -23,
    AMD_DBGAPI_STATUS_ERROR_WAVE_OUTSTANDING_STOP = -24,
    AMD_DBGAPI_STATUS_ERROR_WAVE_NOT_RESUMABLE = -25,
    AMD_DBGAPI_STATUS_ERROR_INVALID_DISPLACED_STEPPING_ID = -26,
    AMD_DBGAPI_STATUS_ERROR_DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE = -27,
    AMD_DBGAPI_STATUS_ERROR_DISPLACED_STEPPING_ACTIVE = -28,
    AMD_DBGAPI_STATUS_ERROR_RESUME_DISPLACED_STEPPING = -29,
    AMD_DBGAPI_STATUS_ERROR_INVALID_WATCHPOINT_ID = -30,
    AMD_DBGAPI_STATUS_ERROR_NO_WATCHPOINT_AVAILABLE = -31,
    AMD_DBGAPI_STATUS_ERROR_INVALID_REGISTER_CLASS_ID = -32,
    AMD_DBGAPI_STATUS_ERROR_INVALID_REGISTER_ID = -33,
    AMD_DBGAPI_STATUS_ERROR_INVALID_LANE_ID = -34,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_CLASS_ID = -35,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_SPACE_ID = -36,
    AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS = -37,
    AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_SPACE_CONVERSION = -38,
    AMD_DBGAPI_STATUS_ERROR_INVALID_EVENT_ID = -39,
    AMD_DBGAPI_STATUS_ERROR_INVALID_BREAKPOINT_ID = -40,
    AMD_DBGAPI_STATUS_ERROR_CLIENT_CALLBACK = -41,
    AMD_DBGAPI_STATUS_ERROR_INVALID_CLIENT_PROCESS_ID = -42,
    AMD_DBGAPI_STATUS_ERROR_SYMBOL_NOT_FOUND = -43,
    AMD_DBGAPI_STATUS_ERROR_REGISTER_NOT_AVAILABLE = -44,
    AMD_DBGAPI_STATUS_ERROR_INVALID_WORKGROUP_ID = -45,
    AMD_DBGAPI_STATUS_ERROR_INCOMPATIBLE_PROCESS_STATE = -46,
    AMD_DBGAPI_STATUS_ERROR_PROCESS_FROZEN = -47,
    AMD_DBGAPI_STATUS_ERROR_PROCESS_ALREADY_FROZEN = -48,
    AMD_DBGAPI_STATUS_ERROR_PROCESS_NOT_FROZEN = -49
} amd_dbgapi_status_t;

/* The library */

typedef enum {
    AMD_DBGAPI_LOG_LEVEL_NONE,
    AMD_DBGAPI_LOG_LEVEL_FATAL_ERROR,
    AMD_DBGAPI_LOG_LEVEL_WARNING,
    AMD_DBGAPI_LOG_LEVEL_INFO,
    AMD_DBGAPI_LOG_LEVEL_TRACE,
    AMD_DBGAPI_LOG_LEVEL_VERBOSE
} amd_dbgapi_log_level_t;

typedef enum { AMD_DBGAPI_ENDIAN_BIG, AMD_DBGAPI_ENDIAN_LITTLE } amd_dbgapi_endianness_t;

/* What a core file needs beside the memory. */
typedef struct {
    amd_dbgapi_endianness_t endianness;
    size_t size;
    const void *data;
} amd_dbgapi_core_state_data_t;

typedef enum {
    AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID = 1, /* os_process_id_t, or NOT_AVAILABLE for a core file */
    AMD_DBGAPI_CLIENT_PROCESS_INFO_CORE_STATE  /* core_state_data_t, whose data the library frees */
} amd_dbgapi_client_process_info_t;

/* None may be null. */
typedef struct amd_dbgapi_callbacks_s {
    void *(*allocate_memory)(size_t byte_size);
    void (*deallocate_memory)(void *data);
    amd_dbgapi_status_t (*client_process_get_info)(amd_dbgapi_client_process_id_t process,
        amd_dbgapi_client_process_info_t query, size_t value_size, void *value);
    /* In the host's code. Tell of each hit with amd_dbgapi_report_breakpoint_hit. */
    amd_dbgapi_status_t (*insert_breakpoint)(amd_dbgapi_client_process_id_t process,
        amd_dbgapi_global_address_t address, amd_dbgapi_breakpoint_id_t breakpoint);
    amd_dbgapi_status_t (*remove_breakpoint)(amd_dbgapi_client_process_id_t process,
        amd_dbgapi_breakpoint_id_t breakpoint);
    /* For a core file, and for what /proc/PID/mem refuses. One of the buffers is null. */
    amd_dbgapi_status_t (*xfer_global_memory)(amd_dbgapi_client_process_id_t process,
        amd_dbgapi_global_address_t address, amd_dbgapi_size_t *value_size, void *read_buffer,
        const void *write_buffer);
    void (*log_message)(amd_dbgapi_log_level_t level, const char *message);
} amd_dbgapi_callbacks_t;

/* These four need no amd_dbgapi_initialize, and their strings are not to be freed. */
void amd_dbgapi_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch);
const char *amd_dbgapi_get_build_name(void);
amd_dbgapi_status_t amd_dbgapi_get_status_string(amd_dbgapi_status_t status, const char **text);
void amd_dbgapi_set_log_level(amd_dbgapi_log_level_t level);

amd_dbgapi_status_t amd_dbgapi_initialize(amd_dbgapi_callbacks_t *callbacks);
/* Detaches from all processes. */
amd_dbgapi_status_t amd_dbgapi_finalize(void);

/* Architectures and instructions */

typedef enum {
    AMD_DBGAPI_ARCHITECTURE_INFO_NAME = 1,                         /* char * */
    AMD_DBGAPI_ARCHITECTURE_INFO_ELF_AMDGPU_MACHINE,               /* uint32_t */
    AMD_DBGAPI_ARCHITECTURE_INFO_LARGEST_INSTRUCTION_SIZE,         /* size_t */
    AMD_DBGAPI_ARCHITECTURE_INFO_MINIMUM_INSTRUCTION_ALIGNMENT,    /* size_t */
    AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_SIZE,      /* size_t */
    AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION,           /* uint8_t * */
    AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_PC_ADJUST, /* size_t: how far past it a wave stops */
    AMD_DBGAPI_ARCHITECTURE_INFO_PC_REGISTER                       /* register_id_t */
} amd_dbgapi_architecture_info_t;

/* Beside each kind is its information, in words of 64 bits. */
typedef enum {
    AMD_DBGAPI_INSTRUCTION_KIND_UNKNOWN,
    AMD_DBGAPI_INSTRUCTION_KIND_SEQUENTIAL,
    AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_BRANCH,                             /* target */
    AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_BRANCH_CONDITIONAL,                 /* target */
    AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_BRANCH_REGISTER_PAIR,             /* two registers with the target */
    AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR, /* two registers with the target */
    AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_CALL_REGISTER_PAIR,                 /* target, two for the way back */
    AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_CALL_REGISTER_PAIRS,              /* two with the target, two for the way back */
    AMD_DBGAPI_INSTRUCTION_KIND_TERMINATE,
    AMD_DBGAPI_INSTRUCTION_KIND_TRAP,                                      /* its number */
    AMD_DBGAPI_INSTRUCTION_KIND_HALT,
    AMD_DBGAPI_INSTRUCTION_KIND_BARRIER,
    AMD_DBGAPI_INSTRUCTION_KIND_SLEEP,
    AMD_DBGAPI_INSTRUCTION_KIND_SPECIAL
} amd_dbgapi_instruction_kind_t;

typedef enum { AMD_DBGAPI_INSTRUCTION_PROPERTY_NONE } amd_dbgapi_instruction_properties_t;

typedef struct {
    amd_dbgapi_global_address_t target_address;
    amd_dbgapi_register_id_t saved_return_address_register[2];
} amd_dbgapi_direct_call_register_pair_information_t;

/* The machine is the low byte of a code object's e_flags. */
amd_dbgapi_status_t amd_dbgapi_get_architecture(uint32_t machine, amd_dbgapi_architecture_id_t *architecture);
amd_dbgapi_status_t amd_dbgapi_architecture_get_info(amd_dbgapi_architecture_id_t architecture,
    amd_dbgapi_architecture_info_t query, size_t value_size, void *value);
/* `size` goes in as the bytes at `memory`, and comes out as the instruction's. `text` and `symbolizer` may be null. */
amd_dbgapi_status_t amd_dbgapi_disassemble_instruction(amd_dbgapi_architecture_id_t architecture,
    amd_dbgapi_global_address_t address, amd_dbgapi_size_t *size, const void *memory, char **text,
    amd_dbgapi_symbolizer_id_t symbolizer_id,
    amd_dbgapi_status_t (*symbolizer)(amd_dbgapi_symbolizer_id_t symbolizer_id,
        amd_dbgapi_global_address_t address, char **symbol));
/* `properties` and `information` may be null. */
amd_dbgapi_status_t amd_dbgapi_classify_instruction(amd_dbgapi_architecture_id_t architecture,
    amd_dbgapi_global_address_t address, amd_dbgapi_size_t *size, const void *memory,
    amd_dbgapi_instruction_kind_t *kind, amd_dbgapi_instruction_properties_t *properties, void **information);

/* Registers */

typedef enum {
    AMD_DBGAPI_REGISTER_CLASS_INFO_ARCHITECTURE = 1, /* architecture_id_t */
    AMD_DBGAPI_REGISTER_CLASS_INFO_NAME              /* char * */
} amd_dbgapi_register_class_info_t;

typedef enum {
    AMD_DBGAPI_REGISTER_INFO_ARCHITECTURE = 1, /* architecture_id_t */
    AMD_DBGAPI_REGISTER_INFO_NAME,             /* char * */
    AMD_DBGAPI_REGISTER_INFO_SIZE,             /* size_t */
    AMD_DBGAPI_REGISTER_INFO_TYPE,             /* char *: a C type, or flags32_t with its fields */
    AMD_DBGAPI_REGISTER_INFO_DWARF,            /* uint64_t */
    AMD_DBGAPI_REGISTER_INFO_PROPERTIES        /* register_properties_t */
} amd_dbgapi_register_info_t;

typedef enum {
    AMD_DBGAPI_REGISTER_PROPERTY_NONE = 0,
    AMD_DBGAPI_REGISTER_PROPERTY_READONLY_BITS = 1,
    AMD_DBGAPI_REGISTER_PROPERTY_VOLATILE = 2,           /* a write to another may change it */
    AMD_DBGAPI_REGISTER_PROPERTY_INVALIDATE_VOLATILE = 4 /* a write to it may change those */
} amd_dbgapi_register_properties_t;

typedef enum { AMD_DBGAPI_REGISTER_ABSENT, AMD_DBGAPI_REGISTER_PRESENT } amd_dbgapi_register_exists_t;
typedef enum {
    AMD_DBGAPI_REGISTER_CLASS_STATE_NOT_MEMBER,
    AMD_DBGAPI_REGISTER_CLASS_STATE_MEMBER
} amd_dbgapi_register_class_state_t;

amd_dbgapi_status_t amd_dbgapi_architecture_register_class_list(amd_dbgapi_architecture_id_t architecture,
    size_t *count, amd_dbgapi_register_class_id_t **classes);
amd_dbgapi_status_t amd_dbgapi_architecture_register_class_get_info(amd_dbgapi_register_class_id_t register_class,
    amd_dbgapi_register_class_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_architecture_register_list(amd_dbgapi_architecture_id_t architecture,
    size_t *count, amd_dbgapi_register_id_t **registers);
amd_dbgapi_status_t amd_dbgapi_register_get_info(amd_dbgapi_register_id_t register_id,
    amd_dbgapi_register_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_register_is_in_register_class(amd_dbgapi_register_class_id_t register_class,
    amd_dbgapi_register_id_t register_id, amd_dbgapi_register_class_state_t *state);
amd_dbgapi_status_t amd_dbgapi_dwarf_register_to_register(amd_dbgapi_architecture_id_t architecture,
    uint64_t dwarf_register, amd_dbgapi_register_id_t *register_id);

/* A wave has only those that its kernel asked for. */
amd_dbgapi_status_t amd_dbgapi_wave_register_list(amd_dbgapi_wave_id_t wave, size_t *count,
    amd_dbgapi_register_id_t **registers);
amd_dbgapi_status_t amd_dbgapi_wave_register_exists(amd_dbgapi_wave_id_t wave, amd_dbgapi_register_id_t register_id,
    amd_dbgapi_register_exists_t *exists);
/* These three need a stopped wave. */
amd_dbgapi_status_t amd_dbgapi_read_register(amd_dbgapi_wave_id_t wave, amd_dbgapi_register_id_t register_id,
    amd_dbgapi_size_t offset, amd_dbgapi_size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_write_register(amd_dbgapi_wave_id_t wave, amd_dbgapi_register_id_t register_id,
    amd_dbgapi_size_t offset, amd_dbgapi_size_t value_size, const void *value);
amd_dbgapi_status_t amd_dbgapi_prefetch_register(amd_dbgapi_wave_id_t wave, amd_dbgapi_register_id_t register_id,
    amd_dbgapi_size_t count);

/* Addresses and memory */

typedef enum {
    AMD_DBGAPI_ADDRESS_CLASS_INFO_NAME = 1,      /* char * */
    AMD_DBGAPI_ADDRESS_CLASS_INFO_ADDRESS_SPACE, /* address_space_id_t */
    AMD_DBGAPI_ADDRESS_CLASS_INFO_DWARF          /* uint64_t */
} amd_dbgapi_address_class_info_t;

typedef enum {
    AMD_DBGAPI_ADDRESS_SPACE_INFO_NAME = 1,     /* char * */
    AMD_DBGAPI_ADDRESS_SPACE_INFO_ADDRESS_SIZE, /* size_t, in bits */
    AMD_DBGAPI_ADDRESS_SPACE_INFO_NULL_ADDRESS, /* segment_address_t */
    AMD_DBGAPI_ADDRESS_SPACE_INFO_ACCESS,       /* address_space_access_t */
    AMD_DBGAPI_ADDRESS_SPACE_INFO_DWARF         /* uint64_t */
} amd_dbgapi_address_space_info_t;

typedef enum {
    AMD_DBGAPI_ADDRESS_SPACE_ACCESS_ALL = 1,
    AMD_DBGAPI_ADDRESS_SPACE_ACCESS_PROGRAM_CONSTANT,
    AMD_DBGAPI_ADDRESS_SPACE_ACCESS_DISPATCH_CONSTANT
} amd_dbgapi_address_space_access_t;

/* Whose memory an address means. */
typedef enum {
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_NONE,
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_LANE,
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_WAVE,
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_WORKGROUP,
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_AGENT,
    AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_PROCESS
} amd_dbgapi_segment_address_dependency_t;

typedef enum {
    AMD_DBGAPI_ADDRESS_CLASS_STATE_NOT_MEMBER,
    AMD_DBGAPI_ADDRESS_CLASS_STATE_MEMBER
} amd_dbgapi_address_class_state_t;

amd_dbgapi_status_t amd_dbgapi_architecture_address_class_list(amd_dbgapi_architecture_id_t architecture,
    size_t *count, amd_dbgapi_address_class_id_t **classes);
amd_dbgapi_status_t amd_dbgapi_address_class_get_info(amd_dbgapi_address_class_id_t address_class,
    amd_dbgapi_address_class_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_dwarf_address_class_to_address_class(amd_dbgapi_architecture_id_t architecture,
    uint64_t dwarf_class, amd_dbgapi_address_class_id_t *address_class);
amd_dbgapi_status_t amd_dbgapi_architecture_address_space_list(amd_dbgapi_architecture_id_t architecture,
    size_t *count, amd_dbgapi_address_space_id_t **spaces);
amd_dbgapi_status_t amd_dbgapi_address_space_get_info(amd_dbgapi_address_space_id_t space,
    amd_dbgapi_address_space_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_dwarf_address_space_to_address_space(amd_dbgapi_architecture_id_t architecture,
    uint64_t dwarf_space, amd_dbgapi_address_space_id_t *space);
amd_dbgapi_status_t amd_dbgapi_address_dependency(amd_dbgapi_address_space_id_t space,
    amd_dbgapi_segment_address_t address, amd_dbgapi_segment_address_dependency_t *dependency);

/* In the rest, wave and lane may be none where the address does not depend on them. */
amd_dbgapi_status_t amd_dbgapi_address_is_in_address_class(amd_dbgapi_wave_id_t wave, amd_dbgapi_lane_id_t lane,
    amd_dbgapi_address_space_id_t space, amd_dbgapi_segment_address_t address,
    amd_dbgapi_address_class_id_t address_class, amd_dbgapi_address_class_state_t *state);
/* `contiguous_bytes` follow each other in both spaces. */
amd_dbgapi_status_t amd_dbgapi_convert_address_space(amd_dbgapi_wave_id_t wave, amd_dbgapi_lane_id_t lane,
    amd_dbgapi_address_space_id_t from, amd_dbgapi_segment_address_t address, amd_dbgapi_address_space_id_t to,
    amd_dbgapi_segment_address_t *result, amd_dbgapi_size_t *contiguous_bytes);
/* `value_size` comes out as the bytes that were moved. It is an error only if none were. */
amd_dbgapi_status_t amd_dbgapi_read_memory(amd_dbgapi_process_id_t process, amd_dbgapi_wave_id_t wave,
    amd_dbgapi_lane_id_t lane, amd_dbgapi_address_space_id_t space, amd_dbgapi_segment_address_t address,
    amd_dbgapi_size_t *value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_write_memory(amd_dbgapi_process_id_t process, amd_dbgapi_wave_id_t wave,
    amd_dbgapi_lane_id_t lane, amd_dbgapi_address_space_id_t space, amd_dbgapi_segment_address_t address,
    amd_dbgapi_size_t *value_size, const void *value);

/* Processes */

typedef enum {
    AMD_DBGAPI_PROCESS_INFO_NOTIFIER = 1,                     /* notifier_t */
    AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_COUNT,                 /* size_t */
    AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_SHARE,                 /* watchpoint_share_kind_t */
    AMD_DBGAPI_PROCESS_INFO_PRECISE_MEMORY_SUPPORTED,         /* memory_precision_t */
    AMD_DBGAPI_PROCESS_INFO_PRECISE_ALU_EXCEPTIONS_SUPPORTED, /* alu_exceptions_precision_t */
    AMD_DBGAPI_PROCESS_INFO_OS_ID,                            /* os_process_id_t */
    AMD_DBGAPI_PROCESS_INFO_CORE_STATE                        /* core_state_data_t, of a frozen process */
} amd_dbgapi_process_info_t;

/* With NO_FORWARD, queues may stay suspended between calls, which makes calls much faster. */
typedef enum { AMD_DBGAPI_PROGRESS_NORMAL, AMD_DBGAPI_PROGRESS_NO_FORWARD } amd_dbgapi_progress_t;
typedef enum { AMD_DBGAPI_WAVE_CREATION_NORMAL, AMD_DBGAPI_WAVE_CREATION_STOP } amd_dbgapi_wave_creation_t;
/* With PRECISE, a wave stops at the instruction that is at fault, and runs more slowly. */
typedef enum { AMD_DBGAPI_MEMORY_PRECISION_NONE, AMD_DBGAPI_MEMORY_PRECISION_PRECISE } amd_dbgapi_memory_precision_t;
typedef enum {
    AMD_DBGAPI_ALU_EXCEPTIONS_PRECISION_NONE,
    AMD_DBGAPI_ALU_EXCEPTIONS_PRECISION_PRECISE
} amd_dbgapi_alu_exceptions_precision_t;

/* With no driver it succeeds, and all lists are empty. */
amd_dbgapi_status_t amd_dbgapi_process_attach(amd_dbgapi_client_process_id_t client, amd_dbgapi_process_id_t *process);
/* Resumes the waves, but for those that have a fault. */
amd_dbgapi_status_t amd_dbgapi_process_detach(amd_dbgapi_process_id_t process);
amd_dbgapi_status_t amd_dbgapi_process_get_info(amd_dbgapi_process_id_t process, amd_dbgapi_process_info_t query,
    size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_process_set_progress(amd_dbgapi_process_id_t process, amd_dbgapi_progress_t progress);
amd_dbgapi_status_t amd_dbgapi_process_set_wave_creation(amd_dbgapi_process_id_t process,
    amd_dbgapi_wave_creation_t creation);
amd_dbgapi_status_t amd_dbgapi_set_memory_precision(amd_dbgapi_process_id_t process,
    amd_dbgapi_memory_precision_t precision);
amd_dbgapi_status_t amd_dbgapi_set_alu_exceptions_precision(amd_dbgapi_process_id_t process,
    amd_dbgapi_alu_exceptions_precision_t precision);
/* Puts all of the GPU's state into memory, for a core file. It needs NO_FORWARD and WAVE_CREATION_STOP. */
amd_dbgapi_status_t amd_dbgapi_process_freeze(amd_dbgapi_process_id_t process);
amd_dbgapi_status_t amd_dbgapi_process_unfreeze(amd_dbgapi_process_id_t process);

/* In these six, no process means all. */
amd_dbgapi_status_t amd_dbgapi_process_code_object_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_code_object_id_t **code_objects, amd_dbgapi_changed_t *changed);
amd_dbgapi_status_t amd_dbgapi_process_agent_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_agent_id_t **agents, amd_dbgapi_changed_t *changed);
amd_dbgapi_status_t amd_dbgapi_process_queue_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_queue_id_t **queues, amd_dbgapi_changed_t *changed);
amd_dbgapi_status_t amd_dbgapi_process_dispatch_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_dispatch_id_t **dispatches, amd_dbgapi_changed_t *changed);
amd_dbgapi_status_t amd_dbgapi_process_workgroup_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_workgroup_id_t **workgroups, amd_dbgapi_changed_t *changed);
amd_dbgapi_status_t amd_dbgapi_process_wave_list(amd_dbgapi_process_id_t process, size_t *count,
    amd_dbgapi_wave_id_t **waves, amd_dbgapi_changed_t *changed);

/* Code objects, agents, queues, dispatches and work-groups */

typedef enum {
    AMD_DBGAPI_CODE_OBJECT_INFO_PROCESS = 1, /* process_id_t */
    AMD_DBGAPI_CODE_OBJECT_INFO_URI_NAME,    /* char *: file://PATH or memory://PID, then #offset=N&size=N */
    AMD_DBGAPI_CODE_OBJECT_INFO_LOAD_ADDRESS /* ptrdiff_t: what was added to its addresses */
} amd_dbgapi_code_object_info_t;

typedef enum {
    AMD_DBGAPI_AGENT_INFO_PROCESS = 1,                  /* process_id_t */
    AMD_DBGAPI_AGENT_INFO_NAME,                         /* char * */
    AMD_DBGAPI_AGENT_INFO_ARCHITECTURE,                 /* architecture_id_t */
    AMD_DBGAPI_AGENT_INFO_STATE,                        /* agent_state_t */
    AMD_DBGAPI_AGENT_INFO_PCI_DOMAIN,                   /* uint16_t */
    AMD_DBGAPI_AGENT_INFO_PCI_SLOT,                     /* uint16_t */
    AMD_DBGAPI_AGENT_INFO_PCI_VENDOR_ID,                /* uint32_t */
    AMD_DBGAPI_AGENT_INFO_PCI_DEVICE_ID,                /* uint32_t */
    AMD_DBGAPI_AGENT_INFO_EXECUTION_UNIT_COUNT,         /* size_t, of SIMDs */
    AMD_DBGAPI_AGENT_INFO_MAX_WAVES_PER_EXECUTION_UNIT, /* size_t */
    AMD_DBGAPI_AGENT_INFO_OS_ID                         /* os_agent_id_t */
} amd_dbgapi_agent_info_t;

typedef enum { AMD_DBGAPI_AGENT_STATE_SUPPORTED = 1, AMD_DBGAPI_AGENT_STATE_NOT_SUPPORTED } amd_dbgapi_agent_state_t;

typedef enum {
    AMD_DBGAPI_QUEUE_INFO_AGENT = 1,    /* agent_id_t */
    AMD_DBGAPI_QUEUE_INFO_PROCESS,      /* process_id_t */
    AMD_DBGAPI_QUEUE_INFO_ARCHITECTURE, /* architecture_id_t */
    AMD_DBGAPI_QUEUE_INFO_TYPE,         /* os_queue_type_t */
    AMD_DBGAPI_QUEUE_INFO_STATE,        /* queue_state_t */
    AMD_DBGAPI_QUEUE_INFO_ERROR_REASON, /* exceptions_t */
    AMD_DBGAPI_QUEUE_INFO_ADDRESS,      /* global_address_t, of the ring */
    AMD_DBGAPI_QUEUE_INFO_SIZE,         /* size_t, of the ring */
    AMD_DBGAPI_QUEUE_INFO_OS_ID         /* os_queue_id_t */
} amd_dbgapi_queue_info_t;

typedef enum { AMD_DBGAPI_QUEUE_STATE_VALID = 1, AMD_DBGAPI_QUEUE_STATE_ERROR } amd_dbgapi_queue_state_t;

typedef enum {
    AMD_DBGAPI_OS_QUEUE_TYPE_UNKNOWN = 0,
    AMD_DBGAPI_OS_QUEUE_TYPE_HSA_AQL = 1,
    AMD_DBGAPI_OS_QUEUE_TYPE_AMD_PM4 = 0x101,
    AMD_DBGAPI_OS_QUEUE_TYPE_AMD_SDMA = 0x201,
    AMD_DBGAPI_OS_QUEUE_TYPE_AMD_SDMA_XGMI = 0x202
} amd_dbgapi_os_queue_type_t;

typedef enum {
    AMD_DBGAPI_EXCEPTION_NONE = 0,
    AMD_DBGAPI_EXCEPTION_WAVE_ABORT = 0x1,
    AMD_DBGAPI_EXCEPTION_WAVE_TRAP = 0x2,
    AMD_DBGAPI_EXCEPTION_WAVE_MATH_ERROR = 0x4,
    AMD_DBGAPI_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION = 0x8,
    AMD_DBGAPI_EXCEPTION_WAVE_MEMORY_VIOLATION = 0x10,
    AMD_DBGAPI_EXCEPTION_WAVE_ADDRESS_ERROR = 0x20,
    AMD_DBGAPI_EXCEPTION_WAVE_APERTURE_VIOLATION = 0x20, /* its former name */
    AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_DIM_INVALID = 0x10000,
    AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID = 0x20000,
    AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_CODE_INVALID = 0x40000,
    AMD_DBGAPI_EXCEPTION_PACKET_UNSUPPORTED = 0x100000,
    AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_WORKGROUP_SIZE_INVALID = 0x200000,
    AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_REGISTER_COUNT_TOO_LARGE = 0x400000,
    AMD_DBGAPI_EXCEPTION_PACKET_VENDOR_UNSUPPORTED = 0x800000,
    AMD_DBGAPI_EXCEPTION_QUEUE_PREEMPTION_ERROR = INT32_MIN
} amd_dbgapi_exceptions_t;

typedef enum {
    AMD_DBGAPI_DISPATCH_INFO_QUEUE = 1,                       /* queue_id_t */
    AMD_DBGAPI_DISPATCH_INFO_AGENT,                           /* agent_id_t */
    AMD_DBGAPI_DISPATCH_INFO_PROCESS,                         /* process_id_t */
    AMD_DBGAPI_DISPATCH_INFO_ARCHITECTURE,                    /* architecture_id_t */
    AMD_DBGAPI_DISPATCH_INFO_OS_QUEUE_PACKET_ID,              /* os_queue_packet_id_t */
    AMD_DBGAPI_DISPATCH_INFO_BARRIER,                         /* dispatch_barrier_t */
    AMD_DBGAPI_DISPATCH_INFO_ACQUIRE_FENCE,                   /* dispatch_fence_scope_t */
    AMD_DBGAPI_DISPATCH_INFO_RELEASE_FENCE,                   /* dispatch_fence_scope_t */
    AMD_DBGAPI_DISPATCH_INFO_GRID_DIMENSIONS,                 /* uint32_t */
    AMD_DBGAPI_DISPATCH_INFO_WORKGROUP_SIZES,                 /* uint16_t[3] */
    AMD_DBGAPI_DISPATCH_INFO_GRID_SIZES,                      /* uint32_t[3], in work-items */
    AMD_DBGAPI_DISPATCH_INFO_PRIVATE_SEGMENT_SIZE,            /* size_t */
    AMD_DBGAPI_DISPATCH_INFO_GROUP_SEGMENT_SIZE,              /* size_t */
    AMD_DBGAPI_DISPATCH_INFO_KERNEL_ARGUMENT_SEGMENT_ADDRESS, /* global_address_t */
    AMD_DBGAPI_DISPATCH_INFO_KERNEL_DESCRIPTOR_ADDRESS,       /* global_address_t */
    AMD_DBGAPI_DISPATCH_INFO_KERNEL_CODE_ENTRY_ADDRESS,       /* global_address_t */
    AMD_DBGAPI_DISPATCH_INFO_KERNEL_COMPLETION_ADDRESS        /* global_address_t */
} amd_dbgapi_dispatch_info_t;

typedef enum { AMD_DBGAPI_DISPATCH_BARRIER_NONE, AMD_DBGAPI_DISPATCH_BARRIER_PRESENT } amd_dbgapi_dispatch_barrier_t;
typedef enum {
    AMD_DBGAPI_DISPATCH_FENCE_SCOPE_NONE,
    AMD_DBGAPI_DISPATCH_FENCE_SCOPE_AGENT,
    AMD_DBGAPI_DISPATCH_FENCE_SCOPE_SYSTEM
} amd_dbgapi_dispatch_fence_scope_t;

typedef enum {
    AMD_DBGAPI_WORKGROUP_INFO_DISPATCH = 1,   /* dispatch_id_t */
    AMD_DBGAPI_WORKGROUP_INFO_QUEUE,          /* queue_id_t */
    AMD_DBGAPI_WORKGROUP_INFO_AGENT,          /* agent_id_t */
    AMD_DBGAPI_WORKGROUP_INFO_PROCESS,        /* process_id_t */
    AMD_DBGAPI_WORKGROUP_INFO_ARCHITECTURE,   /* architecture_id_t */
    AMD_DBGAPI_WORKGROUP_INFO_WORKGROUP_COORD /* uint32_t[3] */
} amd_dbgapi_workgroup_info_t;

amd_dbgapi_status_t amd_dbgapi_code_object_get_info(amd_dbgapi_code_object_id_t code_object,
    amd_dbgapi_code_object_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_agent_get_info(amd_dbgapi_agent_id_t agent, amd_dbgapi_agent_info_t query,
    size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_queue_get_info(amd_dbgapi_queue_id_t queue, amd_dbgapi_queue_info_t query,
    size_t value_size, void *value);
/* The packets from `read` up to `write`, in order. `bytes` may be null. */
amd_dbgapi_status_t amd_dbgapi_queue_packet_list(amd_dbgapi_queue_id_t queue, amd_dbgapi_os_queue_packet_id_t *read,
    amd_dbgapi_os_queue_packet_id_t *write, size_t *byte_size, void **bytes);
amd_dbgapi_status_t amd_dbgapi_dispatch_get_info(amd_dbgapi_dispatch_id_t dispatch, amd_dbgapi_dispatch_info_t query,
    size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_workgroup_get_info(amd_dbgapi_workgroup_id_t workgroup,
    amd_dbgapi_workgroup_info_t query, size_t value_size, void *value);

/* Waves */

/* A wave that began before the attach may not know its dispatch and place: NOT_AVAILABLE. */
typedef enum {
    AMD_DBGAPI_WAVE_INFO_STATE = 1,                /* wave_state_t */
    AMD_DBGAPI_WAVE_INFO_STOP_REASON,              /* wave_stop_reasons_t, if stopped */
    AMD_DBGAPI_WAVE_INFO_WATCHPOINTS,              /* watchpoint_list_t, if stopped */
    AMD_DBGAPI_WAVE_INFO_WORKGROUP,                /* workgroup_id_t */
    AMD_DBGAPI_WAVE_INFO_DISPATCH,                 /* dispatch_id_t */
    AMD_DBGAPI_WAVE_INFO_QUEUE,                    /* queue_id_t */
    AMD_DBGAPI_WAVE_INFO_AGENT,                    /* agent_id_t */
    AMD_DBGAPI_WAVE_INFO_PROCESS,                  /* process_id_t */
    AMD_DBGAPI_WAVE_INFO_ARCHITECTURE,             /* architecture_id_t */
    AMD_DBGAPI_WAVE_INFO_PC,                       /* global_address_t, if stopped */
    AMD_DBGAPI_WAVE_INFO_EXEC_MASK,                /* uint64_t, if stopped */
    AMD_DBGAPI_WAVE_INFO_WORKGROUP_COORD,          /* uint32_t[3] */
    AMD_DBGAPI_WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP, /* uint32_t */
    AMD_DBGAPI_WAVE_INFO_LANE_COUNT                /* size_t */
} amd_dbgapi_wave_info_t;

/* A wave counts as stopped once the client has taken its event. */
typedef enum {
    AMD_DBGAPI_WAVE_STATE_RUN = 1,
    AMD_DBGAPI_WAVE_STATE_SINGLE_STEP,
    AMD_DBGAPI_WAVE_STATE_STOP
} amd_dbgapi_wave_state_t;

typedef enum {
    AMD_DBGAPI_WAVE_STOP_REASON_NONE = 0,
    AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT = 0x1,
    AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT = 0x2,
    AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP = 0x4,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_INPUT_DENORMAL = 0x8,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_DIVIDE_BY_0 = 0x10,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_OVERFLOW = 0x20,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_UNDERFLOW = 0x40,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_INEXACT = 0x80,
    AMD_DBGAPI_WAVE_STOP_REASON_FP_INVALID_OPERATION = 0x100,
    AMD_DBGAPI_WAVE_STOP_REASON_INT_DIVIDE_BY_0 = 0x200,
    AMD_DBGAPI_WAVE_STOP_REASON_DEBUG_TRAP = 0x400,
    AMD_DBGAPI_WAVE_STOP_REASON_ASSERT_TRAP = 0x800,
    AMD_DBGAPI_WAVE_STOP_REASON_TRAP = 0x1000,
    AMD_DBGAPI_WAVE_STOP_REASON_MEMORY_VIOLATION = 0x2000,
    AMD_DBGAPI_WAVE_STOP_REASON_ADDRESS_ERROR = 0x4000,
    AMD_DBGAPI_WAVE_STOP_REASON_APERTURE_VIOLATION = 0x4000, /* its former name */
    AMD_DBGAPI_WAVE_STOP_REASON_ILLEGAL_INSTRUCTION = 0x8000,
    AMD_DBGAPI_WAVE_STOP_REASON_ECC_ERROR = 0x10000,
    AMD_DBGAPI_WAVE_STOP_REASON_FATAL_HALT = 0x20000
} amd_dbgapi_wave_stop_reasons_t;

typedef enum { AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_RESUME_MODE_SINGLE_STEP } amd_dbgapi_resume_mode_t;
typedef enum { AMD_DBGAPI_DISPLACED_STEPPING_INFO_PROCESS = 1 /* process_id_t */ } amd_dbgapi_displaced_stepping_info_t;

amd_dbgapi_status_t amd_dbgapi_wave_get_info(amd_dbgapi_wave_id_t wave, amd_dbgapi_wave_info_t query,
    size_t value_size, void *value);
/* An event follows. */
amd_dbgapi_status_t amd_dbgapi_wave_stop(amd_dbgapi_wave_id_t wave);
/* Its last event must have been processed. Exceptions go to the runtime, which most often ends the process. */
amd_dbgapi_status_t amd_dbgapi_wave_resume(amd_dbgapi_wave_id_t wave, amd_dbgapi_resume_mode_t mode,
    amd_dbgapi_exceptions_t exceptions);

/* To pass a breakpoint that stays in place: start, with the bytes that it covers; resume for a single step; complete. */
amd_dbgapi_status_t amd_dbgapi_displaced_stepping_start(amd_dbgapi_wave_id_t wave, const void *covered_bytes,
    amd_dbgapi_displaced_stepping_id_t *stepping);
amd_dbgapi_status_t amd_dbgapi_displaced_stepping_complete(amd_dbgapi_wave_id_t wave,
    amd_dbgapi_displaced_stepping_id_t stepping);
amd_dbgapi_status_t amd_dbgapi_displaced_stepping_get_info(amd_dbgapi_displaced_stepping_id_t stepping,
    amd_dbgapi_displaced_stepping_info_t query, size_t value_size, void *value);

/* Watchpoints */

typedef enum {
    AMD_DBGAPI_WATCHPOINT_INFO_PROCESS = 1, /* process_id_t */
    AMD_DBGAPI_WATCHPOINT_INFO_ADDRESS,     /* global_address_t */
    AMD_DBGAPI_WATCHPOINT_INFO_SIZE         /* size_t */
} amd_dbgapi_watchpoint_info_t;

typedef enum {
    AMD_DBGAPI_WATCHPOINT_KIND_LOAD = 1,
    AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW,
    AMD_DBGAPI_WATCHPOINT_KIND_RMW,
    AMD_DBGAPI_WATCHPOINT_KIND_ALL
} amd_dbgapi_watchpoint_kind_t;

/* Whether other processes compete for the GPU's few watchpoints. */
typedef enum {
    AMD_DBGAPI_WATCHPOINT_SHARE_KIND_UNSUPPORTED,
    AMD_DBGAPI_WATCHPOINT_SHARE_KIND_UNSHARED,
    AMD_DBGAPI_WATCHPOINT_SHARE_KIND_SHARED
} amd_dbgapi_watchpoint_share_kind_t;

typedef struct {
    size_t count;
    amd_dbgapi_watchpoint_id_t *watchpoint_ids;
} amd_dbgapi_watchpoint_list_t;

/* It covers an aligned power of two, so ask for its address and size: it may be wider, or end early. */
amd_dbgapi_status_t amd_dbgapi_set_watchpoint(amd_dbgapi_process_id_t process, amd_dbgapi_global_address_t address,
    amd_dbgapi_size_t size, amd_dbgapi_watchpoint_kind_t kind, amd_dbgapi_watchpoint_id_t *watchpoint);
amd_dbgapi_status_t amd_dbgapi_remove_watchpoint(amd_dbgapi_watchpoint_id_t watchpoint);
amd_dbgapi_status_t amd_dbgapi_watchpoint_get_info(amd_dbgapi_watchpoint_id_t watchpoint,
    amd_dbgapi_watchpoint_info_t query, size_t value_size, void *value);

/* Events, and the library's own breakpoint */

typedef enum {
    AMD_DBGAPI_EVENT_KIND_NONE,
    AMD_DBGAPI_EVENT_KIND_WAVE_STOP,
    AMD_DBGAPI_EVENT_KIND_WAVE_COMMAND_TERMINATED,  /* a single step ended the wave, or was called off */
    AMD_DBGAPI_EVENT_KIND_CODE_OBJECT_LIST_UPDATED, /* set breakpoints in the new code before processing it */
    AMD_DBGAPI_EVENT_KIND_BREAKPOINT_RESUME,        /* the host's thread may go on */
    AMD_DBGAPI_EVENT_KIND_RUNTIME,                  /* the runtime waits until it is processed */
    AMD_DBGAPI_EVENT_KIND_QUEUE_ERROR               /* never raised; ask a queue for its state */
} amd_dbgapi_event_kind_t;

/* A query that the kind has no answer to is an INVALID_ARGUMENT. */
typedef enum {
    AMD_DBGAPI_EVENT_INFO_PROCESS = 1,   /* process_id_t */
    AMD_DBGAPI_EVENT_INFO_KIND,          /* event_kind_t */
    AMD_DBGAPI_EVENT_INFO_WAVE,          /* wave_id_t */
    AMD_DBGAPI_EVENT_INFO_BREAKPOINT,    /* breakpoint_id_t */
    AMD_DBGAPI_EVENT_INFO_CLIENT_THREAD, /* client_thread_id_t */
    AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE, /* runtime_state_t */
    AMD_DBGAPI_EVENT_INFO_QUEUE          /* queue_id_t */
} amd_dbgapi_event_info_t;

typedef enum {
    AMD_DBGAPI_RUNTIME_STATE_LOADED_SUCCESS = 1,
    AMD_DBGAPI_RUNTIME_STATE_UNLOADED,
    AMD_DBGAPI_RUNTIME_STATE_LOADED_ERROR_RESTRICTION
} amd_dbgapi_runtime_state_t;

typedef enum { AMD_DBGAPI_BREAKPOINT_INFO_PROCESS = 1 /* process_id_t */ } amd_dbgapi_breakpoint_info_t;
/* With HALT, keep the thread stopped until a BREAKPOINT_RESUME event. */
typedef enum { AMD_DBGAPI_BREAKPOINT_ACTION_RESUME = 1, AMD_DBGAPI_BREAKPOINT_ACTION_HALT } amd_dbgapi_breakpoint_action_t;

/* No process means any. With no event, `event` is none. */
amd_dbgapi_status_t amd_dbgapi_process_next_pending_event(amd_dbgapi_process_id_t process,
    amd_dbgapi_event_id_t *event, amd_dbgapi_event_kind_t *kind);
amd_dbgapi_status_t amd_dbgapi_event_get_info(amd_dbgapi_event_id_t event, amd_dbgapi_event_info_t query,
    size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_event_processed(amd_dbgapi_event_id_t event);
amd_dbgapi_status_t amd_dbgapi_breakpoint_get_info(amd_dbgapi_breakpoint_id_t breakpoint,
    amd_dbgapi_breakpoint_info_t query, size_t value_size, void *value);
amd_dbgapi_status_t amd_dbgapi_report_breakpoint_hit(amd_dbgapi_breakpoint_id_t breakpoint,
    amd_dbgapi_client_thread_id_t thread, amd_dbgapi_breakpoint_action_t *action);

#ifdef __cplusplus
}
#endif
#endif
