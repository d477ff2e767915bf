/* One thread's place in two traces: what lockstep.c, parting.c and rejoin.c share. */
#pragma once

#include "validate/lockstep.h"

enum {
    MOST_NESTED_SIGNALS = 8,
    MOST_ASIDES = 8,
    READ_AHEAD = 2048,
};

/* How far the latest rewritten block has been ticked off. A signal handler sets it aside. */
struct progress {
    const struct module_pair *pair;
    uint32_t block, original;
    uint32_t next_held, end_held;
    uint32_t pieces_left, next_piece;
    bool is_unfinished;
};

/* What one side has done since the last common block. */
struct aside {
    uint32_t layout[MOST_ASIDES], layout_count;
    struct validation_step first; /* that was not layout */
};

/* Blocks that follow a side's latest step, in the same module. */
struct read_ahead {
    uint32_t next, count;
    uint32_t blocks[READ_AHEAD];
};

struct walker {
    const struct lockstep_rules *rules;
    struct trace_cursor *cursors[SIDES];
    struct validation_step steps[SIDES]; /* the original's is the next to be ticked off */
    struct aside asides[SIDES];
    struct progress progress, interrupted[MOST_NESTED_SIGNALS];
    uint32_t signal_depth;
    struct common_block common[MOST_COMMON_BLOCKS]; /* a ring */
    uint64_t common_count;
    /* Blocks of the original's trace: those read, and those up to the last common one. */
    uint64_t read_count, position;
    uint64_t thunk_count; /* of those read, the ones that only a layout copy has */
    bool is_lost;         /* unexplained code ran since the last common block */
    bool has_guessed;     /* such code was taken for blocks of the original */
    bool has_passed_edit; /* in noise, a block with other instructions */
    bool has_executed;    /* the last common step was an exec */
    /* If the rewritten run hung, more jumps in a row than there are blocks are that hang. */
    bool has_hung;
    uint64_t jump_count;
    struct error *error;
    uint64_t read_aheads; /* of the original */
    struct read_ahead ahead[SIDES];
};

/* Moves to the original's next step that is no silent block. */
void walker_advance_original(struct walker *walker);

/* Moves to the rewritten program's next step, and gives its block's pair or NULL. */
const struct module_pair *walker_advance_rewritten(struct walker *walker);

/* Makes the rewritten step's block the one to tick off. */
void walker_begin_block(struct walker *walker, const struct module_pair *pair);

/* Keeps the side's step, if it is the first since the last common block. */
void walker_note_step(struct walker *walker, enum side side);

/* parting.c */
void walker_describe(struct walker *walker, struct divergence *divergence);

/*
 * rejoin.c: called where the traces have parted, with that `divergence`. Moves both on to where
 * they meet again, and clears `exists` if they do. If the rewritten code is seen to be wrong on the
 * way, that becomes the divergence.
 */
MUST_CHECK struct error *walker_rejoin(struct walker *walker, struct divergence *divergence);
