/* Pairing the functions and blocks of two builds. docs/internals.md gives the method. */
#pragma once

#include "cfg/graph.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

static inline enum side other_side(enum side side)
{
    return side == BEFORE ? AFTER : BEFORE;
}

#define FOR_SIDES(side_) for (enum side(side_) = BEFORE; (side_) < SIDES; (side_)++)

/* What a block has in common with its partner. The stronger kinds come later. */
enum pairing {
    PAIRING_NONE,
    /*
     * Only nops or a jump, which layout adds and removes, and no such block in the other build. Its
     * partner is that of the block it leads to, if any, and does not point back.
     */
    PAIRING_FILLER,
    /* The other build has it within one longer block: its partner, which does not point back. */
    PAIRING_JOINED,
    PAIRING_COPY,   /* a further copy of its partner, which points back at another one */
    PAIRING_EDITED, /* other instructions, in the same place between paired blocks */
    PAIRING_LOOSE,  /* the same instructions but for registers and the stack frame */
    PAIRING_EXACT,  /* the same instructions; a branch may be inverted or lead elsewhere */
};

/* Whenever `holder`, a block of the other side, runs, the code of `block` runs as part of it. */
struct holding {
    uint32_t block, holder;
};

/* Each array is indexed by the ids of its own side, and holds ids of the other side, or NO_ID. */
struct match {
    uint32_t *functions[SIDES];
    uint32_t *blocks[SIDES];
    uint8_t *pairings[SIDES]; /* enum pairing, for each block */
    /* By block: where code was duplicated or joined, its further places in the other build. */
    ARRAY(struct holding) holdings[SIDES];
};

/*
 * Both graphs need their details. What cannot be paired is left without a partner. Partners may lie
 * in functions that are not partners, as when only one build knows a cold part's function.
 */
MUST_CHECK struct error *match_graphs(const struct graph *before, const struct graph *after,
                                      struct match **result);

/* For two analyses of one module: pairs the blocks that start at the same address. */
MUST_CHECK struct error *match_by_address(const struct graph *before, const struct graph *after,
                                          struct match **result);

/* The holdings of one block, and how many there are. */
const struct holding *match_holdings(const struct match *match, enum side side, uint32_t block,
                                     uint32_t *count);

void match_free(struct match *match);
DEFINE_AUTO(match, match_free)

/* Whether the block and its partner point at each other. */
static inline bool pairing_is_mutual(enum pairing pairing)
{
    return pairing >= PAIRING_EDITED;
}
