/* The address map that BOLT 19 writes with --enable-bat. */
#pragma once

#include "binary/binary.h"

/* Where a block of the output came from. */
struct bolt_block {
    uint64_t address;
    uint32_t input_offset; /* from the start of the input function, which the map does not give */
    uint32_t function;     /* index into `functions`, also for a block in a cold part */
};

struct bolt_map {
    address_array functions;         /* where each starts in the output, ascending */
    ARRAY(struct bolt_block) blocks; /* of several at one address, the last is the one with code */
};

/* The section that holds the note. False if the file has none. */
bool bolt_map_find(const struct binary *binary, struct reader *note);

/* The note has no version, so anything but an exact fit is refused as another release's. */
MUST_CHECK struct error *bolt_map_parse(struct reader note, struct bolt_map *map);

void bolt_map_free(struct bolt_map *map);
