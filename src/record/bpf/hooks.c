/* Loads and attaches the hooks. */
#include "record/bpf/hooks.h"

#include <bpf/bpf.h>
#include <string.h>

#include "hooks.skel.h"

DEFINE_AUTO(bpf_link, bpf_link__destroy)

struct error *hooks_attach(struct hooks *hooks, const struct channel *channel,
                           bool watches_system_calls)
{
    struct hooks_bpf *programs = hooks->programs = hooks_bpf__open();
    if (!programs)
        return bpf_failure("open the BPF hooks");
    bpf_program__set_autoload(programs->progs.on_system_exit, watches_system_calls);
    TRY(channel_share(channel, programs->obj));
    if (hooks_bpf__load(programs) < 0)
        return access("/sys/kernel/btf/vmlinux", R_OK) < 0
                   ? error_new(ERROR_UNSUPPORTED,
                               "this kernel has no type information in /sys/kernel/btf/vmlinux")
                   : bpf_failure("load the BPF hooks");

    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(programs->obj, program));) {
        if (!bpf_program__autoload(program) || program == programs->progs.adopt)
            continue;
        AUTO(bpf_link) link = bpf_program__attach(program);
        if (!link)
            return bpf_failure("attach the BPF hooks");
        TRY(ARRAY_RESERVE(hooks->links, 1));
        hooks->links.items[hooks->links.count++] = TAKE(link);
    }
    return NULL;
}

struct error *hooks_adopt(const struct hooks *hooks, pid_t pid)
{
    union bpf_iter_link_info process = {.task.pid = (__u32)pid};
    /* libbpf refuses padding that is not zero, and its LIBBPF_OPTS() can leave it so. */
    struct bpf_iter_attach_opts options;
    memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.link_info = &process;
    options.link_info_len = sizeof(process);
    AUTO(bpf_link) link = bpf_program__attach_iter(hooks->programs->progs.adopt, &options);
    if (!link)
        return bpf_failure("list the target's threads");
    /* The second pass finds threads that were born, during the first, to threads not yet known. */
    for (int pass = 0; pass < 2; pass++) {
        AUTO_CLOSE int iterator = bpf_iter_create(bpf_link__fd(link));
        char nothing;
        if (iterator < 0 || TEMP_FAILURE_RETRY(read(iterator, &nothing, 1)) < 0)
            return bpf_failure("list the target's threads");
    }
    return NULL;
}

struct error *hooks_hand_over(const struct hooks *hooks, struct keeper *keeper)
{
    ARRAY_FOR(link, hooks->links)
        TRY(keeper_hold(keeper, bpf_link__fd(*link)));
    return NULL;
}

bool hooks_missed_events(const struct hooks *hooks)
{
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(hooks->programs->obj, program));) {
        struct bpf_prog_info information = {0};
        __u32 size = sizeof(information);
        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &information, &size) == 0 &&
            information.recursion_misses)
            return true;
    }
    return false;
}

void hooks_release(struct hooks *hooks)
{
    ARRAY_FOR(link, hooks->links)
        bpf_link__destroy(*link);
    ARRAY_FREE(hooks->links);
    hooks_bpf__destroy(TAKE(hooks->programs));
}
