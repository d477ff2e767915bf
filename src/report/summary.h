/* Coverage added up by module, function and source file: what every report is made from. */
#pragma once

#include "source/coverage.h"

struct selection {
    /* Each is a list of globs; an empty one selects everything. */
    word_array modules, functions;
    /* The lines of the same modules and functions, and what narrowed them. Either may be NULL. */
    const struct source_coverage *lines;
    const struct source_filter *filter;
};

/* In a row about source code, lines take the place of blocks, and of bytes. */
struct sums {
    uint64_t covered, missed, unknown, excluded; /* blocks */
    uint64_t bytes;                              /* of the blocks that are not excluded */
    uint64_t executions;                         /* of blocks */
    uint64_t ways, ways_taken, ways_unknown;     /* each branch has two; 0 in hit mode */
    uint64_t unresolved;                         /* indirect jumps */
    bool is_lower_bound;                         /* `executions` is */
};

struct summary_row {
    struct sums sums;
    const char *name;                 /* a path, or a function's symbol */
    uint32_t module, function;        /* in the recording; NO_ID where the row is not about one */
    const struct coverage_file *file; /* of a row about source code */
    uint32_t line;                    /* where a function of the source starts */
    struct runs calls;                /* of all its instances */
};

typedef ARRAY(struct summary_row) summary_rows;

/*
 * Only what is selected counts. A function whose blocks are all excluded has no row, and nor has a
 * PLT stub that no glob asks for.
 */
struct summary {
    const struct recording *recording;
    struct selection selection;           /* borrows its lists */
    summary_rows modules, functions;      /* functions by module, then by address */
    summary_rows files, source_functions; /* the second only with a filter on sources */
    struct sums total;
    uint32_t functions_entered; /* in which any block ran */
    uint64_t unexplained_bytes;
};

/* Fails if a glob selects nothing. What the arguments point to outlives the summary. */
MUST_CHECK struct error *summary_new(const struct recording *recording,
                                     const struct selection *selection, struct summary **result);
void summary_free(struct summary *summary);
DEFINE_AUTO(summary, summary_free)

/* The recording's modules that the selection names. */
MUST_CHECK struct error *selection_list_modules(const struct selection *selection,
                                                const struct recording *recording,
                                                id_array *modules);

/* NULL if the summary has no source lines. */
static inline const struct source_totals *summary_lines(const struct summary *summary)
{
    return summary->files.count ? &summary->selection.lines->totals : NULL;
}

/* Only the ways of branches: those on source lines if there are any, and none in hit mode. */
struct sums summary_ways(const struct summary *summary);

static inline struct sums sums_of_share(struct share share)
{
    return (struct sums){.covered = share.covered,
                         .missed = share_known(share) - share.covered,
                         .unknown = share.unknown};
}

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
