/* Carries out a debugger's ptrace() calls, and keeps our breakpoints out of its sight. */
#include "record/debugger.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#endif
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/file.h"
#include "record/arming.h"
#include "record/family.h"
#include "record/hooks.h"
#include "record/stops.h"

enum {
    TRANSFER_MAX = 1 << 16,
    /* The others reach beyond the debuggee, as suspending seccomp does. */
    PLAIN_OPTIONS = 0xff | PTRACE_O_EXITKILL,
};

struct request {
    struct supervisor *supervisor;
    struct thread *caller, *thread;
    int kind;
    uint64_t address, data;
};

/* The debugger is about to read or write that memory, and must find nothing of ours there. */
static struct error *make_way(struct supervisor *supervisor, struct thread *thread,
                              uint64_t address, uint64_t size)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(placement, space->placements) {
        if (placement->engine && placement_overlaps(placement, address, address + size))
            return arming_give_up(supervisor, thread,
                                  "a debugger used its code, and must not find probes there");
        if (hooks_find(placement, address, address + size)) {
            hooks_remove(thread, placement);
            placement->has_hooks = false;
            space->needs_every_call = true;
        }
    }
    return NULL;
}

/* A debugger also reads and writes through /proc/PID/mem. */
static struct error *check_file_access(struct supervisor *supervisor, const struct thread *caller)
{
    const struct system_call *call = &caller->call;
    bool seeks = call->number == SYS_lseek;
    uint64_t address = call->arguments[seeks ? 1 : 3], size = seeks ? 1 : call->arguments[2];
    char link[48], path[64] = "";
    snprintf(link, sizeof(link), "/proc/%d/fd/%d", caller->tid, (int)call->arguments[0]);
    if (readlink(link, path, sizeof(path) - 1) < 0 || strcmp(path_file_name(path), "mem") != 0)
        return NULL;
    *strrchr(path, '/') = 0;
    struct thread *thread =
        debugger_find(supervisor, caller->process, (pid_t)strtol(path_file_name(path), NULL, 10));
    return thread && thread->debuggee.debugger ? make_way(supervisor, thread, address, size) : NULL;
}

static int64_t forward(const struct request *request, uintptr_t address, uintptr_t data)
{
    long result =
        syscall(SYS_ptrace, (long)request->kind, (long)request->thread->tid, address, data);
    return result < 0 ? -errno : result;
}

static bool fetch(const struct request *request, uint64_t address, void *bytes, size_t size)
{
    return !error_discard(memory_read(thread_memory(request->caller), address, bytes, size));
}

static int64_t store(const struct request *request, uint64_t address, const void *bytes,
                     size_t size, int64_t result)
{
    return result >= 0 &&
                   error_discard(memory_write(thread_memory(request->caller), address, bytes, size))
               ? -EFAULT
               : result;
}

/* For a request whose `data` points to `size` bytes, which it reads or writes. */
static int64_t forward_buffer(const struct request *request, uintptr_t address, size_t size,
                              bool writes)
{
    static uint8_t buffer[TRANSFER_MAX];
    if (size > sizeof(buffer) || !fetch(request, request->data, buffer, size))
        return -EFAULT;
    int64_t result = forward(request, address, (uintptr_t)buffer);
    return writes ? store(request, request->data, buffer, size, result) : result;
}

static int64_t forward_register_set(const struct request *request)
{
    static uint8_t buffer[TRANSFER_MAX];
    struct iovec theirs;
    if (!fetch(request, request->data, &theirs, sizeof(theirs)))
        return -EFAULT;
    struct iovec ours = {buffer, MIN(theirs.iov_len, sizeof(buffer))};
    bool is_get = request->kind == PTRACE_GETREGSET;
    if (!is_get && !fetch(request, (uintptr_t)theirs.iov_base, buffer, ours.iov_len))
        return -EFAULT;
    int64_t result = forward(request, request->address, (uintptr_t)&ours);
    theirs.iov_len = ours.iov_len;
    result = store(request, (uintptr_t)theirs.iov_base, buffer, is_get ? ours.iov_len : 0, result);
    return store(request, request->data, &theirs, sizeof(theirs), result);
}

