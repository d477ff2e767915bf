/* A stream's thread, address space and place in the code. */
#include "hwtrace/walker.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

struct walker walker_of(struct decoding *decoding, uint32_t stream)
{
    return (struct walker){
        .decoding = decoding, .stream = stream, .task = NO_ID, .thread = NO_ID, .run = NO_ID};
}

void walker_free(struct walker *walker)
{
    ARRAY_FREE(walker->held);
}

static struct task *task_of(const struct walker *walker)
{
    return &walker->decoding->tasks.tasks.items[walker->task];
}

static struct error *number_task(struct decoding *decoding, struct task *task)
{
    struct task_process *process = &decoding->tasks.processes.items[task->process];
    if (task->thread != NO_ID)
        return NULL;
    if (process->number == NO_ID)
        process->number = decoding->process_count++;
    uint32_t parent =
        task->parent == NO_ID ? NO_ID : decoding->tasks.tasks.items[task->parent].thread;
    return path_start_thread(&decoding->path, process->number, parent, task->tid, &task->thread);
}

struct error *walker_take_turn(struct walker *walker)
{
    struct decoding *decoding = walker->decoding;
    struct task *tasks = decoding->tasks.tasks.items;
    walker->task =
        tasks_running(&decoding->tasks, walker->stream, walker->time, &walker->turn_until);
    if (walker->task == NO_ID)
        return error_new(ERROR_FORMAT,
                         "%s does not say which thread its trace shows. Record with 'perf record "
                         "--switch-events' or '--per-thread'",
                         decoding->data->name);
    /* Threads are numbered as they were created, which need not be as they first run. */
    for (; decoding->tasks_numbered < walker->task; decoding->tasks_numbered++) {
        struct task *earlier = &tasks[decoding->tasks_numbered];
        if (earlier->parent != NO_ID && tasks[earlier->parent].thread != NO_ID)
            TRY(number_task(decoding, earlier));
    }
    TRY(number_task(decoding, task_of(walker)));
    walker->thread = task_of(walker)->thread;
    bool follows_loss = walker->state == WALKER_BLIND && !walker->range.obstacle;
    walker->range = (struct memory_range){0};
    return follows_loss ? path_lose(&decoding->path, walker->thread) : NULL;
}

static struct error *look_up(struct walker *walker, uint32_t space, uint64_t address,
                             struct memory_range *range)
{
    if (is_kernel_address(address))
        space = KERNEL_SPACE;
    for (const struct memory_range *recent = walker->recent;
         recent < walker->recent + RECENT_RANGES; recent++)
        if (recent->space == space && memory_range_holds(recent, address, walker->time)) {
            *range = *recent;
            return NULL;
        }
    TRY(memory_find(walker->decoding, space, address, walker->time, range));
    walker->recent[walker->recent_count++ % RECENT_RANGES] = *range;
    return NULL;
}

bool walker_is_in_unseen_kernel(const struct walker *walker)
{
    return is_kernel_address(walker->range.start) && !walker->decoding->has_seen_kernel;
}

static struct error *meet_obstacle(struct walker *walker)
{
    struct decoding *decoding = walker->decoding;
    TRY(walker_confirm(walker, 0));
    walker->state = WALKER_BLIND;
    if (!walker_is_in_unseen_kernel(walker))
        decoding->path.threads.items[walker->thread].is_suspended = false;
    if (!memory_is_wanted(decoding, &walker->range))
        return NULL;
    TRY(memory_report(decoding, &walker->range));
    if (walker_is_in_unseen_kernel(walker))
        return NULL;
    decoding->path.witness->is_lossy |= walker->range.obstacle != OBSTACLE_FILE;
    return path_lose(&decoding->path, walker->thread);
}

struct error *walker_miss(struct walker *walker)
{
    if (walker->thread == NO_ID || !walker->range.obstacle)
        return NULL;
    struct path *path = &walker->decoding->path;
    if (path->witness->is_lossy && path->threads.items[walker->thread].is_lost)
        return NULL;
    path->witness->is_lossy = true;
    TRY(memory_report(walker->decoding, &walker->range));
    return path_lose(path, walker->thread);
}

