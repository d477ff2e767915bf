/* Trying one folder after another. */
#include "store/rescue.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/format.h"

static struct error *copy_to_folder(const struct output_file *file, const struct rescue *rescue,
                                    const char *folder, struct output_file *copy)
{
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    uint64_t random;
    if (!real_folder || getrandom(&random, sizeof(random), 0) < 0)
        return error_errno("cannot write to %s", folder);
    AUTO_FREE char *path = NULL;
    TRY(format_text(&path, "%s/ucov-%012" PRIx64 ".data", real_folder, random >> 16));
    TRY(output_file_copy(file, rescue->written, path, COPY_PRIVATE, copy));
    TRY(file_write_all(copy->descriptor, rescue->bytes, rescue->size, path));
    return rescue->publishes ? output_file_publish(copy) : NULL;
}

bool rescue_file(const struct output_file *file, const struct rescue *rescue,
                 struct output_file *copy)
{
    const char *const folders[] = {".", getenv("TMPDIR"), "/tmp", "/var/tmp"};
    for (size_t index = 0; index < LENGTH_OF(folders); index++) {
        if (folders[index] && !error_discard(copy_to_folder(file, rescue, folders[index], copy)))
            return true;
        output_file_close(copy);
    }
    return false;
}
