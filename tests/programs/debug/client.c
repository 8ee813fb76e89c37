/* A small debugger over the C library. It attaches to ring.c before that starts, or for `ring` once a kernel runs. */
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (printf("wrong at line %d\n", __LINE__), kill(child, SIGKILL), exit(9)))
#define GIVES(status, call) MUST(amd_dbgapi_##call == AMD_DBGAPI_STATUS_##status)
#define OK(call) GIVES(SUCCESS, call)
#define GET(type, what, id, query) ({ type value; OK(what##_get_info(id, AMD_DBGAPI_##query, sizeof value, &value)); value; })

int fill_rings(int turns, int told);

static pid_t child;
static int news[2], core_memory;
static uint64_t words;
static amd_dbgapi_process_id_t process;
static amd_dbgapi_architecture_id_t architecture;
static amd_dbgapi_core_state_data_t note;
static amd_dbgapi_wave_id_t *waves;
static size_t wave_count;

static amd_dbgapi_status_t about(amd_dbgapi_client_process_id_t client, amd_dbgapi_client_process_info_t query, size_t size, void *value) {
    int wants_pid = query == AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID;
    if (wants_pid == (note.data != NULL)) return AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE;
    memcpy(value, wants_pid ? (void *)&child : (void *)&note, size);
    return AMD_DBGAPI_STATUS_SUCCESS;
}

/* It has no use for the list of code objects. */
static amd_dbgapi_status_t insert(amd_dbgapi_client_process_id_t client, amd_dbgapi_global_address_t address, amd_dbgapi_breakpoint_id_t id) {
    return AMD_DBGAPI_STATUS_SUCCESS;
}

static amd_dbgapi_status_t take_out(amd_dbgapi_client_process_id_t client, amd_dbgapi_breakpoint_id_t id) {
    return AMD_DBGAPI_STATUS_SUCCESS;
}

/* The frozen program's memory stands for a core file's. */
static amd_dbgapi_status_t transfer(amd_dbgapi_client_process_id_t client, amd_dbgapi_global_address_t address, amd_dbgapi_size_t *size, void *to, const void *from) {
    ssize_t done = to ? pread(core_memory, to, *size, address) : pwrite(core_memory, from, *size, address);
    *size = done;
    return done > 0 ? AMD_DBGAPI_STATUS_SUCCESS : AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS;
}

static void say(amd_dbgapi_log_level_t level, const char *text) { fprintf(stderr, "%s\n", text); }

/* Processes events up to one of that kind. */
static void await(amd_dbgapi_event_kind_t wanted) {
    for (amd_dbgapi_event_kind_t kind = -1; kind != wanted;) {
        amd_dbgapi_event_id_t event;
        struct pollfd notifier = {GET(amd_dbgapi_notifier_t, process, process, PROCESS_INFO_NOTIFIER), POLLIN};
        for (char byte; read(notifier.fd, &byte, 1) > 0;) {}
        OK(process_next_pending_event(process, &event, &kind));
        if (event.handle) OK(event_processed(event));
        else MUST(kind == wanted || poll(&notifier, 1, 60000) == 1);
    }
}

static void move(amd_dbgapi_wave_id_t wave, amd_dbgapi_lane_id_t lane, uint64_t dwarf_space, uint64_t address, void *to, const void *from) {
    amd_dbgapi_address_space_id_t space = AMD_DBGAPI_ADDRESS_SPACE_GLOBAL;
    amd_dbgapi_size_t size = 4;
    if (dwarf_space) OK(dwarf_address_space_to_address_space(architecture, dwarf_space, &space));
    if (to) OK(read_memory(process, wave, lane, space, address, &size, to));
    else OK(write_memory(process, wave, lane, space, address, &size, from));
}

static void put(uint64_t address, uint32_t word) { move(AMD_DBGAPI_WAVE_NONE, AMD_DBGAPI_LANE_NONE, 0, address, NULL, &word); }

static uint32_t get(amd_dbgapi_wave_id_t wave, amd_dbgapi_lane_id_t lane, uint64_t dwarf_space, uint64_t address) {
    uint32_t word;
    move(wave, lane, dwarf_space, address, &word, NULL);
    return word;
}

