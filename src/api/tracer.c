/* Starting and stopping the tracer of the calling process. */
#include "api/tracer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "process/mappings.h"

/* A ring holds one message for each counter, and the next while that one is being taken. */
#define RING_BYTES_PER_SITE (2 * OUTCOMES * (sizeof(struct site_message) + sizeof(uint64_t)))

DEFINE_AUTO(ucov_tracer, ucov_tracer_stop)

struct error *own_status_field(const char *name, char *value, size_t size)
{
    AUTO_FREE struct buffer status = {0};
    TRY(file_read("/proc/self/status", &status));
    char key[64];
    size_t length = (size_t)snprintf(key, sizeof(key), "\n%s:", name);
    const char *field = memmem(status.bytes, status.size, key, length);
    const char *end = (const char *)status.bytes + status.size;
    const char *line_end = field ? memchr(field + 1, '\n', (size_t)(end - field - 1)) : NULL;
    value[0] = 0;
    if (line_end)
        snprintf(value, size, "%.*s", (int)(line_end - field - (ptrdiff_t)length), field + length);
    return NULL;
}

static struct error *check_request(const struct record_options *options)
{
    if (options->mode == MODE_TRACE || options->output || options->seconds > 0 ||
        options->buffer_size)
        return error_new(ERROR_INVALID,
                         "a tracer has no trace mode, output, seconds or buffer_size");
    if (options->engine == ENGINE_PTRACE)
        return error_new(ERROR_UNSUPPORTED, "a process cannot trace itself with ptrace");
    char features[64];
    TRY(own_status_field("x86_Thread_features", features, sizeof(features)));
    if (strstr(features, "shstk"))
        return error_new(ERROR_UNSUPPORTED, "uprobes are not safe under shadow stacks");
    return NULL;
}

static struct error *mark_owner(struct ucov_tracer *tracer)
{
    void *page =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return error_no_memory();
    tracer->is_ours = page;
    *tracer->is_ours = true;
    return madvise(page, sizeof(bool), MADV_WIPEONFORK) < 0
               ? error_errno("cannot keep the tracer from child processes")
               : NULL;
}

static struct error *not_loaded(const char *name)
{
    return error_new(ERROR_NOT_FOUND,
                     "%s is not loaded in this process. Load it before the tracer starts", name);
}

/* In a file that is not mapped, the kernel would skip the probes that it refuses in silence. */
static struct error *check_mapped(const struct probes *probes)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(probes->pid, &mappings));
    ARRAY_FOR(mapping, mappings.list)
        if (mapping->is_executable &&
            probes_are_in(probes, mapping->device, mapping->inode, mapping->path))
            return NULL;
    return not_loaded(probes->module->path);
}

/* Some kernels forbid writes to code, and a process with file capabilities cannot open its own. */
static struct error *prepare_disarming(struct ucov_tracer *tracer, struct tracer_module *module)
{
    const struct probed_module *traced = module->probes->module;
    memory_open(&module->memory, module->probes, module->probes->pid, module->pin != NULL);
    if (!traced->plan->sites.count)
        return NULL;
    if (memory_restore(&module->memory, 0) == RESTORE_DONE)
        return memory_rearm(&module->memory, 0) ? NULL : error_errno("cannot arm %s", traced->path);
    memory_close(&module->memory);
    module->memory.descriptor = -1;
    observer_notice(&tracer->options.observer,
                    "warning: the probes in %s cannot be disarmed through /proc/self/mem, so its "
                    "code stays slow",
                    traced->path);
    return NULL;
}

static struct error *arm_module(struct ucov_tracer *tracer, struct probed_module *traced)
{
    TRY(ARRAY_PUSH(tracer->modules, (struct tracer_module){.memory.descriptor = -1}));
    struct tracer_module *module = &tracer->modules.items[traced->id];
    TRY(ALLOCATE(module->slots, traced->plan->sites.count));
    module->pin = dlopen(traced->path, RTLD_LAZY | RTLD_NOLOAD);
    int file = fcntl(traced->descriptor, F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return error_errno("cannot open %s", traced->path);
    struct probe_options options = {
        .action = ACTION_COUNT, .lists_first_hits = true, .pid = tracer->options.record.pid};
    TRY(probes_attach(&tracer->channel, &tracer->keeper, traced, file, options, &module->probes));
    TRY(check_mapped(module->probes));
    return traced->plan->mode == MODE_HIT ? prepare_disarming(tracer, module) : NULL;
}

static struct error *arm(struct ucov_tracer *tracer)
{
    const struct modules *modules = &tracer->session.modules;
    ARRAY_FOR(pattern, modules->patterns)
        if (!pattern->has_matched)
            return not_loaded(pattern->glob);
    size_t site_count = 0;
    ARRAY_FOR(traced, modules->list)
        site_count += (*traced)->plan->sites.count;
    if (!site_count)
        return error_new(ERROR_INVALID, "functions and excludes leave nothing to probe");
    TRY(ARRAY_RESERVE(tracer->hits, site_count));
    TRY(channel_open(&tracer->channel, site_count * RING_BYTES_PER_SITE));
    /* Other threads must not be counted in a module that is half armed. */
    tracer->channel.state->is_enabled = false;
    TRY(keeper_start(&tracer->keeper, &tracer->channel));
    ARRAY_FOR(traced, modules->list)
        TRY(arm_module(tracer, *traced));
    tracer->channel.state->is_enabled = true;
    return NULL;
}

static struct error *start(const struct ucov_options *given, struct ucov_tracer **result)
{
    AUTO(ucov_tracer) tracer = NULL;
    TRY(ALLOCATE(tracer, 1));
    const struct record_options *options = &tracer->options.record;
    TRY(api_options_read(given, getpid(), &tracer->options));
    TRY(check_request(options));
    TRY(mark_owner(tracer));
    /* A probe that stays should be cheap; one that goes may as well be where its block starts. */
    TRY(session_init(&tracer->session, options, "bpf",
                     options->mode == MODE_HIT ? PLAN_FIRST_SAFE : PLAN_DENSE));
    TRY(arm(tracer));
    *result = TAKE(tracer);
    return NULL;
}

struct ucov_error *ucov_tracer_start(const struct ucov_options *options,
                                     struct ucov_tracer **result)
{
    *result = NULL;
    return public_error(start(options, result));
}

void ucov_tracer_stop(struct ucov_tracer *tracer)
{
    if (!tracer)
        return;
    /* Stopping the keeper from a child would take the probes from its parent. */
    if (tracer->keeper.is_running && !*tracer->is_ours)
        close_descriptor(&tracer->keeper.socket);
    else
        keeper_stop(&tracer->keeper, true);
    ARRAY_FOR(module, tracer->modules) {
        memory_close(&module->memory);
        if (module->probes)
            probes_free(module->probes);
        if (module->pin)
            dlclose(module->pin);
        free(module->slots);
    }
    channel_close(&tracer->channel);
    session_release(&tracer->session);
    if (tracer->is_ours)
        munmap(tracer->is_ours, sizeof(bool));
    free(tracer->modules.items);
    free(tracer->hits.items);
    free(tracer);
}
