/* What the files behind scan.h share: one look at a space's mappings, and its steps. */
#pragma once

#include "process/auxiliary.h"
#include "record/supervisor.h"

struct scan {
    struct supervisor *supervisor;
    struct thread *thread; /* it and `space` are NULL for scan_ahead() */
    struct space *space;
    struct mappings mappings;
    struct auxiliary auxiliary;       /* only for a space that is new to us */
    bool is_last;                     /* the space is ending */
    id_array modules_before;          /* trace mode: those that were armed before the scan */
    ARRAY(struct placement) overlaid; /* as they were */
};

/* scan_old_code.c */

/* Drops the placements that are gone, and lists in `overlaid` those that other code now covers. */
MUST_CHECK struct error *scan_follow_old_code(struct scan *scan);

/* Whether it is code of a file, and neither has a placement nor is an engine's. */
bool scan_is_new_code(const struct scan *scan, const struct mapping *mapping);

/* Gives a placement to each overlay that is a copy of the old code. Any other is a gap. */
MUST_CHECK struct error *scan_follow_overlays(const struct scan *scan);

/* Arms again the placements that a system call may have changed. */
void scan_arm_suspects(const struct scan *scan);

/* Notes the probes and detours that the program has written over. */
MUST_CHECK struct error *scan_find_patches(const struct scan *scan);

/* scan_new_code.c. `descriptor` is as for scan_space(). */

/* Gives the mapping's file. If that is the program or its loader, notes so in the space. */
MUST_CHECK struct error *scan_identify(struct scan *scan, pid_t tid, const struct mapping *mapping,
                                       int descriptor, const struct code_file **result);

/* Gives new code a placement, and arms it. */
MUST_CHECK struct error *scan_place(struct scan *scan, const struct mapping *mapping,
                                    int descriptor);

/* Notes a gap for each module among the new code, when it is too late to arm that. */
MUST_CHECK struct error *scan_find_unseen_modules(struct scan *scan);
