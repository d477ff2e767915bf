/* Replays the side events of a perf.data into timelines. */
#include "hwtrace/tasks.h"

struct builder {
    const struct perf_data *data;
    struct tasks *tasks;
    struct map task_of_tid, process_of_pid; /* the latest, as ids are reused */
    struct map stream_of_cpu;
};

static void builder_free(struct builder *builder)
{
    map_free(&builder->task_of_tid);
    map_free(&builder->process_of_pid);
    map_free(&builder->stream_of_cpu);
}

static struct task_space *latest_space(const struct tasks *tasks, uint32_t process)
{
    return &tasks->spaces.items[tasks->processes.items[process].space];
}

static struct error *add_process(struct builder *builder, uint32_t pid, uint32_t newest,
                                 uint32_t *process)
{
    struct tasks *tasks = builder->tasks;
    *process = tasks->processes.count;
    TRY(ARRAY_PUSH(tasks->processes, (struct task_process){tasks->spaces.count, NO_ID}));
    TRY(ARRAY_PUSH(tasks->spaces, (struct task_space){.newest = newest, .next = NO_ID}));
    return map_put(&builder->process_of_pid, pid, *process);
}

static struct error *find_process(struct builder *builder, uint32_t pid, uint32_t *process)
{
    *process = map_get(&builder->process_of_pid, pid);
    return *process == NO_ID ? add_process(builder, pid, NO_ID, process) : NULL;
}

/* Each CPU has an idle task of its own, and all have the id 0. */
static uint64_t key_of(const struct side_event *event)
{
    return event->tid ?: (uint64_t)event->cpu << 32;
}

static struct error *add_task(struct builder *builder, const struct side_event *event,
                              uint32_t parent, uint32_t *id)
{
    struct tasks *tasks = builder->tasks;
    struct task task = {.tid = event->tid, .parent = parent, .thread = NO_ID};
    TRY(find_process(builder, event->pid, &task.process));
    task.space = tasks->processes.items[task.process].space;
    *id = tasks->tasks.count;
    TRY(ARRAY_PUSH(tasks->tasks, task));
    return map_put(&builder->task_of_tid, key_of(event), *id);
}

static struct error *find_task(struct builder *builder, const struct side_event *event,
                               uint32_t *id)
{
    *id = map_get(&builder->task_of_tid, key_of(event));
    return *id == NO_ID ? add_task(builder, event, NO_ID, id) : NULL;
}

static struct error *add_fork(struct builder *builder, const struct side_event *event)
{
    uint32_t parent, process, task;
    struct side_event of_parent = {.pid = event->parent_pid, .tid = event->detail};
    TRY(find_task(builder, &of_parent, &parent));
    if (event->pid != event->parent_pid) {
        process = builder->tasks->tasks.items[parent].process;
        TRY(add_process(builder, event->pid, latest_space(builder->tasks, process)->newest,
                        &process));
    }
    builder->tasks->shares_cpus = true;
    return add_task(builder, event, parent, &task);
}

static struct error *add_mapping(struct tasks *tasks, struct task_space *space,
                                 const struct side_event *event)
{
    TRY(ARRAY_PUSH(tasks->mappings,
                   (struct task_mapping){event->time, event->detail, space->newest}));
    space->newest = tasks->mappings.count - 1;
    return NULL;
}

static struct error *add_exec(struct tasks *tasks, uint32_t process, uint64_t time)
{
    TRY(ARRAY_PUSH(tasks->spaces, (struct task_space){time, NO_ID, NO_ID}));
    latest_space(tasks, process)->next = tasks->spaces.count - 1;
    tasks->processes.items[process].space = tasks->spaces.count - 1;
    return NULL;
}

