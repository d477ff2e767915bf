/* Runs the target to an address, and puts the fork server's code into it. */
#include "fuzz/startup.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "binary/demangle.h"
#include "binary/dynamic.h"
#include "process/auxiliary.h"
#include "record/rendezvous.h"
#include "store/cache.h"

static bool find_in_graph(const struct graph *graph, const char *point, uint64_t *address)
{
    if (strncmp(point, "0x", 2) == 0) {
        char *end;
        *address = strtoull(point, &end, 16);
        return !*end && graph_block_at(graph, *address) != NO_ID;
    }
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        *address = graph->blocks.items[graph->functions.items[function].entry].address;
        if (symbol_matches(point, graph_function_name(graph, function)))
            return true;
    }
    return false;
}

/* Sets `pointer` if the point lies in the placement's file. */
static struct error *find_in_file(const struct session *session, const struct placement *placement,
                                  const char *point, uint64_t *pointer)
{
    AUTO(binary) own_binary = NULL;
    AUTO(graph) own_graph = NULL;
    const struct probed_module *module = placement->module;
    if (!module && error_discard(binary_open(placement->file->path, &own_binary)))
        return NULL;
    if (!module)
        TRY(cache_analyse(own_binary, ANALYSIS_BARE, session->options->observer, &own_graph));
    uint64_t address, offset;
    if (find_in_graph(module ? module->plan->graph : own_graph, point, &address) &&
        binary_offset_of(module ? module->binary : own_binary, address, &offset) &&
        placement_overlaps(placement, placement->file_base + offset,
                           placement->file_base + offset + 1))
        *pointer = placement->file_base + offset;
    return NULL;
}

/* Looks in the program first, whether or not it is traced, and then in the modules. */
static struct error *find_point(const struct session *session, const struct space *space,
                                uint64_t entry, const char *point, uint64_t *pointer)
{
    *pointer = 0;
    ARRAY_FOR(placement, space->placements)
        if (placement_overlaps(placement, entry, entry + 1) && !*pointer)
            TRY(find_in_file(session, placement, point, pointer));
    ARRAY_FOR(placement, space->placements)
        if (placement->module && !*pointer)
            TRY(find_in_file(session, placement, point, pointer));
    if (*pointer)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "--start %s is no function and no block of the program or of a module that it "
                     "loads at start. 'ucov blocks' lists them",
                     point);
}

static struct error *ended_early(const struct session *session, const char *program)
{
    int status = session->command_status;
    return error_new(ERROR_INVALID, "%s ended, with %s %d, before the fork server's starting point",
                     program, WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static struct error *run_to(struct supervisor *supervisor, const char *program, uint64_t pointer,
                            struct thread **thread)
{
    TRY(rendezvous_run_to(supervisor, pointer, thread));
    if (!*thread)
        return ended_early(supervisor->session, program);
    return WSTOPSIG((*thread)->status) == FAULTING_SIGNAL
               ? NULL
               : error_new(ERROR_INVALID, "%s ran another program before the starting point",
                           program);
}

struct error *startup_reach(struct supervisor *supervisor, struct launch *launch, const char *point,
                            struct thread **thread)
{
    TRY(rendezvous_launch(supervisor, launch, thread));
    if (!*thread)
        return ended_early(supervisor->session, launch->program);
    struct auxiliary auxiliary;
    TRY(auxiliary_read(launch->pid, &auxiliary));
    uint64_t pointer = auxiliary.entry;
    TRY(run_to(supervisor, launch->program, pointer, thread));
    if (point)
        TRY(find_point(supervisor->session, thread_space(*thread), auxiliary.entry, point,
                       &pointer));
    return pointer != auxiliary.entry ? run_to(supervisor, launch->program, pointer, thread) : NULL;
}

static struct error *map_code(struct supervisor *supervisor, struct thread *thread, size_t size,
                              uint64_t *start)
{
    CLEANUP(remote_end) struct remote remote = {0};
    int64_t result;
    TRY(supervisor_begin_calls(supervisor, thread, &remote));
    TRY(REMOTE_CALL(&remote, &result, mmap, 0, size, PROT_READ | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX));
    /* It was stopped for a fault, and has no call of its own to restart. */
    thread->wants_pause = false;
    *start = (uint64_t)result;
    errno = (int)-result;
    return result < 0 ? error_errno("cannot map a fork server") : NULL;
}

struct error *startup_plant_server(struct supervisor *supervisor, struct thread *thread,
                                   const char *program, struct fork_settings settings)
{
    if (thread->process->users > 1)
        return error_new(
            ERROR_INVALID,
            "%s has started threads, which a fork would lose. Choose an earlier --start", program);
    struct registers registers;
    uint64_t start = 0, entry;
    TRY(tracee_get_registers(thread->tid, &registers));
    settings.resume = registers_pointer(&registers);
    AUTO_FREE struct buffer image = {0};
    TRY(fork_stub_image(&settings, &image, &entry));
    TRY(map_code(supervisor, thread, image.size, &start));
    TRY(memory_write(thread_memory(thread), start, image.bytes, image.size));
    return tracee_set_pointer(thread->tid, start + entry);
}

static bool can_load_code(const struct probed_module *module)
{
    const struct binary *binary = module->binary;
    static const char *const loaders[] = {"exec",   "fexecve", "posix_spawn", "system", "popen",
                                          "dlopen", "dlmopen", "syscall",     NULL};
    if (dynamic_imports_any(binary, loaders))
        return true;
    /* Code that has a C library and yet makes a call itself could make any. */
    ARRAY_FOR(block, module->plan->graph->blocks)
        if (block->end == END_SYSTEM && dynamic_needed(binary, 0))
            return true;
    ARRAY_FOR(segment, binary->segments)
        if (segment->is_executable &&
            machine_find_call(binary->bytes + segment->offset, segment->file_size, SYS_execve))
            return true;
    return false;
}

bool startup_may_map_more(const struct session *session, const struct space *space)
{
    ARRAY_FOR(module, session->modules.list) {
        bool is_armed = false;
        ARRAY_FOR(placement, space->placements)
            is_armed |= placement->module == *module && placement->engine;
        if (!is_armed || can_load_code(*module))
            return true;
    }
    return false;
}
