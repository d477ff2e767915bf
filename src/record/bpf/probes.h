/* The probes of one module: an instance of the probe program, its counters and its links. */
#pragma once

#include "record/bpf/keeper.h"
#include "record/modules.h"

struct probe_options {
    enum probe_action action;
    bool follows_threads;  /* count only threads that the hooks know */
    bool lists_first_hits; /* in the event ring, as site_message; reset a counter to hear again */
    pid_t pid;             /* the one process that takes traps, or 0 for all that map the file */
};

/* A run of sites that share a link, so that some can be dropped without touching the rest. */
struct shard {
    uint32_t first, end;
    int link; /* the keeper's number for it, or -1 */
    uint32_t wasted_hits;
};

struct probes {
    struct probed_module *module;
    struct keeper *keeper;
    struct probe_bpf *program;
    int file;           /* the module or its private copy */
    struct stat status; /* of `file` */
    pid_t pid;
    uint32_t shard_size;
    ARRAY(struct shard) shards;
    void *counters;
    bool *was_restored; /* for each site: in some process, by a write */
    uint32_t refused;   /* sites that the kernel does not arm; the tally marks them */
};

/*
 * Plants the module's plan in `file`, and takes that descriptor. Unless hits are sent, the module's
 * tally then counts in memory that the kernel shares, until the probes are freed.
 */
MUST_CHECK struct error *probes_attach(const struct channel *channel, struct keeper *keeper,
                                       struct probed_module *module, int file,
                                       struct probe_options options, struct probes **result);

/* The two halves of probes_attach(). */
MUST_CHECK struct error *probes_load(const struct channel *channel, struct keeper *keeper,
                                     struct probed_module *module, int file,
                                     struct probe_options options, struct probes **result);
MUST_CHECK struct error *probes_link(struct probes *probes);

/* The links stay until the keeper stops. */
void probes_free(struct probes *probes);
DEFINE_AUTO(probes, probes_free)

/*
 * Hit mode: a settled site took `hits` traps that no write could prevent. Once a shard has wasted
 * what a new link costs, its link is replaced by one without the settled sites.
 */
MUST_CHECK struct error *probes_note_waste(struct probes *probes, uint32_t site, uint32_t hits);

/* Whether a mapping with this device, inode and path or file name is of the probed file. */
bool probes_are_in(const struct probes *probes, dev_t device, ino_t inode, const char *path);

uint64_t probes_offset_of(const struct probes *probes, uint32_t site);

/* ERROR_UNSUPPORTED if this kernel lacks multi-uprobes, or the pid filter that `needs_filter`. */
MUST_CHECK struct error *probes_check_kernel(const struct channel *channel, bool needs_filter);
