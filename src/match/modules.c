/* Pairs modules by ever weaker rules. */
#include "match/modules.h"

#include <string.h>

#include "base/file.h"

static bool has_same_path(const struct module *left, const struct module *right)
{
    return strcmp(left->path, right->path) == 0;
}

bool modules_have_same_name(const struct module *left, const struct module *right)
{
    return strcmp(path_file_name(left->path), path_file_name(right->path)) == 0;
}

/* The name up to its version or its first extension: libz.so.1.2, app-1.0 and app.new. */
static size_t stem_length(const char *name)
{
    size_t length = 0;
    while (name[length] && name[length] != '.' &&
           !(name[length] == '-' && name[length + 1] >= '0' && name[length + 1] <= '9'))
        length++;
    return length;
}

static bool has_same_stem(const struct module *left, const struct module *right)
{
    const char *first = path_file_name(left->path), *second = path_file_name(right->path);
    return stem_length(first) == stem_length(second) &&
           memcmp(first, second, stem_length(first)) == 0;
}

/* A recording does not say what its modules are, and their files may be gone. */
static bool is_named_like_library(const struct module *module)
{
    return strstr(path_file_name(module->path), ".so") != NULL;
}

static bool are_programs(const struct module *left, const struct module *right)
{
    return !is_named_like_library(left) && !is_named_like_library(right);
}

static bool are_any(const struct module *left, const struct module *right)
{
    return left && right;
}

typedef bool module_test(const struct module *left, const struct module *right);

/* The one entry that passes the test with `module`, or NULL. */
static const struct module **find_only(const module_list *list, const struct module *module,
                                       module_test *test)
{
    const struct module **found = NULL;
    ARRAY_FOR(each, *list) {
        if (!*each || !test(module, *each))
            continue;
        if (found)
            return NULL;
        found = each;
    }
    return found;
}

/* Paired modules leave the lists. */
static struct error *pair_by(module_test *test, module_list *before, module_list *after,
                             matched_modules_array *result)
{
    ARRAY_FOR(module, *before) {
        const struct module **partner = *module ? find_only(after, *module, test) : NULL;
        if (partner && find_only(before, *partner, test) == module)
            TRY(ARRAY_PUSH(*result, (struct matched_modules){{TAKE(*module), TAKE(*partner)}}));
    }
    return NULL;
}

struct error *match_modules(module_list *before, module_list *after, matched_modules_array *result)
{
    static module_test *const tests[] = {modules_are_same_build, has_same_path,
                                         modules_have_same_name, has_same_stem, are_programs};
    for (unsigned index = 0; index < LENGTH_OF(tests); index++)
        TRY(pair_by(tests[index], before, after, result));
    if (before->count == 1 && after->count == 1)
        TRY(pair_by(are_any, before, after, result));
    ARRAY_FOR(module, *before)
        if (*module)
            TRY(ARRAY_PUSH(*result, (struct matched_modules){{TAKE(*module), NULL}}));
    ARRAY_FOR(module, *after)
        if (*module)
            TRY(ARRAY_PUSH(*result, (struct matched_modules){{NULL, TAKE(*module)}}));
    return NULL;
}
