/* Loads the probe program for a module and attaches it, a shard at a time. */
#include "record/bpf/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "probe.skel.h"
#include "record/bpf/link.h"
#include "record/bpf/refusals.h"

_Static_assert(NO_CONDITION == CONDITION_OTHER, "a cookie holds a site's condition");
_Static_assert(sizeof(struct site_hits) == sizeof(uint64_t[OUTCOMES]), "a tally is the counters");

enum {
    /* Small shards are quick to replace; each costs the keeper a descriptor. */
    SHARD_LEAST_SITES = 256,
    SHARDS_PREFERRED = 128,
};

DEFINE_AUTO(probe_bpf, probe_bpf__destroy)

static struct error *load_program(const struct channel *channel, struct probe_options options,
                                  uint32_t counter_count, struct probe_bpf **result)
{
    AUTO(probe_bpf) program = probe_bpf__open();
    if (!program)
        return bpf_failure("open the BPF program");
    program->rodata->action = options.action;
    program->rodata->follows_threads = options.follows_threads;
    program->rodata->lists_first_hits = options.lists_first_hits;
    program->rodata->watch_budget = WATCH_BUDGET;
    TRY(channel_share(channel, program->obj));
    if (bpf_map__set_max_entries(program->maps.counters, MAX(counter_count, 1)) < 0 ||
        bpf_program__set_expected_attach_type(program->progs.on_probe,
                                              (enum bpf_attach_type)ATTACH_UPROBE_MULTI) < 0 ||
        probe_bpf__load(program) < 0)
        return bpf_failure("load the BPF program");
    *result = TAKE(program);
    return NULL;
}

/* A link to a folder cannot be made, and the way in which it fails shows what the kernel has. */
static struct error *check_links(const struct probe_bpf *program, bool needs_filter)
{
    AUTO_CLOSE int folder = open("/", O_PATH | O_CLOEXEC);
    if (folder < 0)
        return error_errno("cannot open /");
    int descriptor = bpf_program__fd(program->progs.on_probe);
    uint64_t zero = 0;
    if (link_create(descriptor, folder, &zero, &zero, 1, 0) < 0 && errno != EBADF)
        return errno == EINVAL || errno == EOPNOTSUPP
                   ? error_new(ERROR_UNSUPPORTED,
                               "this kernel has no multi-uprobes, which came with Linux 6.6")
                   : bpf_failure("attach the probes");
    /* The check for a negative pid came with the fix that made the filter cover all threads. */
    if (needs_filter && link_create(descriptor, folder, &zero, &zero, 1, -1) < 0 && errno != EINVAL)
        return error_new(ERROR_UNSUPPORTED, "this kernel's multi-uprobes follow only one thread of "
                                            "a running process, which Linux 6.10 fixed");
    return NULL;
}

struct error *probes_check_kernel(const struct channel *channel, bool needs_filter)
{
    AUTO(probe_bpf) program = NULL;
    TRY(load_program(channel, (struct probe_options){0}, 0, &program));
    return check_links(program, needs_filter);
}

static size_t counter_bytes(const struct probes *probes)
{
    return MAX(probes->module->plan->sites.count, 1) * sizeof(struct site_hits);
}

static struct error *share_counters(struct probes *probes)
{
    void *counters = mmap(NULL, counter_bytes(probes), PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(probes->program->maps.counters), 0);
    if (counters == MAP_FAILED)
        return bpf_failure("map the counters");
    probes->module->tally.hits = probes->counters = counters;
    return NULL;
}

uint64_t probes_offset_of(const struct probes *probes, uint32_t site)
{
    const struct probed_module *module = probes->module;
    uint64_t offset = 0;
    binary_offset_of(module->binary, module->plan->sites.items[site].address, &offset);
    return offset;
}

