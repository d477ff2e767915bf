/* The file that a run's recording goes to. A run cannot be had again, so nothing may lose one. */
#pragma once

#include "base/observer.h"
#include "process/launch.h"
#include "store/writer.h"

/* The file belongs to `user`, unless that is NULL. */
MUST_CHECK struct error *recording_output_open(const char *path, const struct launch_user *user,
                                               struct writer **writer);

/*
 * Saves the recording, unless it covers nothing and `path` has an earlier one, which then stays.
 * If it had to go to another folder, the error says where it is.
 */
MUST_CHECK struct error *recording_output_finish(struct writer *writer, const char *path,
                                                 const struct recording *recording,
                                                 const struct observer *observer);
