/* Hashing the lines of source files, and keeping a sorted set of them. */
#include "binary/source_text.h"

#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "binary/line_codec.h"
#include "binary/source.h"

#define MARKER_PREFIX "LCOV_EXCL_"

static enum line_marker marker_at(const char *word)
{
    static const char *const words[] = {
        [MARKER_LINE] = "LINE",
        [MARKER_START] = "START",
        [MARKER_STOP] = "STOP",
        [MARKER_BRANCH_LINE] = "BR_LINE",
        [MARKER_BRANCH_START] = "BR_START",
        [MARKER_BRANCH_STOP] = "BR_STOP",
    };
    for (unsigned marker = MARKER_LINE; marker < LENGTH_OF(words); marker++)
        if (strncmp(word, words[marker], strlen(words[marker])) == 0)
            return marker;
    return MARKER_NONE;
}

/* Where the comment that starts at `at` ends on this line; `at` if none starts there. */
static const char *skip_comment(const char *at, const char *end, bool is_first)
{
    if (at[1] == '/')
        return end;
    if (at[1] != '*')
        return at;
    const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
    /* One that stays open after code may be no comment, but a glob in a raw string. */
    return close ? close + 2 : is_first ? end : at;
}

/* Each line stands alone, so that a misread quote or comment cannot hide changes further down. */
static uint32_t hash_line(const char *start, const char *end)
{
    uint64_t hash = 0;
    bool is_quoted = false;
    for (const char *at = start, *after; at < end; at++) {
        if (!is_quoted && (unsigned char)*at <= ' ')
            continue;
        if (!is_quoted && *at == '/' && (after = skip_comment(at, end, !hash)) != at) {
            at = after - 1;
            continue;
        }
        if (*at == '"' && (is_quoted || at == start || at[-1] != '\'' || at[1] != '\''))
            is_quoted = !is_quoted;
        else if (*at == '\\' && at + 1 < end && at[1] != '\r')
            hash = hash * 0x100000001b3 + (unsigned char)*at++;
        hash = hash * 0x100000001b3 + (unsigned char)*at;
    }
    return hash ? ((uint32_t)hash_mix(hash, 0) >> MARKER_BITS ?: 1) : 0;
}

struct error *source_lines_hash(const char *path, id_array *lines)
{
    AUTO_FREE struct buffer contents = {0};
    if (!source_bytes_read(path, &contents))
        return NULL;
    put_string(&contents, "");
    TRY(buffer_check(&contents));
    const char *at = (const char *)contents.bytes, *marker = strstr(at, MARKER_PREFIX);
    at += strncmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (*at) {
        const char *end = strchrnul(at, '\n');
        uint32_t line = hash_line(at, end - (end > at && end[-1] == '\r')) << MARKER_BITS;
        if (marker && marker < end) {
            line |= marker_at(marker + strlen(MARKER_PREFIX));
            marker = strstr(end, MARKER_PREFIX);
        }
        TRY(ARRAY_PUSH(*lines, line));
        at = end + (*end == '\n');
    }
    return NULL;
}

bool source_lines_equal(const id_array *left, const id_array *right)
{
    for (uint32_t line = 0; line < left->count && line < right->count; line++)
        if ((left->items[line] ^ right->items[line]) >> MARKER_BITS)
            return false;
    return left->count == right->count;
}

