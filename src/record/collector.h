/*
 * Turns what is seen of each thread into tallies, crashes and the events of a trace.
 *
 * The supervisor and the engines tell it of each thread in the order in which things happened:
 *
 *     start_thread -> (hit or add_blocks or enter_signal or return_from_signal or mark)...
 *                  -> end_thread or lose_thread
 *
 * `thread` is always the number that collector_start_thread() gave, which is also the thread's in
 * the trace. A `place` is copied if it is needed later. A function fails only if memory runs out or
 * the trace cannot be written; what it finds to be lost becomes a gap of the recording. It never
 * stops or changes the target, and is not thread-safe.
 */
#pragma once

#include "plan/route.h"
#include "record/modules.h"
#include "store/writer.h"

/* Where a thread stands. */
struct place {
    struct probed_module *module; /* NULL outside every module */
    uint64_t address;             /* in the module; `pointer` is the same in the process */
    uint64_t pointer, stack;
    uint64_t frame; /* the stack pointer with which a handler that interrupts it starts */
    /* In a system call or just past an int3: the block before `address` ran, the next did not. */
    bool is_in_system;
    bool is_fault;        /* the instruction here raised the signal */
    bool has_fired;       /* a probe on the instruction here has already counted it */
    bool is_detoured;     /* the module's moved tally counts the thread */
    bool is_before_block; /* it is, and has not entered the block that starts here */
    bool is_astray;       /* it is, and has yet to be sent to the copies, so it is in no block */
};

struct collected_thread {
    pid_t tid;
    uint32_t process;
    bool is_alive;
    bool is_halted; /* it stands still at `halt`, until results are derived */
    struct place halt;
    double end_time; /* when we heard of it */
    struct route route;
    uint64_t first_stack;
    ARRAY(struct place) interruptions; /* by signals whose handlers have not returned */
};

struct collected_process {
    uint32_t live_threads;
    uint32_t crash; /* in the recording, or NO_ID */
};

/* The counter of one outcome of one site. */
struct counter_id {
    uint32_t module, site, outcome;
};

/* The caller sets the first three fields and zeroes the rest. Both pointers are borrowed. */
struct collector {
    struct recording *recording;
    struct writer *writer; /* NULL unless events are kept */
    bool lists_hits;       /* in `fresh`: each counter that leaves 0 */
    ARRAY(struct counter_id) fresh;
    ARRAY(struct collected_thread) threads;
    ARRAY(struct collected_process) processes;
    uint32_t live_threads;
    uint32_t unfollowed_threads; /* those of them whose end will not be seen */
};

void collector_release(struct collector *collector);

/*
 * Gives a new thread its number in `thread`. `parent` is the creating thread or NO_ID. `sibling` is
 * a thread of its process, or NO_ID if it starts a new one.
 */
MUST_CHECK struct error *collector_start_thread(struct collector *collector, pid_t tid,
                                                uint32_t parent, uint32_t sibling,
                                                uint32_t *thread);

/*
 * The thread ended at `place`. If a signal killed it, its process gets a crash in the recording.
 * `was_signalled` says that this thread, not another of its process, took that signal.
 */
MUST_CHECK struct error *collector_end_thread(struct collector *collector, uint32_t thread,
                                              int wait_status, bool was_signalled,
                                              const struct place *place);

/*
 * Counts a hit on `site` of the module's plan and, in trace mode, writes the blocks that led to it.
 * `stack` is the thread's stack pointer, or 0 if that is not known.
 */
MUST_CHECK struct error *collector_hit(struct collector *collector, uint32_t thread,
                                       struct probed_module *module, uint32_t site,
                                       enum outcome outcome, uint64_t stack);

/* Trace mode: blocks that the thread reported itself. The stack pointers become depths. */
MUST_CHECK struct error *collector_add_blocks(struct collector *collector, struct block_run *run);

/*
 * The thread stopped at `place`, and may not go on from there. Corrects the tally for the block
 * that it has not finished. collector_resume() undoes that.
 */
MUST_CHECK struct error *collector_note_stop(struct collector *collector, uint32_t thread,
                                             const struct place *place);

/* A handler is about to run. Signals that are ignored, stop or kill are not reported here. */
MUST_CHECK struct error *collector_enter_signal(struct collector *collector, uint32_t thread,
                                                int signal, const struct place *place);

/*
 * A handler returned to `place`. Probes in hit mode do not need to hear of it. Sets `is_entry` to
 * whether a block that starts there is yet to be entered.
 */
MUST_CHECK struct error *collector_return_from_signal(struct collector *collector, uint32_t thread,
                                                      const struct place *place, bool *is_entry);

/* Forgets the handlers that a thread, which is now at `stack`, has left by longjmp. */
void collector_unwind_handlers(struct collector *collector, uint32_t thread, uint64_t stack);

/*
 * The thread goes on at `place` without having come there by the program's own flow. With
 * `is_entry`, a block that starts there is entered anew.
 */
void collector_resume(struct collector *collector, uint32_t thread, const struct place *place,
                      bool is_entry);

/* Writes EVENT_EXEC or EVENT_GAP; or EVENT_MODULE_LOAD or EVENT_MODULE_UNLOAD with its module. */
MUST_CHECK struct error *collector_mark(struct collector *collector, uint32_t thread,
                                        enum event_kind kind, uint32_t module);

/*
 * Forgets all crashes, and the newest threads as far as they have ended. A fuzzer starts processes
 * without end, and the tables would otherwise grow with them.
 */
void collector_forget_ended(struct collector *collector);

/* We follow the thread no longer, and it runs on. */
MUST_CHECK struct error *collector_lose_thread(struct collector *collector, uint32_t thread);

/* Ends the trace of each thread that is still alive. */
MUST_CHECK struct error *collector_finish(struct collector *collector);

/* Corrects the tallies for each thread that `is_halted`, as collector_note_stop() would. */
void collector_note_halts(struct collector *collector);

/* Undoes that as the threads go on, and clears `is_halted`. */
void collector_end_halts(struct collector *collector);

/* How many live threads may be between two probes, not being blocked in the kernel. */
uint32_t collector_count_running(const struct collector *collector);
