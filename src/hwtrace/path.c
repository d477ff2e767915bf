/* Threads, their interruptions, and the sums of their runs. */
#include "hwtrace/path.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/distinct.h"
#include "base/file.h"
#include "base/format.h"
#include "store/cache.h"

enum {
    GAPS_LISTED = 50
};

void path_free(struct path *path)
{
    traced_code_free(&path->code);
    ARRAY_FREE(path->threads);
}

bool path_wants_module(const struct path *path, const char *name)
{
    const char *file_name = path_file_name(name);
    if (!path->adds_modules) {
        ARRAY_FOR(module, path->recording->modules)
            if (strcmp(path_file_name(module->path), file_name) == 0)
                return true;
        return false;
    }
    for (uint32_t index = 0; index < path->module_glob_count; index++) {
        const char *glob = path_file_name(path->module_globs[index]);
        AUTO_FREE char *resolved =
            glob == path->module_globs[index] ? NULL : realpath(path->module_globs[index], NULL);
        if (strcmp(glob, file_name) == 0 || fnmatch(glob, file_name, 0) == 0 ||
            (resolved && strcmp(resolved, name) == 0))
            return true;
    }
    return !path->module_glob_count;
}

struct error *path_enter_image(struct path *path, uint32_t id)
{
    struct image *image = &path->code.images.items[id];
    struct recording *recording = path->recording;
    if (image->has_run)
        return NULL;
    image->has_run = true;
    uint32_t module = 0;
    while (module < recording->modules.count &&
           identity_compare(&recording->modules.items[module].identity, &image->binary->identity))
        module++;
    if (module == recording->modules.count) {
        if (!path->adds_modules || !path_wants_module(path, image->path))
            return NULL;
        struct graph *graph;
        TRY(cache_analyse(image->binary, ANALYSIS_DETAILED, path->observer, &graph));
        TRY(recording_add_module(recording, image->path, &image->binary->identity, graph));
    }
    image->module = module;
    image->graph = recording->modules.items[module].graph;
    return NULL;
}

static struct error *add_event(struct path *path, struct event event)
{
    return path->writer ? writer_add_event(path->writer, path->recording, &event) : NULL;
}

struct error *path_start_thread(struct path *path, uint32_t process, uint32_t parent,
                                uint32_t system_id, uint32_t *thread)
{
    *thread = path->threads.count;
    TRY(ARRAY_PUSH(path->threads, (struct path_thread){0}));
    return add_event(path, (struct event){.kind = EVENT_THREAD_START,
                                          .thread = *thread,
                                          .process = process,
                                          .parent = parent,
                                          .value = system_id});
}

/* A run is counted when it begins. One that faults at its first instruction was reached too. */
static struct error *count_unbegun_run(struct path *path, uint32_t thread, uint32_t id)
{
    if (id == NO_ID)
        return NULL;
    struct code_run *run = &path->code.runs.items[id];
    path->witness->instructions -= run->instruction_count;
    path->witness->branch_instructions -= run->transfer != TRANSFER_NONE;
    return path_add_run(path, thread, run, RUN_ENTRY_RESUME);
}

struct error *path_end_thread(struct path *path, uint32_t id, int64_t status)
{
    struct path_thread *thread = &path->threads.items[id];
    if (thread->has_ended)
        return NULL;
    thread->has_ended = true;
    if (thread->is_suspended)
        TRY(count_unbegun_run(path, id, thread->suspension.run));
    return add_event(path, (struct event){.kind = EVENT_THREAD_END, .thread = id, .value = status});
}

struct error *path_exec(struct path *path, uint32_t thread)
{
    path->threads.items[thread] = (struct path_thread){0};
    return add_event(path, (struct event){.kind = EVENT_EXEC, .thread = thread});
}

void path_suspend(struct path *path, uint32_t thread, struct suspension suspension)
{
    path->threads.items[thread].is_suspended = true;
    path->threads.items[thread].suspension = suspension;
}

static bool continues_at(const struct suspension *suspension, uint64_t address)
{
    return address == suspension->address || address == suspension->alternative;
}

bool path_expects(const struct path *path, uint32_t id, uint64_t address)
{
    const struct path_thread *thread = &path->threads.items[id];
    return thread->is_suspended && continues_at(&thread->suspension, address);
}

