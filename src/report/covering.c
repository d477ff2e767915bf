/* Finding the file and the line that --covering names. */
#include "report/covering.h"

#include <string.h>

struct error *line_query_parse(const char *text, struct line_query *query)
{
    const char *colon = strrchr(text, ':');
    bool has_number = colon && colon > text && !colon[1 + strspn(colon + 1, "0123456789")];
    unsigned long line = has_number ? strtoul(colon + 1, NULL, 10) : 0;
    if (!line || line > INT32_MAX)
        return error_new(ERROR_INVALID,
                         "--covering takes FILE:LINE, such as src/parse.c:42, not '%s'", text);
    AUTO_FREE char *file = strndup(text, (size_t)(colon - text));
    query->line = (uint32_t)line;
    return file ? source_path_simplify(file, &query->file) : error_no_memory();
}

static bool ends_with(const char *path, const char *end)
{
    size_t length = strlen(path), end_length = strlen(end);
    return length >= end_length && strcmp(path + length - end_length, end) == 0 &&
           (length == end_length || path[length - end_length - 1] == '/');
}

/* The file that the path leads to from here is preferred to those that merely end like it. */
static const struct coverage_file *find_exactly(const struct source_coverage *coverage,
                                                const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    ARRAY_FOR(file, coverage->files) {
        AUTO_FREE char *own = real ? realpath(file->path, NULL) : NULL;
        if (own && strcmp(own, real) == 0)
            return file;
    }
    return NULL;
}

struct error *line_query_ask(struct line_query *query, const struct source_coverage *coverage,
                             enum line_answer *answer)
{
    const struct coverage_file *exact = find_exactly(coverage, query->file);
    *answer = LINE_HAS_NO_CODE;
    query->has_changed = false;
    ARRAY_FOR(file, coverage->files) {
        if (exact ? file != exact : !ends_with(file->path, query->file))
            continue;
        if (query->found && strcmp(query->found, file->path) != 0)
            return error_new(ERROR_INVALID, "%s may be %s or %s. Give more of its path",
                             query->file, query->found, file->path);
        if (!query->found && !(query->found = strdup(file->path)))
            return error_no_memory();
        query->has_changed = file->state == TEXT_CHANGED;
        const struct coverage_line *line = coverage_line_at(file, query->line);
        if (line)
            *answer = line->runs.count       ? LINE_COVERED
                      : line->runs.is_unsure ? LINE_UNKNOWN
                                             : LINE_NOT_COVERED;
    }
    return NULL;
}

void line_query_free(struct line_query *query)
{
    free(TAKE(query->file));
    free(TAKE(query->found));
}
