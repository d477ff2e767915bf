/* Remapping source paths, and splitting source files into lines. */
#include "binary/source.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    SOURCE_MAX_SIZE = 64 << 20,
    TAB_WIDTH = 8,
};

struct error *source_map_add(source_map *map, const char *rule)
{
    if (!strchr(rule, '='))
        return error_new(ERROR_INVALID, "--map-source takes OLD=NEW, not '%s'", rule);
    return ARRAY_PUSH(*map, rule);
}

/* What follows the rule's OLD in `path`, or NULL if the rule does not fit. */
static const char *path_after(const char *rule, const char *path)
{
    size_t length = strcspn(rule, "=");
    if (!length)
        return *path == '/' ? NULL : path;
    while (length && rule[length - 1] == '/')
        length--;
    if (strncmp(path, rule, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

struct error *source_map_apply(const source_map *map, const char *path, char **result)
{
    const char *folder = "", *rest = NULL;
    for (uint32_t index = 0; map && index < map->count && !rest; index++)
        if ((rest = path_after(map->items[index], path)))
            folder = strchr(map->items[index], '=') + 1;
    rest = rest ?: path;
    bool needs_slash = *folder && *rest && folder[strlen(folder) - 1] != '/';
    TRY(ALLOCATE(*result, strlen(folder) + strlen(rest) + 2));
    sprintf(*result, "%s%s%s", folder, needs_slash ? "/" : "", rest);
    return NULL;
}

/* Takes out ".", "x/.." and doubled slashes. */
static void simplify(char *path)
{
    char *root = path + (*path == '/'), *out = root;
    unsigned removable = 0;
    for (const char *at = root; *at;) {
        size_t length = strcspn(at, "/");
        bool is_up = length == 2 && at[0] == '.' && at[1] == '.';
        const char *next = at + length + (at[length] == '/');
        if (is_up && removable) {
            out = memrchr(root, '/', (size_t)(out - root)) ?: root;
            removable--;
        } else if (length > 1 || (length == 1 && *at != '.')) {
            if (out > root)
                *out++ = '/';
            out = (char *)memmove(out, at, length) + length;
            removable += !is_up;
        }
        at = next;
    }
    *out = 0;
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat first, second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

struct error *source_path_simplify(const char *path, char **result)
{
    *result = strdup(path);
    if (!*result)
        return error_no_memory();
    simplify(*result);
    /* After a symbolic link, ".." leads to the parent of its target. */
    bool is_doubtful = *path == '/' && strstr(path, "/../") && !is_same_file(path, *result);
    char *resolved = is_doubtful ? realpath(path, NULL) : NULL;
    if (resolved) {
        free(*result);
        *result = resolved;
    }
    return NULL;
}

bool source_bytes_read(const char *path, struct buffer *contents)
{
    /* The binary chooses the path. Devices and pipes may block; files of /proc have no size. */
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
           !error_discard(file_read_at_most(path, SOURCE_MAX_SIZE, contents)) && contents->size &&
           !memchr(contents->bytes, 0, contents->size);
}

static struct error *add_line(struct source_file *file, const uint8_t *start, const uint8_t *end)
{
    size_t first = file->text.size;
    TRY(ARRAY_PUSH(file->line_starts, (uint32_t)first));
    if (end > start && end[-1] == '\r')
        end--;
    for (const uint8_t *tab; (tab = memchr(start, '\t', (size_t)(end - start))); start = tab + 1) {
        put_bytes(&file->text, start, (size_t)(tab - start));
        put_bytes(&file->text, "        ", TAB_WIDTH - (file->text.size - first) % TAB_WIDTH);
    }
    put_bytes(&file->text, start, (size_t)(end - start));
    put_unsigned(&file->text, 0, 1);
    return buffer_check(&file->text);
}

struct error *source_file_read(const source_map *map, const char *path, struct source_file *file)
{
    *file = (struct source_file){0};
    AUTO_FREE char *mapped = NULL;
    TRY(source_map_apply(map, path, &mapped));
    AUTO_FREE struct buffer contents = {0};
    if (!source_bytes_read(mapped, &contents))
        return NULL;
    for (size_t at = 0; at < contents.size;) {
        const uint8_t *start = contents.bytes + at;
        const uint8_t *end =
            memchr(start, '\n', contents.size - at) ?: contents.bytes + contents.size;
        TRY(add_line(file, start, end));
        at += (size_t)(end - start) + 1;
    }
    return NULL;
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
    if (!line || line > file->line_starts.count)
        return NULL;
    return (const char *)file->text.bytes + file->line_starts.items[line - 1];
}

void source_file_free(struct source_file *file)
{
    buffer_free(&file->text);
    ARRAY_FREE(file->line_starts);
}