static struct error *go_on(struct path *path, uint32_t thread, struct suspension suspension,
                           uint64_t address, enum run_entry *entry)
{
    bool is_as_planned = address == suspension.address;
    /* After a system call, or an instruction that trapped, the next one starts a run anyway. */
    *entry = is_as_planned == (suspension.run == NO_ID) ? RUN_ENTRY_FALL : RUN_ENTRY_RESUME;
    return is_as_planned ? NULL : count_unbegun_run(path, thread, suspension.run);
}

static struct error *leave_handlers(struct path *path, uint32_t thread, uint32_t count_left)
{
    for (uint32_t *count = &path->threads.items[thread].interruption_count; *count > count_left;
         --*count)
        TRY(add_event(path, (struct event){.kind = EVENT_SIGNAL_RETURN, .thread = thread}));
    return NULL;
}

static struct error *enter_handler(struct path *path, uint32_t id, uint64_t address)
{
    struct path_thread *thread = &path->threads.items[id];
    struct suspension from = thread->suspension;
    /* The kernel, which was itself entered as a handler, hands over to the program's. */
    if (is_kernel_address(from.address) && !is_kernel_address(address)) {
        if (!thread->interruption_count)
            return NULL;
        from = thread->interruptions[thread->interruption_count - 1];
        TRY(leave_handlers(path, id, thread->interruption_count - 1));
    }
    if (from.run != NO_ID)
        path->code.runs.items[from.run].is_doubtful = true;
    /* Handlers that leave by longjmp never return, so the oldest is given up. */
    if (thread->interruption_count == INTERRUPTIONS_KEPT)
        memmove(thread->interruptions, thread->interruptions + 1,
                --thread->interruption_count * sizeof(from));
    thread->interruptions[thread->interruption_count++] = from;
    return add_event(path, (struct event){.kind = EVENT_SIGNAL_ENTER, .thread = id});
}

struct error *path_resume(struct path *path, uint32_t id, uint64_t address, enum run_entry *entry)
{
    struct path_thread *thread = &path->threads.items[id];
    bool was_suspended = thread->is_suspended, is_expected = path_expects(path, id, address);
    thread->is_suspended = thread->is_lost = false;
    if (is_expected)
        return go_on(path, id, thread->suspension, address, entry);
    for (uint32_t level = thread->interruption_count; level-- > 0;)
        if (continues_at(&thread->interruptions[level], address)) {
            TRY(leave_handlers(path, id, level));
            return go_on(path, id, thread->interruptions[level], address, entry);
        }
    *entry = RUN_ENTRY_OUTSIDE;
    if (was_suspended && path->has_lost_turns && !is_kernel_address(address)) {
        TRY(path_lose(path, id));
        thread->is_lost = false;
        return NULL;
    }
    return was_suspended ? enter_handler(path, id, address) : NULL;
}

struct error *path_lose(struct path *path, uint32_t id)
{
    struct path_thread *thread = &path->threads.items[id];
    if (thread->is_lost)
        return NULL;
    if (thread->is_suspended && thread->suspension.run != NO_ID)
        path->code.runs.items[thread->suspension.run].is_doubtful = true;
    *thread = (struct path_thread){.is_lost = true};
    return add_event(path, (struct event){.kind = EVENT_GAP, .thread = id});
}

struct error *path_add_gap(struct path *path, const char *format, ...)
{
    if (path->recording->gaps.count >= GAPS_LISTED) {
        path->unlisted_gaps++;
        return NULL;
    }
    AUTO_FREE char *description = FORMAT_ARGUMENTS(format);
    return description ? recording_add_gap(path->recording, "%s", description) : error_no_memory();
}

static struct error *add_surprises(struct witness *witness, const struct code_run *run,
                                   uint32_t module, const struct block *within)
{
    struct surprise surprise = {run->address, run->size, module,
                                within ? SURPRISE_TARGET : SURPRISE_CODE};
    if (run->block == NO_ID && run->size &&
        run->entries & (within ? RUN_ENTRY_TRANSFER : ~RUN_ENTRY_RESUME))
        TRY(ARRAY_PUSH(witness->surprises, surprise));
    if (within && run->transfer != TRANSFER_NONE && run->is_patched &&
        run_end(run) < within->address + within->size)
        TRY(ARRAY_PUSH(witness->surprises,
                       (struct surprise){run_end(run), 0, module, SURPRISE_PATCH}));
    return NULL;
}

