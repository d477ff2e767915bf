/* Making a stopped thread do system calls for us. */
#pragma once

#include "process/memory.h"
#include "process/tracee.h"
#include "process/waiter.h"

enum {
    REMOTE_SCRATCH_SIZE = 96
};

struct remote {
    /* The caller sets these. With a `memory.tid` of 0, the calls are our own. */
    struct memory memory;
    struct waiter *waiter;
    pid_t process;
    uint64_t vdso; /* where the process has it */
    bool ignores_seccomp;
    bool defers_stops; /* a SIGSTOP, which cannot be left pending, is sent again at the end */
    bool resumes_call; /* see remote_end() */
    int signal;        /* that the thread was to be resumed with; it is left pending */

    uint64_t scratch; /* memory that the calls may use */
    uint64_t instruction;
    bool is_open;
    bool is_lost; /* the thread was killed meanwhile */
    bool owes_stop;
    bool suspends_seccomp;
    long ptrace_options;
    struct registers registers;
    uint64_t mask;
    uint64_t sequence, sequence_address;
    uint8_t saved[REMOTE_SCRATCH_SIZE];
};

/*
 * The thread is stopped for a signal, by PTRACE_EVENT_STOP or at the exit of a system call, and
 * has these `ptrace_options`. The error is ERROR_UNSUPPORTED if a seccomp filter could object.
 */
MUST_CHECK struct error *remote_begin(struct remote *remote, long ptrace_options);

/*
 * Gives the thread back its registers, mask and stack. It is then at the exit of a system call, so
 * a call of its own that was interrupted is restarted only if it pauses once more. Where
 * KERNEL_FORGETS_CALLS, that call simply starts again, unless `resumes_call` says that `registers`
 * have its true result.
 */
void remote_end(struct remote *remote);

/* `result` is what the kernel returned: minus the error number for a failure. */
MUST_CHECK struct error *remote_call(struct remote *remote, long number,
                                     const uint64_t arguments[CALL_ARGUMENTS], int64_t *result);

#define REMOTE_CALL(remote, result, name, ...)                                                     \
    remote_call(remote, SYS_##name, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__}, result)

/* An ERROR_UNSUPPORTED if the result of a call is a failure: "the process cannot `what`". */
MUST_CHECK struct error *remote_check(int64_t result, const char *what);

/* Descriptors that the thread has because of us. */
struct remote_file {
    struct remote *remote;
    int descriptors[3];
    unsigned count;
};

/* Gives the thread a descriptor for our `file`, whatever its user, root and namespaces. */
MUST_CHECK struct error *remote_file_pass(struct remote *remote, int file,
                                          struct remote_file *passed);

/* Maps part of it privately over what lies at `start`. */
MUST_CHECK struct error *remote_file_map(const struct remote_file *passed, uint64_t start,
                                         uint64_t size, int protection, uint64_t offset);

void remote_file_close(struct remote_file *passed);

/* Where a process with its vDSO at `vdso` has these bytes of it, or 0. */
uint64_t vdso_find(uint64_t vdso, const void *bytes, size_t size);
