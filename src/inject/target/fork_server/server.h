/* What the files of the fork server share. It calls no library, since the target may have none. */
#pragma once

#include <linux/filter.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "inject/fork_protocol.h"
#include "inject/target/fork_server/machine.h"

#pragma GCC visibility push(hidden)

#define CALL(name, ...) CALL_WITH_SIX(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_WITH_SIX(number, a, b, c, d, e, f, ...)                                               \
    machine_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)

typedef uint64_t vector __attribute__((vector_size(16), may_alias));

/* As the rt_sigaction system call has it. */
struct action {
    uint64_t handler, flags, restorer, mask;
};

extern struct fork_settings settings;
#define SHARED ((struct fork_shared *)settings.shared)

static inline _Noreturn void leave(int status)
{
    for (;;)
        CALL(exit_group, status);
}

/* child.c: making a process that is as the program was. */

void child_prepare(void);

/* As fork(). The child has all signals blocked. */
int32_t child_fork(void);
int32_t child_wait(int32_t pid);

/* Tells the C library its thread's id, which is one thing that memory does not keep over a fork. */
void child_renew_thread(void);
void child_restore_mask(void);

/* Hands the input over, and goes on with the program. */
_Noreturn void child_run(void);

/* fuzzer.c: the protocol, which the server or a process with passes speaks. */

int32_t ask(enum fork_question question, int32_t value);
void read_request(uint32_t *word);
void write_reply(int32_t word);
void fuzzer_begin_run(bool has_request);

/* Notes the bytes that the map is the first to have. */
void fuzzer_note_blocks(void);

/* Once the phase is idle. */
void fuzzer_end_run(int32_t status);

/* filter.c: writing a seccomp filter whose refusals raise SIGSYS, but for our own calls. */

enum {
    FILTER_SIZE_MAX = 256,
    FILTER_MARK = 0x7563, /* the si_errno of a refusal */
};

struct filter {
    unsigned short size;
    struct sock_filter code[FILTER_SIZE_MAX];
};

enum filter_verdict {
    FILTER_ALLOW,
    FILTER_REFUSE,
    FILTER_MISSING, /* it fails with ENOSYS */
};

void filter_begin(struct filter *filter);
void filter_call(struct filter *filter, long number, enum filter_verdict verdict);

/* Only if the low half of an argument is in a BPF_JEQ, BPF_JGE or BPF_JSET `relation` to `value`.
 */
void filter_call_if(struct filter *filter, long number, unsigned argument, unsigned relation,
                    uint32_t value, enum filter_verdict verdict);

/* Returns 0, or minus an error number. */
long filter_install(struct filter *filter, enum filter_verdict otherwise);

/* guard.c: noticing a run that needs the supervisor. */

/* Returns 0, or minus an error number. */
long guard_start(void);

/* Abandons the run. */
_Noreturn void guard_give_up(int32_t obstacle);

/* rt_sigaction as the program sees it. */
long guard_set_action(int signal, const struct action *action, struct action *old, long mask_size);

/* passes.c: many runs in one process. */

/* Ends a pass or a process with the program's exit code. */
_Noreturn void passes_end_run(int code);
_Noreturn void passes_start(void);

/* rewind.c: putting back what a pass has changed. */

/* In the server, and then in each process that has passes. Both return whether they could. */
bool rewind_prepare(void);
bool rewind_start(void);

/* Notes what a system call that a filter refused will change, or gives up. */
void rewind_before_call(long number, const long arguments[6]);
void rewind_after_call(long number, const long arguments[6], long result);
bool rewind_is_on(void);

/* Returns whether the process is as it was before the pass. */
bool rewind_process(void);

#pragma GCC visibility pop
