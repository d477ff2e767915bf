/*
 * What becomes of each byte of a module's code once its blocks are moved. Each open block gets a
 * jump to its copy. Calls stay, so that return addresses are the program's own. The rest becomes
 * breakpoints: control that arrives where the analysis did not expect it is then seen, and sent on.
 */
#pragma once

#include "plan/plan.h"

enum byte_role {
    ROLE_ORIGINAL,  /* as the file has it */
    ROLE_PADDING,   /* the same, but it never runs, so a jump may take it */
    ROLE_KEPT,      /* the start of a call or system call that runs in place */
    ROLE_ENTRY,     /* the start of a jump from an open block, to its copy or to an island */
    ROLE_ISLAND,    /* the start of a jump that a short one leads to */
    ROLE_COVERED,   /* the rest of a jump */
    ROLE_READ,      /* it never runs, but the program may read it, so it stays */
    ROLE_TRAP,      /* a breakpoint, as are those below */
    ROLE_LEADER,    /* the start of a block that is not open: a jump covers it as a last resort */
    ROLE_BOUNDARY,  /* an instruction that control may reach unforeseen: no jump covers it */
    ROLE_TRAP_ENTRY /* an open block that has no room for a jump */
};

enum move_flag {
    MOVE_KEEPS_LAST = 1 << 0,
    MOVE_IS_CHECKPOINT = 1 << 1, /* no thread runs many blocks without passing one */
};

struct entry {
    uint32_t block;
    int16_t island; /* its distance from the block, or 0 */
};

struct layout {
    const struct plan *plan;
    uint64_t start; /* the addresses from the first block to the end of the last */
    size_t size;
    uint8_t *original; /* the file's bytes there */
    uint8_t *roles;    /* enum byte_role, for each */
    uint8_t *flags;    /* enum move_flag, for each block */
    ARRAY(struct entry) entries;
};

struct binary;

/* `plan` is of PLAN_MOVED. layout_release() works even after an error. */
MUST_CHECK struct error *layout_make(struct layout *layout, const struct plan *plan,
                                     const struct binary *binary);
void layout_release(struct layout *layout);

static inline bool layout_moves(const struct layout *layout, uint32_t block)
{
    return block != NO_ID && layout->plan->traits[block] & TRAIT_PROBED;
}

static inline enum byte_role layout_role(const struct layout *layout, uint64_t address)
{
    return address - layout->start < layout->size ? layout->roles[address - layout->start]
                                                  : ROLE_ORIGINAL;
}

/* Whether an open block starts inside code that is not moved, so that nothing leads to its copy. */
static inline bool layout_misses_entries(const struct layout *layout, uint32_t block)
{
    return layout->plan->traits[block] & TRAIT_OPEN &&
           layout_role(layout, layout->plan->graph->blocks.items[block].address) == ROLE_ORIGINAL;
}

static inline bool role_is_trap(enum byte_role role)
{
    return role >= ROLE_TRAP;
}
