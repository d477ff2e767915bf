/* Creating scratch files. */
#include "base/temporary.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"

struct error *temporary_file(int *descriptor)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char *name;
    if (asprintf(&name, "%s/ucov.XXXXXX", folder) < 0)
        return error_no_memory();
    AUTO_FREE char *path = name;
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0)
        return error_errno("cannot create a file in %s (TMPDIR chooses the folder)", folder);
    unlink(path);
    return NULL;
}
