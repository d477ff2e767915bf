/* Loads the probe program, and keeps nothing of libbpf's. */
#include "record/bpf/program.h"

#include <bpf/libbpf.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "record/bpf/link.h"
#include "shared.h"

enum {
    /* What libbpf opens for a moment. It takes a lack of them for a lack of kernel features. */
    LOADING_DESCRIPTORS = 16,
};

static const _Alignas(Elf64_Ehdr) uint8_t probe_object[] = {
#include "probe.bpf.inc"
};

DEFINE_AUTO(bpf_object, bpf_object__close)

static struct error *check_descriptors(void)
{
    AUTO_CLOSE int lowest = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int highest = fcntl(lowest, F_DUPFD_CLOEXEC, lowest + LOADING_DESCRIPTORS);
    return highest >= 0 ? NULL
                        : error_new(ERROR_UNSUPPORTED,
                                    "BPF needs %d more descriptors than are open, which "
                                    "'ulimit -Hn' does not allow",
                                    LOADING_DESCRIPTORS);
}

struct error *program_load(const struct channel *channel, const struct probe_settings *settings,
                           uint32_t capacity, struct program *program)
{
    *program = (struct program){.descriptor = -1, .capacity = capacity};
    TRY(check_descriptors());
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "ucov");
    AUTO(bpf_object) object = bpf_object__open_mem(probe_object, sizeof(probe_object), &options);
    if (!object)
        return bpf_failure("open the BPF program");
    /* The settings are the program's only constant. libbpf refuses a value of another size. */
    struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    struct bpf_map *counter_map = bpf_object__find_map_by_name(object, "counters");
    struct bpf_program *on_probe = bpf_object__find_program_by_name(object, "on_probe");
    enum bpf_attach_type attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI;
    TRY(channel_share(channel, object));
    if (bpf_map__set_initial_value(constants, settings, sizeof(*settings)) < 0 ||
        bpf_map__set_max_entries(counter_map, settings->sends_hits ? 1 : capacity) < 0 ||
        bpf_program__set_expected_attach_type(on_probe, attach_type) < 0 ||
        bpf_object__load(object) < 0)
        return bpf_failure("load the BPF program");
    program->descriptor = fcntl(bpf_program__fd(on_probe), F_DUPFD_CLOEXEC, 0);
    if (program->descriptor < 0)
        return bpf_failure("load the BPF program");
    if (settings->sends_hits)
        return NULL;
    void *counters = mmap(NULL, capacity * sizeof(struct site_hits), PROT_READ | PROT_WRITE,
                          MAP_SHARED, bpf_map__fd(counter_map), 0);
    if (counters == MAP_FAILED)
        return bpf_failure("map the counters");
    program->counters = counters;
    return NULL;
}

void program_free(struct program *program)
{
    if (program->counters)
        munmap(TAKE(program->counters), program->capacity * sizeof(struct site_hits));
    close_descriptor(&program->descriptor);
}

/* A link to a folder cannot be made, and the way in which it fails shows what the kernel has. */
struct error *program_check_links(const struct program *program, bool needs_filter)
{
    AUTO_CLOSE int folder = open("/", O_PATH | O_CLOEXEC);
    if (folder < 0)
        return error_errno("cannot open /");
    uint64_t zero = 0;
    if (link_create(program->descriptor, folder, &zero, &zero, 1, 0) < 0 && errno != EBADF)
        return errno == EINVAL || errno == EOPNOTSUPP
                   ? error_new(ERROR_UNSUPPORTED,
                               "this kernel has no multi-uprobes, which came with Linux 6.6")
                   : bpf_failure("attach the probes");
    /* The check for a negative pid came with the fix that made the filter cover all threads. */
    if (needs_filter && link_create(program->descriptor, folder, &zero, &zero, 1, -1) < 0 &&
        errno != EINVAL)
        return error_new(ERROR_UNSUPPORTED, "this kernel's multi-uprobes follow only one thread of "
                                            "a process, which Linux 6.10 fixed");
    return NULL;
}
