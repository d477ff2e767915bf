/* Creates the shared maps, and reads ring buffers. */
#include "record/bpf/channel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"

enum {
    PAGE = 4096,
    REQUEST_RING_BYTES = 1 << 18,
};

struct error *bpf_failure(const char *operation)
{
    if (errno == EPERM)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot %s: not permitted. BPF needs root, or CAP_BPF and CAP_PERFMON",
                         operation);
    struct error *error = error_errno("cannot %s", operation);
    if (error->code == ERROR_SYSTEM && error->number != EMFILE)
        error->code = ERROR_UNSUPPORTED;
    return error;
}

static struct error *create_map(enum bpf_map_type type, const char *name, size_t key_size,
                                size_t value_size, size_t entries, unsigned flags, int *map)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
    *map = bpf_map_create(type, name, key_size, value_size, entries, &options);
    return *map < 0 ? bpf_failure("load the BPF program") : NULL;
}

static struct error *map_memory(int map, size_t size, int protection, off_t offset, void *result)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, map, offset);
    if (memory == MAP_FAILED)
        return bpf_failure("map a BPF buffer");
    memcpy(result, &memory, sizeof(memory));
    return NULL;
}

/* The kernel maps the data twice in a row, so that a message is whole where it wraps. */
static struct error *open_ring(struct ring *ring, const char *name, size_t size)
{
    for (ring->size = PAGE; ring->size < size;)
        ring->size *= 2;
    TRY(create_map(BPF_MAP_TYPE_RINGBUF, name, 0, 0, ring->size, 0, &ring->descriptor));
    TRY(map_memory(ring->descriptor, PAGE, PROT_READ | PROT_WRITE, 0, &ring->consumed));
    return map_memory(ring->descriptor, PAGE + 2 * ring->size, PROT_READ, PAGE, &ring->produced);
}

static void close_ring(struct ring *ring)
{
    if (ring->consumed)
        munmap(ring->consumed, PAGE);
    if (ring->produced)
        munmap((void *)ring->produced, PAGE + 2 * ring->size);
    close_descriptor(&ring->descriptor);
}

struct error *channel_open(struct channel *channel, size_t event_bytes)
{
    libbpf_set_print(NULL);
    *channel = (struct channel){-1, -1, -1, NULL, {.descriptor = -1}, {.descriptor = -1}};
    TRY(create_map(BPF_MAP_TYPE_ARRAY, "ucov_state", sizeof(__u32), sizeof(struct shared_state), 1,
                   BPF_F_MMAPABLE, &channel->state_map));
    TRY(map_memory(channel->state_map, PAGE, PROT_READ | PROT_WRITE, 0, &channel->state));
    TRY(create_map(BPF_MAP_TYPE_HASH, "ucov_threads", sizeof(__u64), sizeof(struct thread_state),
                   THREADS_MAX, BPF_F_NO_PREALLOC, &channel->threads_map));
    TRY(create_map(BPF_MAP_TYPE_HASH, "ucov_stopped", sizeof(__s32), sizeof(__u8), THREADS_MAX / 8,
                   BPF_F_NO_PREALLOC, &channel->stopped_map));
    TRY(open_ring(&channel->events, "ucov_events", event_bytes));
    TRY(open_ring(&channel->requests, "ucov_requests", REQUEST_RING_BYTES));
    channel->state->high_water = channel->events.size / 2;
    channel->state->is_enabled = true;
    return NULL;
}

void channel_close(struct channel *channel)
{
    if (!channel->state_map && !channel->threads_map)
        return;
    if (channel->state)
        munmap(channel->state, PAGE);
    close_descriptor(&channel->state_map);
    close_descriptor(&channel->threads_map);
    close_descriptor(&channel->stopped_map);
    close_ring(&channel->events);
    close_ring(&channel->requests);
    *channel = (struct channel){0};
}

struct error *channel_share(const struct channel *channel, struct bpf_object *object)
{
    const struct {
        const char *name;
        int descriptor;
    } maps[] = {
        {"state", channel->state_map},
        {"threads", channel->threads_map},
        {"stopped", channel->stopped_map},
        {"events", channel->events.descriptor},
        {"requests", channel->requests.descriptor},
    };
    for (size_t index = 0; index < LENGTH_OF(maps); index++) {
        struct bpf_map *map = bpf_object__find_map_by_name(object, maps[index].name);
        if (map && bpf_map__reuse_fd(map, maps[index].descriptor) < 0)
            return bpf_failure("share a BPF map");
    }
    return NULL;
}

void channel_resume(int stopped_map, bool forgets)
{
    __s32 pid, next;
    bool has_next = bpf_map_get_next_key(stopped_map, NULL, &next) == 0;
    while (has_next) {
        pid = next;
        has_next = bpf_map_get_next_key(stopped_map, &pid, &next) == 0;
        /* Once before, in case we are killed; once after, for a stop that came in between. */
        if (pid > 0)
            kill(pid, SIGCONT);
        if (forgets && bpf_map_delete_elem(stopped_map, &pid) == 0 && pid > 0)
            kill(pid, SIGCONT);
    }
}

static const __u32 *oldest_header(const struct ring *ring)
{
    return (const void *)((const char *)ring->produced + PAGE +
                          (*ring->consumed & (ring->size - 1)));
}

unsigned long ring_end(const struct ring *ring)
{
    return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

const void *ring_peek(const struct ring *ring, unsigned long end)
{
    if (*ring->consumed >= end)
        return NULL;
    const __u32 *header = oldest_header(ring);
    if (__atomic_load_n(header, __ATOMIC_ACQUIRE) & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    return (const char *)header + BPF_RINGBUF_HDR_SZ;
}

void ring_pop(struct ring *ring)
{
    unsigned long size = (*oldest_header(ring) + BPF_RINGBUF_HDR_SZ + 7UL) & ~7UL;
    __atomic_store_n(ring->consumed, *ring->consumed + size, __ATOMIC_RELEASE);
}
