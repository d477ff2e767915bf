/*
 * Remembers where a few branch bits lead from an address, so that the code between is walked once.
 * Each decoding thread has shortcuts and runs of its own, so that none waits for another, and
 * counts how often it takes them.
 */
#pragma once

#include "hwtrace/walker.h"

enum {
    SHORTCUT_MAX_BITS = 6
};

enum shortcut_end {
    SHORTCUT_STUCK,    /* the bits do not fit the code, or the code needs the walker's care */
    SHORTCUT_BRANCH,   /* with the branch that takes the last bit */
    SHORTCUT_RETURN,   /* with a return, whose bit or target is yet to be taken */
    SHORTCUT_INDIRECT, /* with a jump or call, whose target is yet to be taken */
    SHORTCUT_FAR,      /* with a far transfer */
};

/* Addresses are the file's. */
struct shortcut {
    uint64_t next;      /* after SHORTCUT_BRANCH */
    uint64_t low, high; /* all its code lies between them */
    uint64_t count;
    uint32_t first_run, first_call;
    uint8_t run_count, call_count;
    uint8_t bits_used;
    uint8_t end;        /* enum shortcut_end */
    uint8_t next_entry; /* enum run_entry */
};

struct shortcuts {
    struct traced_code *shared;
    struct traced_code code;    /* its images own nothing but their `run_at` */
    ARRAY(uint32_t) shared_ids; /* of code.runs in shared->runs */
    ARRAY(struct map) of_image;
    ARRAY(struct shortcut) list;
    ARRAY(struct held_run) runs; /* of `code` */
    address_array calls;         /* the return addresses that they push */
};

void shortcuts_free(struct shortcuts *shortcuts);

/* Takes in the images as they are now. */
MUST_CHECK struct error *shortcuts_prepare(struct shortcuts *shortcuts);

/* Finds the shared runs for those that are new. No other thread may be decoding. */
MUST_CHECK struct error *shortcuts_share_runs(struct shortcuts *shortcuts);

/* The shared run that an item of `runs` passes. */
static inline uint32_t shortcuts_shared_run(const struct shortcuts *shortcuts, uint32_t index)
{
    return shortcuts->shared_ids.items[shortcuts->runs.items[index].run];
}

/* What decides where the next piece of the path leads. */
struct shortcut_start {
    uint64_t address;
    unsigned entry;       /* 0, RUN_ENTRY_FALL or RUN_ENTRY_TRANSFER */
    unsigned bits;        /* below a 1, as in a TNT packet */
    bool precedes_target; /* a TIP follows the bits, so the shortcut may go on to its transfer */
};

/* It loses the address's top ten bits, so whoever takes a shortcut checks `low` and `high`. */
static inline uint64_t shortcut_key(struct shortcut_start start)
{
    return ((start.address << 2 | start.entry) << 1 | start.precedes_target)
               << (SHORTCUT_MAX_BITS + 1) |
           start.bits;
}

MUST_CHECK struct error *shortcuts_add(struct shortcuts *shortcuts, uint32_t image,
                                       struct shortcut_start start, uint32_t *id);

/* Adds what was counted to the runs. No other thread may be decoding. */
void shortcuts_add_counts(const struct shortcuts *shortcuts);
