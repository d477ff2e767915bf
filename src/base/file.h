/* Whole reads and writes, and files that replace their path atomically. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Appends everything up to the end of the file. Works on pipes and /proc. */
MUST_CHECK struct error *file_read(const char *path, struct buffer *contents);

/* The same, but fails with ERROR_LIMIT if the file holds more than `limit` bytes. */
MUST_CHECK struct error *file_read_at_most(const char *path, size_t limit, struct buffer *contents);

/* `name` is for the error message. */
MUST_CHECK struct error *file_write_all(int descriptor, const void *bytes, size_t size,
                                        const char *name);

/* Stops early unless the stream starts with `magic`, which may be "": a foreign one may never end.
 */
MUST_CHECK struct error *file_copy_stream(int from, int to, const char *magic, const char *name);

enum {
    DESCRIPTOR_PATH_SIZE = 32
};

/* The path by which this process can open one of its descriptors again. */
void descriptor_path(char path[DESCRIPTOR_PATH_SIZE], int descriptor);

/* What follows the last slash. */
const char *path_file_name(const char *path);

static inline bool files_are_same(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

/* Whether the path leads to that file, perhaps through symbolic links. */
bool path_leads_to(const char *path, const struct stat *file);

/* False also for what is no folder or cannot be read. */
bool folder_is_empty(const char *path);

/*
 * A file under construction. It has no name until it is published, where the file system allows,
 * so that nothing is left behind if the process is killed. A path that names a device, a pipe or an
 * open descriptor is written directly, and a symbolic link is followed. From its first byte on it
 * has the permissions of the file that it will replace, and that file's owner where that is
 * allowed.
 */
struct output_file {
    int descriptor;
    char *path;
    char *temporary_path; /* only where the file system has no nameless files */
    bool is_published;
    bool is_replacement; /* a file was at `path` when it was created */
};

/* Fails now if `path` could not be replaced later. */
MUST_CHECK struct error *output_file_create(const char *path, struct output_file *file);

enum copy_access {
    COPY_ALIKE,   /* the permissions of the original */
    COPY_PRIVATE, /* only its owner's, for a folder that more users can look into */
};

/*
 * Creates a file for `path` with the owner and the first `size` bytes of `file`, which is not
 * published. The caller closes `copy`, also after an error.
 */
MUST_CHECK struct error *output_file_copy(const struct output_file *file, off_t size,
                                          const char *path, enum copy_access access,
                                          struct output_file *copy);

/* Gives the file a further name. Returns false with errno set. */
bool output_file_link(const struct output_file *file, const char *path);

/* Puts the file at its path. The descriptor stays open. */
MUST_CHECK struct error *output_file_publish(struct output_file *file);

/* Discards the file unless it was published. Does nothing to a zeroed one. */
void output_file_close(struct output_file *file);
