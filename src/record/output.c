/* Decides whether a recording replaces an earlier one, and tells where it went. */
#include "record/output.h"

#include <sys/stat.h>

#include "store/load.h"

struct error *recording_output_open(const char *path, const struct launch_user *user,
                                    struct writer **writer)
{
    TRY(writer_open(path, writer));
    writer_allow_moving(*writer);
    return user ? writer_set_owner(*writer, user->uid, user->gid) : NULL;
}

static bool has_coverage(const char *path)
{
    struct stat status;
    AUTO(recording) earlier = NULL;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           !error_discard(recording_load(path, &earlier)) && recording_count_covered(earlier);
}

struct error *recording_output_finish(struct writer *writer, const char *path,
                                      const struct recording *recording,
                                      const struct observer *observer)
{
    if (!recording_count_covered(recording) && has_coverage(path)) {
        observer_notice(
            observer,
            "warning: no traced code was seen to run, so %s still holds the earlier recording",
            path);
        return NULL;
    }
    TRY(writer_finish(writer, recording));
    const char *cause, *elsewhere = writer_moved_to(writer, &cause);
    return elsewhere
               ? error_new(ERROR_SYSTEM, "%s. The recording was saved as %s", cause, elsewhere)
               : NULL;
}
