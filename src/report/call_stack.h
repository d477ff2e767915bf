/* One thread's stack of calls, followed through the events of an ordered trace. */
#pragma once

#include "store/event.h"
#include "store/recording.h"

enum call_kind {
    CALL_ROOT,     /* above the outermost function of every thread */
    CALL_FUNCTION, /* module, function */
    CALL_SIGNAL,   /* function: the signal, or 0 for an interruption of unknown cause */
    CALL_GAP,      /* what ran after a gap, whose callers are not known */
    CALL_OTHERS,   /* in a call graph, the stacks that it has no room for */
};

struct call_frame {
    uint8_t kind;              /* enum call_kind */
    bool is_tail;              /* entered by a jump: its return also ends the frame below */
    bool is_entered;           /* set whenever it is entered at its start; a reader may clear it */
    uint32_t module, function; /* `module` is NO_ID unless it is a function */
    uint32_t block;            /* the latest that ran in it, or NO_ID */
    uint32_t node;             /* NO_ID in a new frame, and then the reader's to use */
    int64_t depth;             /* of the stack, when last known */
    /* A bit for each block at which a call came back. A longjmp lands on one, that of setjmp. */
    uint64_t resumed;
};

typedef ARRAY(struct call_frame) call_frame_array; /* the outermost first */

struct call_stack {
    call_frame_array frames; /* first, for AUTO_FREE */
    const struct recording *recording;
    int64_t next_depth; /* given for the next block */
    bool is_after_gap;
};

struct call_stack call_stack_of(const struct recording *recording);

/* Takes the thread's next event. After a block, the top frame is the one in which that runs. */
MUST_CHECK struct error *call_stack_follow(struct call_stack *stack, const struct event *event);

/* What tells quickly whether the step between two blocks stays in a frame. */
struct block_brief {
    uint32_t function;
    uint8_t ways_out, ways_in; /* if the two blocks' have no bit in common, it does */
};

/* Gives one for each block. */
MUST_CHECK struct error *call_stack_brief(const struct graph *graph, struct block_brief **result);

struct block_run_cursor {
    const struct block_run *run;
    const struct block_brief *briefs; /* of its module */
    uint32_t index, stack_index;      /* of its next block and depth */
};

/* Takes the next block of the thread's run, and those after it that plainly run in its frame. */
MUST_CHECK struct error *call_stack_follow_run(struct call_stack *stack,
                                               struct block_run_cursor *position);

/* A thread's frames after its first `block_count` blocks. `recording` was loaded from `path`. */
MUST_CHECK struct error *call_stack_at(const char *path, const struct recording *recording,
                                       uint32_t thread, uint64_t block_count,
                                       call_frame_array *frames);
