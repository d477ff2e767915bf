/* Mapping a private copy over a module's code in memory, and the module's file over that again. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "record/bpf/state.h"
#include "record/sites.h"

/* Whole pages of a module's code in a process. */
struct pages {
    struct probed_module *module;
    uint64_t start, size, offset;
    int protection;
    uint8_t *contents; /* what they must hold afterwards, or NULL if that is the file's */
};

static void free_pages(struct pages *pages)
{
    free(pages->contents);
}

/* Keeps the contents if the program, or the loader, has changed them. */
static struct error *read_pages(struct memory memory, struct pages *pages)
{
    const struct binary *binary = pages->module->binary;
    AUTO_FREE uint8_t *contents = malloc(pages->size);
    if (!contents)
        return error_no_memory();
    TRY(memory_read(memory, pages->start, contents, pages->size));
    if (memcmp(contents, binary->bytes + pages->offset,
               MIN(pages->size, binary->size - pages->offset)) != 0)
        pages->contents = TAKE(contents);
    return NULL;
}

static struct error *write_pages(struct memory memory, const struct pages *pages)
{
    if (!pages->contents)
        return NULL;
    AUTO_FREE uint8_t *present = malloc(pages->size);
    if (!present)
        return error_no_memory();
    TRY(memory_read(memory, pages->start, present, pages->size));
    return memory_update(memory, pages->start, present, pages->contents, pages->size);
}

/* How many bytes of the pages reach as far as the first that has a probe. */
static uint64_t size_to_first_probe(const struct pages *pages)
{
    const struct probed_module *module = pages->module;
    for (uint32_t site = 0; site < module->plan->sites.count; site++) {
        uint64_t offset = module_site_offset(module, site) - pages->offset;
        if (offset < pages->size && !module->tally.is_unarmed[site] &&
            !(module->site_flags[site] & SITE_HOOKED))
            return roundup(offset + 1, (uint64_t)getpagesize());
    }
    return pages->size;
}

/*
 * mmap() has the kernel plant each probe anew, which is slow, and the copy has its breakpoints
 * already. mremap() does not, so most of the pages come by growing a small mapping into place. That
 * one must have a probe: only then does the kernel take the process's traps for uprobes.
 */
static struct error *grow_into_place(const struct remote_file *file, const struct pages *pages,
                                     uint64_t first_size)
{
    int64_t start, result;
    TRY(REMOTE_CALL(file->remote, &start, mmap, 0, first_size, pages->protection & ~PROT_WRITE,
                    MAP_PRIVATE, file->descriptors[file->count - 1], pages->offset));
    TRY(remote_check(start, "map code"));
    TRY(REMOTE_CALL(file->remote, &result, mremap, start, first_size, pages->size,
                    MREMAP_MAYMOVE | MREMAP_FIXED, pages->start));
    if (result < 0)
        TRY(REMOTE_CALL(file->remote, &start, munmap, start, first_size));
    return remote_check(result, "map code");
}

/* The kernel plants nothing in a writable mapping, so that right is added afterwards. */
static struct error *map_pages(const struct remote_file *file, const struct pages *pages,
                               bool is_planted)
{
    uint64_t first_size = is_planted ? size_to_first_probe(pages) : pages->size;
    int64_t result;
    TRY(first_size < pages->size ? grow_into_place(file, pages, first_size)
                                 : remote_file_map(file, pages->start, pages->size,
                                                   pages->protection & ~PROT_WRITE, pages->offset));
    return pages->protection & PROT_WRITE
               ? REMOTE_CALL(file->remote, &result, mprotect, pages->start, pages->size,
                             pages->protection)
               : NULL;
}

/* A process in a chroot sees the paths of its mappings from its own root. */
static const char *path_seen_by(const struct thread *thread, const char *path)
{
    char link[32], root[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%d/root", thread->process->pid);
    ssize_t length = readlink(link, root, sizeof(root));
    return length > 1 && strncmp(path, root, (size_t)length) == 0 && path[length] == '/'
               ? path + length
               : path;
}

/* What the program has mapped there since, or the rights that it has given, must not be undone. */
static struct error *check_is_as_placed(const struct thread *thread,
                                        const struct placement *placement)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(thread->tid ?: getpid(), &mappings));
    const struct mapping *mapping = mappings_find(&mappings, placement->start);
    return mapping && mapping->end >= placement->end && mapping->inode == placement->inode &&
                   mapping->protection == placement->protection
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "the program has changed how its code is mapped");
}

