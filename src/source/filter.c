/* Matching the paths of source files against folders and globs. */
#include "source/filter.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

/* A relative path starts from the current folder. The caller frees `result`. */
static struct error *make_absolute(const char *path, size_t length, char **result)
{
    AUTO_FREE char *folder = *path == '/' ? strdup("") : getcwd(NULL, 0);
    if (!folder)
        return error_errno("cannot tell the current folder");
    AUTO_FREE char *joined = NULL;
    TRY(ALLOCATE(joined, strlen(folder) + length + 2));
    sprintf(joined, "%s/%.*s", folder, (int)length, path);
    return source_path_simplify(joined, result);
}

struct error *source_filter_add(struct source_filter *filter, const char *text, bool excludes)
{
    if (!*text)
        return error_new(ERROR_INVALID, "--%ssource needs a path or a glob, not an empty value",
                         excludes ? "exclude-" : "");
    /* A path that exists is no glob, even if it is called [id] or the like. */
    size_t length = access(text, F_OK) == 0 ? strlen(text) : strcspn(text, "*?[");
    while (text[length] && length && text[length - 1] != '/')
        length--;
    TRY(ARRAY_PUSH(
        filter->patterns,
        (struct source_pattern){.text = text, .glob = text + length, .excludes = excludes}));
    struct source_pattern *pattern = &filter->patterns.items[filter->patterns.count - 1];
    TRY(make_absolute(text, length, &pattern->roots[0]));
    pattern->roots[1] = realpath(pattern->roots[0], NULL);
    return NULL;
}

/* A glob that fits a folder fits all that is in it. */
static bool glob_matches(const char *glob, const char *path)
{
    AUTO_FREE char *bare = strdup(glob);
    for (size_t length = strlen(glob); bare && length > 1 && bare[length - 1] == '/';)
        bare[--length] = 0;
    return fnmatch(bare ?: glob, path, FNM_LEADING_DIR) == 0;
}

static bool is_under_root(const struct source_pattern *pattern, const char *root, const char *path)
{
    if (!root || !path)
        return false;
    size_t length = root[1] ? strlen(root) : 0;
    if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/'))
        return false;
    return !*pattern->glob || (path[length] && glob_matches(pattern->glob, path + length + 1));
}

/* `forms` are the file's absolute path and its real path, either of which may be NULL. */
static bool pattern_matches(const struct source_pattern *pattern, const char *path,
                            char *const forms[2])
{
    for (unsigned root = 0; root < 2; root++)
        for (unsigned form = 0; form < 2; form++)
            if (is_under_root(pattern, pattern->roots[root], forms[form]))
                return true;
    if (*pattern->text == '*' && glob_matches(pattern->text, forms[0] ?: path))
        return true;
    return !strchr(pattern->text, '/') && fnmatch(pattern->text, path_file_name(path), 0) == 0;
}

bool source_filter_chooses(struct source_filter *filter, const char *path)
{
    if (!source_filter_applies(filter))
        return true;
    AUTO_FREE char *absolute = NULL;
    AUTO_FREE char *real = realpath(path, NULL);
    error_discard(make_absolute(path, strlen(path), &absolute));
    bool has_choice = false, is_chosen = false, is_excluded = false;
    ARRAY_FOR(pattern, filter->patterns) {
        bool matches = pattern_matches(pattern, path, (char *[]){absolute, real});
        pattern->has_matched |= matches;
        has_choice |= !pattern->excludes;
        is_chosen |= matches && !pattern->excludes;
        is_excluded |= matches && pattern->excludes;
    }
    if (!filter->example)
        filter->example = strdup(path);
    return (is_chosen || !has_choice) && !is_excluded;
}

struct error *source_filter_check(const struct source_filter *filter)
{
    for (uint32_t index = 0; filter && index < filter->patterns.count; index++) {
        const struct source_pattern *pattern = &filter->patterns.items[index];
        if (!pattern->has_matched)
            return error_new(ERROR_NOT_FOUND,
                             "--%ssource '%s' matches no recorded source file, such as %s. 'ucov "
                             "report --by file' lists them, and --map-source renames their folders",
                             pattern->excludes ? "exclude-" : "", pattern->text,
                             filter->example ?: "none");
    }
    return NULL;
}

void source_filter_free(struct source_filter *filter)
{
    ARRAY_FOR(pattern, filter->patterns) {
        free(pattern->roots[0]);
        free(pattern->roots[1]);
    }
    ARRAY_FREE(filter->patterns);
    free(TAKE(filter->example));
}