static struct error *add_turn(struct builder *builder, const struct side_event *event,
                              uint32_t task)
{
    uint32_t stream = map_get(&builder->stream_of_cpu, event->cpu);
    if (stream == NO_ID)
        return NULL;
    struct schedule *schedule = &builder->tasks->schedules.items[stream];
    uint32_t count = schedule->turns.count;
    if (count && schedule->turns.items[count - 1].task == task)
        return NULL;
    if (task != NO_ID && schedule->task != NO_ID && task != schedule->task)
        builder->tasks->shares_cpus = true;
    if (task != NO_ID)
        schedule->task = task;
    return ARRAY_PUSH(schedule->turns, (struct turn){event->time, task});
}

static struct error *add_event(struct builder *builder, const struct side_event *event)
{
    struct tasks *tasks = builder->tasks;
    if (event->kind == SIDE_MAP && event->pid == NO_ID)
        return add_mapping(tasks, &tasks->spaces.items[KERNEL_SPACE], event);
    if (event->kind == SIDE_FORK)
        return add_fork(builder, event);
    if (event->kind == SIDE_SWITCH_OUT)
        return add_turn(builder, event, NO_ID);
    uint32_t id;
    TRY(find_task(builder, event, &id));
    struct task *task = &tasks->tasks.items[id];
    switch (event->kind) {
    case SIDE_MAP:
        return add_mapping(tasks, latest_space(tasks, task->process), event);
    case SIDE_EXEC:
        return add_exec(tasks, task->process, event->time);
    case SIDE_EXIT:
        task->has_exited = true;
        return NULL;
    case SIDE_SWITCH_IN:
        return add_turn(builder, event, id);
    default:
        return NULL;
    }
}

struct error *tasks_build(const struct perf_data *data, struct tasks *tasks)
{
    CLEANUP(builder_free) struct builder builder = {.data = data, .tasks = tasks};
    TRY(ARRAY_PUSH(tasks->spaces, (struct task_space){.newest = NO_ID, .next = NO_ID}));
    ARRAY_FOR(stream, data->streams) {
        if (stream->cpu != NO_ID)
            TRY(map_put(&builder.stream_of_cpu, stream->cpu, tasks->schedules.count));
        TRY(ARRAY_PUSH(tasks->schedules, (struct schedule){.task = NO_ID}));
    }
    ARRAY_FOR(event, data->events)
        TRY(add_event(&builder, event));
    for (uint32_t index = 0; index < data->streams.count; index++) {
        uint32_t tid = data->streams.items[index].tid;
        if (tid != NO_ID && tasks->schedules.items[index].task == NO_ID)
            TRY(find_task(&builder, &(struct side_event){.pid = tid, .tid = tid},
                          &tasks->schedules.items[index].task));
    }
    return NULL;
}

void tasks_free(struct tasks *tasks)
{
    ARRAY_FREE(tasks->mappings);
    ARRAY_FREE(tasks->spaces);
    ARRAY_FREE(tasks->processes);
    ARRAY_FREE(tasks->tasks);
    ARRAY_FOR(schedule, tasks->schedules)
        ARRAY_FREE(schedule->turns);
    ARRAY_FREE(tasks->schedules);
}

/*
 * Trace time lags, and the kernel starts the tracer before it reports the switch. So what is traced
 * while no traced task seems to run belongs to the next one.
 */
uint32_t tasks_running(const struct tasks *tasks, uint32_t stream, uint64_t time, uint64_t *until)
{
    const struct schedule *schedule = &tasks->schedules.items[stream];
    const struct turn *turns = schedule->turns.items;
    uint32_t count = schedule->turns.count, begun = ARRAY_COUNT_UP_TO(schedule->turns, time, time);
    uint32_t index = begun ? begun - 1 : 0;
    if (index < count && turns[index].task == NO_ID)
        index++;
    *until = index + 1 < count ? turns[index + 1].time : UINT64_MAX;
    return index < count ? turns[index].task : schedule->task;
}

uint32_t tasks_space_at(const struct tasks *tasks, uint32_t space, uint64_t time)
{
    const struct task_space *spaces = tasks->spaces.items;
    while (spaces[space].next != NO_ID && spaces[spaces[space].next].time <= time)
        space = spaces[space].next;
    return space;
}
