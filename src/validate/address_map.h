/* What a rewriter says about where it put the code: a --map file, or BOLT's note. */
#pragma once

#include "binary/binary.h"
#include "match/match.h"

struct address_pair {
    uint64_t addresses[SIDES];
    uint32_t line; /* of the map file */
};

/* Of several pairs with one rewritten address, the last is the one whose code is there. */
typedef ARRAY(struct address_pair) address_map;

/* docs/validate.md defines the format. An error names `name` and the line. */
MUST_CHECK struct error *address_map_parse(struct reader text, const char *name, address_map *map);

struct map_file {
    const char *path;
    address_map pairs;
};

MUST_CHECK struct error *map_file_read(const char *path, struct map_file *file);

/* Refuses addresses that lie outside the graphs' files. */
MUST_CHECK struct error *map_file_check(const struct map_file *file,
                                        const struct graph *const graphs[SIDES]);

/* Leaves `map` empty if the rewritten file has no note. Fails with ERROR_FORMAT on a foreign one.
 */
MUST_CHECK struct error *address_map_from_bolt(const struct binary *const binaries[SIDES],
                                               const struct graph *original, address_map *map);
