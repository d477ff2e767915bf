/* What one module says of source lines, before it is merged with the others. Private to source/. */
#pragma once

#include "binary/lines.h"
#include "source/coverage.h"

enum sample_kind {
    SAMPLE_STATEMENT,
    SAMPLE_OPENING, /* the first statement of an out-of-line copy */
    SAMPLE_BRANCH,  /* the block's last instruction */
    SAMPLE_ENTRY,   /* of the copy, on its function's first line */
};

struct sample {
    uint32_t file, line; /* as in the line table */
    uint32_t block;
    uint32_t next; /* of the same copy, or NO_ID */
    uint64_t count;
    enum sample_kind kind;
};

/* An instance of a function. Its branches come by address. */
struct sampled_copy {
    uint32_t first, last; /* samples; `first` is NO_ID if there are none */
    bool has_run;
};

struct samples {
    ARRAY(struct sample) all;
    /* One for each instance of the line table, and a last one for code outside any function. */
    struct sampled_copy *copies;
};

/* `is_left_out` has a value for each function of the graph, or is NULL. */
MUST_CHECK struct error *samples_take(const struct module *module, const struct line_table *table,
                                      const bool *is_left_out, struct samples *samples);
void samples_free(struct samples *samples);
