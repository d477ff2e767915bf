/* The files that are probed: their analyses, plans and tallies. */
#pragma once

#include <sys/stat.h>

#include "arch/machine.h"
#include "plan/tally.h"
#include "record/hook_sites.h"
#include "record/record.h"

/* The last bytes of a private copy, which another recording must not take for a module. */
#define PRIVATE_COPY_MARK "\177ucov copy"

enum site_flag {
    SITE_HOOKED = 1 << 0,  /* a hook lies on it, and counts it in place of the engine */
    SITE_RETIRED = 1 << 1, /* hit mode: it has told all, and no process needs its probe */
    SITE_COPIED = 1 << 2,  /* a copy of its instruction ran elsewhere */
};

struct probed_module {
    uint32_t id;        /* here and in the recording; NO_ID until it is enrolled */
    char *path;         /* without symbolic links */
    int descriptor;     /* of the file itself */
    struct stat status; /* when it was opened */
    struct binary *binary;
    struct graph *own_graph; /* until the recording takes it */
    struct plan *plan;
    struct tally tally;
    struct plan *moved_plan; /* for detours, once they were tried */
    struct tally moved_tally;
    struct moved_module *moved;   /* that engine's own, once it has prepared the module */
    uint64_t (*totals)[OUTCOMES]; /* where hits are listed: those that were taken off the tally */
    hook_array hooks;
    uint8_t *site_flags;
    id_array retired;           /* the sites, in the order in which they were */
    unsigned prepared;          /* a bit for each of the supervisor's engines that has done that */
    bool was_probed, was_moved; /* somewhere */
    bool hooks_replace_probes;  /* the optional ones too; else they are left out beside probes */
    bool may_patch_itself;      /* unseen: see hooks_may_miss_changes() */
    bool may_map_itself;        /* only found out for detours */
    bool rivals_detours;        /* see hooks_find_rival() */
    uint64_t detour_traps;      /* how often control entered its copies through a breakpoint */
    bool was_copied;
    bool was_missed; /* it was mapped somewhere without probes */
};

struct modules {
    const struct record_options *options;
    struct recording *recording;
    enum plan_style style;
    bool has_totals, has_hooks;
    unsigned hook_needs;                  /* enum hook_need */
    ARRAY(struct probed_module *) list;   /* those of the recording */
    ARRAY(struct probed_module *) loaded; /* also those that a build may replace before they run */
};

void modules_release(struct modules *modules);

/* Whether the two are of one file, and it was not written in between. */
bool file_is_unchanged(const struct stat *before, const struct stat *after);

/* The module that is this file, or NULL. */
struct probed_module *modules_find_file(const struct modules *modules, const struct stat *status);

/*
 * Opens `source`, which the target knows as `path`, and gives its module. A file that is none yet
 * is analysed, unless it is an earlier module built again.
 */
MUST_CHECK struct error *modules_load(struct modules *modules, const char *source, const char *path,
                                      struct probed_module **module);

/* Makes the module one of the recording, unless it is that already. */
MUST_CHECK struct error *modules_enrol(struct modules *modules, struct probed_module *module);

/* Gives the module its `moved_plan` and `moved_tally`, unless it has them. */
MUST_CHECK struct error *module_plan_moves(struct probed_module *module);

MUST_CHECK struct error *module_retire_site(struct probed_module *module, uint32_t site);

size_t module_site_offset(const struct probed_module *module, uint32_t site);

/* See machine_branch_test(). */
uint16_t module_site_test(const struct probed_module *module, uint32_t site);

/* The file's bytes from a site on, and how many there are. */
const uint8_t *module_site_bytes(const struct probed_module *module, uint32_t site,
                                 size_t *available);

/* The same, and the site's instruction as loaded at `bias`. */
const uint8_t *module_decode_site(const struct probed_module *module, uint32_t site, uint64_t bias,
                                  struct instruction *instruction);
