/* Turns -m, --function and --exclude into planned modules. */
#include "record/modules.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "binary/demangle.h"
#include "process/mappings.h"
#include "store/cache.h"

/* The x86-64 ABI's path of the dynamic loader, for commands that name none because they are
 * scripts. */
#define DEFAULT_INTERPRETER "/lib64/ld-linux-x86-64.so.2"

static void free_module(struct probed_module *module)
{
    tally_release(&module->tally);
    plan_free(module->plan);
    if (module->binary)
        binary_free(module->binary);
    close_descriptor(&module->descriptor);
    free(module);
}
DEFINE_AUTO(probed_module, free_module)

void modules_release(struct modules *modules)
{
    ARRAY_FOR(module, modules->list)
        free_module(*module);
    ARRAY_FREE(modules->list);
    ARRAY_FREE(modules->patterns);
}

bool modules_want_name(struct modules *modules, const char *path)
{
    bool is_wanted = false;
    ARRAY_FOR(pattern, modules->patterns)
        if (module_name_matches(path, pattern->glob))
            is_wanted = pattern->has_matched = true;
    return is_wanted;
}

bool modules_expect_more(const struct modules *modules)
{
    ARRAY_FOR(pattern, modules->patterns)
        if (!pattern->is_settled)
            return true;
    return false;
}

struct probed_module *modules_find_file(const struct modules *modules, const struct stat *status)
{
    ARRAY_FOR(module, modules->list) {
        const struct stat *known = &(*module)->status;
        /* A file that was rewritten in place is another module. */
        if (known->st_dev == status->st_dev && known->st_ino == status->st_ino &&
            known->st_size == status->st_size &&
            memcmp(&known->st_mtim, &status->st_mtim, sizeof(known->st_mtim)) == 0)
            return *module;
    }
    return NULL;
}

struct probed_module *modules_find_path(const struct modules *modules, const char *path)
{
    for (uint32_t id = modules->list.count; id-- > 0;)
        if (strcmp(modules->list.items[id]->path, path) == 0)
            return modules->list.items[id];
    return NULL;
}

static struct error *plan_module(const struct modules *modules, const struct graph *graph,
                                 struct probed_module *module)
{
    const struct record_options *options = modules->options;
    bool has_selection = options->functions && *options->functions;
    AUTO_FREE bool *excluded = NULL;
    TRY(ALLOCATE(excluded, graph->functions.count));
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        const char *name = graph_function_name(graph, function);
        excluded[function] = (has_selection && !symbol_matches_any(options->functions, name)) ||
                             symbol_matches_any(options->excludes, name);
    }
    TRY(plan_new(graph, options->mode, modules->style, excluded, &module->plan));
    return tally_init(&module->tally, module->plan);
}

struct error *modules_add(struct modules *modules, const char *source, const char *path,
                          struct probed_module **result)
{
    AUTO(probed_module) module = NULL;
    TRY(ALLOCATE(module, 1));
    module->descriptor = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (module->descriptor < 0 || fstat(module->descriptor, &module->status) < 0)
        return error_errno("cannot open %s", path);
    *result = modules_find_file(modules, &module->status);
    if (*result)
        return NULL;

    AUTO(graph) graph = NULL;
    TRY(binary_open_descriptor(module->descriptor, path, &module->binary));
    TRY(cache_analyse(module->binary, ANALYSIS_DETAILED, modules->options->observer, &graph));
    TRY(plan_module(modules, graph, module));
    TRY(ARRAY_RESERVE(modules->list, 1));
    TRY(recording_add_module(modules->recording, path, &module->binary->identity, TAKE(graph)));
    module->id = modules->list.count;
    module->path = modules->recording->modules.items[module->id].path;
    *result = modules->list.items[modules->list.count++] = TAKE(module);
    return NULL;
}

