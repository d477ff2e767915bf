/* Saves under a lock on the recording's folder, by replacing the file atomically. */
#include "fuzz/campaign.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>

#include "fuzz/totals.h"
#include "record/modules.h"
#include "record/output.h"
#include "store/load.h"

/* Any other recording at the path is replaced, as by every subcommand. */
#define CAMPAIGN_LABEL "fuzzing campaign"

struct error *campaign_start(struct campaign *campaign, const char *path,
                             const struct observer *observer)
{
    *campaign = (struct campaign){.path = path, .observer = observer};
    return path ? recording_output_open(path, NULL, &campaign->reserve) : NULL;
}

void campaign_release(struct campaign *campaign)
{
    writer_free(TAKE(campaign->reserve));
    if (campaign->total)
        recording_free(TAKE(campaign->total));
}

struct error *campaign_add(struct campaign *campaign, const struct recording *results)
{
    return campaign->path ? totals_add(&campaign->total, results, &campaign->has_changed) : NULL;
}

/* Nobody can use the coverage of a file that has been built again since. */
static void drop_old_builds(struct recording *theirs, const struct recording *ours)
{
    uint32_t kept = 0;
    ARRAY_FOR(module, theirs->modules) {
        bool is_replaced = false;
        ARRAY_FOR(own, ours->modules)
            is_replaced |= strcmp(own->path, module->path) == 0;
        if (is_replaced && !recording_find_module(ours, &module->identity))
            module_free(module);
        else
            theirs->modules.items[kept++] = *module;
    }
    theirs->modules.count = kept;
}

/* NULL if the path holds no campaign's recording. */
static struct recording *load_campaign(const char *path)
{
    struct stat status;
    AUTO(recording) saved = NULL;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        error_discard(recording_load(path, &saved)) ||
        strcmp(saved->label ?: "", CAMPAIGN_LABEL) != 0)
        return NULL;
    return TAKE(saved);
}

/* The lock lasts until `lock` is closed. */
static struct error *lock_folder_of(const char *path, int *lock)
{
    AUTO_FREE char *folder = strdup(path);
    if (!folder)
        return error_no_memory();
    *lock = open(dirname(folder), O_RDONLY | O_CLOEXEC);
    TEMP_FAILURE_RETRY(flock(*lock, LOCK_EX));
    return NULL;
}

static struct error *take_what_is_saved(struct campaign *campaign)
{
    struct stat status;
    if (stat(campaign->path, &status) == 0 && file_is_unchanged(&campaign->saved, &status))
        return NULL;
    AUTO(recording) theirs = load_campaign(campaign->path);
    if (!theirs)
        return NULL;
    drop_old_builds(theirs, campaign->total);
    return campaign_add(campaign, theirs);
}

static struct error *save(struct campaign *campaign)
{
    if (!campaign->has_changed)
        return NULL;
    AUTO_CLOSE int lock = -1;
    TRY(lock_folder_of(campaign->path, &lock));
    TRY(take_what_is_saved(campaign));
    TRY(recording_set_label(campaign->total, CAMPAIGN_LABEL));
    TRY(recording_save(campaign->total, campaign->path));
    campaign->has_changed = stat(campaign->path, &campaign->saved) < 0;
    return NULL;
}

/* A pipe or a device takes one recording, at the end. */
void campaign_save(struct campaign *campaign)
{
    struct stat status;
    if (!campaign->has_changed || (stat(campaign->path, &status) == 0 && !S_ISREG(status.st_mode)))
        return;
    struct error *error = save(campaign);
    if (error && !campaign->has_warned)
        observer_notice(campaign->observer, "warning: %s", error->message);
    campaign->has_warned = error_discard(error);
}

struct error *campaign_finish(struct campaign *campaign)
{
    struct error *error = save(campaign);
    if (!error || error->code != ERROR_SYSTEM)
        return error;
    error_free(error);
    return recording_output_finish(campaign->reserve, campaign->path, campaign->total,
                                   campaign->observer);
}

struct error *campaign_join_or_replace(struct writer *writer, const char *path,
                                       const struct recording *recording,
                                       const struct observer *observer)
{
    AUTO_CLOSE int lock = -1;
    TRY(lock_folder_of(path, &lock));
    AUTO(recording) total = load_campaign(path);
    if (!total)
        return recording_output_finish(writer, path, recording, observer);
    TRY(totals_add(&total, recording, &(bool){false}));
    TRY(recording_set_label(total, CAMPAIGN_LABEL));
    TRY(recording_output_finish(writer, path, total, observer));
    observer_notice(observer,
                    "%s holds a fuzzing campaign, so this coverage was added to it. Give -o "
                    "another file to save it alone",
                    path);
    return NULL;
}
