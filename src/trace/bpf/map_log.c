/* Opens a dummy perf event on each CPU, and merges their records by time. */
#include "trace/bpf/map_log.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/reader.h"
#include "trace/bpf/channel.h"

enum {
    PAGE = 4096,
    /* Within what perf_event_mlock_kb lets any user lock for each CPU, twice over. */
    DATA_BYTES = 64 * PAGE,
};

struct error *map_log_open(struct map_log *log, pid_t pid)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .inherit = pid > 0,
        .exclude_kernel = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .watermark = 1,
        .wakeup_watermark = DATA_BYTES / 8,
    };
    long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
    TRY(ARRAY_RESERVE(log->buffers, (uint64_t)cpu_count));
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        AUTO_CLOSE int event =
            (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0 && errno == ENODEV)
            continue;
        void *memory =
            event < 0 ? MAP_FAILED
                      : mmap(NULL, PAGE + DATA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
        if (memory == MAP_FAILED)
            return bpf_failure("follow the target's mappings with a perf event");
        log->buffers.items[log->buffers.count++] =
            (struct map_buffer){take_descriptor(&event), memory};
    }
    return NULL;
}

static void drop_taken(struct map_log *log)
{
    if (!log->taken)
        return;
    for (uint32_t index = 0; index < log->taken; index++)
        free((char *)log->pending.items[index].mapping.path);
    log->pending.count -= log->taken;
    memmove(log->pending.items, log->pending.items + log->taken,
            log->pending.count * sizeof(*log->pending.items));
    log->taken = 0;
}

void map_log_close(struct map_log *log)
{
    ARRAY_FOR(buffer, log->buffers) {
        munmap(buffer->memory, PAGE + DATA_BYTES);
        close(buffer->descriptor);
    }
    log->taken = log->pending.count;
    drop_taken(log);
    ARRAY_FREE(log->buffers);
    ARRAY_FREE(log->pending);
}

static struct error *read_mapping(struct reader *reader, struct mapping *mapping)
{
    mapping->start = read_u64(reader);
    mapping->end = mapping->start + read_u64(reader);
    mapping->offset = read_u64(reader);
    uint32_t major = read_u32(reader);
    mapping->device = makedev(major, read_u32(reader));
    mapping->inode = read_u64(reader);
    read_bytes(reader, 16); /* the inode's generation, the protection and the flags */
    mapping->is_executable = true;
    char *path = strdup(read_string(reader));
    if (!path)
        return error_no_memory();
    mapping_trim_path(path);
    mapping->path = path;
    return NULL;
}

static struct error *take_record(struct map_log *log, const struct perf_event_header *header)
{
    struct map_record record = {
        .batch = log->batch,
        .is_exec = header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC,
    };
    if (!record.is_exec && header->type != PERF_RECORD_MMAP2)
        return NULL;
    struct reader reader = reader_of(header + 1, header->size - sizeof(*header));
    record.pid = (pid_t)read_u32(&reader);
    record.tid = (pid_t)read_u32(&reader);
    memcpy(&record.time, reader.end - sizeof(record.time), sizeof(record.time));
    TRY(ARRAY_RESERVE(log->pending, 1));
    if (!record.is_exec)
        TRY(read_mapping(&reader, &record.mapping));
    return ARRAY_PUSH(log->pending, record);
}

static struct error *fetch_buffer(struct map_log *log, struct perf_event_mmap_page *memory)
{
    const uint8_t *data = (const uint8_t *)memory + PAGE;
    uint64_t head = __atomic_load_n(&memory->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = memory->data_tail;
    /* The kernel reports a loss only with a later record, and there may be none. */
    log->has_lost_records |= head - tail > DATA_BYTES - PAGE;
    while (tail < head) {
        union {
            struct perf_event_header header;
            uint8_t bytes[2 * PATH_MAX];
        } record;
        size_t start = tail % DATA_BYTES;
        memcpy(&record.header, data + start, sizeof(record.header));
        size_t size = MIN(record.header.size, sizeof(record));
        size_t before_wrap = MIN(size, DATA_BYTES - start);
        memcpy(record.bytes, data + start, before_wrap);
        memcpy(record.bytes + before_wrap, data, size - before_wrap);
        log->has_lost_records |= record.header.type == PERF_RECORD_LOST;
        if (size == record.header.size)
            TRY(take_record(log, &record.header));
        tail += record.header.size;
    }
    __atomic_store_n(&memory->data_tail, tail, __ATOMIC_RELEASE);
    return NULL;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct map_record *)left)->time,
                   ((const struct map_record *)right)->time);
}

struct error *map_log_fetch(struct map_log *log)
{
    drop_taken(log);
    log->batch++;
    ARRAY_FOR(buffer, log->buffers)
        TRY(fetch_buffer(log, buffer->memory));
    ARRAY_SORT(log->pending, compare_times);
    return NULL;
}