/* A run can reach into a page that is mapped from elsewhere. */
static struct error *check_run_end(struct walker *walker)
{
    uint64_t end = run_end(walker_run(walker)) + walker->range.bias;
    struct memory_range last;
    if (end <= walker->range.end)
        return NULL;
    TRY(look_up(walker, walker->range.space, end - 1, &last));
    if (!last.obstacle && last.image == walker->range.image && last.bias == walker->range.bias)
        return NULL;
    TRY(walker_confirm(walker, 0));
    walker_run(walker)->is_doubtful = true;
    return walker_lose(walker, "code runs on into another mapping");
}

struct error *walker_move(struct walker *walker, uint64_t address, enum run_entry entry)
{
    struct path *path = &walker->decoding->path;
    struct memory_range *range = &walker->range;
    if (walker->state != WALKER_RUNNING || !memory_range_holds(range, address, walker->time)) {
        TRY(look_up(walker, task_of(walker)->space, address, range));
        if (range->obstacle)
            return meet_obstacle(walker);
        walker->decoding->has_seen_kernel |= is_kernel_address(address);
        TRY(path_enter_image(path, range->image));
    }
    walker->state = WALKER_RUNNING;
    walker->entry = entry;
    TRY(traced_code_run_at(&path->code, range->image, address - range->bias, walker->time,
                           &walker->run));
    return check_run_end(walker);
}

struct error *walker_find_next(struct walker *walker, bool to_target)
{
    uint32_t from = walker->run;
    uint64_t bias = walker->range.bias;
    uint64_t address = to_target ? walker_run(walker)->target : run_end(walker_run(walker));
    TRY(walker_move(walker, address + bias, to_target ? RUN_ENTRY_TRANSFER : RUN_ENTRY_FALL));
    struct code_run *runs = walker->decoding->path.code.runs.items, *next = &runs[walker->run];
    if (walker->state == WALKER_RUNNING && next->image == runs[from].image &&
        next->address == address && !next->is_patched)
        runs[from].next[to_target] = walker->run;
    return NULL;
}

/*
 * Timestamps may lag or be absent. An exec then shows in where the thread goes on: at an address
 * that only a later program maps, or unexpectedly at the next one's entry point.
 */
static struct error *find_space(struct walker *walker, uint64_t address, uint32_t *space)
{
    const struct decoding *decoding = walker->decoding;
    const struct task_space *spaces = decoding->tasks.spaces.items;
    if (decoding->data->pt.has_time)
        *space = tasks_space_at(&decoding->tasks, *space, walker->time);
    if (*space != task_of(walker)->space || spaces[*space].next == NO_ID ||
        path_expects(&decoding->path, walker->thread, address))
        return NULL;
    struct memory_range range;
    TRY(look_up(walker, *space, address, &range));
    bool is_mapped = range.obstacle != OBSTACLE_UNMAPPED;
    for (uint32_t later = spaces[*space].next; later != NO_ID; later = spaces[later].next) {
        TRY(look_up(walker, later, address, &range));
        bool is_entry =
            !range.obstacle && task_of(walker)->has_run &&
            address - range.bias == decoding->path.code.images.items[range.image].binary->entry;
        if (is_mapped ? is_entry : range.obstacle != OBSTACLE_UNMAPPED)
            *space = later;
        if (is_mapped || *space == later)
            break;
    }
    return NULL;
}

struct error *walker_resume(struct walker *walker, uint64_t address)
{
    struct path *path = &walker->decoding->path;
    struct task *task = task_of(walker);
    if (!is_kernel_address(address)) {
        uint32_t space = task->space;
        TRY(find_space(walker, address, &space));
        if (space != task->space && task->has_run)
            TRY(path_exec(path, walker->thread));
        task->space = space;
        task->has_run = true;
    }
    /* Unknown code has few edges, and each transfer within it would be looked into again. */
    if (walker->state == WALKER_BLIND && walker->range.obstacle &&
        walker->range.space == (is_kernel_address(address) ? KERNEL_SPACE : task->space) &&
        memory_range_holds(&walker->range, address, walker->time))
        return NULL;
    walker->state = WALKER_STOPPED;
    TRY(walker_move(walker, address, RUN_ENTRY_OUTSIDE));
    return walker->state == WALKER_RUNNING
               ? path_resume(path, walker->thread, address, &walker->entry)
               : NULL;
}