/* Attaches the new link before it drops the old one, so that no site is ever without a probe. */
static struct error *link_shard(struct probes *probes, struct shard *shard)
{
    const struct probed_module *module = probes->module;
    AUTO_FREE struct link_probes *link = malloc(sizeof(*link));
    if (!link)
        return error_no_memory();
    link->count = 0;
    for (uint32_t id = shard->first; id < shard->end; id++) {
        const struct site *site = &module->plan->sites.items[id];
        if (module->tally.is_unarmed[id] ||
            (shard->link >= 0 && site_is_settled(site, module->tally.hits[id])))
            continue;
        union cookie cookie = {0};
        cookie.site = id;
        cookie.module = (uint16_t)module->id;
        cookie.condition = site->condition;
        cookie.awaited = site->awaited;
        cookie.is_emulated = site->is_emulated;
        link->offsets[link->count] = probes_offset_of(probes, id);
        link->cookies[link->count++] = cookie.value;
    }
    int old_link = shard->link, new_link = -1;
    if (link->count)
        TRY(keeper_attach(probes->keeper, bpf_program__fd(probes->program->progs.on_probe),
                          probes->file, probes->pid, link, &new_link));
    shard->link = new_link;
    shard->wasted_hits = 0;
    return old_link >= 0 ? keeper_detach(probes->keeper, old_link) : NULL;
}

struct error *probes_load(const struct channel *channel, struct keeper *keeper,
                          struct probed_module *module, int file, struct probe_options options,
                          struct probes **result)
{
    AUTO_CLOSE int owned_file = file;
    AUTO(probes) probes = NULL;
    TRY(ALLOCATE(probes, 1));
    uint32_t site_count = module->plan->sites.count;
    *probes = (struct probes){
        .module = module,
        .keeper = keeper,
        .file = take_descriptor(&owned_file),
        .pid = options.pid,
        .shard_size = MIN(MAX(site_count / SHARDS_PREFERRED, SHARD_LEAST_SITES), LINK_MAX_PROBES),

    };
    if (fstat(file, &probes->status) < 0)
        return error_errno("cannot open %s", module->path);
    if (module->id > UINT16_MAX)
        return error_new(ERROR_LIMIT, "more than %d modules", UINT16_MAX);
    TRY(ALLOCATE(probes->was_restored, site_count));
    bool counts = options.action != ACTION_SEND;
    TRY(load_program(channel, options, counts ? site_count : 0, &probes->program));
    TRY(check_links(probes->program, options.pid != 0));
    if (counts)
        TRY(share_counters(probes));
    *result = TAKE(probes);
    return NULL;
}

struct error *probes_link(struct probes *probes)
{
    TRY(find_refusals(probes, bpf_program__fd(probes->program->progs.on_probe)));
    uint32_t site_count = probes->module->plan->sites.count;
    for (uint32_t first = 0; first < site_count; first += probes->shard_size) {
        struct shard shard = {first, MIN(first + probes->shard_size, site_count), -1, 0};
        TRY(link_shard(probes, &shard));
        TRY(ARRAY_PUSH(probes->shards, shard));
    }
    return NULL;
}

struct error *probes_attach(const struct channel *channel, struct keeper *keeper,
                            struct probed_module *module, int file, struct probe_options options,
                            struct probes **result)
{
    AUTO(probes) probes = NULL;
    TRY(probes_load(channel, keeper, module, file, options, &probes));
    TRY(probes_link(probes));
    *result = TAKE(probes);
    return NULL;
}

void probes_free(struct probes *probes)
{
    if (probes->counters) {
        probes->module->tally.hits = probes->module->tally.own_hits;
        munmap(probes->counters, counter_bytes(probes));
    }
    probe_bpf__destroy(probes->program);
    close_descriptor(&probes->file);

    free(probes->shards.items);
    free(probes->was_restored);
    free(probes);
}

struct error *probes_note_waste(struct probes *probes, uint32_t site, uint32_t hits)
{
    struct shard *shard = &probes->shards.items[site / probes->shard_size];
    shard->wasted_hits += hits;
    if (shard->link < 0 || shard->wasted_hits < 2 * (shard->end - shard->first))
        return NULL;
    return link_shard(probes, shard);
}

bool probes_are_in(const struct probes *probes, dev_t device, ino_t inode, const char *path)
{
    const struct stat *probed = &probes->status, *original = &probes->module->status;
    if (device == probed->st_dev && inode == probed->st_ino)
        return true;
    /* For a mapping, overlayfs and btrfs show another device than stat() does. */
    bool is_in_place = probed->st_dev == original->st_dev;
    return is_in_place && (uint32_t)inode == (uint32_t)probed->st_ino &&
           (probed->st_nlink > 1 ||
            strcmp(path_file_name(path), path_file_name(probes->module->path)) == 0);
}
