/* Follows where each process has its modules mapped, and notices those that escape their probes. */
#include "record/bpf/layout.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "inject/loader_protocol.h"

enum {
    KERNEL_MINOR_BITS = 20
};

struct error *layout_settle_escape(struct tree *tree, struct tree_process *process)
{
    AUTO_FREE char *escape = TAKE(process->escape);
    return escape ? recording_add_gap(tree->session->recording, "%s", escape) : NULL;
}

/* On overlayfs and btrfs the kernel's device is not that of stat(), so the size stands in for it.
 */
static bool is_original(const struct probed_module *module, const struct map_message *message)
{
    return (uint32_t)message->inode == (uint32_t)module->status.st_ino &&
           message->file_size == (uint64_t)module->status.st_size;
}

static bool has_taken_place_of(const struct probed_module *module,
                               const struct map_message *message)
{
    const char *name = path_file_name(module->path);
    if (strcmp(name, message->name) != 0)
        return false;
    AUTO_FREE char *folder = strndup(module->path, (size_t)(name - module->path));
    struct stat status;
    return !folder || stat(folder, &status) < 0 ||
           (uint32_t)status.st_ino == (uint32_t)message->folder_inode;
}

/* Says why a file that was mapped without probes should have had some, or leaves `text` empty. */
static void explain_escape(struct modules *modules, const struct map_message *message, char *text,
                           size_t size)
{
    const struct option_names *names = option_names(modules->options);
    ARRAY_FOR(module, modules->list) {
        if (is_original(*module, message))
            snprintf(text, size,
                     "%s ran without probes as %s, through a hard link or another mount. Use "
                     "%s or %s",
                     (*module)->path, message->name, names->in_place, names->ptrace);
        else if (!*text && has_taken_place_of(*module, message))
            snprintf(text, size,
                     "%s was replaced during the run, and the new file ran without probes. Use %s",
                     (*module)->path, names->ptrace);
    }
    if (!*text && strcmp(message->name, LOADER_LIBRARY_NAME) != 0 &&
        modules_want_name(modules, message->name))
        snprintf(text, size,
                 "%s matches %s, but was loaded where it could not be armed first. Give its path, "
                 "or use %s",
                 message->name, names->modules, names->ptrace);
}

static struct error *note_escape(struct tree *tree, uint32_t thread,
                                 const struct map_message *message)
{
    char text[2 * PATH_MAX];
    *text = 0;
    explain_escape(&tree->session->modules, message, text, sizeof(text));
    if (!*text)
        return NULL;
    struct tree_process *process = tree_process_of(tree, thread);
    TRY(layout_settle_escape(tree, process));
    process->escape = strdup(text);
    return process->escape ? NULL : error_no_memory();
}

static bool has_module(const struct tree_process *process, const struct probed_module *module)
{
    ARRAY_FOR(range, process->ranges)
        if (range->module == module)
            return true;
    return false;
}

/* A range of which only a part goes stays, because a thread can be only in the rest of it. */
struct error *layout_unmap(struct tree *tree, uint32_t thread, uint64_t start, uint64_t end)
{
    struct tree_process *process = tree_process_of(tree, thread);
    for (uint32_t index = process->ranges.count; index-- > 0;) {
        struct loaded_range old = process->ranges.items[index];
        if (old.start < start || end < old.end)
            continue;
        process->ranges.items[index] = process->ranges.items[--process->ranges.count];
        if (!has_module(process, old.module))
            TRY(collector_mark(&tree->session->collector, thread, EVENT_MODULE_UNLOAD,
                               old.module->id));
    }
    return NULL;
}

static struct error *add_range(struct tree *tree, uint32_t thread, struct loaded_range range)
{
    struct tree_process *process = tree_process_of(tree, thread);
    if (!has_module(process, range.module))
        TRY(collector_mark(&tree->session->collector, thread, EVENT_MODULE_LOAD, range.module->id));
    return ARRAY_PUSH(process->ranges, range);
}

static struct error *add_mapping(struct tree *tree, uint32_t thread, const struct probes *probes,
                                 const struct mapping *mapping)
{
    struct loaded_range range = {mapping->start, mapping->end, 0, probes->module};
    return mapping_bias(mapping, probes->module->binary, &range.bias)
               ? add_range(tree, thread, range)
               : NULL;
}

