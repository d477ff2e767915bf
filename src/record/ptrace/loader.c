/*
 * The loaders of glibc and musl call an empty function, for debuggers, around each change to the
 * list of libraries. The second call may come after ifunc resolvers have run, so the hook only
 * starts a watch of the system calls, which sees each mmap.
 */
#include "record/ptrace/loader.h"

#include <elf.h>
#include <stdio.h>

#include "binary/dynamic.h"
#include "binary/symbols.h"
#include "process/auxiliary.h"
#include "record/ptrace/system_calls.h"

#define HOOK_NAME "_dl_debug_state"

static bool can_be_library(const struct binary *binary)
{
    return binary->is_position_independent && !(dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE);
}

bool loader_has_work(const struct modules *modules)
{
    ARRAY_FOR(module, modules->list)
        if (can_be_library((*module)->binary))
            return true;
    return modules_expect_more(modules);
}

void loader_note_open(struct tracer *tracer, const struct thread *thread, uint64_t name,
                      int descriptor)
{
    struct modules *modules = &tracer->session->modules;
    char source[48], path[PATH_MAX];
    if (!modules_expect_more(modules) ||
        error_discard(tracee_read_string(thread->tid, name, path, sizeof(path))) ||
        !modules_want_name(modules, path))
        return;
    snprintf(source, sizeof(source), "/proc/%d/fd/%d", thread->tid, descriptor);
    ssize_t length = readlink(source, path, sizeof(path) - 1);
    if (length < 0)
        return;
    path[length] = 0;
    mapping_trim_path(path);
    /* The loader also opens files that it then passes over, such as those of other machines. */
    struct probed_module *module;
    error_discard(modules_add(modules, source, path, &module));
}

static struct error *read_loader(const char *source, struct known_loader *loader)
{
    AUTO(binary) binary = NULL;
    struct error *error = binary_open(source, &binary);
    if (error && error->code != ERROR_SYSTEM && error->code != ERROR_NO_MEMORY) {
        error_free(error);
        return NULL;
    }
    loader->is_native = true;
    if (error_discard(error))
        return NULL;
    AUTO_FREE symbol_array symbols = {0};
    TRY(symbols_read(binary, &symbols));
    const struct symbol *hook = symbols_named(&symbols, HOOK_NAME);
    size_t available;
    const uint8_t *code = hook ? binary_bytes_at(binary, hook->address, &available) : NULL;
    if (code && machine_only_returns(code, available))
        loader->hook_offset = (uint64_t)(code - binary->bytes);
    return NULL;
}

static struct error *find_loader(struct tracer *tracer, pid_t tid, const struct mapping *mapping,
                                 struct known_loader *loader)
{
    ARRAY_FOR(known, tracer->loaders) {
        if (known->device == mapping->device && known->inode == mapping->inode) {
            *loader = *known;
            return NULL;
        }
    }
    char source[MAPPING_SOURCE_SIZE];
    mapping_source(tid, mapping, source);
    *loader = (struct known_loader){.device = mapping->device, .inode = mapping->inode};
    TRY(read_loader(source, loader));
    return ARRAY_PUSH(tracer->loaders, *loader);
}

/* An address in the interpreter, or else in the program, which may be a loader itself. */
static struct error *find_start(pid_t tid, uint64_t *start, bool *has_interpreter)
{
    struct auxiliary auxiliary;
    TRY(auxiliary_read(tid, &auxiliary));
    *has_interpreter = auxiliary.loader_base != 0;
    *start = auxiliary.loader_base ?: auxiliary.entry;
    return NULL;
}

static const struct mapping *code_from(const struct mappings *mappings, uint64_t start)
{
    ARRAY_FOR(mapping, mappings->list)
        if (start && mapping->end > start && mapping->is_executable)
            return mapping->inode ? mapping : NULL;
    return NULL;
}

static struct error *plant_hook(struct thread *thread, uint64_t hook)
{
    struct space *space = thread_space(thread);
    TRY(tracee_read(thread->tid, hook, &space->hook_byte, 1));
    space->hook = hook;
    return tracee_write(thread->tid, hook, &(uint8_t){BREAKPOINT_BYTE}, 1);
}

struct error *loader_prepare(struct tracer *tracer, struct thread *thread,
                             const struct mappings *mappings)
{
    struct space *space = thread_space(thread);
    bool has_work = loader_has_work(&tracer->session->modules), has_interpreter;
    uint64_t start;
    TRY(find_start(thread->tid, &start, &has_interpreter));
    const struct mapping *code = code_from(mappings, start);
    if (has_work || !has_interpreter)
        system_calls_watch(thread, WATCH_AT_START);
    if (!code || !has_work)
        return NULL;

    struct known_loader loader;
    TRY(find_loader(tracer, thread->tid, code, &loader));
    uint64_t hook = code->start + loader.hook_offset - code->offset;
    if (!loader.hook_offset || hook < code->start || hook >= code->end) {
        space->lacks_hook = has_interpreter && loader.is_native;
        return NULL;
    }
    space->loader_start = code->start;
    space->loader_end = code->end;
    return plant_hook(thread, hook);
}
