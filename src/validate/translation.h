/* For each block of a rewritten module, the original blocks that run when it does. */
#pragma once

#include "validate/address_map.h"
#include "validate/validate.h"

enum translated_kind {
    TRANSLATED_NONE,   /* nothing explains the block, unless it is a piece */
    TRANSLATED_LAYOUT, /* only nops or a jump */
    TRANSLATED_EXACT,  /* with its pieces, it has the instructions of the blocks it holds */
    TRANSLATED_EDITED, /* it stands in their place with other instructions */
    TRANSLATED_PART,   /* goes on with `origin`, which an edited block began */
    TRANSLATED_ADDED,  /* the original has nothing like it, and needs nothing in its place */
};

struct translated_block {
    uint32_t origin;                 /* the original block in which it starts, or NO_ID */
    uint32_t first_held, held_count; /* in `held`; layout is left out */
    uint32_t next;                   /* the first block but layout that must follow, or NO_ID */
    uint32_t added_count;            /* instructions that it has beside those that it holds */
    uint8_t kind;                    /* enum translated_kind */
    uint8_t piece_count;             /* how many blocks along `next` complete what it holds */
    bool is_piece;                   /* it completes another block */
    bool is_guess;      /* edited, and only its neighbours say that it is those blocks */
    bool is_unfinished; /* a part may follow */
};

enum original_flag {
    ORIGINAL_LAYOUT = 1 << 0,
    ORIGINAL_HELD = 1 << 1,     /* it has a place of its own in the rewritten module */
    ORIGINAL_OPTIONAL = 1 << 2, /* lazy binding, or a lone call or return that inlining removes */
    ORIGINAL_IGNORED = 1 << 3,  /* its function is not compared */
    /* At the first of some twins: an ignored one has no place, and may run as any other. */
    ORIGINAL_HAS_IGNORED_TWIN = 1 << 4,
};

struct translation {
    enum mapping_means means;
    uint32_t block_counts[SIDES];
    struct translated_block *translated_blocks; /* for each rewritten block */
    id_array held;
    uint8_t *flags;  /* enum original_flag, for each original block */
    uint32_t *twins; /* for each original block, the first that could be folded with it */
};

/*
 * `map` may be empty. If it is not, `means` says where it came from. Without the `binaries`, which
 * may be NULL, code that was added within a block is not recognised.
 */
MUST_CHECK struct error *translation_new(const struct graph *const graphs[SIDES],
                                         const struct binary *const binaries[SIDES],
                                         const address_map *map, enum mapping_means means,
                                         struct translation **result);
void translation_free(struct translation *translation);
DEFINE_AUTO(translation, translation_free)

/* Whether a rewritten block that holds `held` may run where the original ran `block`. */
static inline bool translation_agrees(const struct translation *translation, uint32_t held,
                                      uint32_t block)
{
    return held == block || (!(translation->flags[block] & ORIGINAL_HELD) &&
                             translation->twins[held] == translation->twins[block]);
}

static inline bool translated_is_unexplained(const struct translated_block *translated)
{
    return translated->kind == TRANSLATED_NONE && !translated->is_piece;
}

/* Whether it is known to stand for original blocks, but lacks some of their instructions. */
static inline bool translated_is_changed(const struct translated_block *translated)
{
    return translated->kind == TRANSLATED_EDITED && !translated->is_guess &&
           !translated->added_count;
}

/* The same for a rewritten block, unless the user has left its function out of the comparison. */
static inline bool translation_doubts(const struct translation *translation, uint32_t block)
{
    const struct translated_block *translated = &translation->translated_blocks[block];
    return translated_is_changed(translated) &&
           !(translation->flags[translated->origin] & ORIGINAL_IGNORED);
}

/* Whether the original's trace shows nothing for it. */
static inline bool translated_is_silent(const struct translated_block *translated)
{
    return translated->kind == TRANSLATED_LAYOUT || translated->kind == TRANSLATED_ADDED;
}
