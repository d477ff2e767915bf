/*
 * The target's private view of the file system. In a mount namespace of its own, a copy lies over
 * each module, so that probes on the copy reach the whole process tree and nobody else.
 */
#pragma once

#include "record/modules.h"

struct view {
    int mounts;
    int users; /* -1 unless a user namespace stands in for CAP_SYS_ADMIN */
    bool is_open;
};

/* For launch_fork(): moves the calling process into a new view. */
int view_enter(void);

/* `pid` has called view_enter(). */
MUST_CHECK struct error *view_open(struct view *view, pid_t pid);

/* The view lasts while a process is in it. Does nothing to a zeroed one. */
void view_close(struct view *view);

/* Gives a copy that is mounted nowhere, as a mount to place and as a descriptor to read. */
MUST_CHECK struct error *view_copy(const struct view *view, const struct probed_module *module,
                                   const struct record_options *options, int *mount, int *file);

/* Gives an empty folder in memory that is mounted nowhere. */
MUST_CHECK struct error *view_make_folder(const struct view *view, int *mount);

/*
 * Places `mount`, read-only, over what the process `pid` finds at `path`. If it is placed already,
 * it appears at both paths.
 */
MUST_CHECK struct error *view_place(const struct view *view, int mount, pid_t pid,
                                    const char *path);