/* Until states are settled, STATE_AT_LEAST marks a block that was entered in its middle. */
static struct error *add_to_module(struct path *path, const struct code_run *run,
                                   uint32_t module_id)
{
    struct module *module = &path->recording->modules.items[module_id];
    uint32_t id = run_block_containing(run, module->graph);
    const struct block *block = id == NO_ID ? NULL : &module->graph->blocks.items[id];
    if (run->executions)
        TRY(add_surprises(path->witness, run, module_id, block));
    if (!block)
        return NULL;
    if (run->block != NO_ID)
        module->counts[id] += run->executions;
    if (run->block == NO_ID && run->entries & RUN_ENTRY_OUTSIDE)
        module->states[id] = STATE_AT_LEAST;
    else if (run->is_doubtful && module->states[id] == STATE_NOT_COVERED)
        module->states[id] = STATE_UNKNOWN;
    if (module->taken && block->end == END_BRANCH && run_end(run) == block->address + block->size) {
        module->not_taken[id] += run->exits[0];
        module->taken[id] += run->exits[1];
    }
    return NULL;
}

static void settle_states(struct module *module, enum mode mode, bool is_lossy)
{
    for (uint32_t id = 0; id < module->graph->blocks.count; id++) {
        bool is_lower_bound = is_lossy || module->states[id] == STATE_AT_LEAST;
        uint64_t *count = &module->counts[id];
        if (*count)
            module->states[id] =
                is_lower_bound && mode != MODE_HIT ? STATE_AT_LEAST : STATE_COVERED;
        else if (module->states[id] != STATE_NOT_COVERED)
            module->states[id] = STATE_UNKNOWN;
        if (mode == MODE_HIT) {
            *count = *count != 0;
            continue;
        }
        const struct block *block = &module->graph->blocks.items[id];
        uint64_t exits = module->taken[id] + module->not_taken[id];
        /* Exits of a block entered in its middle belong to no counted run of it. */
        if (block->end == END_BRANCH && (exits > *count || module->states[id] == STATE_UNKNOWN ||
                                         (*count && !exits && block->condition == CONDITION_OTHER)))
            module->taken[id] = module->not_taken[id] = COUNT_UNKNOWN;
    }
}

static int compare_surprises(const void *left_pointer, const void *right_pointer)
{
    const struct surprise *left = left_pointer, *right = right_pointer;
    return COMPARE(left->module, right->module) ?: COMPARE(left->address, right->address);
}

static uint32_t count_block_starts(struct traced_code *code)
{
    ARRAY_FOR(run, code->runs) {
        uint32_t next = map_get(&code->images.items[run->image].run_at, run_end(run));
        if (next != NO_ID && (run->exits[0] || (run->executions && run->transfer == TRANSFER_FAR)))
            code->runs.items[next].entries |= RUN_ENTRY_TRANSFER;
    }
    uint32_t count = 0;
    ARRAY_FOR(run, code->runs)
        count += run->executions && run->entries & (RUN_ENTRY_TRANSFER | RUN_ENTRY_OUTSIDE);
    return count;
}

struct error *path_finish(struct path *path)
{
    struct witness *witness = path->witness;
    witness->threads = path->threads.count;
    ARRAY_FOR(run, path->code.runs) {
        witness->instructions += run->executions * run->instruction_count;
        witness->branch_instructions += run->transfer == TRANSFER_NONE ? 0 : run->executions;
        uint32_t module = path->code.images.items[run->image].module;
        if (module != NO_ID)
            TRY(add_to_module(path, run, module));
    }
    ARRAY_FOR(module, path->recording->modules)
        settle_states(module, path->recording->mode, witness->is_lossy);
    /* Patched code, or two files of one identity, can give the same surprise twice. */
    ARRAY_SORT_DISTINCT(witness->surprises, compare_surprises);
    witness->block_starts = count_block_starts(&path->code);
    if (!path->unlisted_gaps)
        return NULL;
    return recording_add_gap(path->recording,
                             "the trace could not be followed in %" PRIu64 " more places",
                             path->unlisted_gaps);
}
