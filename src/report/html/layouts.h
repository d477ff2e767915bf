/* Which functions get a drawing of their graph, and its geometry. */
#pragma once

#include "base/name_set.h"
#include "report/html/graphviz.h"
#include "report/summary.h"

/* Functions of the same shape share one layout. A zeroed one is empty. */
struct layouts {
    struct name_set shapes;
    ARRAY(struct layout_job) jobs;
    uint32_t *shape_of_row, *job_of_shape; /* NO_ID for none */
    bool has_graphviz;
};

MUST_CHECK struct error *layouts_make(struct layouts *layouts, const struct summary *summary,
                                      const struct observer *observer);

/* For a row of the summary's functions, whose blocks are numbered by address; or NULL. */
const char *layouts_geometry(const struct layouts *layouts, uint32_t row);

void layouts_free(struct layouts *layouts);
