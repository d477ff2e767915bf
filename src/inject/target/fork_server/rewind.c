/*
 * Puts back the writable memory, the heap's end, the mappings, the signals' actions and the
 * descriptors. A filter lets through only the system calls whose effect on the process that undoes.
 * A pass that makes another is abandoned, and its input gets a process of its own.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inject/target/fork_server/server.h"

enum {
    DESCRIPTORS_MAX = 32,
    MAPPINGS_MAX = 256,
    SIGNALS = 64,
    FIRST_SPARE_DESCRIPTOR = 200, /* past the fuzzer's pipes */
};

/* clang-format off */
static const uint16_t plain_calls[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_openat, SYS_lseek,
    SYS_close, SYS_dup, SYS_dup3, SYS_fcntl, SYS_ioctl, SYS_pipe2, SYS_fadvise64, SYS_getdents64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_getcwd, SYS_ftruncate, SYS_fsync, SYS_fchmod, SYS_fchown, SYS_utimensat,
    SYS_unlinkat, SYS_mkdirat, SYS_renameat, SYS_brk, SYS_madvise, SYS_futex, SYS_getrandom,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_kill, SYS_tkill, SYS_tgkill, SYS_ppoll,
    SYS_getpid, SYS_gettid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_clock_gettime, SYS_gettimeofday, SYS_times, SYS_getrusage, SYS_uname, SYS_sysinfo,
    SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield, SYS_sched_getaffinity, SYS_restart_syscall,
#ifdef SYS_open
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink, SYS_mkdir,
    SYS_rename, SYS_dup2, SYS_pipe, SYS_poll, SYS_pause, SYS_time,
#endif
};
/* clang-format on */

struct descriptor {
    int32_t number, spare;
    bool closes_on_exec;
    long offset;
};

static vector *snapshot;
static long heap_end;
static struct descriptor descriptors[DESCRIPTORS_MAX];
static unsigned descriptor_count;
static int32_t last_descriptor = FIRST_SPARE_DESCRIPTOR;
static bool is_on;

/* What this pass has changed. */
static struct fork_region mappings[MAPPINGS_MAX];
static unsigned mapping_count;
static struct action actions[SIGNALS];
static uint64_t changed_actions;
static bool is_spent; /* for good */

static void copy_regions(bool restores)
{
    vector *kept = snapshot;
    for (uint32_t index = 0; index < settings.region_count; index++) {
        vector *own = (vector *)settings.regions[index].start;
        vector *to = restores ? own : kept, *from = restores ? kept : own;
        size_t count = settings.regions[index].size / sizeof(vector);
        for (size_t at = 0; at < count; at += 4) {
            vector a = from[at], b = from[at + 1], c = from[at + 2], d = from[at + 3];
            to[at] = a, to[at + 1] = b, to[at + 2] = c, to[at + 3] = d;
        }
        kept += count;
    }
}

bool rewind_prepare(void)
{
    for (int32_t number = 0; number < FORK_FIRST_DESCRIPTOR; number++) {
        long flags = CALL(fcntl, number, F_GETFD);
        if (flags >= 0 && descriptor_count == DESCRIPTORS_MAX)
            return false;
        if (flags >= 0)
            descriptors[descriptor_count++] =
                (struct descriptor){number, -1, flags, CALL(lseek, number, 0, SEEK_CUR)};
    }
    size_t size = 0;
    for (uint32_t index = 0; index < settings.region_count; index++)
        size += settings.regions[index].size;
    long start = CALL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (start < 0)
        return false;
    snapshot = (vector *)start;
    heap_end = CALL(brk, 0);
    copy_regions(false);
    return true;
}

