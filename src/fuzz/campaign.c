/* Merges under a lock on the recording's folder. */
#include "fuzz/campaign.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "record/output.h"
#include "store/load.h"
#include "store/merge.h"

#define SAVE_INTERVAL_SECONDS 60.0

struct error *campaign_start(struct campaign *campaign, const char *path)
{
    *campaign =
        (struct campaign){.path = path, .next_save = clock_seconds() + SAVE_INTERVAL_SECONDS};
    /* File times come from the coarse clock. */
    clock_gettime(CLOCK_REALTIME_COARSE, &campaign->start);
    return path ? recording_output_open(path, NULL, &campaign->reserve) : NULL;
}

void campaign_release(struct campaign *campaign)
{
    writer_free(TAKE(campaign->reserve));
}

static bool is_from_this_campaign(const struct campaign *campaign)
{
    struct stat status;
    return stat(campaign->path, &status) == 0 && S_ISREG(status.st_mode) &&
           (COMPARE(status.st_mtim.tv_sec, campaign->start.tv_sec)
                ?: COMPARE(status.st_mtim.tv_nsec, campaign->start.tv_nsec)) > 0;
}

static struct error *campaign_save(struct campaign *campaign, struct executor *executor)
{
    if (!campaign->path)
        return NULL;
    struct recording *ours;
    TRY(executor_summarise(executor, &ours));
    AUTO_FREE char *folder = strdup(campaign->path);
    if (!folder)
        return error_no_memory();
    AUTO_CLOSE int lock = open(dirname(folder), O_RDONLY | O_CLOEXEC);
    TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));

    AUTO(recording) theirs = NULL;
    if (is_from_this_campaign(campaign))
        error_discard(recording_load(campaign->path, &theirs));
    TRY(recording_save(ours, campaign->path));
    if (!theirs)
        return NULL;

    /* A merge consumes its inputs, and ours is still in use, so it takes what was just saved. */
    AUTO(recording) copy = NULL;
    AUTO(recording) sum = NULL;
    TRY(recording_load(campaign->path, &copy));
    TRY(merge_add(&sum, theirs));
    TRY(merge_add(&sum, copy));
    TRY(merge_finish(sum, NULL));
    return recording_save(sum, campaign->path);
}

struct error *campaign_finish(struct campaign *campaign, struct executor *executor)
{
    struct error *error = campaign_save(campaign, executor);
    if (!error || error->code != ERROR_SYSTEM)
        return error;
    error_free(error);
    return recording_output_finish(campaign->reserve, campaign->path, executor->session.recording,
                                   executor->options.record.observer);
}

void campaign_save_now_and_then(struct campaign *campaign, struct executor *executor)
{
    if (!campaign->has_changed || clock_seconds() < campaign->next_save)
        return;
    campaign->has_changed = false;
    struct error *error = campaign_save(campaign, executor);
    if (error)
        observer_notice(executor->options.record.observer, "warning: %s", error->message);
    error_free(error);
    campaign->next_save = clock_seconds() + SAVE_INTERVAL_SECONDS;
}
