/* Turns a file, --function and --exclude into a planned module. */
#include "record/modules.h"

#include <fcntl.h>
#include <string.h>

#include "binary/demangle.h"
#include "store/cache.h"

static void free_module(struct probed_module *module)
{
    tally_release(&module->tally);
    plan_free(module->plan);
    tally_release(&module->moved_tally);
    plan_free(module->moved_plan);
    if (module->own_graph)
        graph_free(module->own_graph);
    if (module->binary)
        binary_free(module->binary);
    close_descriptor(&module->descriptor);
    free(module->path);
    free(module->totals);
    free(module->hooks.items);
    free(module->site_flags);
    free(module->retired.items);
    free(module);
}
DEFINE_AUTO(probed_module, free_module)

void modules_release(struct modules *modules)
{
    ARRAY_FOR(module, modules->loaded)
        free_module(*module);
    ARRAY_FREE(modules->loaded);
    ARRAY_FREE(modules->list);
}

/* The time of the last change of status also catches a writer that sets the other time back. */
bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
    return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
           before->st_size == after->st_size &&
           memcmp(&before->st_ctim, &after->st_ctim, sizeof(before->st_ctim)) == 0;
}

struct probed_module *modules_find_file(const struct modules *modules, const struct stat *status)
{
    ARRAY_FOR(module, modules->loaded)
        if (file_is_unchanged(&(*module)->status, status))
            return *module;
    return NULL;
}

/* A build that relinks often gives the same file again, and a new hard link changes its status. */
static struct probed_module *find_twin(const struct modules *modules,
                                       const struct probed_module *new)
{
    ARRAY_FOR(entry, modules->loaded) {
        const struct probed_module *old = *entry;
        bool is_same_place =
            strcmp(old->path, new->path) == 0 ||
            (old->status.st_dev == new->status.st_dev && old->status.st_ino == new->status.st_ino);
        if (is_same_place && old->binary->size ==
                                 new->binary->size &&memcmp(old->binary->bytes, new->binary->bytes,
                                                            new->binary->size) == 0)
            return *entry;
    }
    return NULL;
}

static struct error *plan_module(const struct modules *modules, struct probed_module *module)
{
    const struct record_options *options = modules->options;
    const struct graph *graph = module->own_graph;
    bool has_selection = options->functions && *options->functions;
    AUTO_FREE bool *excluded = NULL;
    TRY(ALLOCATE(excluded, graph->functions.count));
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        const char *name = graph_function_name(graph, function);
        excluded[function] = (has_selection && !symbol_matches_any(options->functions, name)) ||
                             symbol_matches_any(options->excludes, name);
    }
    TRY(plan_new(graph, options->mode, modules->style, excluded, &module->plan));
    TRY(ALLOCATE(module->site_flags, module->plan->sites.count));
    if (modules->has_totals)
        TRY(ALLOCATE(module->totals, module->plan->sites.count));
    return tally_init(&module->tally, module->plan);
}

static struct error *find_hooks(const struct modules *modules, struct probed_module *module)
{
    const struct binary *binary = module->binary;
    TRY(hooks_find_loader(binary, &module->hooks));
    ARRAY_FOR(segment, binary->segments) {
        const uint8_t *code = binary->bytes + segment->offset;
        if (!segment->is_executable)
            continue;
        TRY(hooks_find_calls(code, segment->file_size, segment->offset, module->path,
                             modules->hook_needs, &module->hooks));
        module->rivals_detours |= hooks_find_rival(code, segment->file_size, modules->hook_needs);
    }
    module->may_map_itself =
        modules->hook_needs & HOOKS_FOR_DETOURS && hooks_may_map_itself(binary);
    module->hooks_replace_probes = modules->hook_needs & HOOKS_FOR_UPROBES;
    module->may_patch_itself =
        modules->hook_needs & HOOKS_ON_CHANGES && hooks_may_miss_changes(binary);
    ARRAY_FOR(hook, module->hooks) {
        uint64_t address;
        uint32_t site = binary_address_of(binary, hook->offset, &address)
                            ? plan_site_at(module->plan, address)
                            : NO_ID;
        if (site != NO_ID && (!hook_is_optional(hook) || module->hooks_replace_probes))
            module->site_flags[site] |= SITE_HOOKED;
    }
    return NULL;
}