/* The kernel has loaded the whole file. */
static struct error *add_segments(struct tree *tree, uint32_t thread, struct probed_module *module,
                                  const struct map_message *message)
{
    if (has_module(tree_process_of(tree, thread), module))
        return NULL;
    bool has_bias = message->header.kind == MESSAGE_LOADER;
    uint64_t bias = message->start - module->binary->entry;
    ARRAY_FOR(segment, module->binary->segments) {
        if (!segment->is_executable)
            continue;
        bias = has_bias ? bias : message->start - segment->address;
        has_bias = true;
        uint64_t start = segment->address + bias;
        TRY(add_range(tree, thread,
                      (struct loaded_range){start, start + segment->memory_size, bias, module}));
    }
    return NULL;
}

/* Code that is mapped over part of a module hides that part. */
static struct error *cut_out(struct tree *tree, uint32_t thread, uint64_t start, uint64_t end)
{
    TRY(layout_unmap(tree, thread, start, end));
    __auto_type ranges = &tree_process_of(tree, thread)->ranges;
    for (uint32_t index = ranges->count; index-- > 0;) {
        struct loaded_range after = ranges->items[index];
        if (after.end <= start || end <= after.start)
            continue;
        ranges->items[index].end = start > after.start ? start : after.start;
        after.start = end;
        if (after.start < after.end)
            TRY(ARRAY_PUSH(*ranges, after));
    }
    return NULL;
}

static struct error *note_unknown_loader(struct tree *tree)
{
    ARRAY_FOR(module, tree->session->modules.list)
        if (strncmp(path_file_name((*module)->path), "ld-", 3) == 0)
            return recording_add_gap(tree->session->recording,
                                     "the place of %s in one process could not be read",
                                     (*module)->path);
    return NULL;
}

struct error *layout_map(struct tree *tree, uint32_t thread, const struct map_message *message)
{
    struct mapping mapping = {
        .start = message->start,
        .end = message->start + message->size,
        .offset = message->offset,
        .device = makedev(message->device >> KERNEL_MINOR_BITS,
                          message->device & ((1U << KERNEL_MINOR_BITS) - 1)),
        .inode = message->inode,
        .path = message->name,
    };
    enum message_kind kind = message->header.kind;
    if (kind == MESSAGE_MAP)
        TRY(cut_out(tree, thread, mapping.start, mapping.end));
    if (!mapping.inode)
        return kind == MESSAGE_LOADER ? note_unknown_loader(tree) : NULL;
    const struct probes *probes = arming_find(tree->arming, &mapping);
    if (!probes)
        return note_escape(tree, thread, message);
    return kind == MESSAGE_MAP ? add_mapping(tree, thread, probes, &mapping)
                               : add_segments(tree, thread, probes->module, message);
}

struct error *layout_exec(struct tree *tree, uint32_t thread)
{
    struct session *session = tree->session;
    struct tree_process *process = tree_process_of(tree, thread);
    bool is_command = !tree->has_seen_program;
    tree->has_seen_program = true;
    process->execs++;
    if (process->is_restarting)
        free(TAKE(process->escape));
    process->is_restarting = false;
    process->parent = NO_ID;
    process->ranges.count = 0;
    /* A thread that execs takes over the id of its process. */
    session->collector.threads.items[thread].tid = process->pid;
    if (session->options->pid)
        TRY(recording_add_gap(session->recording,
                              "process %d ran another program, which was not followed",
                              process->pid));
    return is_command ? NULL : collector_mark(&session->collector, thread, EVENT_EXEC, NO_ID);
}

struct error *layout_read(struct tree *tree, pid_t pid)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(pid, &mappings));
    tree->has_seen_program = true;
    ARRAY_FOR(mapping, mappings.list) {
        const struct probes *probes =
            mapping->is_executable ? arming_find(tree->arming, mapping) : NULL;
        if (probes && tree->processes.count)
            TRY(add_mapping(tree, tree->processes.items[0].thread, probes, mapping));
    }
    return NULL;
}
