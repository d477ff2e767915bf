/* Section headers, which a file may lack and which only ever narrow what its segments say. */
#pragma once

#include "binary/binary.h"

typedef ARRAY(struct extent) extent_array;

/* The loaded section of that name; empty if there is none. */
struct extent section_named(const struct binary *binary, const char *name);

/*
 * Where instructions can be: the executable sections, and every executable segment that has none.
 * They are sorted, do not overlap, and have all their bytes in the file.
 */
MUST_CHECK struct error *sections_of_code(const struct binary *binary, extent_array *extents);

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address - extent.address < extent.size;
}
