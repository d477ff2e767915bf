/*
 * What a running target controls. The first byte chooses which: its files in /proc, its stack when
 * it crashes, or the memory that its detours count in.
 */
#include <stdio.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/file.h"
#include "fuzz.h"
#include "fuzz/crash_stack.h"
#include "process/auxiliary.h"
#include "record/detour/detours.h"
#include "record/detour/state.h"
#include "store/load.h"

#define PROGRAM "programs/target"

enum part {
    PART_PROC,
    PART_STACK,
    PART_AREA, /* plus the mode */
    PARTS = PART_AREA + MODE_TRACE + 1,
};

enum {
    MOST_STACK_SIZE = 1024,
    MOST_DRAINS = 8, /* each may read a whole ring */
};

static struct reader proc_file;

struct error *__wrap_file_read(const char *path, struct buffer *contents);
struct error *__wrap_detour_keeper_start(int file, int *keeper);
struct error *__wrap_lender_map(struct lender *lender, bool is_code, uint64_t start, uint64_t size,
                                uint64_t offset, int64_t *result);

struct error *__wrap_file_read(const char *path, struct buffer *contents)
{
    fuzz_require(strncmp(path, "/proc/", 6) == 0, "only files of /proc are read whole");
    put_bytes(contents, proc_file.at, reader_left(&proc_file));
    return NULL;
}

/* No process runs the copies, so none needs a keeper or a mapping. */
struct error *__wrap_detour_keeper_start(int file, int *keeper)
{
    (void)file;
    *keeper = -1;
    return NULL;
}

struct error *__wrap_lender_map(struct lender *lender, bool is_code, uint64_t start, uint64_t size,
                                uint64_t offset, int64_t *result)
{
    (void)lender, (void)is_code, (void)start, (void)offset;
    *result = (int64_t)size;
    return NULL;
}

static void read_proc(struct reader input)
{
    proc_file = input;
    CLEANUP(mappings_free) struct mappings mappings = {0};
    struct thread_status status;
    struct auxiliary auxiliary;
    fuzz_require_ok(mappings_read(getpid(), &mappings));
    ARRAY_FOR(mapping, mappings.list)
        fuzz_require(!strchr(mapping->path, '\n'), "a path ends with its line");
    fuzz_require_ok(thread_status_read(getpid(), &status));
    fuzz_require(status.depth - 1 < PID_NAMESPACE_DEPTH_MAX, "a thread has an id");
    fuzz_require_ok(auxiliary_read(getpid(), &auxiliary));
}

static struct probed_module *open_session(struct session *session,
                                          const struct record_options *options)
{
    struct probed_module *module;
    fuzz_require_ok(session_open(session, options, USE_RECORDING));
    fuzz_require_ok(modules_load(&session->modules, PROGRAM, PROGRAM, &module));
    fuzz_require_ok(modules_enrol(&session->modules, module));
    return module;
}

static struct record_options options_for(enum mode mode)
{
    static char program[] = PROGRAM, *command[] = {program, NULL};
    return (struct record_options){.launch.command = command, .mode = mode, .buffer_size = 1};
}

/* A child that stays stopped before the program's first instruction, and ends with us. */
static pid_t start_child(struct buffer *maps)
{
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execl(PROGRAM, PROGRAM, NULL);
        _exit(1);
    }
    int status;
    fuzz_require(child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status),
                 "the child is stopped");
    fuzz_require_ok(tracee_request(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL));
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/maps", child);
    FILE *file = fopen(path, "re");
    fuzz_require(file, "the child has mappings");
    for (int byte; (byte = getc(file)) != EOF;)
        put_unsigned(maps, (uint64_t)byte, 1);
    fclose(file);
    return child;
}