/* How many texts have a path that sorts before this one. */
static uint32_t count_before(const source_texts *texts, const char *path)
{
    uint32_t low = 0, high = texts->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (strcmp(texts->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct source_text *source_texts_find(const source_texts *texts, const char *path,
                                            uint32_t *count)
{
    uint32_t first = count_before(texts, path), end = first;
    while (end < texts->count && strcmp(texts->items[end].path, path) == 0)
        end++;
    *count = end - first;
    return *count ? &texts->items[first] : NULL;
}

static int compare_texts(const struct source_text *left, const struct source_text *right)
{
    int order = strcmp(left->path, right->path) ?: COMPARE(left->lines.count, right->lines.count);
    if (order || !left->lines.count)
        return order;
    return memcmp(left->lines.items, right->lines.items, left->lines.count * sizeof(uint32_t));
}

struct error *source_texts_add(source_texts *texts, struct source_text *text)
{
    uint32_t place = count_before(texts, text->path);
    int order = -1;
    while (place < texts->count && (order = compare_texts(&texts->items[place], text)) < 0)
        place++;
    if (!order) {
        texts->items[place].modified = text->modified;
        return NULL;
    }
    TRY(ARRAY_RESERVE(*texts, 1));
    memmove(&texts->items[place + 1], &texts->items[place],
            (texts->count++ - place) * sizeof(*text));
    texts->items[place] = *text;
    *text = (struct source_text){0};
    return NULL;
}

/* 0 if the file does not exist. */
static int64_t modification_time(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    return (int64_t)((uint64_t)status.st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status.st_mtim.tv_nsec) |
           1;
}

/* Gives the file as it is now, or NULL. Test programs share most of theirs, which are read once. */
static struct error *add_file(source_texts *texts, const char *path,
                              const struct source_text **result)
{
    CLEANUP(source_text_free) struct source_text text = {.modified = modification_time(path)};
    int64_t modified = text.modified;
    for (bool is_read = !modified;; is_read = true) {
        uint32_t count;
        *result = source_texts_find(texts, path, &count);
        for (; count; count--, (*result)++)
            if (modified && (*result)->modified == modified)
                return NULL;
        *result = NULL;
        if (is_read)
            return NULL;
        TRY(source_lines_hash(path, &text.lines));
        if (!(text.path = strdup(path)))
            return error_no_memory();
        if (text.lines.count)
            TRY(source_texts_add(texts, &text));
    }
}

/*
 * A checkout makes files newer without changing them, so age alone proves nothing. A file is
 * taken to be edited if a statement of the build now falls on a line that has no code. Line 1
 * is where compilers put code of their own.
 */
static struct error *mark_edited(source_texts *texts, const struct buffer *line_table,
                                 const id_array *newer_lines)
{
    AUTO(line_table) table = NULL;
    AUTO_FREE bool *is_edited = NULL;
    TRY(line_table_decode(line_table, &table));
    TRY(ALLOCATE(is_edited, table->files.count));
    ARRAY_FOR(row, table->rows)
        if (row->is_statement && row->line > 1 && newer_lines[row->file].count)
            is_edited[row->file] |= !source_text_hash(
                &(struct source_text){.lines = newer_lines[row->file]}, row->line);
    for (uint32_t file = 0; file < table->files.count; file++) {
        if (!is_edited[file])
            continue;
        CLEANUP(source_text_free)
        struct source_text unknown = {.path = strdup(line_table_file(table, file))};
        TRY(unknown.path ? source_texts_add(texts, &unknown) : error_no_memory());
    }
    return NULL;
}

struct error *source_texts_add_module(source_texts *texts, const struct buffer *line_table,
                                      const char *program)
{
    if (!line_table->size)
        return NULL;
    AUTO(line_table) table = NULL;
    AUTO_FREE id_array *newer_lines = NULL; /* borrowed, for each file that is newer */
    TRY(line_table_decode_files(line_table, &table));
    TRY(ALLOCATE(newer_lines, table->files.count));
    int64_t built = modification_time(program);
    bool has_newer = false;
    for (uint32_t file = 0; file < table->files.count; file++) {
        const struct source_text *text;
        TRY(add_file(texts, line_table_file(table, file), &text));
        if (text && built && text->modified > built) {
            newer_lines[file] = text->lines;
            has_newer = true;
        }
    }
    return has_newer ? mark_edited(texts, line_table, newer_lines) : NULL;
}

void source_text_free(struct source_text *text)
{
    free(TAKE(text->path));
    ARRAY_FREE(text->lines);
}

void source_texts_free(source_texts *texts)
{
    ARRAY_FOR(text, *texts)
        source_text_free(text);
    ARRAY_FREE(*texts);
}
