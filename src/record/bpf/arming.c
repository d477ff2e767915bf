/* Copies, probes and mounts modules. */
#include "record/bpf/arming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static bool uses_copies(const struct session *session)
{
    return !session->options->pid && !session->options->is_in_place;
}

static bool needs_view(const struct session *session)
{
    return uses_copies(session) ||
           (!session->options->pid && modules_expect_more(&session->modules));
}

struct error *arming_launch(struct arming *arming, struct launch *launch)
{
    const struct session *session = arming->session;
    struct error *error = launch_fork(&session->options->launch, session->program,
                                      needs_view(session) ? view_enter : NULL, launch);
    if (!error || (error->number != EPERM && error->number != EINVAL && error->number != ENOSPC &&
                   error->number != EACCES))
        return error;
    error->code = ERROR_UNSUPPORTED;
    return error_wrap(error, "a private copy needs CAP_SYS_ADMIN or user namespaces");
}

void arming_release(struct arming *arming)
{
    ARRAY_FOR(armed, arming->armed) {
        if (armed->probes)
            probes_free(armed->probes);
        close_descriptor(&armed->mount);
    }
    ARRAY_FREE(arming->armed);
    view_close(&arming->view);
}

static struct error *attach(struct arming *arming, struct probed_module *module)
{
    const struct record_options *options = arming->session->options;
    while (arming->armed.count <= module->id)
        TRY(ARRAY_PUSH(arming->armed, (struct armed_module){.mount = -1}));
    struct armed_module *armed = &arming->armed.items[module->id];
    if (armed->probes)
        return NULL;

    int file = -1;
    close_descriptor(&armed->mount);
    if (uses_copies(arming->session))
        TRY(view_copy(&arming->view, module, options, &armed->mount, &file));
    else if ((file = fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno("cannot open %s", module->path);
    TRY((arming->defers_links ? probes_load : probes_attach)(
        arming->channel, arming->keeper, module, file, arming->probe_options, &armed->probes));
    return NULL;
}

struct error *arming_link(struct arming *arming)
{
    arming->defers_links = false;
    ARRAY_FOR(armed, arming->armed)
        TRY(probes_link(armed->probes));
    return NULL;
}

static struct error *arm(struct arming *arming, struct probed_module *module, pid_t pid,
                         const char *path)
{
    TRY(attach(arming, module));
    int mount = arming->armed.items[module->id].mount;
    return mount < 0 ? NULL : view_place(&arming->view, mount, pid, path);
}

/* The command may be a module under another name, which is a hard link. */
static struct error *offer_command(struct arming *arming, pid_t pid)
{
    const char *program = arming->session->program;
    AUTO_FREE char *path = realpath(program, NULL);
    struct stat status;
    struct probed_module *module = path && stat(path, &status) == 0
                                       ? modules_find_file(&arming->session->modules, &status)
                                       : NULL;
    return module && modules_find_path(&arming->session->modules, path) != module
               ? arm(arming, module, pid, path)
               : NULL;
}

struct error *arming_start(struct arming *arming, pid_t pid)
{
    if (needs_view(arming->session))
        TRY(view_open(&arming->view, pid));
    ARRAY_FOR(module, arming->session->modules.list)
        TRY(arm(arming, *module, pid, (*module)->path));
    return uses_copies(arming->session) ? offer_command(arming, pid) : NULL;
}

struct error *arming_offer(struct arming *arming, pid_t pid, int file, const char *name,
                           const char *path, bool *is_covered)
{
    struct modules *modules = &arming->session->modules;
    struct stat status, current;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    bool is_wanted = modules_want_name(modules, name);
    is_wanted |= modules_want_name(modules, path);
    struct mapping mapping = {.device = status.st_dev, .inode = status.st_ino, .path = path};
    struct probed_module *module = modules_find_file(modules, &status);
    if (arming_find(arming, &mapping) && (module || uses_copies(arming->session)))
        return NULL;
    if (!module && !is_wanted && !modules_find_path(modules, path))
        return NULL;

    char source[PATH_MAX + 32];
    snprintf(source, sizeof(source), "/proc/self/fd/%d", file);
    TRY(modules_add(modules, source, path, &module));
    /* Another process may have had it covered since this one opened it. */
    snprintf(source, sizeof(source), "/proc/%d/root%s", pid, path);
    if (stat(source, &current) == 0 && modules_find_file(modules, &current) == module)
        TRY(arm(arming, module, pid, path));
    *is_covered = uses_copies(arming->session) && module->id < arming->armed.count &&
                  arming->armed.items[module->id].probes;
    return NULL;
}

struct probes *arming_find(const struct arming *arming, const struct mapping *mapping)
{
    for (uint32_t id = arming->armed.count; id-- > 0;) {
        struct probes *probes = arming->armed.items[id].probes;
        if (probes && probes_are_in(probes, mapping->device, mapping->inode, mapping->path))
            return probes;
    }
    return NULL;
}

static struct error *check_module(struct arming *arming, struct probed_module *module)
{
    struct session *session = arming->session;
    struct probes *probes =
        module->id < arming->armed.count ? arming->armed.items[module->id].probes : NULL;
    if (!probes) {
        for (uint32_t site = 0; site < module->plan->sites.count; site++)
            module->tally.is_unarmed[site] = true;
        return NULL;
    }
    uint32_t unarmed = probes->refused;
    if (unarmed && session->collector.writer)
        TRY(recording_add_gap(session->recording, "the kernel refused %u probes in %s", unarmed,
                              module->path));
    else if (unarmed)
        observer_notice(session->options->observer,
                        "warning: the kernel refused %u probes in %s; their blocks may be unknown",
                        unarmed, module->path);

    struct stat status;
    if (!uses_copies(session) && fstat(probes->file, &status) == 0 &&
        modules_find_file(&session->modules, &status) != module)
        TRY(recording_add_gap(session->recording, "%s was overwritten under its probes",
                              module->path));
    return NULL;
}

struct error *arming_finish(struct arming *arming)
{
    ARRAY_FOR(module, arming->session->modules.list)
        TRY(check_module(arming, *module));
    return NULL;
}