/* The input is the instruction pointer, and then the top of the stack. */
static void unwind(struct reader input)
{
    static struct record_options options;
    static struct session session;
    static struct placement placement;
    static struct space space = {.placements = {&placement, 1, 1}};
    static struct process process = {.space = &space};
    static struct buffer maps;
    if (!process.pid) {
        options = options_for(MODE_HIT);
        placement.module = open_session(&session, &options);
        placement.end = placement.module->plan->graph->end;
        process.pid = start_child(&maps);
    }
    uint8_t stack[MOST_STACK_SIZE] = {0};
    struct registers registers;
    fuzz_require_ok(tracee_get_registers(process.pid, &registers));
    error_free(tracee_set_pointer(process.pid, read_u64(&input)));
    memcpy(stack, input.at, MIN(reader_left(&input), sizeof(stack)));
    error_free(memory_write((struct memory){-1, process.pid}, registers_stack(&registers), stack,
                            sizeof(stack)));

    proc_file = reader_of(maps.bytes, maps.size);
    AUTO_FREE struct buffer frames = {0};
    uint32_t place, count = 0;
    crash_stack_read(&(struct thread){.tid = process.pid, .process = &process}, &frames, &place);
    for (size_t at = 0; at < frames.size; at++)
        count += !frames.bytes[at];
    fuzz_require(place < count, "the place of a crash is one of its frames");
}

/* A write is an offset of 3 bytes, a size of 1, and the bytes. With none, ucov takes the hits. */
static void write_area(struct supervisor *supervisor, const struct area *area, struct reader input)
{
    uint64_t area_size = supervisor->detours->area_size;
    for (unsigned drains = 0; reader_left(&input) && drains < MOST_DRAINS;) {
        uint64_t offset = read_unsigned(&input, 3) % area_size;
        struct reader bytes = read_part(&input, read_u8(&input));
        if (reader_left(&bytes)) {
            memcpy((uint8_t *)area->head + offset, bytes.at,
                   MIN(reader_left(&bytes), area_size - offset));
        } else {
            fuzz_require_ok(detour_engine.take_hits(supervisor));
            drains++;
        }
    }
    fuzz_require_ok(detour_engine.take_hits(supervisor));
    fuzz_require_ok(detour_engine.read_counters(supervisor));
}

static void run_thread(struct session *session, struct probed_module *module, struct reader input)
{
    struct space space = {0};
    struct process process = {.space = &space};
    struct thread thread = {.process = &process, .is_held = true};
    struct supervisor supervisor = {.session = session,
                                    .threads = {&(struct thread *){&thread}, 1, 1}};
    fuzz_require_ok(detour_engine.open(&supervisor));
    fuzz_require_ok(detour_engine.prepare(&supervisor, module));
    module->was_moved = true;
    space.detours.area_size = module->moved->end;
    fuzz_require_ok(collector_start_thread(&session->collector, 1, NO_ID, NO_ID, &thread.id));
    fuzz_require_ok(detours_welcome(&supervisor, &thread));
    detours_change_area(&thread);
    write_area(&supervisor, thread.detours.area, input);
    fuzz_require_ok(collector_lose_thread(&session->collector, thread.id));
    detour_engine.close(&supervisor);
    free(space.detours.arenas.items);
}

/* Whatever the target has done to its area, the recording must be saved and open again. */
static void record(enum mode mode, struct reader input)
{
    const struct record_options options = options_for(mode);
    CLEANUP(session_release) struct session session = {0};
    struct probed_module *module = open_session(&session, &options);
    int file = fuzz_file("", 0);
    fuzz_require_ok(writer_open_descriptor(file, "output", &session.writer));
    session.collector.writer = mode == MODE_TRACE ? session.writer : NULL;
    run_thread(&session, module, input);
    fuzz_require_ok(session_derive(&session, 0, true));
    fuzz_require_ok(writer_finish(session.writer, session.recording));

    AUTO(recording) saved = NULL;
    fuzz_require_ok(recording_load_descriptor(file, "output", &saved));
    if (mode != MODE_TRACE)
        return;
    AUTO(trace_cursor) cursor = NULL;
    fuzz_require_ok(trace_cursor_open("output", saved, ALL_THREADS, &cursor));
    for (const struct event *event = &(struct event){0}; event;)
        fuzz_require_ok(trace_cursor_next(cursor, &event));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct reader input = reader_of(bytes, size);
    enum part part = read_u8(&input) % PARTS;
    if (part == PART_PROC)
        read_proc(input);
    else if (part == PART_STACK && size > 1)
        unwind(input);
    else if (part >= PART_AREA && relocator_is_available())
        record(part - PART_AREA, input);
    return 0;
}
