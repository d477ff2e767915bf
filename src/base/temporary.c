/* Creating scratch files. */
#include "base/temporary.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/format.h"

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

struct error *temporary_file(int *descriptor)
{
    const char *folder = temporary_folder();
    AUTO_FREE char *path = NULL;
    TRY(format_text(&path, "%s/ucov.XXXXXX", folder));
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0)
        return error_errno("cannot create a file in %s (TMPDIR chooses the folder)", folder);
    unlink(path);
    return NULL;
}
