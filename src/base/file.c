/* File input and atomic output. */
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/format.h"

#define ACCESS_LIST "system.posix_acl_access"

enum {
    PUBLIC_MODE = 0666,
    PRIVATE_MODE = 0600,
};

struct error *file_read_at_most(const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) < 0)
        return error_errno("cannot open %s", path);
    for (size_t start = contents->size;;) {
        if ((size_t)status.st_size > limit || contents->size - start > limit)
            return error_new(ERROR_LIMIT, "%s is larger than %zu MiB, the limit for such a file",
                             path, limit >> 20);
        uint8_t *room = buffer_reserve(contents, 1 << 14);
        if (!room)
            return error_wrap(error_no_memory(), "cannot read %s", path);
        ssize_t size =
            TEMP_FAILURE_RETRY(read(descriptor, room, contents->capacity - contents->size));
        if (size <= 0)
            return size ? error_errno("cannot read %s", path) : NULL;
        contents->size += (size_t)size;
    }
}

struct error *file_read(const char *path, struct buffer *contents)
{
    return file_read_at_most(path, SIZE_MAX, contents);
}

struct error *file_write_all(int descriptor, const void *bytes, size_t size, const char *name)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + done, size - done));
        if (written < 0)
            return error_errno("cannot write %s", name);
        done += (size_t)written;
    }
    return NULL;
}

struct error *file_copy_stream(int from, int to, const char *magic, const char *name)
{
    char bytes[1 << 16];
    for (bool is_first = true;; is_first = false) {
        ssize_t size = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes)));
        if (size < 0)
            return error_errno("cannot read %s", name);
        TRY(file_write_all(to, bytes, (size_t)size, "a temporary copy of the input"));
        if (!size || (is_first && memcmp(bytes, magic, strnlen(magic, (size_t)size)) != 0))
            return NULL;
    }
}

const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_leads_to(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && files_are_same(&status, file);
}

bool folder_is_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    unsigned entries = 0;
    while (entries <= 2 && readdir(folder))
        entries++;
    closedir(folder);
    return entries <= 2;
}

static struct error *choose_temporary_path(struct output_file *file)
{
    unsigned long long random = 0;
    if (getrandom(&random, sizeof(random), 0) < 0)
        return error_errno("cannot write %s", file->path);
    int folder_length = (int)(path_file_name(file->path) - file->path);
    return format_text(&file->temporary_path, "%.*s.ucov-%016llx", folder_length, file->path,
                       random);
}

void descriptor_path(char path[DESCRIPTOR_PATH_SIZE], int descriptor)
{
    snprintf(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", descriptor);
}

/* Returns false if the descriptor's file has another list than `model`, which may have none. */
static bool copy_access_list(const char *model, int descriptor)
{
    char list[XATTR_SIZE_MAX];
    ssize_t size = getxattr(model, ACCESS_LIST, list, sizeof(list));
    if (size > 0)
        return fsetxattr(descriptor, ACCESS_LIST, list, (size_t)size, 0) == 0;
    return fremovexattr(descriptor, ACCESS_LIST) == 0 || errno == ENODATA || errno == EOPNOTSUPP;
}

/*
 * Gives the file the owner of `model`, and its permissions within `allowed`, as far as this user
 * and the file system can. What a group may do is not passed on to another group.
 */
static void copy_permissions(const char *model, mode_t allowed, int descriptor)
{
    struct stat status;
    if (stat(model, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    if (fchown(descriptor, (uid_t)-1, status.st_gid) < 0 ||
        (allowed & S_IRWXG && !copy_access_list(model, descriptor)))
        allowed &= ~(mode_t)S_IRWXG | (status.st_mode & S_IRWXO) << 3;
    fchmod(descriptor, status.st_mode & allowed);
    if (fchown(descriptor, status.st_uid, (gid_t)-1) < 0)
        return; /* Only root gives files away. */
}

static struct error *open_replacement(struct output_file *file, mode_t mode)
{
    AUTO_FREE char *folder = strdup(file->path);
    if (!folder)
        return error_no_memory();
    file->descriptor = open(dirname(folder), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->descriptor < 0 && errno == EOPNOTSUPP) {
        TRY(choose_temporary_path(file));
        file->descriptor = open(file->temporary_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    }
    return NULL;
}

/* /dev/stdout and the like name a file that is open, and whose old contents are not ours to drop.
 */
static bool names_open_file(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    AUTO_CLOSE int descriptor = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    if (descriptor < 0 && errno == ELOOP)
        return true;
    AUTO_FREE char *real_path = realpath(path, NULL);
    return !real_path;
}

static struct error *create(const char *path, mode_t new_mode, struct output_file *file)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if ((exists && access(path, W_OK) < 0) || (!exists && (errno != ENOENT || !*path)))
        return error_errno("cannot write %s", path);
    *file = (struct output_file){
        .descriptor = -1,
        .path = realpath(path, NULL) ?: strdup(path),
        .is_published = exists && (!S_ISREG(status.st_mode) || names_open_file(path)),
        .is_replacement = exists,
    };
    if (!file->path)
        return error_no_memory();

    struct error *error = NULL;
    if (file->is_published)
        file->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        error = open_replacement(file, exists ? PRIVATE_MODE : new_mode);
    if (!error && file->descriptor < 0)
        error = error_errno("cannot write %s", path);
    if (error)
        output_file_close(file);
    else if (!file->is_published)
        copy_permissions(file->path, ACCESSPERMS, file->descriptor);
    return error;
}

struct error *output_file_create(const char *path, struct output_file *file)
{
    return create(path, PUBLIC_MODE, file);
}

struct error *output_file_copy(const struct output_file *file, off_t size, const char *path,
                               enum copy_access access, struct output_file *copy)
{
    TRY(create(path, PRIVATE_MODE, copy));
    char original[DESCRIPTOR_PATH_SIZE];
    descriptor_path(original, file->descriptor);
    if (!copy->is_published)
        copy_permissions(original, access == COPY_PRIVATE ? PRIVATE_MODE : ACCESSPERMS,
                         copy->descriptor);
    for (off_t done = 0; done < size;)
        if (TEMP_FAILURE_RETRY(
                sendfile(copy->descriptor, file->descriptor, &done, (size_t)(size - done))) <= 0)
            return error_errno("cannot write %s", path);
    return NULL;
}

bool output_file_link(const struct output_file *file, const char *path)
{
    char source[DESCRIPTOR_PATH_SIZE];
    descriptor_path(source, file->descriptor);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

struct error *output_file_publish(struct output_file *file)
{
    if (file->is_published)
        return NULL;
    /* They may have changed since the file was created. */
    copy_permissions(file->path, ACCESSPERMS, file->descriptor);
    if (!file->temporary_path) {
        TRY(choose_temporary_path(file));
        if (!output_file_link(file, file->temporary_path))
            return error_errno("cannot write %s", file->path);
    }
    if (rename(file->temporary_path, file->path) < 0)
        return error_errno("cannot write %s", file->path);
    file->is_published = true;
    return NULL;
}

void output_file_close(struct output_file *file)
{
    if (!file->path)
        return;
    if (file->temporary_path && !file->is_published)
        unlink(file->temporary_path);
    close_descriptor(&file->descriptor);
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){0};
}
