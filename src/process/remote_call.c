/* Points the thread at a system call instruction that it already has, so no code is changed. */
#include "process/remote_call.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/helper.h"

/* Every process of our architecture has the same vDSO as we do. */
uint64_t vdso_find(uint64_t vdso, const void *bytes, size_t size)
{
    const uint8_t *ours = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!ours || !vdso)
        return 0;
    const Elf64_Phdr *code = (const void *)(ours + ((const Elf64_Ehdr *)ours)->e_phoff);
    const uint8_t *found = ours, *end = ours + code->p_filesz;
    while ((found = memmem(found, (size_t)(end - found), bytes, size)) &&
           (uintptr_t)found % sizeof(code_unit))
        found++;
    return found ? vdso + (uint64_t)(found - ours) : 0;
}

/* The filters that the thread has from us, as in a container, allow what we do ourselves. */
static struct error *avoid_seccomp(struct remote *remote)
{
    static struct thread_status ours;
    struct thread_status theirs;
    TRY(thread_status_read(remote->memory.tid, &theirs));
    if (theirs.seccomp_mode && !ours.process)
        TRY(thread_status_read(getpid(), &ours));
    if (!theirs.seccomp_mode || (theirs.seccomp_mode == ours.seccomp_mode &&
                                 theirs.seccomp_filters == ours.seccomp_filters))
        return NULL;
    remote->suspends_seccomp =
        !error_discard(tracee_request(PTRACE_SETOPTIONS, remote->memory.tid, 0,
                                      remote->ptrace_options | PTRACE_O_SUSPEND_SECCOMP));
    return remote->suspends_seccomp
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "the process has a seccomp filter, which only "
                                              "CAP_SYS_ADMIN could suspend");
}

/* The kernel would forget that the thread is inside one, and then not abort it. */
static void save_restartable_sequence(struct remote *remote)
{
    struct __ptrace_rseq_configuration area = {0};
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->memory.tid, sizeof(area), &area) < 0 ||
        !area.rseq_abi_pointer)
        return;
    remote->sequence_address = area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs);
    error_discard(memory_read(remote->memory, remote->sequence_address, &remote->sequence,
                              sizeof(remote->sequence)));
}

struct error *remote_begin(struct remote *remote, long ptrace_options)
{
    pid_t tid = remote->memory.tid;
    if (!tid)
        return NULL;
    remote->instruction = vdso_find(remote->vdso, SYSTEM_CALL_BYTES, SYSTEM_CALL_SIZE);
    if (!remote->instruction)
        return error_new(ERROR_UNSUPPORTED, "the process has no vDSO");
    TRY(tracee_get_registers(tid, &remote->registers));
    TRY(tracee_get_mask(tid, &remote->mask));
    remote->scratch =
        (registers_stack(&remote->registers) - RED_ZONE_SIZE - REMOTE_SCRATCH_SIZE) & ~7ULL;
    if (error_discard(
            memory_read(remote->memory, remote->scratch, remote->saved, REMOTE_SCRATCH_SIZE)))
        return error_new(ERROR_UNSUPPORTED, "the thread has no room on its stack");
    remote->ptrace_options = ptrace_options;
    if (!remote->ignores_seccomp)
        TRY(avoid_seccomp(remote));
    remote->is_open = true;
    save_restartable_sequence(remote);
    return tracee_set_mask(tid, UINT64_MAX);
}

/*
 * The kernel restarts a call with the first argument of the thread's latest. So the last that we
 * make does nothing, and has the place and the first argument of the thread's own.
 */
static void imitate_own_call(struct remote *remote)
{
    int64_t result;
    remote->instruction = registers_pointer(&remote->registers) - SYSTEM_CALL_SIZE;
    error_discard(REMOTE_CALL(remote, &result, getpid, registers_argument(&remote->registers, 0)));
}

void remote_end(struct remote *remote)
{
    pid_t tid = remote->memory.tid;
    if (!remote->is_open)
        return;
    remote->is_open = false;
    if (remote->resumes_call)
        imitate_own_call(remote);
    error_discard(
        memory_write(remote->memory, remote->scratch, remote->saved, REMOTE_SCRATCH_SIZE));
    if (remote->sequence)
        error_discard(memory_write(remote->memory, remote->sequence_address, &remote->sequence,
                                   sizeof(remote->sequence)));
    error_discard(tracee_set_registers(tid, &remote->registers));
    error_discard(tracee_set_mask(tid, remote->mask));
    if (remote->owes_stop)
        tgkill(remote->process, tid, SIGSTOP);
    if (remote->suspends_seccomp)
        error_discard(tracee_request(PTRACE_SETOPTIONS, tid, 0, remote->ptrace_options));
}

/* Lets the thread run from its stop through the call's entry to its exit. */
static struct error *run_call(struct remote *remote)
{
    pid_t tid = remote->memory.tid;
    for (int stops = 0, status; stops < 2;) {
        if (remote->defers_stops && remote->signal == SIGSTOP) {
            remote->owes_stop = true;
            remote->signal = 0;
        }
        TRY(tracee_request(PTRACE_SYSCALL, tid, 0, (uintptr_t)remote->signal));
        remote->signal = 0;
        TRY(waiter_next_of(remote->waiter, tid, &status));
        if (!WIFSTOPPED(status) || stop_event(status) == PTRACE_EVENT_EXIT ||
            stop_event(status) == PTRACE_EVENT_EXEC) {
            remote->is_lost = true;
            TRY(waiter_keep(remote->waiter, (struct report){tid, status}));
            return NULL;
        }
        stops += WSTOPSIG(status) == SYSTEM_CALL_STOP;
        if (stop_event(status) || WSTOPSIG(status) == SYSTEM_CALL_STOP)
            continue;
        siginfo_t information;
        TRY(tracee_get_signal(tid, &information));
        if (information.si_signo != SIGSTOP)
            return error_new(ERROR_UNSUPPORTED, "a system call made for ucov raised SIG%s",
                             sigabbrev_np(information.si_signo));
        remote->signal = signal_is_from_bpf(&information) ? 0 : SIGSTOP;
    }
    return NULL;
}

