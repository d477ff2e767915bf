/* Checking the values of --binary. */
#include "store/places.h"

#include <sys/stat.h>

static struct error *check_file(const char *path, const struct recording *const *recordings,
                                unsigned count)
{
    AUTO(binary) binary = NULL;
    TRY(binary_open(path, &binary));
    for (unsigned index = 0; index < count; index++)
        if (recording_find_module(recordings[index], &binary->identity))
            return NULL;
    return error_new(ERROR_INVALID,
                     "%s is another build than any that was recorded: its build id or its code "
                     "differs. Give the recorded file, or record again",
                     path);
}

struct error *places_check(const binary_places *places, const struct recording *const *recordings,
                           unsigned count)
{
    ARRAY_FOR(place, *places) {
        struct stat status;
        if (stat(*place, &status) < 0)
            return error_errno("cannot open %s", *place);
        if (!S_ISDIR(status.st_mode))
            TRY(check_file(*place, recordings, count));
    }
    return NULL;
}
