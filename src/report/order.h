/* The order of a report's rows. */
#pragma once

#include "report/summary.h"

/* Each starts with what most needs a look. */
enum sort_key {
    SORT_MISSED,   /* most blocks not covered */
    SORT_COVERAGE, /* least covered */
    SORT_SIZE,     /* most bytes */
    SORT_COUNT,    /* most block executions */
    SORT_NAME,
    SORT_ADDRESS,
};

struct order {
    enum sort_key key;
    bool is_reversed;
    uint32_t limit; /* the most rows to give; 0 for all */
};

/* Fills `sorted`, which is empty, with indexes into `rows`. */
MUST_CHECK struct error *order_rows(const summary_rows *rows, const struct order *order,
                                    id_array *sorted);
