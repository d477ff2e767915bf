/*
 * Follows one stream through the code. Runs are held back until the trace confirms the path, so
 * that code which is not what its file says gives a gap and not a wrong path.
 */
#pragma once

#include "hwtrace/memory.h"

enum walker_state {
    WALKER_STOPPED, /* the thread is not running, or not being traced */
    WALKER_RUNNING, /* at the start of `run` */
    WALKER_BLIND,   /* the thread runs, but it is not known where */
};

enum run_exit {
    RUN_EXIT_NOT_TAKEN,
    RUN_EXIT_TAKEN,
    RUN_EXIT_PLAIN,
};

struct held_run {
    uint32_t run;
    uint8_t entry, way_out;
};

enum {
    RECENT_RANGES = 8
};

struct walker {
    struct decoding *decoding;
    uint32_t stream;
    uint32_t task, thread; /* NO_ID before the first turn */
    uint64_t time, turn_until;
    enum walker_state state;
    uint32_t run; /* stays at the latest when not running; at first NO_ID */
    enum run_entry entry;
    struct memory_range range; /* of `run`, or of the obstacle that blinds */
    struct memory_range recent[RECENT_RANGES];
    uint32_t recent_count;
    ARRAY(struct held_run) held;
};

struct walker walker_of(struct decoding *decoding, uint32_t stream);
void walker_free(struct walker *walker);

/* Takes up the task that runs at the walker's time. */
MUST_CHECK struct error *walker_take_turn(struct walker *walker);

/* The thread starts or goes on at `address`, after it was stopped or the walker blind. */
MUST_CHECK struct error *walker_resume(struct walker *walker, uint64_t address);

/* Control goes to `address`, which blinds the walker if the code there is not known. */
MUST_CHECK struct error *walker_move(struct walker *walker, uint64_t address, enum run_entry entry);

/* The trace agrees with all but the latest `kept` of the runs held. */
MUST_CHECK struct error *walker_confirm(struct walker *walker, uint32_t kept);

/* The current run holds `address`, and the thread has come that far. May find a mismatch. */
MUST_CHECK struct error *walker_advance_to(struct walker *walker, uint64_t address);

/* The thread is interrupted before the current run. */
void walker_interrupt(struct walker *walker);

/* The thread goes through the current run, whose last instruction leaves what is traced. */
MUST_CHECK struct error *walker_leave(struct walker *walker);

/* Trace is missing from here on. `cause` is the start of a sentence. */
MUST_CHECK struct error *walker_lose(struct walker *walker, const char *cause);

/* The same, where the runs held may not have run either. */
MUST_CHECK struct error *walker_doubt(struct walker *walker, const char *cause);

/* The trace contradicts the code, or the current run is a barrier. */
MUST_CHECK struct error *walker_mismatch(struct walker *walker);

/* While blind, the thread may have gone through recorded code. */
MUST_CHECK struct error *walker_miss(struct walker *walker);

/* Blind in a kernel of which nothing is decoded. It returns to programs by far transfers only. */
bool walker_is_in_unseen_kernel(const struct walker *walker);

static inline struct code_run *walker_run(const struct walker *walker)
{
    return &walker->decoding->path.code.runs.items[walker->run];
}

static inline bool walker_is_before(const struct walker *walker, uint64_t address)
{
    return run_holds(walker_run(walker), address - walker->range.bias);
}

/* The thread went through the current run. */
MUST_CHECK static inline struct error *walker_pass(struct walker *walker, enum run_exit way_out)
{
    return ARRAY_PUSH(walker->held, (struct held_run){walker->run, walker->entry, way_out});
}

MUST_CHECK struct error *walker_find_next(struct walker *walker, bool to_target);

/* Control goes to the current run's target, or falls out of its end. */
MUST_CHECK static inline struct error *walker_follow(struct walker *walker, bool to_target)
{
    const struct memory_range *range = &walker->range;
    uint32_t id = walker_run(walker)->next[to_target];
    if (id == NO_ID)
        return walker_find_next(walker, to_target);
    const struct code_run *next = &walker->decoding->path.code.runs.items[id];
    if (!memory_range_holds(range, next->address + range->bias, walker->time) ||
        run_end(next) + range->bias > range->end)
        return walker_find_next(walker, to_target);
    walker->run = id;
    walker->entry = to_target ? RUN_ENTRY_TRANSFER : RUN_ENTRY_FALL;
    return NULL;
}
