/* Embeds the known program. */
#include "inject/known_program.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"

static const uint8_t program[] = {
#include "known_program.inc"
};

struct error *known_program_write(const char *path)
{
    AUTO_CLOSE int file = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0700);
    if (file < 0)
        return error_errno("cannot write %s", path);
    return file_write_all(file, program, sizeof(program), path);
}