struct error *remote_call(struct remote *remote, long number,
                          const uint64_t arguments[CALL_ARGUMENTS], int64_t *result)
{
    pid_t tid = remote->memory.tid;
    if (!tid) {
        *result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
        *result = *result == -1 ? -errno : *result;
        return NULL;
    }
    struct registers registers = remote->registers;
    registers_prepare_call(&registers, remote->instruction, number, arguments);
    if (!remote->is_lost)
        TRY(tracee_set_registers(tid, &registers) ?: run_call(remote));
    errno = ESRCH;
    if (remote->is_lost)
        return error_errno("cannot control thread %d", tid);
    TRY(tracee_get_registers(tid, &registers));
    *result = registers_result(&registers);
    return NULL;
}

struct error *remote_check(int64_t result, const char *what)
{
    return result >= 0 ? NULL
                       : error_new(ERROR_UNSUPPORTED, "the process cannot %s: %s", what,
                                   strerror((int)-result));
}

/* What recvmsg() needs in the thread's memory. */
struct reception {
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

_Static_assert(sizeof(struct reception) <= REMOTE_SCRATCH_SIZE, "it lies in the scratch memory");

static struct error *receive_file(struct remote_file *passed)
{
    struct remote *remote = passed->remote;
    struct reception reception = {
        .message.msg_control = (void *)(remote->scratch + offsetof(struct reception, control)),
        .message.msg_controllen = sizeof(reception.control),
    };
    int64_t result;
    TRY(memory_write(remote->memory, remote->scratch, &reception, sizeof(reception)));
    TRY(REMOTE_CALL(remote, &result, recvmsg, passed->descriptors[1], remote->scratch,
                    MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    TRY(memory_read(remote->memory, remote->scratch, &reception, sizeof(reception)));
    TRY(remote_check(result < 0 || reception.message.msg_controllen ? result : -EMFILE,
                     "take a file"));
    memcpy(&passed->descriptors[passed->count++], reception.control + CMSG_LEN(0), sizeof(int));
    return NULL;
}

/* In another pid namespace or root, that path would name another file. */
static struct error *open_ours(struct remote_file *passed, int file)
{
    struct remote *remote = passed->remote;
    char path[48] = "";
    int64_t result;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), file);
    TRY(memory_write(remote->memory, remote->scratch, path, sizeof(path)));
    TRY(REMOTE_CALL(remote, &result, openat, (uint64_t)AT_FDCWD, remote->scratch,
                    (fcntl(file, F_GETFL) & O_ACCMODE) | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    TRY(remote_check(result, "be sent a file"));
    passed->descriptors[passed->count++] = (int)result;
    struct stat ours, theirs;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", remote->memory.tid, (int)result);
    bool is_same = fstat(file, &ours) == 0 && stat(path, &theirs) == 0 &&
                   ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    return remote_check(is_same ? 0 : -EPERM, "be sent a file");
}

/* The thread makes a pair of sockets, and we send the file through a copy of one end. */
struct error *remote_file_pass(struct remote *remote, int file, struct remote_file *passed)
{
    *passed = (struct remote_file){.remote = remote};
    if (!remote->memory.tid) {
        passed->descriptors[passed->count++] = dup(file);
        return NULL;
    }
    int64_t result;
    TRY(REMOTE_CALL(remote, &result, socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
                    remote->scratch));
    TRY(remote_check(result, "make a socket"));
    TRY(memory_read(remote->memory, remote->scratch, passed->descriptors, 2 * sizeof(int)));
    passed->count = 2;
    AUTO_CLOSE int end =
        tracee_copy_descriptor(remote->process, remote->memory.tid, passed->descriptors[0]);
    /* Docker refuses pidfd_getfd() by default. */
    if (end < 0 && errno == EPERM)
        return open_ours(passed, file);
    TRY(remote_check(end >= 0 && descriptor_send(end, file) ? 0 : -errno, "be sent a file"));
    return receive_file(passed);
}

struct error *remote_file_map(const struct remote_file *passed, uint64_t start, uint64_t size,
                              int protection, uint64_t offset)
{
    int64_t result;
    TRY(REMOTE_CALL(passed->remote, &result, mmap, start, size, protection, MAP_PRIVATE | MAP_FIXED,
                    passed->descriptors[passed->count - 1], offset));
    return remote_check(result, "map code");
}

void remote_file_close(struct remote_file *passed)
{
    const int *descriptors = passed->descriptors;
    int64_t result = -1;
    if (passed->count == 3 && descriptors[1] == descriptors[0] + 1 &&
        descriptors[2] == descriptors[0] + 2)
        error_discard(
            REMOTE_CALL(passed->remote, &result, close_range, descriptors[0], descriptors[2]));
    for (bool is_closed = result == 0; !is_closed && passed->count; passed->count--)
        error_discard(REMOTE_CALL(passed->remote, &result, close, descriptors[passed->count - 1]));
    passed->count = 0;
}
