/* Creates the shared maps, and reads the ring. */
#include "record/bpf/channel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "process/status.h"

#define PAGE ((size_t)getpagesize())

enum {
    THREADS_MAX = 1 << 14,
};

static bool is_locked_down(void)
{
    char text[64] = "";
    AUTO_CLOSE int file = open("/sys/kernel/security/lockdown", O_RDONLY | O_CLOEXEC);
    return file >= 0 && read(file, text, sizeof(text) - 1) > 0 && strstr(text, "[confidentiality]");
}

static const char *explain_denial(void)
{
    struct thread_status ours;
    struct stat users;
    error_discard(thread_status_read(getpid(), &ours));
    if (!thread_status_can(&ours, CAP_SYS_ADMIN) &&
        !(thread_status_can(&ours, CAP_BPF) && thread_status_can(&ours, CAP_PERFMON)))
        return "BPF needs root, or CAP_BPF and CAP_PERFMON";
    if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != FIRST_USER_NAMESPACE)
        return "BPF needs root of the whole machine, and ucov is in a user namespace";
    return is_locked_down()    ? "The kernel is in lockdown, which forbids BPF even to root"
           : ours.seccomp_mode ? "A seccomp filter, as containers have, forbids BPF even to root"
                               : "A security module forbids BPF even to root";
}

struct error *bpf_failure(const char *operation)
{
    if (errno == EPERM)
        return error_new(ERROR_UNSUPPORTED, "cannot %s: not permitted. %s", operation,
                         explain_denial());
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
    return map_memory(ring->descriptor, PAGE + 2 * ring->size, PROT_READ, (off_t)PAGE,
                      &ring->produced);
}

static void close_ring(struct ring *ring)
{
    if (ring->consumed)
        munmap(ring->consumed, PAGE);
    if (ring->produced)
        munmap((void *)ring->produced, PAGE + 2 * ring->size);
    close_descriptor(&ring->descriptor);
}

struct error *channel_open(struct channel *channel, size_t ring_bytes, bool notes_threads)
{
    libbpf_set_print(NULL);
    *channel = (struct channel){-1, -1, NULL, {.descriptor = -1}};
    TRY(create_map(BPF_MAP_TYPE_ARRAY, "ucov_state", sizeof(__u32), sizeof(struct shared_state), 1,
                   BPF_F_MMAPABLE, &channel->state_map));
    TRY(map_memory(channel->state_map, PAGE, PROT_READ | PROT_WRITE, 0, &channel->state));
    /* Nothing removes the entry of a thread that has ended, but the need for room. */
    TRY(create_map(BPF_MAP_TYPE_LRU_HASH, "ucov_threads", sizeof(__u32), sizeof(struct last_probe),
                   notes_threads ? THREADS_MAX : 1, 0, &channel->threads_map));
    TRY(open_ring(&channel->ring, "ucov_messages", ring_bytes));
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
    close_ring(&channel->ring);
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
        {"messages", channel->ring.descriptor},
    };
    for (size_t index = 0; index < LENGTH_OF(maps); index++) {
        struct bpf_map *map = bpf_object__find_map_by_name(object, maps[index].name);
        if (map && bpf_map__reuse_fd(map, maps[index].descriptor) < 0)
            return bpf_failure("share a BPF map");
    }
    return NULL;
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

const struct message *ring_peek(const struct ring *ring, unsigned long end)
{
    if (*ring->consumed >= end)
        return NULL;
    const __u32 *header = oldest_header(ring);
    /* A message that has its place in the ring is about to be ready. */
    while (__atomic_load_n(header, __ATOMIC_ACQUIRE) & BPF_RINGBUF_BUSY_BIT)
        sched_yield();
    return (const void *)((const char *)header + BPF_RINGBUF_HDR_SZ);
}

void ring_pop(struct ring *ring)
{
    unsigned long size = (*oldest_header(ring) + BPF_RINGBUF_HDR_SZ + 7UL) & ~7UL;
    __atomic_store_n(ring->consumed, *ring->consumed + size, __ATOMIC_RELEASE);
}
