/* What the steps that make a translation share. */
#pragma once

#include "base/map.h"
#include "validate/translation.h"

enum {
    MOST_INLINED_CALLS = 4,
    MOST_HELD = 32,
    MOST_PIECES = 16,
};

/* A block of the original, within the calls that were inlined on the way there. */
struct position {
    uint32_t block;
    uint32_t depth;
    uint32_t returns[MOST_INLINED_CALLS];
};

/* How one rewritten block and its pieces line up with the original. */
struct fit {
    uint32_t block, last; /* rewritten; `last` is the last piece, or `block` */
    uint32_t piece_count;
    uint32_t held[MOST_HELD], held_count;
    /* The original block that ends as `last` does; or the next one, if `last` just runs on. */
    struct position end;
    bool has_same_details; /* it names the same data and callees */
    /* With added code: the instructions that are the original's, and the blocks that come first. */
    uint32_t found_count, passed_count;
};

/* Two blocks that end alike, whose successors are yet to be placed. */
struct lead {
    uint32_t last;
    struct position end;
};

struct placer {
    const struct graph *graphs[SIDES];
    struct translation *translation;
    /* For each block, a hash of the data that it names, and of the name that it calls or jumps to.
     */
    uint32_t *details[SIDES], *callees[SIDES];
    uint64_t *hints;      /* for each rewritten block, the original address of its start, or 0 */
    bool *is_vouched_for; /* its hint is not the matcher's */
    bool lacks_names;     /* most functions have none that both files share */
    uint32_t call_signature, return_signature;
    ARRAY(struct lead) leads;
    /* Blocks after calls, jumps and branches that fit nothing exactly, with what was expected
     * there. */
    ARRAY(struct lead) misfits;

    /* For recognising added code. */
    const struct binary *const *binaries; /* NULL if the files are gone */
    bool takes_added_code;                /* once all that has no such code is placed */
    uint32_t followed;                    /* how many of the leads have been */
    struct map additions;                 /* the signatures of what was added to blocks */
    bool *has_partner;                    /* for each rewritten function */
    uint32_t *ways_in[SIDES];             /* for each block, the edges that lead there but calls */
};

static inline const struct block *placer_block(const struct placer *placer, enum side side,
                                               uint32_t block)
{
    return &placer->graphs[side]->blocks.items[block];
}

static inline bool runs_on(const struct block *block)
{
    return block->end == END_FALL || block->end == END_JUMP;
}

static inline bool is_layout(const struct graph *graph, uint32_t block)
{
    return !graph->signatures.items[block].exact && runs_on(&graph->blocks.items[block]);
}

static inline bool is_placed(const struct placer *placer, uint32_t block)
{
    return placer->translation->translated_blocks[block].kind != TRANSLATED_NONE;
}

/* fit.c */

/* The successor of a block that runs on, or NO_ID. */
uint32_t sure_successor(const struct graph *graph, uint32_t block);

/* The first block from `block` on that is not layout, or NO_ID. Takes NO_ID too. */
uint32_t skip_layout(const struct graph *graph, uint32_t block);

/* Whether the rewritten code from `block` on has the instructions of the original from `start` on.
 */
bool fit_exactly(const struct placer *placer, uint32_t block, struct position start,
                 struct fit *fit);

/* Takes the original up to the block that ends as `block` does, whatever the instructions. */
bool fit_loosely(const struct placer *placer, uint32_t block, struct position start,
                 struct fit *fit);

/* Whether a loose fit's last blocks transfer control in the same way. */
bool fit_ends_alike(const struct placer *placer, const struct fit *fit);

/* place.c */

MUST_CHECK struct error *place_fit(struct placer *placer, const struct fit *fit,
                                   enum translated_kind kind);
void place_part(struct placer *placer, uint32_t block, uint32_t origin);

/* Each does nothing if the block is placed already or does not fit. */
MUST_CHECK struct error *place_exactly(struct placer *placer, uint32_t block,
                                       struct position start);
MUST_CHECK struct error *place_loosely(struct placer *placer, uint32_t block,
                                       struct position start);

/* The same by any means that is sure. */
MUST_CHECK struct error *follow_to(struct placer *placer, uint32_t block, struct position start);

/* Places all that can be reached from placed blocks and has the instructions expected there. */
MUST_CHECK struct error *follow_leads(struct placer *placer);

/* added_code.c */

MUST_CHECK struct error *count_ways_in(struct placer *placer);

bool is_known_addition(const struct placer *placer, uint32_t block);

/* The fit's block is `block`, or one that it leads straight to. */
bool fit_with_added_code(const struct placer *placer, uint32_t block, struct position start,
                         struct fit *fit);
MUST_CHECK struct error *place_with_added_code(struct placer *placer, uint32_t block,
                                               const struct fit *fit);

/* The first placed block that `block` leads straight to, or NO_ID. */
uint32_t skip_added_code(const struct placer *placer, uint32_t block);
void place_added_up_to(struct placer *placer, uint32_t block, uint32_t end);

MUST_CHECK struct error *place_remaining_added_code(struct placer *placer);

/* pointers.c */

/* By the pointers that both files have at one address. `takes_held`: even if a block is there. */
MUST_CHECK struct error *place_by_slots(struct placer *placer, bool takes_held);
MUST_CHECK struct error *place_by_pointers(struct placer *placer);

/* promotion.c: places the block if it starts the tests that replace an indirect call or jump. */
MUST_CHECK struct error *place_promotion(struct placer *placer, uint32_t block,
                                         struct position start);
