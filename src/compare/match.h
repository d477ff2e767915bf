/* Pairing the functions and blocks of two builds of a program. docs/diff.md gives the method. */
#pragma once

#include "cfg/graph.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

/* What a block has in common with its partner. The stronger kinds come later. */
enum pairing {
    PAIRING_NONE,
    /*
     * Only nops or a jump, which layout adds and removes, and no such block in the other build. Its
     * partner is that of the block it leads to, and does not point back.
     */
    PAIRING_FILLER,
    /* The other build has it within one longer block: its partner, which does not point back. */
    PAIRING_JOINED,
    PAIRING_EDITED, /* other instructions, in the same place between paired blocks */
    PAIRING_LOOSE,  /* the same instructions but for registers and the stack frame */
    PAIRING_EXACT,  /* the same instructions; a branch may be inverted or lead elsewhere */
};

/* Each array is indexed by the ids of its own side, and holds ids of the other side, or NO_ID. */
struct match {
    uint32_t *functions[SIDES];
    uint32_t *blocks[SIDES];
    uint8_t *pairings[SIDES]; /* enum pairing, for each block */
};

/*
 * Both graphs need their details. What cannot be paired is left without a partner. Partners may lie
 * in functions that are not partners, as when only one build knows a cold part's function.
 */
MUST_CHECK struct error *match_graphs(const struct graph *before, const struct graph *after,
                                      struct match **result);

void match_free(struct match *match);
DEFINE_AUTO(match, match_free)

/* Whether the block and its partner point at each other. */
static inline bool pairing_is_mutual(enum pairing pairing)
{
    return pairing >= PAIRING_EDITED;
}
