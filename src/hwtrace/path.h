/* Turns the runs that threads went through into a recording. PT, BTS and stepping share it. */
#pragma once

#include "base/observer.h"
#include "hwtrace/code.h"
#include "hwtrace/witness.h"
#include "store/writer.h"

/* Where a thread left off. Addresses are run-time ones. */
struct suspension {
    uint64_t address;     /* at which it should go on */
    uint64_t alternative; /* or here: after an instruction that trapped, or at a restarted call */
    uint32_t run;         /* that starts at `address` and has not begun, or NO_ID */
};

enum {
    INTERRUPTIONS_KEPT = 8
};

struct path_thread {
    bool is_suspended, is_lost, has_ended;
    struct suspension suspension;
    uint32_t interruption_count;
    struct suspension interruptions[INTERRUPTIONS_KEPT]; /* whose handlers have not returned */
};

struct path {
    /* Set by the caller, and borrowed. An image is counted under the module of its identity. */
    struct recording *recording;
    struct writer *writer; /* NULL unless the order is kept */
    const struct observer *observer;
    bool adds_modules;
    const char *const *module_globs; /* which to add; all if there are none */
    uint32_t module_glob_count;
    struct witness *witness;

    struct traced_code code;
    ARRAY(struct path_thread) threads;
    uint64_t unlisted_gaps;
    bool has_lost_turns; /* a CPU lost trace, in which any thread may have run */
};

void path_free(struct path *path);

/* Whether a file of that name would be recorded, if it were found. */
bool path_wants_module(const struct path *path, const char *name);

/* Call it before asking for an image's runs. */
MUST_CHECK struct error *path_enter_image(struct path *path, uint32_t image);

/* Threads are numbered in the order of these calls. */
MUST_CHECK struct error *path_start_thread(struct path *path, uint32_t process, uint32_t parent,
                                           uint32_t system_id, uint32_t *thread);
MUST_CHECK struct error *path_end_thread(struct path *path, uint32_t thread, int64_t status);
MUST_CHECK struct error *path_exec(struct path *path, uint32_t thread);

/* Puts a run into the thread's order, if that is kept, without counting it. */
MUST_CHECK static inline struct error *path_write_run(struct path *path, uint32_t thread,
                                                      const struct code_run *run)
{
    if (!path->writer || run->block == NO_ID)
        return NULL;
    struct event event = {.kind = EVENT_BLOCK,
                          .thread = thread,
                          .module = path->code.images.items[run->image].module,
                          .block = run->block};
    return writer_add_event(path->writer, path->recording, &event);
}

/* The thread began a run. */
MUST_CHECK static inline struct error *path_add_run(struct path *path, uint32_t thread,
                                                    struct code_run *run, enum run_entry entry)
{
    run->executions++;
    run->entries |= entry;
    return path_write_run(path, thread, run);
}

void path_suspend(struct path *path, uint32_t thread, struct suspension suspension);

/* Whether the thread would be going on from where it left off. */
bool path_expects(const struct path *path, uint32_t thread, uint64_t address);

/* The thread runs again: where it left off, in a handler, or back from one. */
MUST_CHECK struct error *path_resume(struct path *path, uint32_t thread, uint64_t address,
                                     enum run_entry *entry);

/* Marks a gap in the thread's order, unless it is in one, and forgets where it was. */
MUST_CHECK struct error *path_lose(struct path *path, uint32_t thread);

/* Describes a loss. After the first few, losses are only counted. */
MUST_CHECK struct error *path_add_gap(struct path *path, const char *format, ...) PRINTF_LIKE(2);

/* Fills in the recording's results and the witness. */
MUST_CHECK struct error *path_finish(struct path *path);

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}
