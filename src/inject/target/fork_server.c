/*
 * The fork server of inject/fork_protocol.h. A direct server has three ways to run an input, and
 * takes the next when one is abandoned: as a pass, in a process of its own, and followed by ucov.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "inject/placeholder.h"
#include "inject/target/fork_server/server.h"

enum {
    SKIPS_MAX = 1024,
    FAULT_AROUND_SIZE = 1 << 16,
    /* The status of a crash that a fresh process does not repeat. */
    RESIDUE_STATUS = SIGUSR1,
};

struct fork_settings settings = {.resume = SETTINGS_PLACEHOLDER};

/* A way that keeps being abandoned is tried less and less often. */
struct patience {
    uint32_t debt, skips;
};

static struct patience for_passes, for_forks;

static bool is_worth_trying(struct patience *patience)
{
    if (!patience->skips)
        return true;
    patience->skips--;
    return false;
}

/* After a fork, the first write to a page costs a fault. */
static void note_attempt(struct patience *patience, bool was_abandoned)
{
    if (!was_abandoned && !patience->debt)
        return;
    patience->debt = !was_abandoned               ? 0
                     : patience->debt < SKIPS_MAX ? patience->debt * 2 + 1
                                                  : patience->debt;
    patience->skips = patience->debt / 4;
}

static _Noreturn void become_run(void)
{
    CALL(close, settings.request);
    CALL(close, settings.reply);
    if (settings.shared)
        CALL(close, settings.socket);
    /* A fault on reading maps the pages around it too, and one on writing does not. */
    for (uint64_t at = 0; at < settings.mark_count; at += FAULT_AROUND_SIZE)
        (void)*(volatile uint8_t *)(settings.marks + at);
    child_restore_mask();
    child_run();
}

static _Noreturn void serve_ucov(void)
{
    for (uint32_t request;;) {
        read_request(&request);
        int32_t pid = child_fork();
        if (!pid)
            become_run();
        write_reply(pid);
        if (pid > 0)
            write_reply(child_wait(pid));
    }
}

/* ucov sets the phase before it looks for the child, so one of us kills it. */
static int32_t run_in_child(void (*start)(void))
{
    SHARED->obstacle = OBSTACLE_NONE;
    SHARED->passes = 0;
    int32_t pid = child_fork();
    if (!pid)
        start();
    if (pid < 0)
        leave(-pid);
    SHARED->child = pid;
    if (SHARED->phase == PHASE_KILLED)
        CALL(kill, pid, SIGKILL);
    int32_t status = child_wait(pid);
    SHARED->child = 0;
    /* Our signals kill where the program has blocked them. */
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGTRAP || WTERMSIG(status) == SIGSYS))
        SHARED->obstacle = OBSTACLE_SIGNAL - WTERMSIG(status);
    return status;
}

static void start_again(void)
{
    fuzzer_note_blocks();
    for (size_t at = 0; at < settings.map_size / sizeof(vector); at++)
        ((volatile vector *)settings.map)[at] = (vector){0};
    CALL(lseek, STDIN_FILENO, 0, SEEK_SET);
}

static int32_t run_in_process(void)
{
    if (!is_worth_trying(&for_forks))
        return ask(ASK_TO_FOLLOW, OBSTACLE_NONE);
    int32_t status = run_in_child(become_run);
    bool is_abandoned = SHARED->obstacle != OBSTACLE_NONE && settings.is_guarded;
    note_attempt(&for_forks, is_abandoned);
    if (!is_abandoned)
        return status;
    start_again();
    return ask(ASK_TO_FOLLOW, SHARED->obstacle);
}

/* The fuzzer gets a signal of our choice and a bare map, so that it hides no true crash. */
static int32_t repeat_crash(int32_t status)
{
    start_again();
    int32_t fresh = run_in_process();
    if (WIFSIGNALED(fresh))
        return fresh;
    start_again();
    ask(TELL_OF_RESIDUE, WTERMSIG(status));
    return RESIDUE_STATUS;
}

/* The status is of no use if the process ended between two runs. */
static int32_t run_in_passes(void)
{
    static bool has_told;
    int32_t status = run_in_child(passes_start);
    bool is_abandoned = SHARED->obstacle != OBSTACLE_NONE && SHARED->phase != PHASE_IDLE;
    note_attempt(&for_passes, is_abandoned && !SHARED->passes);
    if (is_abandoned) {
        if (!has_told)
            ask(TELL_OF_FORK, SHARED->obstacle);
        has_told = true;
        start_again();
        return run_in_process();
    }
    return SHARED->phase == PHASE_RUNNING && WIFSIGNALED(status) && SHARED->passes
               ? repeat_crash(status)
               : status;
}

static _Noreturn void serve_fuzzer(void)
{
    long problem = guard_start();
    if (settings.repeats && settings.style == FORK_PERSISTENT)
        settings.repeats = rewind_prepare();
    for (bool has_request = ask(ASK_TO_START, (int32_t)-problem);; has_request = false) {
        fuzzer_begin_run(has_request);
        int32_t status =
            settings.repeats && is_worth_trying(&for_passes) ? run_in_passes() : run_in_process();
        if (SHARED->phase == PHASE_IDLE)
            continue;
        SHARED->phase = PHASE_IDLE;
        fuzzer_end_run(status);
    }
}

void serve(void)
{
    child_prepare();
    if (settings.shared)
        serve_fuzzer();
    serve_ucov();
}
