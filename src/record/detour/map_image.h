/* The copies of a module that write a fuzzer's map. All addresses are the module's. */
#pragma once

#include "inject/trap_table.h"
#include "plan/comparisons.h"
#include "plan/map_slots.h"
#include "record/detour/image.h"

struct map_image {
    /* The caller sets these, and the image's `moved` and `origin`. */
    const struct block_slots *slots;
    bool has_counts;
    bool has_marks;
    uint64_t map, marks, logger;
    comparison_array comparisons; /* that are logged, each under its index */

    struct image image;
    struct relocator relocator; /* has the code */
    ARRAY(struct trap_entry) traps;
};

/* The code is no longer than this. */
uint64_t map_image_size_limit(const struct map_image *image);

MUST_CHECK struct error *map_image_build(struct map_image *image);
void map_image_release(struct map_image *image);
