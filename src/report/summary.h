/* Coverage added up by module, function and source file: what every report is made from. */
#pragma once

#include "store/recording.h"

/* Each is a list of globs; an empty one selects everything. */
struct selection {
    ARRAY(const char *) modules, functions;
};

struct sums {
    uint64_t covered, missed, unknown, excluded; /* blocks */
    uint64_t bytes;                              /* of the blocks that are not excluded */
    uint64_t executions;                         /* of blocks */
    uint64_t ways, ways_taken;                   /* each branch has two; 0 in hit mode */
    uint64_t unresolved;                         /* indirect jumps */
    bool is_lower_bound;                         /* `executions` is */
};

struct summary_row {
    struct sums sums;
    const char *name;          /* a path, or a function's symbol */
    uint32_t module, function; /* in the recording; NO_ID where the row is not about one */
};

typedef ARRAY(struct summary_row) summary_rows;

/* Only what is selected counts. A function or a file whose blocks are all excluded has no row. */
struct summary {
    const struct recording *recording;
    summary_rows modules, functions, files; /* functions by module, then by address */
    struct sums total;
    uint32_t functions_entered; /* in which any block ran */
    uint64_t unexplained_bytes;
};

/* Fails if a glob selects nothing. `recording` outlives the summary. */
MUST_CHECK struct error *summary_new(const struct recording *recording,
                                     const struct selection *selection, struct summary **result);
void summary_free(struct summary *summary);
DEFINE_AUTO(summary, summary_free)

/* The blocks that a share is taken of. Unknown ones count, so a share is never too high. */
static inline uint64_t sums_blocks(const struct sums *sums)
{
    return sums->covered + sums->missed + sums->unknown;
}

static inline double sums_percent(const struct sums *sums)
{
    return sums->covered ? 100.0 * (double)sums->covered / (double)sums_blocks(sums) : 0;
}

/* The first block of a function's row. */
static inline uint32_t row_entry(const struct summary *summary, const struct summary_row *row)
{
    return summary->recording->modules.items[row->module]
        .graph->functions.items[row->function]
        .entry;
}

static inline uint64_t row_address(const struct summary *summary, const struct summary_row *row)
{
    const struct graph *graph = summary->recording->modules.items[row->module].graph;
    return graph->blocks.items[row_entry(summary, row)].address;
}

uint64_t unexplained_bytes(const struct graph *graph);
