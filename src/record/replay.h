/*
 * Repeatable runs: each thread gets the times, random bytes and addresses that the same thread got
 * in the first run. Every system call really happens, and only its answer is replaced, so a thread
 * can be let go at any moment. Whichever tracer follows the thread calls these at its stops.
 */
#pragma once

#include "process/remote_call.h"
#include "record/journal.h"

/* Each is a list of its own, so that a run that reads one more often keeps its place in the rest.
 */
enum replay_stream {
    STREAM_CLOCKS, /* and on, one for each id of clock_gettime() */
    STREAM_OTHER_CLOCKS = 12,
    STREAM_TIME_OF_DAY,
    STREAM_SECONDS,
    TIME_STREAMS,
    STREAM_RANDOM = TIME_STREAMS,
    STREAM_USAGE,
    STREAM_TICKS,
    STREAM_SYSTEM,
    STREAM_ADDRESSES,
    STREAM_CHILDREN,
    REPLAY_STREAMS,
};

/* One thread's place in the journal. With a zeroed one, the functions do nothing. */
struct replay {
    struct journal *journal;
    journal_link *cursors[REPLAY_STREAMS];
    int64_t latest[TIME_STREAMS]; /* nanoseconds, as last given */
    int64_t lag;                  /* by which the thread's clocks are behind the real ones */
    uint64_t own_pointer;         /* the thread's, while its call has ours; or 0 */
    unsigned lent_argument;
};

/* For the command's first thread. `journal` may be NULL. */
struct replay replay_start(struct journal *journal);

struct replay replay_of_child(struct replay *parent);

/*
 * Before the first instruction of a new program. Addresses are left alone unless `remote` is open.
 * The memory is that of `remote` in any case.
 */
MUST_CHECK struct error *replay_exec(struct replay *replay, struct remote *remote);

/* Before and after a system call of our own architecture. */
MUST_CHECK struct error *replay_enter_call(struct replay *replay, struct memory memory, long number,
                                           const uint64_t arguments[CALL_ARGUMENTS]);
MUST_CHECK struct error *replay_leave_call(struct replay *replay, struct memory memory, long number,
                                           const uint64_t arguments[CALL_ARGUMENTS],
                                           int64_t result);

/* What the files of the replay share. */

/* Replaces `bytes` with the stream's next entry, or makes them that. Tells whether there was one.
 */
bool replay_exchange(struct replay *replay, enum replay_stream stream, void *bytes, size_t size);

/* The same for the thread's memory. */
void replay_exchange_memory(struct replay *replay, enum replay_stream stream, struct memory memory,
                            uint64_t address, uint64_t size);

/* Points an argument of the call at a copy of `bytes` below the stack, until the call returns. */
MUST_CHECK struct error *replay_lend_argument(struct replay *replay, struct memory memory,
                                              unsigned index, const void *bytes, size_t size);

/* replay_exec.c: for execve() and execveat(). Applies the journal's rule. */
MUST_CHECK struct error *replay_enter_exec(struct replay *replay, struct memory memory, long number,
                                           const uint64_t arguments[CALL_ARGUMENTS]);

/* replay_clock.c: they do nothing unless the call has a deadline, or has told the time. */
MUST_CHECK struct error *replay_clock_enter_call(struct replay *replay, struct memory memory,
                                                 long number,
                                                 const uint64_t arguments[CALL_ARGUMENTS]);
MUST_CHECK struct error *replay_clock_leave_call(struct replay *replay, struct memory memory,
                                                 long number,
                                                 const uint64_t arguments[CALL_ARGUMENTS],
                                                 int64_t result);