struct error *walker_confirm(struct walker *walker, uint32_t kept)
{
    struct path *path = &walker->decoding->path;
    uint32_t count = walker->held.count - kept;
    for (uint32_t index = 0; index < count; index++) {
        const struct held_run *held = &walker->held.items[index];
        struct code_run *run = &path->code.runs.items[held->run];
        if (held->way_out != RUN_EXIT_PLAIN)
            run->exits[held->way_out]++;
        TRY(path_add_run(path, walker->thread, run, held->entry));
    }
    if (kept)
        memmove(walker->held.items, walker->held.items + count, kept * sizeof(*walker->held.items));
    walker->held.count = kept;
    return NULL;
}

struct error *walker_advance_to(struct walker *walker, uint64_t address)
{
    struct path *path = &walker->decoding->path;
    const struct code_run *run = walker_run(walker);
    struct run_position position;
    if (!traced_code_find_position(&path->code, run, address - walker->range.bias, &position))
        return walker_mismatch(walker);
    if (!position.instructions_before)
        return walker_confirm(walker, 0);
    /* The whole run will be counted, and the rest of it again as a run of its own. */
    path->witness->instructions -= run->instruction_count - position.instructions_before;
    path->witness->branch_instructions -= run->transfer != TRANSFER_NONE;
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    TRY(walker_confirm(walker, 0));
    return walker_move(walker, address, RUN_ENTRY_RESUME);
}

void walker_interrupt(struct walker *walker)
{
    struct path *path = &walker->decoding->path;
    struct code_run *run = walker_run(walker);
    struct run_position position;
    uint64_t address = run->address + walker->range.bias;
    traced_code_find_position(&path->code, run, run->address, &position);
    /* The run that begins on resumption is this one, and it keeps how it was reached. */
    run->entries |= walker->entry;
    path_suspend(path, walker->thread,
                 (struct suspension){address, address + position.instruction_size, walker->run});
    walker->state = WALKER_STOPPED;
}

struct error *walker_leave(struct walker *walker)
{
    const struct code_run *run = walker_run(walker);
    uint64_t end = run_end(run) + walker->range.bias;
    if (run->transfer == TRANSFER_FAR)
        path_suspend(&walker->decoding->path, walker->thread,
                     (struct suspension){end, end - run->last_size, NO_ID});
    walker->state = WALKER_STOPPED;
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    return walker_confirm(walker, 0);
}

struct error *walker_lose(struct walker *walker, const char *cause)
{
    struct path *path = &walker->decoding->path;
    char thread[64] = "", place[NAME_MAX + 64] = "";
    TRY(walker_confirm(walker, 0));
    if (walker->state == WALKER_RUNNING)
        walker_run(walker)->is_doubtful = true;
    if (walker->thread != NO_ID) {
        snprintf(thread, sizeof(thread), " in thread %" PRIu32, walker->thread);
        TRY(path_lose(path, walker->thread));
    }
    if (walker->run != NO_ID)
        snprintf(place, sizeof(place), ", near 0x%" PRIx64 " of %s", walker_run(walker)->address,
                 path_file_name(path->code.images.items[walker_run(walker)->image].path));
    path->witness->is_lossy = true;
    walker->state = WALKER_BLIND;
    walker->range = (struct memory_range){0};
    return path_add_gap(path, "%s%s%s", cause, thread, place);
}

struct error *walker_doubt(struct walker *walker, const char *cause)
{
    ARRAY_FOR(held, walker->held)
        walker->decoding->path.code.runs.items[held->run].is_doubtful = true;
    walker_run(walker)->is_doubtful = true;
    if (walker->held.count)
        walker->run = walker->held.items[0].run;
    walker->held.count = 0;
    return walker_lose(walker, cause);
}

struct error *walker_mismatch(struct walker *walker)
{
    if (walker_run(walker)->barrier != BARRIER_PATCH_SITE) {
        walker->decoding->path.code.images.items[walker_run(walker)->image].misfits++;
        return walker_doubt(walker, "the trace does not fit the code, which may have changed,");
    }
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    return walker_lose(
        walker, "vmlinux does not show how the kernel patched itself ('perf record --kcore' does)");
}
