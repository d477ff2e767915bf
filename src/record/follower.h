/* The replay for a tracer other than the supervisor, such as a witness: it keeps each thread's. */
#pragma once

#include "record/replay.h"

struct followed_thread {
    pid_t tid;
    struct replay replay;
    bool has_new_program; /* until its exec has returned */
    int early_status;     /* of a first stop that came before the parent told of the birth, or 0 */
    long call;            /* its last, with that argument: needed where KERNEL_FORGETS_CALLS */
    uint64_t first_argument;
};

/* The caller sets `waiter` and `ptrace_options`. AUTO_FREE works on one. */
struct follower {
    ARRAY(struct followed_thread) threads; /* those alive */
    struct waiter *waiter;
    long ptrace_options;
};

/* For the command, at its first exec and before follower_note_report(). `journal` may be NULL. */
MUST_CHECK struct error *follower_start(struct follower *follower, pid_t tid,
                                        struct journal *journal);

/*
 * Takes every report of a traced thread, to learn of births, execs and deaths. If it sets
 * `is_early`, the caller leaves the thread stopped, and the waiter gives the report again later.
 */
MUST_CHECK struct error *follower_note_report(struct follower *follower, struct report report,
                                              bool *is_early);

/* For a thread that has stopped at the entry of a system call, or that will step `pointer` next. */
MUST_CHECK struct error *follower_enter_call(struct follower *follower, pid_t tid);
MUST_CHECK struct error *follower_before_step(struct follower *follower, pid_t tid,
                                              uint64_t pointer);

/* For a thread that has stopped after a system call: its number or -1, and its first argument. */
long follower_last_call(const struct follower *follower, pid_t tid, uint64_t *first_argument);

/* For a thread that has stopped after a system call, or for a signal instead. */
MUST_CHECK struct error *follower_leave_call(struct follower *follower, pid_t tid,
                                             bool has_returned);
