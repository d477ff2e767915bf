/* libdw unwinds. The supervisor has given the thread the registers that the program would have. */
#include "fuzz/crash_stack.h"

#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "binary/demangle.h"
#include "process/tracee.h"
#include "record/space.h"

enum {
    FRAMES_MAX = 32,
    STEPS_MAX = 256,
    FRAME_TEXT_SIZE = 512,
};

struct walk {
    Dwfl *session;
    const struct space *space;
    struct buffer *frames;
    uint64_t pointers[FRAMES_MAX];
    uint32_t count, steps, place;
};

/* Debug files are not searched for, and least of all on the network. */
static int find_no_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

/* By their paths, since a private copy of the BPF engine is another file. */
static void report_files(Dwfl *session, const struct mappings *mappings)
{
    ARRAY_FOR(first, mappings->list) {
        bool has_code = false;
        if (first->offset || !first->inode)
            continue;
        ARRAY_FOR(mapping, mappings->list)
            has_code |= mapping->is_executable && strcmp(mapping->path, first->path) == 0;
        if (has_code)
            dwfl_report_elf(session, path_file_name(first->path), first->path, -1, first->start,
                            false);
    }
    dwfl_report_end(session, NULL, NULL);
}

static const char *function_at(const struct placement *placement, Dwfl_Module *file,
                               uint64_t pointer)
{
    const struct graph *graph =
        placement && placement->module ? placement->module->plan->graph : NULL;
    uint32_t block = graph ? graph_block_containing(graph, pointer - placement->bias) : NO_ID;
    return block != NO_ID ? graph_function_name(graph, graph->blocks.items[block].function)
                          : dwfl_module_addrname(file, pointer);
}

static bool is_sanitizers(const char *name)
{
    return fnmatch("*__*san*", name, 0) == 0 || fnmatch("*__interceptor_*", name, 0) == 0;
}

static void add_frame(struct walk *walk, uint64_t pointer)
{
    Dwfl_Module *file = dwfl_addrmodule(walk->session, pointer);
    GElf_Addr bias;
    if (!file || !dwfl_module_getelf(file, &bias)) {
        put_string(walk->frames, "code that belongs to no file");
        return;
    }
    const struct placement *placement = space_placement_at(walk->space, pointer);
    const char *name = function_at(placement, file, pointer) ?: "?";
    AUTO_FREE char *demangled = demangle_bare(name);
    if (walk->place == NO_ID && placement && placement->module && !is_sanitizers(name))
        walk->place = walk->count;
    char text[FRAME_TEXT_SIZE];
    int line = 0,
        length = snprintf(text, sizeof(text), "%.200s (%.200s+%#" PRIx64 ")", demangled ?: name,
                          dwfl_module_info(file, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                          pointer - bias);
    const char *source =
        dwfl_lineinfo(dwfl_module_getsrc(file, pointer), NULL, &line, NULL, NULL, NULL);
    if (source)
        snprintf(text + length, sizeof(text) - (size_t)length, " at %.64s:%d",
                 path_file_name(source), line);
    put_string(walk->frames, text);
}

/* A caller is named by the last byte of its call. */
static int visit(Dwfl_Frame *frame, void *context)
{
    struct walk *walk = context;
    Dwarf_Addr pointer;
    bool is_innermost;
    if (!dwfl_frame_pc(frame, &pointer, &is_innermost))
        return DWARF_CB_ABORT;
    pointer -= !is_innermost;
    if (walk->count && !dwfl_addrmodule(walk->session, pointer))
        return DWARF_CB_ABORT;
    uint32_t known = 0;
    while (known < walk->count && walk->pointers[known] != pointer)
        known++;
    if (known == walk->count) {
        add_frame(walk, pointer);
        walk->pointers[walk->count++] = pointer;
    }
    return walk->count == FRAMES_MAX || ++walk->steps == STEPS_MAX ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static bool is_code(const struct mappings *mappings, uint64_t address)
{
    ARRAY_FOR(mapping, mappings->list)
        if (mapping->is_executable && mapping->start <= address && address < mapping->end)
            return true;
    return false;
}

/*
 * A call through a bad pointer ends where there are no unwind tables, but has only just left its
 * return address. The thread is put back into that call for the walk.
 */
static void walk_from_caller(struct walk *walk, pid_t tid, const struct mappings *mappings,
                             const struct registers *registers)
{
    put_string(walk->frames, "memory that holds no code");
    walk->pointers[walk->count++] = registers_pointer(registers);
    uint64_t caller = registers_link(registers);
    if (!caller)
        caller = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, registers_stack(registers), NULL);
    struct registers calling = *registers;
    registers_pop(&calling);
    registers_set_pointer(&calling, caller - 1);
    if (!is_code(mappings, caller - 1) || error_discard(tracee_set_registers(tid, &calling)))
        return;
    dwfl_getthread_frames(walk->session, tid, visit, walk);
    error_free(tracee_set_registers(tid, registers));
}

static void walk_stack(struct walk *walk, pid_t tid, const struct mappings *mappings)
{
    struct registers registers;
    if (error_discard(tracee_get_registers(tid, &registers)))
        return;
    if (is_code(mappings, registers_pointer(&registers)))
        dwfl_getthread_frames(walk->session, tid, visit, walk);
    else
        walk_from_caller(walk, tid, mappings, &registers);
}

void crash_stack_read(const struct thread *thread, struct buffer *frames, uint32_t *place)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_file};
    CLEANUP(mappings_free) struct mappings mappings = {0};
    struct walk walk = {dwfl_begin(&callbacks), thread_space(thread), frames, .place = NO_ID};
    if (walk.session && !error_discard(mappings_read(thread->tid, &mappings))) {
        report_files(walk.session, &mappings);
        if (dwfl_linux_proc_attach(walk.session, thread->process->pid, true) == 0)
            walk_stack(&walk, thread->tid, &mappings);
    }
    dwfl_end(walk.session);
    *place = walk.place == NO_ID ? 0 : walk.place;
}
