/* Whole reads and writes, and files that replace their path atomically. */
#pragma once

#include <stddef.h>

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

/* What follows the last slash. */
const char *path_file_name(const char *path);

/* False also for what is no folder or cannot be read. */
bool folder_is_empty(const char *path);

/*
 * A file under construction. It has no name until it is published, where the file system allows,
 * so that nothing is left behind if the process is killed. A path that names a device, a pipe or an
 * open descriptor is written directly, and a symbolic link is followed.
 */
struct output_file {
    int descriptor;
    char *path;
    char *temporary_path; /* only where the file system has no nameless files */
    bool is_published;
};

/* Fails now if `path` could not be replaced later. */
MUST_CHECK struct error *output_file_create(const char *path, struct output_file *file);

/* Puts the file at its path. The descriptor stays open. */
MUST_CHECK struct error *output_file_publish(struct output_file *file);

/* Discards the file unless it was published. Does nothing to a zeroed one. */
void output_file_close(struct output_file *file);