static long install_filter(void)
{
    struct filter filter;
    filter_begin(&filter);
    filter_call_if(&filter, SYS_close, 0, BPF_JGE, FORK_FIRST_DESCRIPTOR, FILTER_REFUSE);
    filter_call_if(&filter, SYS_dup3, 1, BPF_JGE, FORK_FIRST_DESCRIPTOR, FILTER_REFUSE);
#ifdef SYS_dup2
    filter_call_if(&filter, SYS_dup2, 1, BPF_JGE, FORK_FIRST_DESCRIPTOR, FILTER_REFUSE);
#endif
    filter_call_if(&filter, SYS_prlimit64, 2, BPF_JEQ, 0, FILTER_ALLOW);
    for (size_t index = 0; index < sizeof(plain_calls) / sizeof(*plain_calls); index++)
        filter_call(&filter, plain_calls[index], FILTER_ALLOW);
    return filter_install(&filter, FILTER_REFUSE);
}

bool rewind_start(void)
{
    last_descriptor = settings.socket > last_descriptor ? settings.socket : last_descriptor;
    for (struct descriptor *its = descriptors; its < descriptors + descriptor_count; its++) {
        last_descriptor = its->spare = (int32_t)CALL(fcntl, its->number, F_DUPFD, last_descriptor);
        if (its->spare < 0)
            return false;
    }
    is_on = install_filter() == 0;
    return is_on;
}

bool rewind_is_on(void)
{
    return is_on;
}

/* The mapping of this pass that holds the range, or NULL. */
static struct fork_region *find_mapping(long start, long size)
{
    for (struct fork_region *mapping = mappings + mapping_count; mapping-- > mappings;)
        if ((uint64_t)start >= mapping->start &&
            (uint64_t)(start + size) <= mapping->start + mapping->size)
            return mapping;
    return NULL;
}

void rewind_before_call(long number, const long arguments[6])
{
    if (number == SYS_exit_group)
        passes_end_run((int)arguments[0]);
    if (number != SYS_rt_sigaction) {
        bool is_fresh = number == SYS_mmap && !(arguments[3] & MAP_FIXED);
        is_spent |= !is_fresh && !find_mapping(arguments[0], arguments[1]);
        return;
    }
    unsigned index = (unsigned)arguments[0] - 1;
    if (arguments[1] && index < SIGNALS && !(changed_actions >> index & 1)) {
        changed_actions |= 1ULL << index;
        guard_set_action((int)index + 1, NULL, &actions[index], sizeof(uint64_t));
    }
}

void rewind_after_call(long number, const long arguments[6], long result)
{
    if (result < 0)
        return;
    struct fork_region *old = find_mapping(arguments[0], arguments[1]);
    if ((number == SYS_munmap || number == SYS_mremap) && old &&
        old->size == (uint64_t)arguments[1])
        *old = mappings[--mapping_count];
    if (number != SYS_mmap && number != SYS_mremap)
        return;
    is_spent |= mapping_count == MAPPINGS_MAX;
    if (!is_spent)
        mappings[mapping_count++] =
            (struct fork_region){(uint64_t)result, (uint64_t)arguments[number == SYS_mmap ? 1 : 2]};
}

/* The offset of standard input is the fuzzer's to set, and it may be writing there by now. */
static bool rewind_descriptors(void)
{
    if (CALL(close_range, 0, FORK_FIRST_DESCRIPTOR - 1) < 0 ||
        CALL(close_range, last_descriptor + 1, UINT32_MAX) < 0)
        return false;
    for (struct descriptor *its = descriptors; its < descriptors + descriptor_count; its++) {
        CALL(dup3, its->spare, its->number, its->closes_on_exec ? O_CLOEXEC : 0);
        if (its->number > STDERR_FILENO && its->offset >= 0)
            CALL(lseek, its->number, its->offset, SEEK_SET);
    }
    return true;
}

bool rewind_process(void)
{
    uint64_t pending = 0;
    CALL(rt_sigpending, &pending, sizeof(pending));
    if (is_spent || pending || !rewind_descriptors() || CALL(brk, heap_end) != heap_end)
        return false;
    for (; mapping_count; mapping_count--)
        CALL(munmap, mappings[mapping_count - 1].start, mappings[mapping_count - 1].size);
    for (; changed_actions; changed_actions &= changed_actions - 1) {
        int index = __builtin_ctzll(changed_actions);
        guard_set_action(index + 1, &actions[index], NULL, sizeof(uint64_t));
    }
    copy_regions(true);
    child_renew_thread();
    child_restore_mask();
    return true;
}
