/*
 * A module's copies as code for one distance from it, and its own code with the jumps that lead
 * there. All addresses are the module's, so every process that has room there can share an image.
 */
#pragma once

#include "arch/relocator.h"
#include "record/detour/layout.h"

/* In a ring, this bit of a block's number says that the stack pointer follows. */
#define RING_HAS_STACK (1U << 31)

/* Offsets in an area. */
struct site_counters {
    uint32_t block, fall;
};

struct paired_block {
    uint32_t block, table;
};

/* See pair_sites.h. */
struct pairing {
    ARRAY(struct paired_block) sites; /* by block */
    uint32_t first_number, last_table;
};

struct moved_module {
    struct pairing pairing;
    struct probed_module *module;
    struct layout layout;
    uint32_t first_number;          /* that of its first block, in rings */
    uint32_t end;                   /* of its counters, in each area */
    struct site_counters *counters; /* for each site */
    uint64_t *appended;             /* trace mode: how often the rings had each block */
    ARRAY(struct image *) images;
    char *refusal; /* why no image can be built, or NULL */
};

struct image {
    const struct moved_module *moved;
    uint64_t origin, size; /* of the copies */
    uint64_t gatekeeper;
    uint32_t *offsets;    /* of each block's copy, and of the end of the last */
    uint8_t *patched;     /* what takes the place of the layout's `original` */
    uint64_t file_offset; /* of the copies, in the engine's file */
};

/* No image of the module is larger. */
uint64_t image_size_limit(const struct moved_module *moved);

/* Gives the copies in `code`. */
MUST_CHECK struct error *image_build(const struct moved_module *moved, uint64_t origin,
                                     struct buffer *code, struct image **result);
void image_free(struct image *image);
DEFINE_AUTO(image, image_free)

/* For images with other notes: how to copy a block with none, and `patched` from `offsets`. */
struct copy_request image_request(const struct layout *layout, uint32_t id);
void image_patch(struct image *image);

/* The block whose copy holds `pointer`, or NO_ID. */
uint32_t image_block_at(const struct image *image, uint64_t pointer);

/* What a thread at `pointer` in the copies stands for. False if no instruction starts there. */
bool image_point_at(const struct image *image, uint64_t pointer, struct copy_point *point);

/* Where the block at `address` is entered: its copy, or else `address` itself. */
uint64_t image_entry(const struct image *image, uint64_t address);

/* Where the work of the instruction at `address` is done, past any note before it; or 0. */
uint64_t image_instruction(const struct image *image, uint64_t address);
