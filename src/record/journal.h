/*
 * What the first run of a command was told by the system, kept for the later runs. Its memory is
 * shared with child processes, so a supervisor can write it. One run uses it at a time.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

struct journal;

/* The first run's heap starts `heap_slack` bytes late, so that a larger program can have it too. */
MUST_CHECK struct error *journal_new(uint64_t heap_slack, struct journal **result);
void journal_free(struct journal *journal);
DEFINE_AUTO(journal, journal_free)

/* What every run with this journal does, besides repeating the first. */
struct journal_rules {
    bool is_live; /* nothing is repeated, and only the rule below holds */
    /* An exec of this file starts `stand_in` instead, unless that is empty. */
    dev_t device;
    ino_t inode;
    char stand_in[PATH_MAX];
    bool has_seen_tracing; /* set by a run that opened a file of /proc in which tracing shows */
    bool was_out_of_reach; /* set by a run in which a process could not see `stand_in` */
};

/* Zeroed at first. */
struct journal_rules *journal_rules(struct journal *journal);

uint64_t journal_heap_slack(const struct journal *journal);

/* The start of a list of entries, or the end of one entry. 0 until an entry follows it. */
typedef uint32_t journal_link;

journal_link *journal_root(struct journal *journal);

/*
 * Moves `cursor` past the next entry of its list, and gives the entry's bytes. `size` becomes the
 * smaller of the two sizes. At the end of the list, first appends a copy of `bytes`; if the journal
 * is full, gives NULL.
 */
void *journal_next(struct journal *journal, journal_link **cursor, const void *bytes, size_t *size);
