/* Which lines two versions of a source file share. */
#pragma once

#include "binary/source_text.h"
#include "match/match.h"

/* A zeroed one pairs every line with that of the same number. */
struct line_pairs {
    uint32_t *partners[SIDES]; /* by line number; 0 for a line that the other side lacks */
    uint32_t counts[SIDES];    /* of lines */
};

/* Only equal lines pair, and never those without code. A run of lines may have moved. */
MUST_CHECK struct error *line_pairs_find(const struct source_text *const texts[SIDES],
                                         struct line_pairs *pairs);
void line_pairs_free(struct line_pairs *pairs);

static inline uint32_t line_partner(const struct line_pairs *pairs, enum side side, uint32_t line)
{
    if (!pairs->partners[side])
        return line;
    return line <= pairs->counts[side] ? pairs->partners[side][line] : 0;
}