static bool is_private_copy(const struct probed_module *module)
{
    char end[sizeof(PRIVATE_COPY_MARK)];
    return pread(module->descriptor, end, sizeof(end),
                 module->status.st_size - (off_t)sizeof(end)) == sizeof(end) &&
           memcmp(end, PRIVATE_COPY_MARK, sizeof(end)) == 0;
}

struct error *modules_load(struct modules *modules, const char *source, const char *path,
                           struct probed_module **result)
{
    AUTO(probed_module) module = NULL;
    TRY(ALLOCATE(module, 1));
    module->id = NO_ID;
    module->descriptor = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (module->descriptor < 0 || fstat(module->descriptor, &module->status) < 0)
        return error_errno("cannot open %s", path);
    *result = modules_find_file(modules, &module->status);
    if (*result)
        return NULL;
    if (is_private_copy(module))
        return error_new(ERROR_UNSUPPORTED, "another recording has its probes there");
    module->path = strdup(path);
    if (!module->path)
        return error_no_memory();
    TRY(binary_open_descriptor(module->descriptor, path, &module->binary));
    TRY(binary_check_native(module->binary));
    *result = find_twin(modules, module);
    if (*result) {
        close_descriptor(&(*result)->descriptor);
        (*result)->descriptor = take_descriptor(&module->descriptor);
        (*result)->status = module->status;
        return NULL;
    }

    TRY(cache_analyse(module->binary, ANALYSIS_DETAILED, modules->options->observer,
                      &module->own_graph));
    TRY(plan_module(modules, module));
    if (modules->has_hooks)
        TRY(find_hooks(modules, module));
    TRY(ARRAY_RESERVE(modules->loaded, 1));
    *result = modules->loaded.items[modules->loaded.count++] = TAKE(module);
    return NULL;
}

struct error *modules_enrol(struct modules *modules, struct probed_module *module)
{
    if (module->id != NO_ID)
        return NULL;
    if (!module->own_graph)
        return error_no_memory();
    TRY(ARRAY_RESERVE(modules->list, 1));
    TRY(recording_add_module(modules->recording, module->path, &module->binary->identity,
                             TAKE(module->own_graph)));
    module->id = modules->list.count;
    modules->list.items[modules->list.count++] = module;
    return NULL;
}

struct error *module_plan_moves(struct probed_module *module)
{
    if (module->moved_tally.falls)
        return NULL;
    if (!module->moved_plan)
        TRY(plan_new_moved(module->plan, &module->moved_plan));
    tally_release(&module->moved_tally);
    TRY(tally_init(&module->moved_tally, module->moved_plan));
    return ALLOCATE(module->moved_tally.falls, module->moved_plan->sites.count);
}

struct error *module_retire_site(struct probed_module *module, uint32_t site)
{
    if (module->site_flags[site] & SITE_RETIRED)
        return NULL;
    module->site_flags[site] |= SITE_RETIRED;
    return ARRAY_PUSH(module->retired, site);
}

size_t module_site_offset(const struct probed_module *module, uint32_t site)
{
    uint64_t offset = 0;
    binary_offset_of(module->binary, module->plan->sites.items[site].address, &offset);
    return offset;
}

const uint8_t *module_site_bytes(const struct probed_module *module, uint32_t site,
                                 size_t *available)
{
    *available = 0;
    return binary_bytes_at(module->binary, module->plan->sites.items[site].address, available);
}

uint16_t module_site_test(const struct probed_module *module, uint32_t site)
{
    size_t available;
    return machine_branch_test(module->plan->sites.items[site].condition,
                               module_site_bytes(module, site, &available));
}

const uint8_t *module_decode_site(const struct probed_module *module, uint32_t site, uint64_t bias,
                                  struct instruction *instruction)
{
    size_t available;
    const uint8_t *bytes = module_site_bytes(module, site, &available);
    uint64_t pointer = module->plan->sites.items[site].address + bias;
    if (!bytes || !instruction_decode(bytes, available, pointer, instruction))
        *instruction = (struct instruction){.address = pointer, .size = 1, .end = END_STOP};
    return bytes;
}