static int64_t forward_pending_signals(const struct request *request)
{
    struct __ptrace_peeksiginfo_args range;
    if (!fetch(request, request->address, &range, sizeof(range)) || range.nr < 0)
        return -EFAULT;
    range.nr = MIN(range.nr, (int)(TRANSFER_MAX / sizeof(siginfo_t)));
    return forward_buffer(request, (uintptr_t)&range, (size_t)range.nr * sizeof(siginfo_t), true);
}

#ifdef __x86_64__
static int64_t forward_segment_base(const struct request *request)
{
    uint64_t base;
    if (request->data != ARCH_GET_FS && request->data != ARCH_GET_GS)
        return request->data == ARCH_SET_FS || request->data == ARCH_SET_GS
                   ? forward(request, request->address, request->data)
                   : -EINVAL;
    return store(request, request->address, &base, sizeof(base),
                 forward(request, (uintptr_t)&base, request->data));
}
#endif

static int64_t get_event_message(const struct request *request)
{
    int event = stop_event(request->thread->status);
    unsigned long id = (unsigned long)request->thread->debuggee.event_id;
    return event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_EXEC
               ? store(request, request->data, &id, sizeof(id), 0)
               : forward_buffer(request, 0, sizeof(id), true);
}

/* The requests that only read or change a stopped thread. */
static int64_t inspect(const struct request *request)
{
    const struct thread *thread = request->thread;
    switch (request->kind) {
    case PTRACE_PEEKTEXT:
    case PTRACE_PEEKDATA:
    case PTRACE_PEEKUSER:
        return forward_buffer(request, request->address, sizeof(long), true);
    case PTRACE_POKETEXT:
    case PTRACE_POKEDATA:
    case PTRACE_POKEUSER:
        return forward(request, request->address, request->data);
#ifdef __x86_64__
    case PTRACE_ARCH_PRCTL:
        return forward_segment_base(request);
    case PTRACE_GETREGS:
    case PTRACE_SETREGS:
        return forward_buffer(request, 0, sizeof(struct registers),
                              request->kind == PTRACE_GETREGS);
    case PTRACE_GETFPREGS:
    case PTRACE_SETFPREGS:
        return forward_buffer(request, 0, sizeof(struct user_fpregs_struct),
                              request->kind == PTRACE_GETFPREGS);
#endif
    case PTRACE_GETSIGINFO:
    case PTRACE_SETSIGINFO:
        /* That is how a debugger that did not seize tells a group stop. */
        return thread->is_group_stopped && !thread->debuggee.is_seized
                   ? -EINVAL
                   : forward_buffer(request, 0, sizeof(siginfo_t),
                                    request->kind == PTRACE_GETSIGINFO);
    case PTRACE_GETSIGMASK:
    case PTRACE_SETSIGMASK:
    case PTRACE_GET_SYSCALL_INFO:
    case PTRACE_GET_RSEQ_CONFIGURATION:
        return forward_buffer(request, request->address, request->address,
                              request->kind != PTRACE_SETSIGMASK);
    case PTRACE_GETREGSET:
    case PTRACE_SETREGSET:
        return forward_register_set(request);
    case PTRACE_PEEKSIGINFO:
        return forward_pending_signals(request);
    case PTRACE_GETEVENTMSG:
        return get_event_message(request);
    default:
        return -EIO;
    }
}

static int64_t set_options(struct thread *thread, uint64_t options)
{
    if (options & ~(uint64_t)PLAIN_OPTIONS)
        return options & PTRACE_O_SUSPEND_SECCOMP ? -EPERM : -EINVAL;
    thread->debuggee.options = (long)options;
    /* For one that runs, this is done again when it is next resumed by request. */
    error_discard(
        tracee_request(PTRACE_SETOPTIONS, thread->tid, 0, debugger_ptrace_options(thread)));
    return 0;
}

static int64_t attach(const struct request *request)
{
    struct thread *thread = request->thread;
    bool seizes = request->kind == PTRACE_SEIZE;
    if (seizes && request->data & ~(uint64_t)PLAIN_OPTIONS)
        return -EINVAL;
    if (!debugger_attach(request->supervisor, request->caller->process, thread, false))
        return -EPERM;
    thread->debuggee.is_seized = seizes;
    if (seizes)
        set_options(thread, request->data);
    else
        tgkill(thread->process->pid, thread->tid, SIGSTOP);
    /* One that is in a group stop reports that anew. */
    stops_interrupt(thread);
    return 0;
}

