/* Saving what a fuzzing campaign has covered, together with instances that run beside it. */
#pragma once

#include <time.h>

#include "fuzz/executor.h"

struct campaign {
    const char *path;       /* NULL if nothing is saved */
    struct writer *reserve; /* opened at the start, for the case that the folder goes away */
    struct timespec start;
    double next_save;
    bool has_changed;
};

/* Fails now if `path` cannot be written. */
MUST_CHECK struct error *campaign_start(struct campaign *campaign, const char *path);

void campaign_release(struct campaign *campaign);

/* Adds to a recording that was written since the start, and replaces an older one. */
MUST_CHECK struct error *campaign_finish(struct campaign *campaign, struct executor *executor);

/* So that a campaign can be looked at while it runs. A failure is only a notice. */
void campaign_save_now_and_then(struct campaign *campaign, struct executor *executor);
