/* Walking backwards to the instructions that gave a register or a piece of memory its value. */
#pragma once

#include "cfg/finder/finder.h"

enum {
    DEFINITION_LIMIT = 16
};

struct definition {
    uint32_t position;
    bool is_second; /* of a pair of moves */
};

struct definitions {
    struct definition writers[DEFINITION_LIMIT];
    uint32_t writer_count;
    uint64_t bound;   /* on paths that test the value instead, it is below this; or 0 */
    bool has_unknown; /* on some path it is an argument or a result, or the walk gave up */
};

/*
 * Finds where `place` was last written or tested before `position`. It passes at most `*budget`
 * instructions, which it takes off the budget. It only reads the finder.
 */
void definitions_find(const struct finder *finder, const struct operand *place, uint32_t position,
                      uint32_t *budget, struct definitions *found);
