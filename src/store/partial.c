/* Naming, publishing and leaving behind an unfinished trace. */
#include "store/partial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"

static bool names_file(const char *path, int descriptor)
{
    struct stat named, opened;
    return lstat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           files_are_same(&named, &opened);
}

/* Only the holder of a file's lock removes its name, so the check cannot go stale. */
static bool remove_leftover(const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
           names_file(path, descriptor) && unlink(path) == 0;
}

bool partial_claim(struct output_file *file)
{
    char *text;
    if (file->is_published || flock(file->descriptor, LOCK_EX | LOCK_NB) < 0 ||
        asprintf(&text, "%s" PARTIAL_SUFFIX, file->path) < 0)
        return false;
    AUTO_FREE char *path = text;
    if (!output_file_link(file, path) &&
        !(errno == EEXIST && remove_leftover(path) && output_file_link(file, path)))
        return false;
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    file->temporary_path = TAKE(path);
    return true;
}

/* A file that has lost its last name cannot be linked again. */
static struct error *publish_copy(const struct output_file *file)
{
    CLEANUP(output_file_close) struct output_file copy = {0};
    struct stat status;
    if (fstat(file->descriptor, &status) < 0)
        return error_errno("cannot write %s", file->path);
    TRY(output_file_copy(file, status.st_size, file->path, COPY_ALIKE, &copy));
    return output_file_publish(&copy);
}

struct error *partial_publish(struct output_file *file)
{
    return names_file(file->temporary_path, file->descriptor) ? output_file_publish(file)
                                                              : publish_copy(file);
}

void partial_close(struct output_file *file, bool keep)
{
    if (keep || !names_file(file->temporary_path, file->descriptor))
        free(TAKE(file->temporary_path));
    output_file_close(file);
}
