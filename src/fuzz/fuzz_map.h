/* The layout of a fuzzer's map over all modules. */
#pragma once

#include "plan/map_slots.h"
#include "record/modules.h"

enum {
    FUZZ_MAP_SIZE_MAX = 1 << 23 /* what AFL++'s greeting can say */
};

struct mapped_module {
    struct probed_module *module;
    struct block_slots *slots;
};

/* Byte 0 is set in every map, because the fuzzer takes an empty one for a broken target. */
struct fuzz_map {
    ARRAY(struct mapped_module) modules; /* by id */
    size_t size, mark_count;
    bool has_counts; /* and edges. Otherwise a byte is 1 for a block that ran */
};

/* The modules must outlive it. */
MUST_CHECK struct error *fuzz_map_make(struct fuzz_map *map, const struct modules *modules,
                                       bool has_counts);
void fuzz_map_release(struct fuzz_map *map);

/* Writes the results of a followed run as the copies of a direct one would. They need counts. */
void fuzz_map_write(const struct fuzz_map *map, const struct recording *results, uint8_t *bytes);