static void list_waves(void) {
    do OK(process_wave_list(process, &wave_count, &waves, NULL));
    while (wave_count == 0 && usleep(200) == 0);
    architecture = GET(amd_dbgapi_architecture_id_t, wave, waves[0], WAVE_INFO_ARCHITECTURE);
}

static void resume_all(void) {
    for (size_t i = 0; i < wave_count; i++) OK(wave_resume(waves[i], AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_NONE));
}

/* Once the last wave has filled its part of the LDS. Returns that wave. */
static amd_dbgapi_wave_id_t stop_all(void) {
    for (;; resume_all(), usleep(1000)) {
        amd_dbgapi_wave_id_t last = {0};
        list_waves();
        for (size_t i = 0; i < wave_count; i++) {
            OK(wave_stop(waves[i]));
            await(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
            if (GET(uint32_t, wave, waves[i], WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP) == wave_count - 1) last = waves[i];
        }
        MUST(wave_count * GET(size_t, wave, last, WAVE_INFO_LANE_COUNT) == 128);
        if (get(last, 0, 3, 4 * 127) == 1627) return last;
    }
}

static uint64_t pc(amd_dbgapi_wave_id_t wave) { return GET(uint64_t, wave, wave, WAVE_INFO_PC); }
static int reasons(amd_dbgapi_wave_id_t wave) { return GET(amd_dbgapi_wave_stop_reasons_t, wave, wave, WAVE_INFO_STOP_REASON); }

static void ring(int turns) {
    for (int turn = 1; turn <= turns; turn++) {
        amd_dbgapi_os_queue_packet_id_t head, tail;
        amd_dbgapi_size_t size;
        void *packets;
        list_waves();
        amd_dbgapi_dispatch_id_t dispatch = GET(amd_dbgapi_dispatch_id_t, wave, waves[0], WAVE_INFO_DISPATCH);
        OK(queue_packet_list(GET(amd_dbgapi_queue_id_t, wave, waves[0], WAVE_INFO_QUEUE), &head, &tail, &size, &packets));
        MUST(head == 65 * (turn - 1) && tail == head + 64 && size == 64 * 64 && *(char *)packets == 2);
        MUST(GET(uint64_t, dispatch, dispatch, DISPATCH_INFO_OS_QUEUE_PACKET_ID) == head);
        put(words, turn);
        MUST(turn == turns || read(news[0], &words, sizeof words) > 0);
    }
    printf("%d packets found in 64 slots\n", turns);
}

static void control(void) {
    amd_dbgapi_wave_id_t last = stop_all();
    amd_dbgapi_register_id_t counter = GET(amd_dbgapi_register_id_t, architecture, architecture, ARCHITECTURE_INFO_PC_REGISTER);
    amd_dbgapi_displaced_stepping_id_t stepping;
    amd_dbgapi_watchpoint_id_t watch;
    uint32_t lane = GET(size_t, wave, last, WAVE_INFO_LANE_COUNT) - 1, own = 0, changed = 700;
    uint64_t place, small;
    GIVES(ERROR_WAVE_STOPPED, wave_stop(last));
    GIVES(ERROR_INVALID_ARGUMENT_COMPATIBILITY, wave_get_info(last, AMD_DBGAPI_WAVE_INFO_PC, 4, &small));
    while (get(last, lane, 5, own) != 627) own += 4;
    move(last, lane, 5, own, NULL, &changed);

    /* By now it is in its loop, so it comes back to a breakpoint at its place. */
    for (int i = 0; i < 40; i++) {
        OK(wave_resume(last, AMD_DBGAPI_RESUME_MODE_SINGLE_STEP, AMD_DBGAPI_EXCEPTION_NONE));
        await(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
        MUST(reasons(last) == AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP);
    }
    uint32_t covered = get(last, 0, 0, place = pc(last));
    put(place, *GET(uint32_t *, architecture, architecture, ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION));
    for (int i = 0; i < 3; i++) {
        OK(displaced_stepping_start(last, &covered, &stepping));
        GIVES(ERROR_RESUME_DISPLACED_STEPPING, wave_resume(last, AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_NONE));
        OK(wave_resume(last, AMD_DBGAPI_RESUME_MODE_SINGLE_STEP, AMD_DBGAPI_EXCEPTION_NONE));
        await(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
        OK(displaced_stepping_complete(last, stepping));
        OK(wave_resume(last, AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_NONE));
        await(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
        MUST(reasons(last) == AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT);
        MUST(pc(last) == place + GET(size_t, architecture, architecture, ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_PC_ADJUST));
        OK(write_register(last, counter, 0, 8, &place));
    }
    put(place, covered);

    OK(set_watchpoint(process, words + 4 * (64 + 127), 4, AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW, &watch));
    put(words, 1);
    resume_all();
    await(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
    MUST(reasons(last) == AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT);
    MUST(GET(amd_dbgapi_watchpoint_list_t, wave, last, WAVE_INFO_WATCHPOINTS).watchpoint_ids[0].handle == watch.handle);
    MUST(get(last, 0, 0, words + 4 * (64 + 127)) == 700 + 1627);
    put(words + 4 * (64 + 127), 627 + 1627);
    OK(remove_watchpoint(watch));
    GIVES(ERROR_INVALID_WATCHPOINT_ID, remove_watchpoint(watch));
    puts("controlled");
}

static void core(void) {
    amd_dbgapi_wave_id_t last = stop_all();
    amd_dbgapi_process_id_t live = process;
    uint64_t place = pc(last);
    size_t count = wave_count, found = 0;
    OK(process_set_progress(process, AMD_DBGAPI_PROGRESS_NO_FORWARD));
    OK(process_set_wave_creation(process, AMD_DBGAPI_WAVE_CREATION_STOP));
    OK(process_freeze(process));
    note = GET(amd_dbgapi_core_state_data_t, process, process, PROCESS_INFO_CORE_STATE);
    OK(process_attach((amd_dbgapi_client_process_id_t)&note, &process));
    list_waves();
    await(AMD_DBGAPI_EVENT_KIND_NONE);
    for (size_t i = 0; i < wave_count; i++)
        if (GET(uint32_t, wave, waves[i], WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP) == count - 1)
            found += pc(waves[i]) == place && get(waves[i], 0, 3, 4 * 127) == 1627;
    MUST(wave_count == count && found == 1);
    OK(process_detach(process));
    OK(process_unfreeze(process = live));
    put(words, 1);
    puts("the same in the core");
}

int main(int count, char **arguments) {
    amd_dbgapi_callbacks_t callbacks = {malloc, free, about, insert, take_out, transfer, say};
    int turns = strcmp(arguments[1], "ring") ? 1 : 130, is_early = arguments[1][0] == 'c', go[2], status;
    char path[32];
    if (pipe(news) || pipe(go) || (child = fork()) == 0) _exit(read(go[0], path, 1) != 1 || fill_rings(turns, news[1]));
    MUST(is_early || (write(go[1], "", 1) > 0 && read(news[0], &words, sizeof words) > 0));
    amd_dbgapi_set_log_level(AMD_DBGAPI_LOG_LEVEL_WARNING);
    OK(initialize(&callbacks));
    if (!strcmp(arguments[1], "stranger")) {
        GIVES(ERROR_RESTRICTION, process_attach((amd_dbgapi_client_process_id_t)&child, &process));
        return kill(child, SIGKILL), puts("refused") < 0;
    }
    MUST(ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL) == 0);
    sprintf(path, "/proc/%d/mem", child), core_memory = open(path, O_RDWR);
    OK(process_attach((amd_dbgapi_client_process_id_t)&child, &process));
    MUST(!is_early || write(go[1], "", 1) > 0);
    await(AMD_DBGAPI_EVENT_KIND_RUNTIME);
    MUST(!is_early || read(news[0], &words, sizeof words) > 0);
    if (turns > 1) ring(turns);
    else (strcmp(arguments[1], "core") ? control : core)();
    /* That sets the waves free. */
    OK(process_detach(process));
    GIVES(ERROR_INVALID_WAVE_ID, wave_stop(waves[0]));
    MUST(waitpid(child, &status, 0) == child && status == 0);
    OK(finalize());
}
