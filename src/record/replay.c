/* A thread's streams, and the system calls whose answers are replayed as plain bytes. */
#include "record/replay.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/times.h>
#include <sys/uio.h>

enum {
    PIECE_SIZE = 1 << 14,
    MEMORY_DEVICES = 1, /* the major number; the minor ones follow */
    RANDOM_DEVICE = 8,
    URANDOM_DEVICE = 9,
};

/* A thread's entry holds the starts of its streams. */
static struct replay open_thread(struct journal *journal, journal_link **cursor)
{
    static const journal_link empty[REPLAY_STREAMS];
    journal_link *starts = journal_next(journal, cursor, empty, &(size_t){sizeof(empty)});
    struct replay replay = {.journal = starts ? journal : NULL};
    for (unsigned stream = 0; starts && stream < REPLAY_STREAMS; stream++)
        replay.cursors[stream] = &starts[stream];
    return replay;
}

struct replay replay_start(struct journal *journal)
{
    return journal ? open_thread(journal, &(journal_link *){journal_root(journal)})
                   : (struct replay){0};
}

struct replay replay_of_child(struct replay *parent)
{
    if (!parent->journal)
        return (struct replay){0};
    struct replay child = open_thread(parent->journal, &parent->cursors[STREAM_CHILDREN]);
    child.lag = parent->lag;
    return child;
}

bool replay_exchange(struct replay *replay, enum replay_stream stream, void *bytes, size_t size)
{
    bool is_known = *replay->cursors[stream];
    const void *kept = journal_next(replay->journal, &replay->cursors[stream], bytes, &size);
    if (is_known && kept)
        memcpy(bytes, kept, size);
    return is_known;
}

/* Memory that cannot be reached, as of a process that is dying, keeps the real answer. */
void replay_exchange_memory(struct replay *replay, enum replay_stream stream, struct memory memory,
                            uint64_t address, uint64_t size)
{
    uint8_t piece[PIECE_SIZE];
    for (uint64_t done = 0; address && done < size; done += sizeof(piece)) {
        size_t part = MIN(size - done, sizeof(piece));
        if (error_discard(memory_read(memory, address + done, piece, part)))
            return;
        if (replay_exchange(replay, stream, piece, part))
            error_discard(memory_write(memory, address + done, piece, part));
    }
}

static bool is_random_device(pid_t tid, int descriptor)
{
    char path[48];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, descriptor);
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           (status.st_rdev == makedev(MEMORY_DEVICES, RANDOM_DEVICE) ||
            status.st_rdev == makedev(MEMORY_DEVICES, URANDOM_DEVICE));
}

static bool shows_tracing(pid_t tid, int descriptor)
{
    char link[48], path[64];
    snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, descriptor);
    ssize_t length = readlink(link, path, sizeof(path) - 1);
    path[MAX(length, 0)] = 0;
    return fnmatch("/proc/[0-9]*/@(*maps|smaps_rollup|stat|statm|status)", path, FNM_EXTMATCH) == 0;
}

static void exchange_scattered(struct replay *replay, struct memory memory, uint64_t parts,
                               uint64_t size)
{
    for (struct iovec part; size && !error_discard(memory_read(memory, parts, &part, sizeof(part)));
         parts += sizeof(part)) {
        uint64_t filled = MIN(size, part.iov_len);
        replay_exchange_memory(replay, STREAM_RANDOM, memory, (uintptr_t)part.iov_base, filled);
        size -= filled;
    }
}

static struct error *exchange_result(struct replay *replay, enum replay_stream stream, pid_t tid,
                                     int64_t result)
{
    struct registers registers;
    if (!replay_exchange(replay, stream, &result, sizeof(result)))
        return NULL;
    TRY(tracee_get_registers(tid, &registers));
    registers_set_result(&registers, result);
    return tracee_set_registers(tid, &registers);
}

struct error *replay_lend_argument(struct replay *replay, struct memory memory, unsigned index,
                                   const void *bytes, size_t size)
{
    struct registers registers;
    TRY(tracee_get_registers(memory.tid, &registers));
    uint64_t copy = (registers_stack(&registers) - RED_ZONE_SIZE - size) & ~7ULL;
    if (error_discard(memory_write(memory, copy, bytes, size)))
        return NULL;
    replay->own_pointer = registers_argument(&registers, index);
    replay->lent_argument = index;
    registers_set_argument(&registers, index, copy);
    return tracee_set_registers(memory.tid, &registers);
}

static struct error *restore_argument(struct replay *replay, pid_t tid)
{
    struct registers registers;
    TRY(tracee_get_registers(tid, &registers));
    registers_set_argument(&registers, replay->lent_argument, replay->own_pointer);
    replay->own_pointer = 0;
    return tracee_set_registers(tid, &registers);
}

struct error *replay_enter_call(struct replay *replay, struct memory memory, long number,
                                const uint64_t arguments[CALL_ARGUMENTS])
{
    if (!replay->journal || replay->own_pointer)
        return NULL;
    return number == SYS_execve || number == SYS_execveat
               ? replay_enter_exec(replay, memory, number, arguments)
               : replay_clock_enter_call(replay, memory, number, arguments);
}

struct error *replay_leave_call(struct replay *replay, struct memory memory, long number,
                                const uint64_t arguments[CALL_ARGUMENTS], int64_t result)
{
    if (replay->own_pointer)
        return restore_argument(replay, memory.tid);
    if (!replay->journal || journal_rules(replay->journal)->is_live)
        return NULL;
    switch (result < 0 ? -1 : number) {
    case SYS_open:
    case SYS_openat:
        journal_rules(replay->journal)->has_seen_tracing |= shows_tracing(memory.tid, (int)result);
        return NULL;
    case SYS_getrandom:
        replay_exchange_memory(replay, STREAM_RANDOM, memory, arguments[0], result);
        return NULL;
    case SYS_read:
    case SYS_pread64:
        if (is_random_device(memory.tid, (int)arguments[0]))
            replay_exchange_memory(replay, STREAM_RANDOM, memory, arguments[1], result);
        return NULL;
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        if (is_random_device(memory.tid, (int)arguments[0]))
            exchange_scattered(replay, memory, arguments[1], result);
        return NULL;
    case SYS_getrusage:
        replay_exchange_memory(replay, STREAM_USAGE, memory, arguments[1], sizeof(struct rusage));
        return NULL;
    case SYS_wait4:
        replay_exchange_memory(replay, STREAM_USAGE, memory, result ? arguments[3] : 0,
                               sizeof(struct rusage));
        return NULL;
    case SYS_sysinfo:
        replay_exchange_memory(replay, STREAM_SYSTEM, memory, arguments[0], sizeof(struct sysinfo));
        return NULL;
    case SYS_times:
        replay_exchange_memory(replay, STREAM_TICKS, memory, arguments[0], sizeof(struct tms));
        return exchange_result(replay, STREAM_TICKS, memory.tid, result);
    default:
        return replay_clock_leave_call(replay, memory, number, arguments, result);
    }
}