struct error *bpf_map_copy(struct supervisor *supervisor, struct thread *thread,
                           struct placement *placement, bool is_fresh)
{
    const struct bpf_state *state = supervisor->bpf;
    struct probed_module *module = placement->module;
    if (state->settings.sends_hits && state->settings.namespace_inode &&
        !threads_share_namespace(getpid(), thread->tid, "pid"))
        return error_new(ERROR_UNSUPPORTED, "BPF cannot name the threads of a pid namespace that "
                                            "lies within ucov's own");
    if (!placement->is_new)
        TRY(check_is_as_placed(thread, placement));
    uint64_t page = (uint64_t)getpagesize(), start = placement->start / page * page;
    CLEANUP(free_pages)
    struct pages pages = {module,
                          start,
                          roundup(placement->end, page) - start,
                          start - placement->file_base,
                          placement->protection,
                          NULL};
    if (!is_fresh || pages.protection & PROT_WRITE)
        TRY(read_pages(thread_memory(thread), &pages));
    if (pages.contents)
        sites_mark(module, placement->start - placement->bias,
                   pages.contents + (placement->start - start), placement->end - placement->start,
                   true);

    const struct bpf_module *own = &state->modules.items[module->id];
    AUTO_CLOSE int copy = copy_open_as(&own->copy, state->folder, module,
                                       path_seen_by(thread, placement->file->path));
    if (copy < 0)
        return error_errno("cannot open a private copy");
    CLEANUP(remote_end) struct remote remote = {0};
    CLEANUP(remote_file_close) struct remote_file file = {0};
    TRY(supervisor_begin_calls(supervisor, thread, &remote));
    TRY(remote_file_pass(&remote, copy, &file));
    TRY(map_pages(&file, &pages, state->keeper >= 0));
    /* The kernel has planted every probe of the first pages anew, also those that are done with. */
    if (!pages.contents && module->retired.count)
        error_discard(memory_write(thread_memory(thread), start, own->copy.bytes + pages.offset,
                                   size_to_first_probe(&pages)));
    return write_pages(thread_memory(thread), &pages);
}

struct probed_module *bpf_find_owner(const struct supervisor *supervisor,
                                     const struct mapping *mapping)
{
    const struct bpf_state *state = supervisor->bpf;
    ARRAY_FOR(own, state->modules)
        if (own->copy.inode == mapping->inode && own->copy.device == mapping->device &&
            own->is_linked)
            return supervisor->session->modules.list.items[own - state->modules.items];
    return NULL;
}

/* The copy may as well stay, since it works without its probes. So nothing is risked for this. */
static struct error *map_original(struct remote *remote, const struct thread *thread,
                                  struct probed_module *module, const struct mapping *mapping,
                                  bool others_may_run)
{
    struct stat status;
    if (fstat(module->descriptor, &status) < 0 || status.st_size != module->status.st_size ||
        memcmp(&status.st_mtim, &module->status.st_mtim, sizeof(status.st_mtim)) != 0 ||
        !(mapping->protection & PROT_READ) || mapping->offset >= module->binary->size)
        return NULL;
    CLEANUP(free_pages)
    struct pages pages = {module,          mapping->start,      mapping->end - mapping->start,
                          mapping->offset, mapping->protection, NULL};
    TRY(read_pages(thread_memory(thread), &pages));
    if (others_may_run && (pages.contents || pages.protection & PROT_WRITE))
        return NULL;
    CLEANUP(remote_file_close) struct remote_file file = {0};
    TRY(remote_file_pass(remote, module->descriptor, &file));
    TRY(remote_file_map(&file, pages.start, pages.size, pages.protection, pages.offset));
    return write_pages(thread_memory(thread), &pages);
}

/* Closing a link visits every process that maps the copy, for each probe, and holds up forks. */
struct error *bpf_map_originals(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (!space->has_private_copies)
        return NULL;
    space->has_private_copies = false;
    bool others_may_run = !thread->tid || (supervisor->is_leaving && !thread_is_alone(thread));
    CLEANUP(mappings_free) struct mappings mappings = {0};
    CLEANUP(remote_end) struct remote remote = {0};
    TRY(mappings_read(thread->tid ?: getpid(), &mappings));
    TRY(supervisor_begin_calls(supervisor, thread, &remote));
    ARRAY_FOR(mapping, mappings.list) {
        struct probed_module *module = bpf_find_owner(supervisor, mapping);
        if (module && !mapping->is_shared)
            TRY(map_original(&remote, thread, module, mapping, others_may_run));
    }
    return NULL;
}
