/*
 * The recording of a fuzzing campaign. It only grows: each save adds to what an earlier session of
 * the campaign, or an instance beside this one, has saved there.
 */
#pragma once

#include <sys/stat.h>

#include "base/observer.h"
#include "store/recording.h"

struct campaign {
    const char *path; /* NULL if nothing is saved */
    const struct observer *observer;
    struct writer *reserve; /* opened at the start, for the case that the folder goes away */
    struct recording *total;
    struct stat saved; /* of the file, when we last wrote it */
    bool has_changed, has_warned;
};

/* Fails now if `path` cannot be written. */
MUST_CHECK struct error *campaign_start(struct campaign *campaign, const char *path,
                                        const struct observer *observer);

void campaign_release(struct campaign *campaign);

MUST_CHECK struct error *campaign_add(struct campaign *campaign, const struct recording *results);

/* Saves what has changed. A failure is only a notice. */
void campaign_save(struct campaign *campaign);

MUST_CHECK struct error *campaign_finish(struct campaign *campaign);

/* As recording_output_finish(), but a campaign's recording at `path` is added to, with a notice. */
MUST_CHECK struct error *campaign_join_or_replace(struct writer *writer, const char *path,
                                                  const struct recording *recording,
                                                  const struct observer *observer);