static int64_t trace_me(const struct request *request)
{
    struct thread_status status;
    if (request->caller->debuggee.debugger ||
        error_discard(thread_status_read(request->caller->tid, &status)))
        return -EPERM;
    /* A parent outside the target, such as a shell, would never make a request. */
    const struct thread *parent = family_find(request->supervisor, status.parent);
    return !parent || debugger_attach(request->supervisor, parent->process, request->caller, true)
               ? 0
               : -EPERM;
}

static struct error *control(const struct request *request, int64_t *result)
{
    struct thread *thread = request->thread;
    int kind = request->kind;
    *result = 0;
    if (kind == PTRACE_KILL) {
        kill(thread->process->pid, SIGKILL);
    } else if (kind == PTRACE_INTERRUPT) {
        *result = thread->debuggee.is_seized ? 0 : -EIO;
        thread->debuggee.wants_pause = thread->debuggee.is_seized;
        stops_interrupt(thread);
    } else if (!thread->debuggee.status) {
        *result = -ESRCH;
    } else if (kind == PTRACE_SETOPTIONS) {
        *result = set_options(thread, request->data);
    } else if (kind == PTRACE_CONT || kind == PTRACE_SYSCALL || kind == PTRACE_SINGLESTEP ||
               kind == PTRACE_LISTEN || kind == PTRACE_DETACH) {
        *result = request->data >= NSIG ? -EIO : 0;
        if (debugger_ptrace_options(thread) != SUPERVISOR_PTRACE_OPTIONS)
            set_options(thread, (uint64_t)thread->debuggee.options);
        if (!*result)
            error_discard(debugger_resume(request->supervisor, thread, kind, (int)request->data));
    } else {
        if (kind == PTRACE_PEEKTEXT || kind == PTRACE_PEEKDATA || kind == PTRACE_POKETEXT ||
            kind == PTRACE_POKEDATA)
            TRY(make_way(request->supervisor, thread, request->address, sizeof(long)));
        *result = inspect(request);
    }
    return NULL;
}

/* A request about a thread outside the target has had its answer from the kernel. */
static struct error *finish_request(struct supervisor *supervisor, struct thread *caller,
                                    int64_t *result)
{
    const uint64_t *arguments = caller->call.arguments;
    struct request request = {supervisor,        caller,       NULL,
                              (int)arguments[0], arguments[2], arguments[3]};
    bool attaches = request.kind == PTRACE_ATTACH || request.kind == PTRACE_SEIZE;
    if (*result != (attaches || request.kind == PTRACE_TRACEME ? -EPERM : -ESRCH))
        return NULL;
    if (request.kind == PTRACE_TRACEME) {
        *result = trace_me(&request);
        return NULL;
    }
    request.thread = debugger_find(supervisor, caller->process, (pid_t)arguments[1]);
    if (request.thread && attaches)
        *result = attach(&request);
    else if (request.thread && request.thread->debuggee.debugger == caller->process)
        return control(&request, result);
    return NULL;
}

static bool is_wait(const struct system_call *call)
{
    return call->number == SYS_wait4 || call->number == SYS_waitid;
}

struct error *debugger_enter_call(struct supervisor *supervisor, struct thread *thread)
{
    long number = thread->call.number;
    if (!thread->process->is_debugger)
        return NULL;
    if (number == SYS_pread64 || number == SYS_pwrite64 || number == SYS_lseek)
        return check_file_access(supervisor, thread);
    return is_wait(&thread->call) ? debugger_enter_wait(supervisor, thread) : NULL;
}

struct error *debugger_leave_call(struct supervisor *supervisor, struct thread *thread,
                                  int64_t result)
{
    int64_t ours = result;
    if (thread->call.number == SYS_ptrace)
        TRY(finish_request(supervisor, thread, &ours));
    else if (is_wait(&thread->call) && thread->process->is_debugger)
        TRY(debugger_finish_wait(supervisor, thread, &ours));
    if (ours == result)
        return NULL;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    registers_set_result(&registers, ours);
    return tracee_set_registers(thread->tid, &registers);
}
