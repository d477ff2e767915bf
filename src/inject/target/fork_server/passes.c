/* A process with passes talks to the fuzzer itself. The server wakes only when that process ends.
 */
#include <stdatomic.h>
#include <sys/wait.h>

#include "inject/target/fork_server/server.h"

enum {
    /* What a harness leaks goes with its process. */
    PASSES_MAX = 10000,
};

static int32_t own_id; /* 0 unless this process has passes */
static int exit_code;

static _Noreturn void next_pass(void)
{
    uint32_t running = PHASE_RUNNING;
    /* If that fails, a SIGKILL is on its way. */
    while (!atomic_compare_exchange_strong(&SHARED->phase, &running, PHASE_IDLE))
        CALL(kill, own_id, SIGKILL);
    SHARED->passes++;
    fuzzer_end_run(W_EXITCODE(exit_code & 0xff, 0));
    if (SHARED->passes == PASSES_MAX || (rewind_is_on() && !rewind_process()))
        leave(0);
    fuzzer_begin_run(false);
    child_run();
}

void passes_end_run(int code)
{
    exit_code = code;
    if (!own_id)
        leave(code);
    machine_restart(next_pass);
}

void run_returned(void)
{
    passes_end_run(0);
}

void passes_start(void)
{
    own_id = (int32_t)CALL(getpid, 0);
    if (settings.style == FORK_PERSISTENT && !rewind_start())
        guard_give_up(SYS_seccomp);
    child_restore_mask();
    child_run();
}