static struct error *add_path(struct modules *modules, const char *path)
{
    AUTO_FREE char *real_path = realpath(path, NULL);
    if (!real_path && strpbrk(path, "*?["))
        return error_new(
            ERROR_NOT_FOUND,
            "there is no file %s. A glob matches file names only, so leave its folder out", path);
    if (!real_path)
        return error_errno("cannot open %s", path);
    struct probed_module *module;
    return modules_add(modules, real_path, real_path, &module);
}

/* Adds `path` if a glob asks for it. A glob that can mean nothing else is then settled. */
static struct error *offer_known_file(struct modules *modules, const char *path)
{
    AUTO_FREE char *real_path = realpath(path, NULL);
    ARRAY_FOR(pattern, modules->patterns) {
        if (!real_path || !(module_name_matches(path, pattern->glob) ||
                            module_name_matches(real_path, pattern->glob)))
            continue;
        TRY(add_path(modules, real_path));
        pattern->has_matched = true;
        pattern->is_settled |=
            !strpbrk(pattern->glob, "*?[") || strncmp(pattern->glob, "ld-linux", 8) == 0;
    }
    return NULL;
}

static bool starts_with(const char *path, const char *magic)
{
    char start[4];
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor >= 0 && read(descriptor, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, magic, strlen(magic)) == 0;
}

static struct error *collect_patterns(struct modules *modules)
{
    for (char *const *name = modules->options->modules; name && *name; name++)
        if (!strchr(*name, '/'))
            TRY(ARRAY_PUSH(modules->patterns, (struct module_pattern){.glob = *name}));
    return NULL;
}

struct error *modules_select_for_command(struct modules *modules, const char *program)
{
    char *const *names = modules->options->modules;
    if ((!names || !*names) && starts_with(program, "#!"))
        return error_new(ERROR_INVALID,
                         "%s is a script. Name the program or library to trace with %s", program,
                         option_names(modules->options)->modules);
    if (!names || !*names)
        return add_path(modules, program);

    TRY(collect_patterns(modules));
    for (; *names; names++) {
        if (strchr(*names, '/'))
            TRY(add_path(modules, *names));
        else if (starts_with(*names, "\177ELF"))
            TRY(offer_known_file(modules, *names));
    }
    if (starts_with(program, "\177ELF"))
        TRY(offer_known_file(modules, program));
    return offer_known_file(modules, DEFAULT_INTERPRETER);
}

/* `path` is looked up as the process sees it, and else as we do. */
static struct error *add_process_path(struct modules *modules, const char *path)
{
    char source[PATH_MAX + 32];
    snprintf(source, sizeof(source), "/proc/%d/root%s", modules->options->pid, path);
    struct stat theirs, ours;
    if (path[0] != '/' || stat(source, &theirs) < 0 ||
        (stat(path, &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
        return add_path(modules, path);
    struct probed_module *module;
    return modules_add(modules, source, path, &module);
}

struct error *modules_select_mapped(struct modules *modules, pid_t pid)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(pid, &mappings));
    ARRAY_FOR(mapping, mappings.list) {
        if (!mapping->is_executable || !mapping->inode ||
            !modules_want_name(modules, mapping->path))
            continue;
        char source[MAPPING_SOURCE_SIZE];
        struct probed_module *module;
        mapping_source(pid, mapping, source);
        TRY(modules_add(modules, source, mapping->path, &module));
    }
    return NULL;
}

struct error *modules_select_for_process(struct modules *modules)
{
    pid_t pid = modules->options->pid;
    char *const *names = modules->options->modules;
    TRY(collect_patterns(modules));
    TRY(modules_select_mapped(modules, pid));
    if (names && *names) {
        for (; *names; names++)
            if (strchr(*names, '/'))
                TRY(add_process_path(modules, *names));
        return NULL;
    }
    char source[32], path[PATH_MAX] = "";
    snprintf(source, sizeof(source), "/proc/%d/exe", pid);
    if (readlink(source, path, sizeof(path) - 1) < 0)
        return error_errno("cannot find the program of process %d", pid);
    mapping_trim_path(path);
    struct probed_module *module;
    return modules_add(modules, source, path, &module);
}
