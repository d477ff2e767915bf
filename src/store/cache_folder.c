/*
 * An analysis says where breakpoints go, so whoever can write one can corrupt a target. Only what
 * nobody but the effective user can write is trusted, and descriptors are checked, not paths.
 */
#include "store/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/array.h"
#include "base/file.h"

enum {
    CACHE_MAX_SIZE = 512 << 20,
    /* Charged for each entry, which also bounds their number. */
    ENTRY_OVERHEAD = 64 << 10,
    /* A use is noted at most this often, so that most hits write nothing. */
    USE_RESOLUTION_SECONDS = 3600,
};

static bool is_private(int descriptor, struct stat *status)
{
    return fstat(descriptor, status) == 0 && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Root, as under sudo, leaves nothing in another user's folder: it would lock that user out. */
static void make_folder(const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return;
    const char *parent = dirname(copy);
    struct stat status;
    if (stat(parent, &status) < 0 && errno == ENOENT && strlen(parent) < strlen(path))
        make_folder(parent);
    if (stat(parent, &status) == 0 && (geteuid() != 0 || status.st_uid == 0))
        mkdir(path, 0700);
}

static char *folder_path(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *path;
    if (cache && cache[0] == '/')
        return asprintf(&path, "%s/ucov", cache) < 0 ? NULL : path;
    if (home && home[0] == '/')
        return asprintf(&path, "%s/.cache/ucov", home) < 0 ? NULL : path;
    return NULL;
}

int cache_folder_open(void)
{
    AUTO_FREE char *path = folder_path();
    if (!path)
        return -1;
    if (access(path, F_OK) < 0)
        make_folder(path);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    return folder >= 0 && is_private(folder, &status) ? take_descriptor(&folder) : -1;
}

int cache_folder_open_entry(int folder, const char *name)
{
    AUTO_CLOSE int entry = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (entry < 0 || !is_private(entry, &status) || !S_ISREG(status.st_mode))
        return -1;
    if (time(NULL) - status.st_mtime > USE_RESOLUTION_SECONDS)
        futimens(entry, NULL);
    return take_descriptor(&entry);
}

struct entry {
    char name[NAME_MAX + 1];
    time_t used;
    uint64_t size;
};

typedef ARRAY(struct entry) entry_array;

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)right)->used, ((const struct entry *)left)->used);
}

static bool is_entry_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, CACHE_ENTRY_SUFFIX) == 0;
}

static void list_entries(int folder, entry_array *entries)
{
    AUTO_CLOSE int duplicate = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *stream = duplicate < 0 ? NULL : fdopendir(duplicate);
    if (!stream)
        return;
    take_descriptor(&duplicate);
    for (struct dirent *found; (found = readdir(stream));) {
        struct stat status;
        if (!is_entry_name(found->d_name) ||
            fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct entry entry = {.used = status.st_mtime, .size = (uint64_t)status.st_size};
        snprintf(entry.name, sizeof(entry.name), "%s", found->d_name);
        if (error_discard(ARRAY_PUSH(*entries, entry)))
            break;
    }
    closedir(stream);
}

static void make_room(int folder, uint64_t wanted)
{
    AUTO_FREE entry_array entries = {0};
    list_entries(folder, &entries);
    ARRAY_SORT(entries, compare_latest_first);
    ARRAY_FOR(entry, entries) {
        wanted += entry->size + ENTRY_OVERHEAD;
        if (wanted > CACHE_MAX_SIZE)
            unlinkat(folder, entry->name, 0);
    }
}

/*
 * An entry is written under its own name, so no temporary file can be left. To a reader, one that
 * is unfinished is damaged, which costs only time.
 */
void cache_folder_store(int folder, const char *name, const struct buffer *contents)
{
    struct rlimit limit;
    if (contents->size > CACHE_MAX_SIZE ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents->size > limit.rlim_cur))
        return;
    unlinkat(folder, name, 0);
    make_room(folder, contents->size + ENTRY_OVERHEAD);
    AUTO_CLOSE int entry = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (entry >= 0 && error_discard(file_write_all(entry, contents->bytes, contents->size, name)))
        unlinkat(folder, name, 0);
}
