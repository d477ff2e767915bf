/* Gets each module's probes in front of the target, before it starts or as it loads them. */
#pragma once

#include "process/launch.h"
#include "process/mappings.h"
#include "record/bpf/probes.h"
#include "record/bpf/view.h"
#include "record/session.h"

struct armed_module {
    struct probes *probes;
    int mount; /* of the private copy, or -1 */
};

struct arming {
    struct session *session;
    const struct channel *channel;
    struct keeper *keeper;
    struct probe_options probe_options;
    bool defers_links; /* arming_start() leaves them to arming_link() */
    struct view view;
    ARRAY(struct armed_module) armed; /* by module id */
};

void arming_release(struct arming *arming);

/* launch_fork() for the session's command, into a view of its own if it needs one. */
MUST_CHECK struct error *arming_launch(struct arming *arming, struct launch *launch);

/* Arms the modules that are known. `pid` is the command that waits to exec, or the one joined. */
MUST_CHECK struct error *arming_start(struct arming *arming, pid_t pid);
MUST_CHECK struct error *arming_link(struct arming *arming);

/*
 * The process `pid` is about to load `file`, which it knows by `name` and, without symbolic links,
 * by `path`. Arms it if it is wanted, and says whether `path` now leads to another file.
 */
MUST_CHECK struct error *arming_offer(struct arming *arming, pid_t pid, int file, const char *name,
                                      const char *path, bool *is_covered);

/* The probes of the file that `mapping` maps, or NULL. */
struct probes *arming_find(const struct arming *arming, const struct mapping *mapping);

/* Notes probes that were never armed, and modules that changed under their probes. */
MUST_CHECK struct error *arming_finish(struct arming *arming);
