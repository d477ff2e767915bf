/*
 * Has all cores decode the next parts of a stream, and hands their stretches to the walker. A
 * stretch is used only if the walker comes to its start with all that it assumed. How a stream is
 * cut does not depend on the number of threads, and so neither does the result.
 */
#pragma once

#include "hwtrace/pt/stretches.h"

/* The threads' shortcuts, which all streams share. */
struct pt_crew {
    ARRAY(struct shortcuts) members;
};

MUST_CHECK struct error *pt_crew_start(struct pt_crew *crew, struct traced_code *code);
void pt_crew_free(struct pt_crew *crew);

/* Adds the stretches that were used to the counts of the runs, after every pt_ahead_drop(). */
void pt_crew_add_counts(const struct pt_crew *crew);

/* What was decoded ahead in one stream. Zero all but `crew`. */
struct pt_ahead {
    struct pt_crew *crew;
    ARRAY(struct pt_part) parts; /* those from `part_count` on only keep their memory */
    uint32_t part_count;
    uint32_t part, stretch; /* the next to be used */
    uint64_t end_position;
    size_t span;             /* how many bytes it tried to cover */
    uint32_t known_mappings; /* how many the walker had looked up by then */
};

/* Gives up the stretches that are left. */
void pt_ahead_drop(struct pt_ahead *ahead);
void pt_ahead_free(struct pt_ahead *ahead);

/*
 * For a running walker that holds no runs, and whose `token` is a bit or a target. If a stretch
 * starts there, records it, applies its calls and returns, and gives it as `used`; the caller goes
 * on from its end. Otherwise `used` is NULL.
 */
MUST_CHECK struct error *pt_ahead_use(struct pt_ahead *ahead, struct walker *walker,
                                      struct pt_window *window, const struct token *token,
                                      struct return_stack *returns, const struct pt_stretch **used);
