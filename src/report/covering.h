/* Whether a recording ran one source line. */
#pragma once

#include "source/coverage.h"

struct line_query {
    char *file; /* a path, or the end of one */
    uint32_t line;
    char *found;      /* the one source file that it has named so far, or NULL */
    bool has_changed; /* since the build that was last asked about */
};

/* From the least to the most that can be said. */
enum line_answer {
    LINE_HAS_NO_CODE,
    LINE_NOT_COVERED,
    LINE_UNKNOWN,
    LINE_COVERED,
};

/* `text` is FILE:LINE. */
MUST_CHECK struct error *line_query_parse(const char *text, struct line_query *query);

/* Fails if the query's file fits several source files, of this coverage or of an earlier one. */
MUST_CHECK struct error *line_query_ask(struct line_query *query,
                                        const struct source_coverage *coverage,
                                        enum line_answer *answer);
void line_query_free(struct line_query *query);
