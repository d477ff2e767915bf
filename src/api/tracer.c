/* Starting and stopping the tracer of the calling process. */
#include "api/tracer.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "record/sites.h"

DEFINE_AUTO(ucov_tracer, ucov_tracer_stop)

static struct error *check_request(const struct record_options *options)
{
    if (options->mode == MODE_TRACE || options->output || options->seconds > 0 ||
        options->buffer_size)
        return error_new(ERROR_INVALID,
                         "a tracer has no trace mode, output, seconds or buffer_size");
    if (options->engine == ENGINE_PTRACE || options->engine == ENGINE_DETOUR)
        return error_new(ERROR_UNSUPPORTED, "a process cannot trace itself with ptrace or detours");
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

struct error *tracer_set_armed(struct ucov_tracer *tracer, const struct probed_module *module,
                               uint32_t site, bool is_armed)
{
    ARRAY_FOR(placement, tracer->self.process.space->placements)
        if (placement->module == module && placement->engine)
            TRY((is_armed ? sites_rearm : sites_disarm)(thread_memory(&tracer->self.thread),
                                                        placement, site));
    return NULL;
}

/* Some kernels forbid writes to code, and a process with file capabilities cannot open its own. */
static struct error *try_disarming(struct ucov_tracer *tracer)
{
    ARRAY_FOR(module, tracer->session.modules.list) {
        if (!(*module)->plan->sites.count)
            continue;
        tracer->can_disarm = !error_discard(tracer_set_armed(tracer, *module, 0, false));
        if (tracer->can_disarm)
            return tracer_set_armed(tracer, *module, 0, true);
        break;
    }
    observer_notice(&tracer->options.observer,
                    "warning: probes cannot be disarmed through /proc/self/mem, so the traced code "
                    "stays slow");
    return NULL;
}

static struct error *take_modules(struct ucov_tracer *tracer)
{
    struct session *session = &tracer->session;
    TRY(api_check_loaded(session));
    size_t site_count = 0;
    ARRAY_FOR(probed, session->modules.list) {
        TRY(ARRAY_PUSH(tracer->modules, (struct tracer_module){0}));
        struct tracer_module *module = &tracer->modules.items[(*probed)->id];
        TRY(ALLOCATE(module->slots, (*probed)->plan->sites.count));
        module->pin = dlopen((*probed)->path, RTLD_LAZY | RTLD_NOLOAD);
        site_count += (*probed)->plan->sites.count;
    }
    if (!site_count)
        return error_new(ERROR_INVALID, "functions and excludes leave nothing to probe");
    TRY(ARRAY_RESERVE(tracer->hits, site_count));
    return ARRAY_RESERVE(session->collector.fresh, site_count * OUTCOMES);
}

static struct error *start(const struct ucov_options *given, struct ucov_tracer **result)
{
    AUTO(ucov_tracer) tracer = NULL;
    TRY(ALLOCATE(tracer, 1));
    const struct record_options *options = &tracer->options.record;
    TRY(api_options_read(given, getpid(), &tracer->options));
    TRY(check_request(options));
    TRY(mark_owner(tracer));
    TRY(session_open(&tracer->session, options, USE_SELF));
    TRY(supervisor_open(&tracer->supervisor, &tracer->session));
    TRY(self_select(&tracer->supervisor, &tracer->self));
    TRY(take_modules(tracer));
    TRY(self_arm(&tracer->supervisor, &tracer->self));
    TRY(api_check_loaded(&tracer->session));
    if (options->mode == MODE_HIT)
        TRY(try_disarming(tracer));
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
    self_withdraw(&tracer->supervisor, &tracer->self);
    supervisor_close(&tracer->supervisor);
    ARRAY_FOR(module, tracer->modules) {
        if (module->pin)
            dlclose(module->pin);
        free(module->slots);
    }
    session_release(&tracer->session);
    if (tracer->is_ours)
        munmap(tracer->is_ours, sizeof(bool));
    free(tracer->modules.items);
    free(tracer->hits.items);
    free(tracer);
}
