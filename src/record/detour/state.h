/* What the files of the detour engine share. */
#pragma once

#include "record/detour/image.h"
#include "record/supervisor.h"

/* An area, which one thread at a time notes its blocks in. Its counters are never reset. */
struct area {
    const struct arena *arena;
    uint64_t offset;        /* in the arena */
    struct area_head *head; /* in our own memory */
    uint32_t read;          /* the ring is read up to here */
    bool is_taken, was_taken;
};

/* Areas of one size. A process maps them all at once, so that a new thread seldom needs a call. */
struct arena {
    uint64_t file_offset, area_size;
    uint32_t area_count, ring_end;
    uint8_t *memory;
    struct area areas[];
};

struct detours {
    /* The images and the arenas lie in one file, so that a process is given one descriptor. */
    int file;
    uint64_t file_size;
    int keeper;
    ARRAY(struct moved_module *) modules; /* by `first_number` */
    ARRAY(struct arena *) arenas;
    uint32_t ring_end;    /* in each area; the counters follow */
    uint32_t area_size;   /* that all modules so far would need */
    uint32_t block_count; /* of them all */
    double idle_seconds;  /* how long the rings may be left alone */
    bool has_stragglers;  /* a process that we no longer follow may run the copies */
};

/* Remote calls that are begun, and are given the file, only once one is needed. */
struct lender {
    struct supervisor *supervisor;
    struct thread *thread;
    struct remote remote;
    struct remote_file file;
};

void lender_end(struct lender *lender);
MUST_CHECK struct error *lender_unmap(struct lender *lender, uint64_t start, uint64_t size);

/* Maps part of the file: copies exactly at `start`, or an arena there if it has room. */
MUST_CHECK struct error *lender_map(struct lender *lender, bool is_code, uint64_t start,
                                    uint64_t size, uint64_t offset, int64_t *result);

/* Makes the file longer by whole pages, and gives where those start. */
MUST_CHECK struct error *detours_extend_file(struct detours *detours, uint64_t size,
                                             uint64_t *offset);

/* Gives the lender's space an image of the module at the placement's bias, unless it has one. */
MUST_CHECK struct error *copies_map(struct lender *lender, struct moved_module *moved,
                                    const struct placement *placement, const struct image **image);

/* Finds the thread an area that is large enough for its space, and makes it its `next_area`. */
MUST_CHECK struct error *areas_assign(struct lender *lender, struct thread *thread);

/* Takes the copies and arenas out of the lender's space, which no thread uses any more. */
MUST_CHECK struct error *copies_unmap_all(struct lender *lender);
MUST_CHECK struct error *areas_unmap_all(struct lender *lender);

/* Where the space has an area, or 0. */
uint64_t area_address(const struct space *space, const struct area *area);

/* Sets the tallies to the sums of all areas. */
MUST_CHECK struct error *areas_add_up(struct supervisor *supervisor);

void areas_free(struct detours *detours);

/* Empties the ring of an area whose thread is stopped or gone. */
void ring_reset(struct area *area);

/* For a thread that is sent into the copies, perhaps past a checkpoint: makes room in its ring. */
void ring_rewind(struct area *area);

/* Gives the collector what all rings hold. */
MUST_CHECK struct error *rings_drain(struct supervisor *supervisor);
