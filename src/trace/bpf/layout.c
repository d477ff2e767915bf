/* Follows where each process has its modules mapped, and notices those that escape their probes. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "trace/bpf/tree.h"

struct error *layout_settle_escape(struct tree *tree, struct tree_process *process)
{
    AUTO_FREE char *escape = TAKE(process->escape);
    return escape ? recording_add_gap(tree->session->recording, "%s", escape) : NULL;
}

static bool is_original(const struct traced_module *module, const struct mapping *mapping)
{
    struct stat status;
    return (uint32_t)mapping->inode == (uint32_t)module->status.st_ino &&
           (mapping->device == module->status.st_dev ||
            (stat(mapping->path, &status) == 0 && status.st_dev == module->status.st_dev &&
             status.st_ino == module->status.st_ino));
}

__attribute__((format(printf, 3, 4))) static struct error *
set_escape(struct tree *tree, struct tree_process *process, const char *format, ...)
{
    TRY(layout_settle_escape(tree, process));
    char *escape;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&escape, format, arguments);
    va_end(arguments);
    if (length < 0)
        return error_no_memory();
    process->escape = escape;
    return NULL;
}

/* Notes why a mapping without probes should have had some. */
static struct error *note_escape(struct tree *tree, struct tree_process *process,
                                 const struct mapping *mapping)
{
    struct modules *modules = &tree->session->modules;
    ARRAY_FOR(module, modules->list)
        if (is_original(*module, mapping))
            return set_escape(tree, process,
                              "%s ran without probes as %s, a hard link or another mount. Use "
                              "--in-place or --engine ptrace",
                              (*module)->path, mapping->path);
    if (modules_find_path(modules, mapping->path))
        return set_escape(tree, process,
                          "%s was replaced during the run, and the new file ran without probes. "
                          "Use --engine ptrace",
                          mapping->path);
    if (modules_want_name(modules, mapping->path))
        return set_escape(tree, process,
                          "%s matches -m, but was loaded where it could not be armed first. Give "
                          "its path, or use --engine ptrace",
                          mapping->path);
    return NULL;
}

static bool has_module(const struct tree_process *process, const struct traced_module *module)
{
    ARRAY_FOR(range, process->ranges)
        if (range->module == module)
            return true;
    return false;
}

struct error *layout_unmap(struct tree *tree, uint32_t thread, const struct loaded_range *new)
{
    struct tree_process *process = tree_process_of(tree, thread);
    for (uint32_t index = process->ranges.count; index-- > 0;) {
        struct loaded_range old = process->ranges.items[index];
        /* A part of a range is logged again when its protection changes. */
        bool is_same_load = old.module == new->module &&old.bias == new->bias &&
                            (old.start != new->start || old.end != new->end);
        if (is_same_load || old.end <= new->start || new->end <= old.start)
            continue;
        process->ranges.items[index] = process->ranges.items[--process->ranges.count];
        if (!has_module(process, old.module))
            TRY(collector_mark(&tree->session->collector, thread, EVENT_MODULE_UNLOAD,
                               old.module->id));
    }
    return NULL;
}

static struct error *add_mapping(struct tree *tree, uint32_t thread, const struct mapping *mapping)
{
    struct tree_process *process = tree_process_of(tree, thread);
    struct probes *probes = arming_find(tree->arming, mapping);
    struct loaded_range range = {.start = mapping->start, .end = mapping->end};
    if (probes && mapping_bias(mapping, probes->module->binary, &range.bias))
        range.module = probes->module;
    if (!probes && mapping->inode)
        TRY(note_escape(tree, process, mapping));
    TRY(layout_unmap(tree, thread, &range));
    if (!range.module)
        return NULL;

    ARRAY_FOR(known, process->ranges)
        if (known->module == range.module && known->start <= range.start && range.end <= known->end)
            return NULL;
    if (!has_module(process, range.module))
        TRY(collector_mark(&tree->session->collector, thread, EVENT_MODULE_LOAD, range.module->id));
    return ARRAY_PUSH(process->ranges, range);
}

struct error *layout_begin_exec(struct tree *tree, uint32_t thread)
{
    struct session *session = tree->session;
    struct tree_process *process = tree_process_of(tree, thread);
    bool is_command = !session->options->pid && process == tree->processes.items && !process->execs;
    process->execs++;
    process->parent = NO_ID;
    process->ranges.count = 0;
    /* A thread that execs takes over the id of its process. */
    pid_t *tid = &session->collector.threads.items[thread].tid;
    map_remove(&tree->thread_of_tid, (uint64_t)*tid);
    *tid = process->pid;
    TRY(map_put(&tree->thread_of_tid, (uint64_t)*tid, thread));
    if (session->options->pid)
        TRY(recording_add_gap(session->recording,
                              "process %d ran another program, which was not followed", *tid));
    return is_command ? NULL : collector_mark(&session->collector, thread, EVENT_EXEC, NO_ID);
}

/* By the time of an exec, only the thread that called it is left. */
static uint32_t find_survivor(const struct tree *tree, pid_t pid)
{
    const struct collector *collector = &tree->session->collector;
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)pid);
    for (uint32_t thread = collector->threads.count; process != NO_ID && thread-- > 0;)
        if (collector->threads.items[thread].process == process &&
            collector->threads.items[thread].is_alive)
            return thread;
    return NO_ID;
}

struct error *layout_apply(struct tree *tree, const struct map_record *record)
{
    uint32_t thread = map_get(&tree->thread_of_tid, (uint64_t)record->tid);
    if (!record->is_exec)
        return thread == NO_ID ? NULL : add_mapping(tree, thread, &record->mapping);
    if (thread == NO_ID)
        thread = find_survivor(tree, record->pid);
    if (thread == NO_ID)
        return NULL;
    tree_process_of(tree, thread)->has_begun_exec = true;
    return layout_begin_exec(tree, thread);
}

struct error *tree_read_mappings(struct tree *tree, pid_t pid)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(pid, &mappings));
    uint32_t thread = find_survivor(tree, pid);
    ARRAY_FOR(mapping, mappings.list)
        if (thread != NO_ID && mapping->is_executable)
            TRY(add_mapping(tree, thread, mapping));
    return NULL;
}
